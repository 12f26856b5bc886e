//! How streams are named on the server, and how an event is kept there.

use eventstore::{EventData, RecordedEvent};
use linkstone_domain::{Actor, Time};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{DOMAINS_STREAM, Mark, Position, Result, StoredEvent, link_log::event::key_of};

const MAX_NAMESPACE_CHARS: usize = 64;

/// The start of every stream name of one installation. The server takes it as their category.
pub(super) struct Namespace {
    prefix: String,
}

/// The columns of an event that the server has no field for.
#[derive(Serialize, Deserialize)]
struct Metadata {
    schema_version: u64,
    at: Time,
    actor: String,
    token_id: Option<String>,
    affects_redirects: bool,
    /// On an `erased` event, masked copies of all before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<EventCopy>,
}

/// Position, id, type, schema version, time, actor, token, data, and whether it affects redirects. An array, since all
/// of a link's events must fit into one append.
type EventCopy = (Position, Uuid, String, u64, Time, String, Option<String>, String, bool);

impl Namespace {
    /// Without `-`, so that no namespace contains another, and without the `$` of the server's own streams.
    pub(super) fn new(name: &str) -> Result<Self, String> {
        let valid = (1..=MAX_NAMESPACE_CHARS).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        valid
            .then(|| Self { prefix: format!("{name}-") })
            .ok_or_else(|| format!("namespace must be 1 to {MAX_NAMESPACE_CHARS} letters, digits or _"))
    }

    pub(super) fn stream(&self, name: &str) -> String {
        [&self.prefix, name].concat()
    }

    /// `None` outside the namespace.
    pub(super) fn mark(&self, record: &RecordedEvent) -> Option<Mark> {
        // The two halves of a position differ only in explicit transactions, which gRPC does not have.
        let mark = Mark { position: record.position.prepare, event_id: record.id };
        record.stream_id().starts_with(&self.prefix).then_some(mark)
    }

    /// `None` unless the record is an event of a link or of the domain list.
    pub(super) fn event(&self, record: &RecordedEvent) -> Option<StoredEvent> {
        let stream = record.stream_id().strip_prefix(&self.prefix)?;
        if stream != DOMAINS_STREAM && key_of(stream).is_none() {
            return None;
        }
        // An event that Linkstone did not write gets a schema version that no release knows: it spoils its own link
        // when it is decoded, and is never skipped.
        let metadata = serde_json::from_slice(&record.custom_metadata).unwrap_or_else(|_| Metadata {
            schema_version: 0,
            at: record.created,
            actor: String::new(),
            token_id: None,
            affects_redirects: true,
            earlier: Vec::new(),
        });
        Some(StoredEvent {
            position: record.position.prepare,
            id: record.id,
            stream: stream.to_owned(),
            version: record.revision + 1,
            kind: record.event_type.clone(),
            schema_version: metadata.schema_version,
            at: metadata.at,
            actor: Actor { owner: metadata.actor, token_id: metadata.token_id },
            data: String::from_utf8_lossy(&record.data).into_owned(),
            affects_redirects: metadata.affects_redirects,
        })
    }

    /// The events of one stream. If the last record is an erasure, its copies stand for all before it.
    pub(super) fn events(&self, records: &[RecordedEvent]) -> Vec<StoredEvent> {
        let mut events: Vec<_> = records.iter().filter_map(|record| self.event(record)).collect();
        let last = records.last().filter(|_| events.last().is_some_and(StoredEvent::is_erasure));
        let metadata =
            last.and_then(|record| serde_json::from_slice::<Metadata>(&record.custom_metadata).ok());
        if let Some(earlier) = metadata.map(|metadata| metadata.earlier).filter(|earlier| !earlier.is_empty())
        {
            let (erasure, stream) = (events.len() - 1, events[0].stream.clone());
            let copies = earlier.into_iter().zip(1..).map(|(copy, version)| {
                let (position, id, kind, schema_version, at, owner, token_id, data, affects_redirects) = copy;
                let (stream, actor) = (stream.clone(), Actor { owner, token_id });
                StoredEvent {
                    position,
                    id,
                    stream,
                    version,
                    kind,
                    schema_version,
                    at,
                    actor,
                    data,
                    affects_redirects,
                }
            });
            events.splice(..erasure, copies);
        }
        events
    }
}

/// `earlier` is empty but for an erasure.
pub(super) fn to_send(event: &StoredEvent, earlier: &[StoredEvent]) -> Result<EventData> {
    let copy = |event: &StoredEvent| {
        let StoredEvent { position, id, kind, schema_version, at, actor, data, affects_redirects, .. } =
            event.clone().masked()?;
        let data = data.trim_end().to_owned();
        Ok((position, id, kind, schema_version, at, actor.owner, actor.token_id, data, affects_redirects))
    };
    let metadata = Metadata {
        schema_version: event.schema_version,
        at: event.at,
        actor: event.actor.owner.clone(),
        token_id: event.actor.token_id.clone(),
        affects_redirects: event.affects_redirects,
        earlier: earlier.iter().map(copy).collect::<Result<_>>()?,
    };
    serde_json::from_str::<&RawValue>(&event.data)
        .and_then(|data| EventData::json(&event.kind, &data)?.id(event.id).metadata_as_json(&metadata))
        .map_err(|cause| event.bad(cause))
}

/// An event of Linkstone's bookkeeping, which is no part of the link log.
pub(super) fn note(kind: &str, data: serde_json::Value) -> EventData {
    EventData::json(kind, &data).expect("a JSON value always serialises").id(Uuid::new_v4())
}
