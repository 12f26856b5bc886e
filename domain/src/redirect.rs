//! What a visitor gets. Read models store this value and nodes ask it; nothing in between looks inside.

mod encoding;
mod forwarding;
mod target;

pub use encoding::UnreadableRedirect;
pub use target::{Resolution, Target, Visit};
use uuid::Uuid;

use crate::{Destination, Properties, RedirectStatus, Time};

/// The part of a link that answers a visitor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    pub id: Uuid,
    pub destination: Destination,
    pub properties: Properties,
    pub status: RedirectStatus,
    pub forward_query: bool,
    pub expires_at: Option<Time>,
    /// Disabled, erased, or recorded as expired.
    pub stopped: bool,
    pub version: u64,
}

impl Redirect {
    /// The names of the parts in which two values differ, as the API has them.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let Self { id, destination, properties, status, forward_query, expires_at, stopped, version } = other;
        let parts = [
            ("id", self.id == *id),
            ("destination", self.destination.as_str() == destination.as_str()),
            ("status_code", self.status == *status),
            ("forward_query", self.forward_query == *forward_query),
            ("expires_at", self.expires_at == *expires_at),
            ("state", self.stopped == *stopped),
            ("version", self.version == *version),
            ("properties", self.properties == *properties),
        ];
        parts.into_iter().filter_map(|(name, same)| (!same).then_some(name)).collect()
    }
}

#[cfg(test)]
mod tests;
