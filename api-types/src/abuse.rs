//! Blocks, suspensions and takedowns.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewBlock {
    /// A host name or address, without scheme, port or path.
    #[schema(example = "phishing.example")]
    pub host: String,
    /// Owners see it in the history of their links.
    #[schema(max_length = 1000, example = "Phishing")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BlockList {
    /// Newest first.
    pub blocks: Vec<BlockView>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Block)]
pub struct BlockView {
    /// In lower case and Punycode. Its subdomains are blocked too.
    #[schema(example = "phishing.example")]
    pub host: String,
    #[serde(flatten)]
    #[schema(inline)]
    pub takedown: TakedownView,
}

/// The job that disables the links.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Takedown)]
pub struct TakedownView {
    /// Owners see it in the history of their links.
    #[schema(example = "Phishing")]
    pub reason: String,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub created_at: DateTime<Utc>,
    /// Links that have been disabled. A crash may leave a few hundred uncounted.
    pub taken_down: u64,
    /// Links that are left: an estimate of at least 1 while the job runs, and 0 once it is done.
    pub remaining: u64,
    /// Only while a redirect node may not have applied it all: the time from which it is in force whatever happens.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub enforced_by: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Suspension {
    /// Also give each of the owner's links an admin's disable.
    pub take_down: Option<bool>,
    /// With `take_down`, the owner sees it in the history of their links.
    #[schema(max_length = 1000, example = "Spam")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = OwnerStanding)]
pub struct OwnerStanding {
    #[schema(example = "marketing")]
    pub owner: String,
    pub suspended: bool,
    /// `null` unless the owner's links are being kept down.
    #[schema(required)]
    pub takedown: Option<TakedownView>,
}
