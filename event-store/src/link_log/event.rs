//! An event in the log, and places in the log.

use linkstone_domain::{Actor, Event, LinkKey, Time};
use uuid::Uuid;

use super::format;
use crate::{Error, Result};

pub const DOMAINS_STREAM: &str = "domains";
const LINK_STREAM_PREFIX: &str = "link-";

/// An event's place in the global order. Positions are ordered, not contiguous; 0 is before the first.
pub type Position = u64;

/// A position with the id of the event there. Whoever keeps one can tell when the log has been rewound under it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mark {
    pub position: Position,
    pub event_id: Uuid,
}

/// An event as the back ends keep it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredEvent {
    /// 0 until it is appended.
    pub position: Position,
    pub id: Uuid,
    pub stream: String,
    /// Counts from 1 within the stream.
    pub version: u64,
    pub kind: String,
    pub schema_version: u64,
    pub at: Time,
    pub actor: Actor,
    /// A JSON object.
    pub data: String,
    pub affects_redirects: bool,
}

/// An event of a link, with its stored form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    pub event: Event,
    pub stored: StoredEvent,
}

impl Mark {
    pub const START: Self = Self { position: 0, event_id: Uuid::nil() };
}

impl StoredEvent {
    pub fn mark(&self) -> Mark {
        Mark { position: self.position, event_id: self.id }
    }

    /// The link that this event is about, or `None` for an event of the domain list.
    pub fn key(&self) -> Option<LinkKey> {
        key_of(&self.stream)
    }

    /// Decodes an event of a link.
    pub fn event(&self) -> Result<Event> {
        format::decode(&self.kind, self.schema_version, &self.data, self.implied())
            .map_err(|cause| self.bad(cause))
    }

    pub fn is_erasure(&self) -> bool {
        self.kind == format::ERASED
    }

    /// The event as it stands once its link is erased.
    pub fn masked(self) -> Result<Self> {
        let data = format::mask(&self.kind, self.schema_version, &self.data, self.implied())
            .map_err(|cause| self.bad(cause))?;
        Ok(Self { data, ..self })
    }

    /// The id of the link that this event creates.
    pub(super) fn created_link(&self) -> Option<Uuid> {
        match (self.version == 1).then(|| self.event()) {
            Some(Ok(Event::Created(link))) => Some(link.id),
            _ => None,
        }
    }

    fn implied(&self) -> format::Implied<'_> {
        implied(self.id, &self.stream, &self.actor)
    }

    pub fn bad(&self, cause: impl ToString) -> Error {
        Error::BadEvent { position: self.position, stream: self.stream.clone(), cause: cause.to_string() }
    }
}

pub(super) fn implied<'a>(id: Uuid, stream: &'a str, actor: &'a Actor) -> format::Implied<'a> {
    let key = stream.strip_prefix(LINK_STREAM_PREFIX).unwrap_or_default();
    let (domain, alias) = key.split_once('/').unwrap_or_default();
    format::Implied { id, domain, alias, owner: &actor.owner }
}

pub(super) fn stream_of(key: &LinkKey) -> String {
    [LINK_STREAM_PREFIX, key.as_str()].concat()
}

pub(super) fn key_of(stream: &str) -> Option<LinkKey> {
    stream.strip_prefix(LINK_STREAM_PREFIX).map(LinkKey::from_stored)
}
