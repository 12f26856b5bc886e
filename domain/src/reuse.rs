//! Which link can be handed out in place of a new one.

use crate::{Destination, Host, Link, RedirectStatus, Time};

/// All that a visitor can tell of a plain link, and whose it is. Two links that agree in this differ only in their alias and
/// their labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlainLink {
    pub owner: String,
    pub destination: Destination,
    pub domain: Option<Host>,
    pub status: RedirectStatus,
    pub forward_query: bool,
    pub expires_at: Option<Time>,
}

impl PlainLink {
    /// `None` for a link that is stopped, or has any property.
    pub fn of(link: &Link) -> Option<Self> {
        if link.disabled.is_some() || link.expiry_recorded || !link.properties.is_plain() {
            return None;
        }
        Some(Self {
            owner: link.owner.clone(),
            destination: link.destination.clone(),
            domain: link.domain.clone(),
            status: link.status,
            forward_query: link.forward_query,
            expires_at: link.expires_at,
        })
    }

    /// Whether the link is this, and redirects now.
    pub fn is(&self, link: &Link, now: Time) -> bool {
        // Most links are ruled out before anything is copied.
        link.destination == self.destination
            && Self::of(link).as_ref() == Some(self)
            && self.expires_at.is_none_or(|expiry| now < expiry)
    }

    /// Equal for equal values only. Hashes of it are stored, so it must stay the same across an upgrade.
    pub fn text(&self) -> String {
        let Self { owner, destination, domain, status, forward_query, expires_at } = self;
        let domain = domain.as_ref().map_or("", Host::as_str);
        let expiry_ms = expires_at.map_or(i64::MAX, |time| time.timestamp_millis());
        format!("{owner}\n{destination}\n{domain}\n{} {forward_query} {expiry_ms}", status.code())
    }
}
