//! Reports that anyone with their URL can read.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

/// Give either `tag` or `link_id`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewShare)]
pub struct ShareDraft {
    /// Shares the owner's links that have this tag, now or later.
    #[schema(example = "spring")]
    pub tag: Option<String>,
    /// Shares this one link.
    pub link_id: Option<Uuid>,
    /// For admins: whose tag it is. Without it, the token's owner.
    pub owner: Option<String>,
    /// When the URL stops working.
    #[schema(format = DateTime)]
    pub expires_at: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Share)]
pub struct ShareView {
    /// It is no part of the URL.
    pub id: Uuid,
    #[schema(example = "marketing")]
    pub owner: String,
    #[schema(required, example = "spring")]
    pub tag: Option<String>,
    #[schema(required)]
    pub link_id: Option<Uuid>,
    /// That of the link, while the share lasts.
    #[schema(required)]
    pub short_url: Option<String>,
    /// The person's address or the token's id with whose rights it ends.
    #[schema(example = "ada@example.com")]
    pub made_by: String,
    pub created_at: DateTime<Utc>,
    #[schema(required)]
    pub expires_at: Option<DateTime<Utc>>,
    /// Whether it has expired, or its link has been erased or transferred.
    pub ended: bool,
    /// Where anyone reads the report. Only the answer that makes the share has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub url: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ShareFilter {
    /// For admins, who see every owner's shares.
    pub owner: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = SharePage)]
pub struct ShareList {
    /// Newest first.
    pub shares: Vec<ShareView>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}
