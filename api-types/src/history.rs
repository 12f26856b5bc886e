//! A link's events.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::LinkDetails;

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Replay up to this time.
    #[param(format = DateTime, example = "2027-01-05T12:00:00Z")]
    pub at: Option<String>,
    /// Events on a page, at most. A page also ends at about 1 MiB.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 20000)]
    pub limit: Option<String>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = History)]
pub struct LinkHistory {
    /// Oldest first.
    pub events: Vec<LinkEvent>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
    /// The link after the events of all pages. `null` for a time before its creation.
    #[schema(required)]
    pub link: Option<LinkDetails>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Event)]
pub struct LinkEvent {
    /// The link's version after this event.
    #[schema(example = 2)]
    pub version: u64,
    /// `created`, `disabled`, `enabled`, `expired`, `expiry_changed`, `title_changed`, `tags_changed`,
    /// `destination_changed`, `rules_changed`, `frozen`, `start_changed`, `password_changed`, `transferred` or `erased`.
    /// More may come.
    #[serde(rename = "type")]
    #[schema(example = "disabled")]
    pub kind: String,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub at: DateTime<Utc>,
    pub actor: EventActor,
    /// What the event set, such as `reason` or `expires_at`.
    #[schema(value_type = Object, example = json!({"by_admin": false, "reason": "The offer has ended"}))]
    pub data: serde_json::Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Actor)]
pub struct EventActor {
    /// In parentheses for the service itself.
    #[schema(example = "marketing")]
    pub owner: String,
    /// For a person, their id, which starts with `user-`. `null` for the service and for operator commands.
    #[schema(required)]
    pub token_id: Option<String>,
    /// The person's email address. `null` for a token, for someone who has been forgotten, and for someone who acted
    /// for an owner whose links you cannot see.
    #[schema(required, example = "ada@example.com")]
    pub user: Option<String>,
}
