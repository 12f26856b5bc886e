//! What backup and restore need of the log beyond reading it.

use foldhash::HashSet;
use linkstone_domain::{Actor, Event, Reason};
use uuid::Uuid;

use super::{Append, Appended, DOMAINS_STREAM, LinkLog, Position, StoredEvent};
use crate::Result;

const GAP: &str = "it does not follow the event before it in its stream";

/// The events of the domain list that decide nothing about hosts, and so can be undone.
const DOMAIN_SETTINGS: [&str; 3] = ["domain_set", "domain_brand_set", "domain_well_known_set"];

impl LinkLog {
    /// Appends events that were read from another log. They keep their ids, versions, times and order, and get new
    /// positions. Events that this log has already are passed over, so an interrupted restore can be repeated.
    pub async fn restore(&self, events: &[StoredEvent]) -> Result<()> {
        let appends: Vec<_> = events.iter().map(as_append).collect();
        // The archive may be from the moment between an erasure and its scrubbing.
        self.request_erasures(&appends).await?;
        #[cfg(feature = "eventstore")]
        if let super::Streams::Esdb(esdb) = &self.streams {
            let Err(error) = esdb.restore(events).await else { return Ok(()) };
            // The client reports a wrong revision like any other failure of a batch.
            return Err(match self.first_missing(events.iter().collect()).await {
                Ok(Some((event, version))) if event.version != version + 1 => event.bad(GAP),
                _ => error,
            });
        }
        let outcomes = self.append_all(appends).await?;
        let refused = events.iter().zip(outcomes).filter(|(_, outcome)| !matches!(outcome, Appended::At(_)));
        self.expect_present(refused.map(|(event, _)| event).collect()).await
    }

    /// For events from after the time that a restore goes back to. Only what must never be undone is taken from them: a
    /// new link arrives disabled, so that its alias stays taken, an erasure erases, and a domain keeps its hosts.
    pub async fn restore_only_what_binds(&self, events: &[StoredEvent]) -> Result<()> {
        let mut creations = Vec::new();
        for event in events {
            if let Some(key) = event.key().filter(|_| event.version == 1) {
                let reason =
                    Reason::from_stored("it was made after the time that a restore went back to".into());
                let disable = [Event::Disabled { by_admin: true, reason: Some(reason) }];
                let mut append = as_append(event);
                append
                    .events
                    .extend(Append::new(&key, 1, &disable, event.at, &Actor::system("restore")).events);
                creations.push(append);
            } else if event.is_erasure()
                || event.stream == DOMAINS_STREAM && !DOMAIN_SETTINGS.contains(&&*event.kind)
            {
                self.append_all(std::mem::take(&mut creations)).await?;
                let stream = self.streams(vec![event.stream.clone()]).await?.events;
                let is_done = stream.iter().any(|stored| stored.id == event.id || stored.is_erasure());
                let has_no_link = stream.is_empty() && event.is_erasure();
                if !is_done && !has_no_link {
                    self.restore(&[StoredEvent { version: stream.len() as u64 + 1, ..event.clone() }])
                        .await?;
                }
            }
        }
        self.append_all(creations).await.map(drop)
    }

    /// Every event of these streams, as it is stored.
    pub async fn stored_events(&self, streams: Vec<String>) -> Result<Vec<StoredEvent>> {
        Ok(self.streams(streams).await?.events)
    }

    /// Those of these links that were created at or before a position.
    pub async fn created_through(&self, ids: Vec<Uuid>, position: Position) -> Result<HashSet<Uuid>> {
        let names = self.streams_by_id(&ids).await?.into_values().collect();
        let events = self.streams(names).await?.events;
        Ok(events
            .iter()
            .filter(|event| event.position <= position)
            .filter_map(StoredEvent::created_link)
            .collect())
    }

    /// Those of these streams that have an event at or before a position.
    pub async fn streams_begun_through(
        &self,
        names: Vec<String>,
        position: Position,
    ) -> Result<HashSet<String>> {
        let events = self.streams(names).await?.events.into_iter();
        Ok(events.filter(|event| event.position <= position).map(|event| event.stream).collect())
    }

    async fn expect_present(&self, events: Vec<&StoredEvent>) -> Result<()> {
        self.first_missing(events).await?.map_or(Ok(()), |(event, _)| Err(event.bad(GAP)))
    }

    /// The first of these events that the log lacks, and the version that its stream is at.
    async fn first_missing<'e>(
        &self,
        events: Vec<&'e StoredEvent>,
    ) -> Result<Option<(&'e StoredEvent, u64)>> {
        if events.is_empty() {
            return Ok(None);
        }
        let names: HashSet<_> = events.iter().map(|event| event.stream.clone()).collect();
        let stored = self.streams(names.into_iter().collect()).await?.events;
        let present: HashSet<Uuid> = stored.iter().map(|event| event.id).collect();
        let missing = events.into_iter().find(|event| !present.contains(&event.id));
        Ok(missing
            .map(|event| (event, stored.iter().filter(|other| other.stream == event.stream).count() as u64)))
    }
}

fn as_append(event: &StoredEvent) -> Append {
    Append {
        stream: event.stream.clone(),
        expected_version: event.version.saturating_sub(1),
        events: vec![event.clone()],
        creates: event.created_link(),
        format: 1,
        claim: None,
        placement: None,
        free_streams: Vec::new(),
        is_replay: true,
    }
}
