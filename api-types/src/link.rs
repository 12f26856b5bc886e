//! A link as owners see it, and the bodies of the commands on one.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::PropertiesView;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Link)]
pub struct LinkDetails {
    #[schema(example = "01a2f3c4-5d6e-7f80-9a1b-2c3d4e5f6a7b")]
    pub id: Uuid,
    /// As it was typed.
    #[schema(example = "spring")]
    pub alias: String,
    /// `null` for the default domain.
    #[schema(required)]
    pub domain: Option<String>,
    #[schema(example = "https://s.example/spring")]
    pub short_url: String,
    /// As it is sent in `Location`. Empty once the link is erased.
    #[schema(example = "https://example.com/spring-sale")]
    pub destination: String,
    /// 301 or 302.
    #[schema(minimum = 301, maximum = 302, example = 302)]
    pub status_code: u16,
    /// `erased`, `expired`, `disabled`, `scheduled` or `active`: the first that applies.
    #[schema(example = "active")]
    pub state: String,
    /// Also if it has expired. Other shorteners' APIs call such a link deleted.
    #[serde(skip)]
    pub is_disabled: bool,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub created_at: DateTime<Utc>,
    #[schema(required, example = "2035-06-01T00:00:00Z")]
    pub expires_at: Option<DateTime<Utc>>,
    /// 1 after creation, and one more for each event.
    #[schema(example = 1)]
    pub version: u64,
    #[schema(example = "marketing")]
    pub owner: String,
    #[schema(required, example = "Spring sale")]
    pub title: Option<String>,
    #[schema(example = json!(["newsletter"]))]
    pub tags: Vec<String>,
    /// Whether the visitor's query parameters are appended to the destination.
    pub forward_query: bool,
    /// Over the link's lifetime, without bots, with any imported count.
    #[schema(example = 3)]
    pub clicks: u64,
    #[serde(flatten)]
    #[schema(inline)]
    pub properties: PropertiesView,
    /// Only for a link with `max_visits`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub visits_left: Option<u64>,
    /// Only if there are any: ways in which the link may not do what it says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub warnings: Vec<Warning>,
    /// Only if its owner has `check_destinations`, and its present destinations have been checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub health: Option<HealthView>,
    /// Only in the answer to a command that affects redirects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub enforcement: Option<EnforcementDetails>,
}

/// What the latest check of a link's destinations found.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Health)]
pub struct HealthView {
    /// `ok`, `unknown`, `failing`, or `broken` after three failures in a row.
    #[schema(example = "broken")]
    pub state: String,
    /// For people. `null` if the state is `ok`.
    #[schema(required, example = "it answers 404 Not Found")]
    pub reason: Option<String>,
    /// The rule whose destination the reason is about, counted from 1. `null` for the main destination.
    #[schema(required)]
    pub rule: Option<u32>,
    pub checked_at: DateTime<Utc>,
    #[schema(required)]
    pub failing_since: Option<DateTime<Utc>>,
}

impl HealthView {
    /// The reason, and the rule that it is about.
    pub fn cause(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or("it answers");
        match self.rule {
            Some(rule) => format!("{reason} (the destination of rule {rule})"),
            None => reason.to_owned(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Warning {
    /// Stable, for programs. More may come.
    #[schema(example = "no_country_source")]
    pub code: String,
    #[schema(example = "a rule names a country, but this server has no source of countries")]
    pub detail: String,
}

/// Whether a change is in force on every redirect node.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Enforcement)]
pub struct EnforcementDetails {
    /// `enforced` or `pending`.
    #[schema(example = "enforced")]
    pub state: String,
    /// When pending: the time from which it is in force whatever happens.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub enforced_by: Option<DateTime<Utc>>,
    /// When pending: up to 16 of the nodes that have not confirmed. `linkstone node evict` ends the wait for a dead one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_for: Vec<UnconfirmedNode>,
    /// Until when a browser or a CDN may still hold the earlier answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cached_until: Option<DateTime<Utc>>,
    /// Only if the server purges a CDN: `purged` once that is rid of the earlier answer, else `pending`. Repeat the command
    /// to ask again. Browsers and other caches may hold it until `cached_until` all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "purged")]
    pub edge: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UnconfirmedNode {
    pub id: Uuid,
    /// Its machine and address, for an admin.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "edge-2 0.0.0.0:8080")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Reason)]
pub struct ReasonBody {
    /// Kept in the link's history.
    #[schema(max_length = 1000, example = "The offer has ended")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Transfer)]
pub struct TransferBody {
    /// Who owns the link from now on.
    #[schema(min_length = 1, max_length = 64, example = "sales")]
    pub owner: String,
}
