//! API tokens.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewToken)]
pub struct TokenDraft {
    /// Whose links it acts on. A new name makes a new owner.
    #[schema(max_length = 64, example = "marketing")]
    pub owner: String,
    /// `read`, `write` or `admin`. Without it, `write`.
    #[schema(example = "write")]
    pub scope: Option<String>,
    /// What it is for.
    #[schema(max_length = 100, example = "Newsletter")]
    pub name: Option<String>,
    /// When it stops working.
    #[schema(format = DateTime)]
    pub expires_at: Option<String>,
    /// Shapes the secret as a UUID, which Shlink's browser extension needs.
    pub uuid: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Token)]
pub struct TokenView {
    /// Names it in histories. It is no part of the secret.
    #[schema(example = "5f3a9c01b7e2")]
    pub id: String,
    #[schema(example = "marketing")]
    pub owner: String,
    #[schema(example = "write")]
    pub scope: String,
    #[schema(required)]
    pub name: Option<String>,
    /// The address of the person with whose rights it ends.
    #[schema(required)]
    pub made_by: Option<String>,
    pub created_at: DateTime<Utc>,
    #[schema(required)]
    pub expires_at: Option<DateTime<Utc>>,
    /// To the minute.
    #[schema(required)]
    pub last_used_at: Option<DateTime<Utc>>,
    #[schema(required)]
    pub revoked_at: Option<DateTime<Utc>>,
    /// The secret. Only the answer that makes the token has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub token: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TokenFilter {
    /// Only this owner's.
    pub owner: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = TokenPage)]
pub struct TokenList {
    /// Oldest first, with those that have ended.
    pub tokens: Vec<TokenView>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}
