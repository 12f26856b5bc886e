//! Erasure on EventStoreDB, which can change no event but can drop the start of a stream.
//!
//! The `erased` event carries masked copies of all before it. The stream is then truncated up to that event, and the
//! server's next scavenge removes the originals. Readers put the copies in their place.

use eventstore::{StreamPosition, StreamState};
use foldhash::HashSet;
use linkstone_sql::sql;
use serde_json::json;

use super::{Esdb, record};
use crate::{Error, History, Mark, Page, Result, StoredEvent};

impl Esdb {
    pub(crate) async fn truncate_before_erasure(&self, stream: &str, history: &History) -> Result<()> {
        let Some(erasure) = history.events.iter().find(|recorded| recorded.stored.is_erasure()) else {
            return Ok(());
        };
        // An erasure that a restore has brought with masked events has no copies, so those events must stay.
        let last =
            self.connection.read_stream(&self.namespace.stream(stream), StreamPosition::End, 1).await?;
        let carried = self.namespace.events(&last);
        if !carried.last().is_some_and(StoredEvent::is_erasure) {
            return Err(Error::unavailable(format!("EventStoreDB does not show the erasure of {stream}")));
        }
        if carried.len() < history.events.len() {
            return Ok(());
        }
        let metadata = record::note("$metadata", json!({ "$tb": erasure.stored.version - 1 }));
        let name = format!("$${}", self.namespace.stream(stream));
        self.connection.append(&name, StreamState::Any, vec![metadata]).await.map(drop)
    }

    /// Masking drops events. The page is filled up again, unless the log has ended or its bytes are reached.
    pub(crate) async fn masked_page(&self, after: Mark, limit: usize) -> Result<Page> {
        let mut all = Page { events: Vec::new(), through: after, is_full: false };
        while all.events.len() < limit {
            let wanted = limit - all.events.len();
            let page = self.page(all.through, wanted, |_| true).await?;
            let is_short = page.events.len() < wanted;
            all.is_full = page.is_full;
            let masked = self.mask_erased(page).await?;
            all.events.extend(masked.events);
            all.through = masked.through;
            if is_short {
                break;
            }
        }
        all.is_full |= all.events.len() >= limit;
        Ok(all)
    }

    /// The copies that a restored `erased` event must carry: none, unless the archive was made before the scrub.
    pub(super) async fn copies_to_restore(&self, erasure: &StoredEvent) -> Result<Vec<StoredEvent>> {
        let earlier = self.events_of(&erasure.stream, 0, erasure.version.saturating_sub(1) as usize).await?;
        for event in &earlier {
            if event.clone().masked()?.data.trim_end() != event.data.trim_end() {
                return Ok(earlier);
            }
        }
        Ok(Vec::new())
    }

    /// Makes a page of the whole log read the same, whether or not the server has scavenged yet.
    ///
    /// An erased link's creation stays in its place for as long as it is there, so that the order of links is kept.
    /// The other copies come right before the `erased` event, with their old positions.
    async fn mask_erased(&self, page: Page) -> Result<Page> {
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
