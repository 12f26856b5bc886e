//! From a stretch of the log to the rows that it changes.

use linkstone_domain::{LinkKey, evolve};
use linkstone_event_store::{LinkLog, Mark, Page};

use crate::{LinkRow, Result};

const PAGE_EVENTS: usize = 1024;
/// A batch takes no more pages once its rows have this much text, and no page has much more.
const BATCH_BYTES: usize = 4 << 20;

/// What one commit of a read model takes.
pub(crate) struct Batch {
    /// In the order of the log. A link that several pages change is there once for each.
    pub pages: Vec<Vec<LinkRow>>,
    pub events: usize,
    pub through: Mark,
    pub reached_head: bool,
}

/// The links that the log has made or changed after a mark, as the table will have them. `None` if that is much more than
/// `max_events`, or 4 MiB.
pub async fn changed_since(log: &LinkLog, after: Mark, max_events: usize) -> Result<Option<Vec<LinkRow>>> {
    let batch = next_batch(log, after, max_events).await?;
    Ok(batch.reached_head.then(|| batch.pages.into_iter().flatten().collect()))
}

/// Folds the pages after a mark, until the log ends or they have about `max_events`.
pub(crate) async fn next_batch(log: &LinkLog, after: Mark, max_events: usize) -> Result<Batch> {
    let (mut batch, mut bytes) =
        (Batch { pages: Vec::new(), events: 0, through: after, reached_head: false }, 0);
    while !batch.reached_head && batch.events < max_events && bytes < BATCH_BYTES {
        let mut limit = PAGE_EVENTS;
        let mut page = log.read(batch.through, limit).await?;
        // Small events can change large links. Half a page changes fewer, and one event changes one.
        let rows = loop {
            if let Some(rows) = fold(log, &page).await? {
                break rows;
            }
            limit = (limit / 2).max(1);
            page = log.read(batch.through, limit).await?;
        };
        bytes += rows.iter().map(|row| row.link.text_bytes()).sum::<usize>();
        batch.pages.push(rows);
        batch.events += page.events.len();
        batch.through = page.through;
        batch.reached_head = !page.is_full;
    }
    Ok(batch)
}

/// The state, at the end of the page, of every link that it touches. `None` if those are too large together.
///
/// A link that the page changes is replayed from its own stream, never from its row. So a damaged row cannot spread,
/// and a rebuild loads without an index by key. An event that cannot be applied fails the whole page: to skip a
/// disable would keep a link alive.
async fn fold(log: &LinkLog, page: &Page) -> Result<Option<Vec<LinkRow>>> {
    let changed: foldhash::HashSet<LinkKey> =
        page.events.iter().filter(|event| event.version > 1).filter_map(|event| event.key()).collect();
    let mut rows = Vec::with_capacity(page.events.len());

    for stored in page.events.iter().filter(|event| event.version == 1) {
        if let Some(key) = stored.key().filter(|key| !changed.contains(key)) {
            let link = evolve(None, stored.event()?, stored.at).map_err(|cause| stored.bad(cause))?;
            rows.push(LinkRow { seq: stored.position, key, link });
        }
    }
    if !changed.is_empty() {
        let mut histories = log.histories(&changed).await?;
        let mut bytes = 0;
        for key in changed {
            if bytes >= BATCH_BYTES {
                return Ok(None);
            }
            let history = histories.take(&key).await?.through(page.through.position);
            let rewound = linkstone_event_store::Error::Rewound(page.through.position);
            let link = history.link()?.ok_or(rewound)?;
            bytes += link.text_bytes();
            rows.push(LinkRow { seq: history.events[0].stored.position, key, link });
        }
        rows.sort_unstable_by_key(|row| row.seq);
    }
    Ok(Some(rows))
}
