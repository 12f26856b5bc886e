//! Owners, their settings and their members.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{OwnerStanding, present};

/// A field that is left out stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = OwnerChange)]
pub struct OwnerSettingsEdit {
    /// Whether those who may change its links may also erase them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_erase: Option<bool>,
    /// Its links are erased once they have been expired for this long. `null` keeps them.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "90d")]
    pub erase_expired_after: Option<Option<String>>,
    /// Whether its links' destinations are asked for about daily, to find those that have died.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check_destinations: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OwnerSettingsView {
    pub may_erase: bool,
    #[schema(required, example = "90d")]
    pub erase_expired_after: Option<String>,
    pub check_destinations: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Owner)]
pub struct OwnerView {
    #[serde(flatten)]
    #[schema(inline)]
    pub standing: OwnerStanding,
    #[serde(flatten)]
    #[schema(inline)]
    pub settings: OwnerSettingsView,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = OwnerPage)]
pub struct OwnerList {
    /// By name.
    pub owners: Vec<OwnerView>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = MemberChange)]
pub struct MemberEdit {
    /// `viewer`, `editor` or `manager`. Without it they keep their role, and someone new becomes an editor.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "editor")]
    pub role: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Member)]
pub struct MemberView {
    #[schema(example = "mia@example.com")]
    pub email: String,
    #[schema(example = "editor")]
    pub role: String,
    /// `invited`, `active` or `disabled`.
    #[schema(example = "active")]
    pub state: String,
    /// The single sign-on group that gives the role.
    #[schema(required)]
    pub group: Option<String>,
    /// When their invitation ends, if they have yet to accept it.
    #[schema(required)]
    pub invited_until: Option<DateTime<Utc>>,
    /// Only in the answer that has invited them, since it is not stored. Pass it on to them alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub invitation_url: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = MemberPage)]
pub struct MemberList {
    /// By address, with those who are invited.
    pub members: Vec<MemberView>,
    /// `null` on the last page.
    #[schema(required)]
    pub next_cursor: Option<String>,
}
