//! What a link can do beyond leading to one URL.

use serde::{Deserialize, Serialize};

use crate::{Alias, Destination, ExternalId, PasswordHash, RedirectStatus, Rules, Time};

/// Visits to the longer paths of a link are looked up under this many prefixes at most.
pub(crate) const MAX_FORWARDING_SEGMENTS: usize = 3;

pub(crate) static PLAIN: Properties = Properties {
    editable: false,
    rules: Rules::NONE,
    starts_at: None,
    password: None,
    max_visits: None,
    forward_path: false,
    external_id: None,
    erased: false,
};

/// The default is a plain link.
///
/// Its JSON is part of [`crate::Redirect::terms`]. A field that this release does not know fails the whole value, so
/// that no node sends a visitor past a condition that it has not heard of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Properties {
    /// Whether the destination and the rules may be replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub editable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub rules: Rules,
    #[serde(skip_serializing_if = "is_default")]
    pub starts_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub password: Option<PasswordHash>,
    #[serde(skip_serializing_if = "is_default")]
    pub max_visits: Option<u32>,
    /// Whether a visit to a longer path is sent on to the same path below the destination.
    #[serde(skip_serializing_if = "is_default")]
    pub forward_path: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub external_id: Option<ExternalId>,
    #[serde(skip_serializing_if = "is_default")]
    pub erased: bool,
}

/// A combination that makes no sense. Each message continues a sentence that starts with [`Contradiction::field`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Contradiction {
    #[error(
        "cannot go with status_code 301, since browsers keep a permanent redirect and would miss an edit"
    )]
    EditablePermanent,
    #[error("cannot go with status_code 301, since a browser that keeps the redirect would never ask for it")]
    PasswordPermanent,
    #[error("cannot go with status_code 301, since a browser that keeps the redirect would not be counted")]
    LimitedPermanent,
    #[error("must be at least 1")]
    NoVisits,
    #[error("must be before expires_at, or the link would never redirect")]
    StartsTooLate,
    #[error("needs an alias of at most {MAX_FORWARDING_SEGMENTS} path segments")]
    ForwardingTooDeep,
    #[error("needs destinations with http or https, since other schemes have no path to add to")]
    ForwardingWithoutPath,
}

impl Properties {
    pub fn is_plain(&self) -> bool {
        *self == PLAIN
    }

    /// What stays of them when their link is erased. A link that has forwarded paths goes on holding those URLs.
    pub(crate) fn masked(&self) -> Self {
        Self { forward_path: self.forward_path, ..Self::default() }
    }

    /// About how much memory they take. Their JSON grows with every text and list that they hold.
    pub(crate) fn size_bytes(&self) -> usize {
        let texts = serde_json::to_string(self).map_or(0, |json| json.len());
        size_of::<Self>() + size_of_val(self.rules.as_slice()) + texts
    }

    /// Whether two visitors at the same moment may get different answers. No shared cache may keep such an answer.
    pub fn depends_on_visitor(&self) -> bool {
        !self.rules.is_empty() || self.password.is_some() || self.max_visits.is_some()
    }

    /// Whether the destinations are only for those who give the password or use up a visit.
    pub fn protects_destinations(&self) -> bool {
        self.password.is_some() || self.max_visits.is_some()
    }

    /// Checks the properties against each other, and against the rest of their link.
    pub(crate) fn check(
        &self,
        alias: &Alias,
        destination: &Destination,
        status: RedirectStatus,
        expires_at: Option<Time>,
    ) -> Result<(), Contradiction> {
        let is_permanent = status == RedirectStatus::Permanent;
        let all_have_paths = destination.is_web() && self.rules.destinations().all(Destination::is_web);
        let is_too_deep = alias.as_str().split('/').count() > MAX_FORWARDING_SEGMENTS;
        let contradictions = [
            (is_permanent && self.editable, Contradiction::EditablePermanent),
            (is_permanent && self.password.is_some(), Contradiction::PasswordPermanent),
            (is_permanent && self.max_visits.is_some(), Contradiction::LimitedPermanent),
            (self.max_visits == Some(0), Contradiction::NoVisits),
            (
                self.starts_at.zip(expires_at).is_some_and(|(start, end)| start >= end),
                Contradiction::StartsTooLate,
            ),
            (self.forward_path && is_too_deep, Contradiction::ForwardingTooDeep),
            (self.forward_path && !all_have_paths, Contradiction::ForwardingWithoutPath),
        ];
        contradictions
            .into_iter()
            .find(|(holds, _)| *holds)
            .map_or(Ok(()), |(_, contradiction)| Err(contradiction))
    }
}

impl Contradiction {
    pub fn field(self) -> &'static str {
        match self {
            Self::EditablePermanent => "editable",
            Self::PasswordPermanent => "password",
            Self::LimitedPermanent | Self::NoVisits => "max_visits",
            Self::StartsTooLate => "starts_at",
            Self::ForwardingTooDeep | Self::ForwardingWithoutPath => "forward_path",
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
