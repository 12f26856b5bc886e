//! Ties a namespace to one SQL store. Two stores on the same streams would not see each other's leases, and would
//! call a disable enforced that is not.

use eventstore::{RecordedEvent, StreamPosition, StreamState};
use linkstone_sql::sql;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Esdb, claims::PendingLink, record};
use crate::{Error, Mark, OpenError, Position, Result};

/// Its last event names the owner, and its first is the first of the namespace.
const OWNERS_STREAM: &str = "owners";
const INDEX_PAGE_EVENTS: usize = 4096;

impl Esdb {
    pub(super) async fn check_ownership(&self, used_before: bool) -> Result<(), OpenError> {
        let id = self.store_id().await?;
        let mut owner = self.owner(StreamPosition::End).await?;
        if owner.is_none() && !used_before {
            self.become_owner(&id, StreamState::NoStream).await?;
            owner = self.owner(StreamPosition::End).await?;
        }
        let owner = owner.ok_or(OpenError::StreamsMissing)?;
        if !owner.as_json::<Value>().is_ok_and(|data| data["store"] == id) {
            return Err(OpenError::StreamsTaken);
        }
        Ok(())
    }

    /// Makes the streams this store's, whoever had them, and indexes the links that it has not heard of.
    pub(super) async fn take_over(&self) -> Result<()> {
        self.become_owner(&self.store_id().await?, StreamState::Any).await?;
        let mut mark = Mark::START;
        loop {
            let page =
                self.page(mark, INDEX_PAGE_EVENTS, |event| event.version == 1 || event.is_erasure()).await?;
            let mut creations: Vec<_> = page.events.iter().filter_map(PendingLink::past).collect();
            for erasure in page.events.iter().filter(|event| event.is_erasure()) {
                // Its creation may have been scavenged, and its erasure may be unfinished.
                creations.extend(
                    self.events_of(&erasure.stream, 0, 1).await?.iter().filter_map(PendingLink::past),
                );
                let insert = sql("INSERT INTO erasures VALUES ($1, $2, 0) ON CONFLICT (stream) DO NOTHING");
                self.db.execute(insert.bind(erasure.stream.as_str()).bind(erasure.at)).await?;
            }
            self.claim(creations).await?;
            if page.events.len() < INDEX_PAGE_EVENTS {
                tracing::warn!(
                    "took over the streams in EventStoreDB; now remove takeOver=true from the URL"
                );
                return Ok(());
            }
            mark = page.through;
        }
    }

    /// Where the namespace begins, so that nobody reads what the server held before.
    pub(super) async fn first_position(&self) -> Result<Position> {
        let first = self.owner(StreamPosition::Start).await?;
        first
            .map(|record| record.position.prepare)
            .ok_or_else(|| Error::unavailable(OpenError::StreamsMissing))
    }

    async fn owner(&self, which: StreamPosition<u64>) -> Result<Option<RecordedEvent>> {
        Ok(self.connection.read_stream(&self.namespace.stream(OWNERS_STREAM), which, 1).await?.pop())
    }

    async fn become_owner(&self, id: &str, expected: StreamState) -> Result<()> {
        let event = record::note("owned", json!({ "store": id }));
        self.connection.append(&self.namespace.stream(OWNERS_STREAM), expected, vec![event]).await?;
        Ok(())
    }

    async fn store_id(&self) -> Result<String> {
        self.settings.set_once("store_id", &Uuid::new_v4().to_string()).await
    }
}
