//! People, whatever their teams.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Person)]
pub struct PersonView {
    /// Names them in histories.
    pub id: String,
    /// `null` once they have been forgotten.
    #[schema(required, example = "mia@example.com")]
    pub email: Option<String>,
    /// `invited`, `active` or `disabled`.
    #[schema(example = "active")]
    pub state: String,
    /// Whether they are one, or will join as one.
    pub admin: bool,
    /// Whether their password needs a code from an authenticator app with it.
    pub second_factor: bool,
    pub teams: Vec<PersonTeam>,
    pub created_at: DateTime<Utc>,
    #[schema(required)]
    pub disabled_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PersonTeam {
    #[schema(example = "marketing")]
    pub owner: String,
    #[schema(example = "editor")]
    pub role: String,
    /// The single sign-on group that gives the role.
    #[schema(required)]
    pub group: Option<String>,
    /// Present and `true` while they have yet to accept.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub invited: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = PersonPage)]
pub struct PersonList {
    /// By address.
    pub people: Vec<PersonView>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

/// With no field, the URL only sets a new password.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = NewInvitation)]
pub struct InvitationDraft {
    /// The team that they join.
    #[schema(max_length = 64, example = "marketing")]
    pub owner: Option<String>,
    /// With `owner`: `viewer`, `editor` or `manager`.
    #[schema(example = "editor")]
    pub role: Option<String>,
    /// Lets them act for every team, and run the service.
    pub admin: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Invitation)]
pub struct InvitationView {
    #[schema(example = "mia@example.com")]
    pub email: String,
    /// It works once, and is not shown again.
    pub url: String,
    pub expires_at: DateTime<Utc>,
    /// Whether they have the rights and can sign in already, so that the URL is only a way to a new password.
    pub in_force: bool,
}
