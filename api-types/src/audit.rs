//! The audit log.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditLogPage {
    /// Newest first.
    pub entries: Vec<AuditEntryView>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AuditEntry)]
pub struct AuditEntryView {
    pub at: DateTime<Utc>,
    pub actor: AuditActor,
    /// More kinds may come.
    #[serde(rename = "type")]
    #[schema(example = "token_created")]
    pub kind: String,
    /// What was changed: a person's address or id, a token's id, a group, an owner or a host.
    pub subject: String,
    /// In words, for people.
    pub detail: String,
    /// As `cursor`, it gives the entries before this one.
    pub cursor: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditActor {
    /// The team that they acted for.
    pub owner: String,
    /// The id of the token or the person. `null` for an operator command and for the service itself.
    #[schema(required)]
    pub token_id: Option<String>,
    /// The person's address, unless they have been forgotten.
    #[schema(required)]
    pub user: Option<String>,
}
