//! A conditional write to one stream.

use linkstone_domain::{Actor, Alias, Event, Host, LinkKey, Time};
use uuid::Uuid;

use super::{
    Claim, Position, StoredEvent,
    event::{implied, stream_of},
    format,
};

/// Events for one stream, written only if the stream is still at the version that they were decided on. Event ids are
/// fixed here, so sending the same append twice cannot write it twice.
#[derive(Clone, Debug)]
pub struct Append {
    pub(super) stream: String,
    pub(super) expected_version: u64,
    pub(super) events: Vec<StoredEvent>,
    /// The format that a redirect node must understand to read them.
    pub(super) format: u64,
    /// The id of the link that this creates, for the index by id.
    pub(super) creates: Option<Uuid>,
    pub(super) claim: Option<Claim>,
    pub(super) placement: Option<LinkOnDomain>,
    /// Other streams that must still be empty.
    pub(super) free_streams: Vec<String>,
    /// It comes from a backup, and so is taken while the store is closed to commands.
    pub(super) is_replay: bool,
}

/// A link that an append creates on an added domain.
#[derive(Clone, Debug)]
pub(super) struct LinkOnDomain {
    pub key: LinkKey,
    pub host: Host,
    pub alias: Alias,
    pub at: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    /// The position of the last event.
    At(Position),
    /// The stream is not at the expected version, or an alias that had to be free is not. The idempotency key may be taken as well.
    Conflict,
    /// The idempotency key belongs to another create.
    KeyTaken,
}

impl Append {
    /// `expected_version` is 0 for a stream that must not exist yet. A creation's event has its link's id.
    pub fn new(key: &LinkKey, expected_version: u64, events: &[Event], at: Time, actor: &Actor) -> Self {
        let id_of = |event: &Event| if let Event::Created(link) = event { link.id } else { Uuid::new_v4() };
        Self::with_ids(key, expected_version, events, at, actor, id_of)
    }

    /// The creation of a link that an earlier attempt has claimed. Its event has an id of its own, or EventStoreDB could
    /// take the two attempts for one and tell both that they made the link.
    pub fn of_claimed_link(key: &LinkKey, events: &[Event], at: Time, actor: &Actor) -> Self {
        Self::with_ids(key, 0, events, at, actor, |_| Uuid::new_v4())
    }

    fn with_ids(
        key: &LinkKey,
        expected_version: u64,
        events: &[Event],
        at: Time,
        actor: &Actor,
        id_of: fn(&Event) -> Uuid,
    ) -> Self {
        let created = if let Some(Event::Created(link)) = events.first() { Some(link) } else { None };
        let placement = created.and_then(|link| {
            Some(LinkOnDomain { host: link.domain.clone()?, key: key.clone(), alias: link.alias.clone(), at })
        });
        let creates = created.map(|link| link.id);
        let stream = stream_of(key);
        let mut encoded = Vec::new();
        for event in events {
            let id = id_of(event);
            encoded.push((id, format::encode(event, implied(id, &stream, actor)), event.affects_redirects()));
        }
        Self { creates, placement, ..Self::encoded(stream, expected_version, encoded, at, actor) }
    }

    /// Records an idempotency key together with a creation.
    pub fn with_claim(self, claim: Option<Claim>) -> Self {
        Self { claim, ..self }
    }

    /// Makes the append depend on these aliases being free, as they were when it was decided. EventStoreDB cannot check
    /// one stream while it writes another, and does not.
    pub fn while_free(self, keys: &[LinkKey]) -> Self {
        Self { free_streams: keys.iter().map(stream_of).collect(), ..self }
    }

    /// Its own stream, and those that must be empty.
    pub(super) fn streams(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.stream).chain(&self.free_streams).map(String::as_str)
    }

    pub(super) fn encoded(
        stream: String,
        expected_version: u64,
        events: impl IntoIterator<Item = (Uuid, format::Encoded, bool)>,
        at: Time,
        actor: &Actor,
    ) -> Self {
        let (mut stored, mut format) = (Vec::new(), 1);
        for ((id, event, affects_redirects), version) in events.into_iter().zip(expected_version + 1..) {
            format = format.max(event.format);
            stored.push(StoredEvent {
                position: 0,
                id,
                stream: stream.clone(),
                version,
                kind: event.kind.to_owned(),
                schema_version: event.schema_version,
                at,
                actor: actor.clone(),
                data: event.data,
                affects_redirects,
            });
        }
        Self {
            stream,
            expected_version,
            events: stored,
            format,
            creates: None,
            claim: None,
            placement: None,
            free_streams: Vec::new(),
            is_replay: false,
        }
    }

    /// The owner and the idempotency key.
    pub(super) fn claimed_key(&self) -> Option<(&str, &str)> {
        self.claim.as_ref().map(|claim| (&*claim.owner, &*claim.key))
    }

    pub(super) fn affects_redirects(&self) -> bool {
        self.events.iter().any(|event| event.affects_redirects)
    }
}

impl Appended {
    pub fn position(&self) -> Option<Position> {
        if let Self::At(position) = self { Some(*position) } else { None }
    }
}
