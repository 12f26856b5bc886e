//! Why a request failed.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An error, as RFC 9457 describes it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemBody {
    /// Always `about:blank`: `code` tells problems apart.
    #[serde(rename = "type")]
    pub kind: String,
    /// The name of the HTTP status.
    pub title: String,
    pub status: u16,
    /// Stable, for programs. More may come.
    #[schema(example = "invalid_alias")]
    pub code: String,
    /// Names the field and the cause.
    #[schema(example = "alias is empty")]
    pub detail: String,
    /// The field of the request that is wrong, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "alias")]
    pub field: Option<String>,
}
