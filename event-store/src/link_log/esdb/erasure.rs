//! Erasure on EventStoreDB, which can change no event but can drop the start of a stream.
//!
//! The `erased` event carries masked copies of all before it. The stream is then truncated up to that event, and the
//! server's next scavenge removes the originals. Readers put the copies in their place.

use eventstore::{ExpectedRevision, StreamPosition};
use foldhash::HashSet;
use linkstone_sql::sql;
use serde_json::json;

use super::{Esdb, record};
use crate::{History, Page, Result, StoredEvent};

impl Esdb {
    pub(crate) async fn truncate_before_erasure(&self, stream: &str, history: &History) -> Result<()> {
        let Some(erasure) = history.events.iter().find(|recorded| recorded.stored.is_erasure()) else {
            return Ok(());
        };
        // An erasure that a restore has brought has no copies, so the events before it must stay.
        let last =
            self.connection.read_stream(&self.namespace.stream(stream), StreamPosition::End, 1).await?;
        if self.namespace.events(&last).len() < history.events.len() {
            return Ok(());
        }
        let metadata = record::note("$metadata", json!({ "$tb": erasure.stored.version - 1 }));
        let name = format!("$${}", self.namespace.stream(stream));
        self.connection.append(&name, ExpectedRevision::Any, vec![metadata]).await.map(drop)
    }

    /// Makes a page of the whole log read the same, whether or not the server has scavenged yet.
    ///
    /// An erased link's creation stays in its place for as long as it is there, so that a backup which ends before the
    /// erasure still has the alias. The other copies come right before the `erased` event, with their old positions.
    pub(crate) async fn mask_erased(&self, page: Page) -> Result<Page> {
        let select = sql("SELECT stream FROM erasures WHERE progress > 0 AND stream IN ($1)");
        let rows =
            self.db.fetch(select.bind_list(page.events.iter().map(|event| event.stream.as_str()))).await?;
        let erased: HashSet<&str> = rows.iter().map(|row| row.get("stream")).collect::<Result<_, _>>()?;
        let mut events = Vec::with_capacity(page.events.len());
        for event in page.events {
            if !erased.contains(event.stream.as_str()) {
                events.push(event);
            } else if event.is_erasure() {
                let mut copies = self.events_of(&event.stream, 0, usize::MAX).await?;
                let has_creation =
                    self.holds(copies.first().map(StoredEvent::mark).into_iter().collect()).await?;
                events.extend(copies.drain(usize::from(has_creation).min(copies.len())..));
            } else if event.version == 1 {
                events.push(event.masked()?);
            }
        }
        Ok(Page { events, ..page })
    }
}
