//! From a page of the log to the rows that it changes.

use linkstone_domain::{LinkKey, evolve};
use linkstone_event_store::{LinkLog, Page};

use crate::{LinkRow, Result};

/// The state, at the end of the page, of every link that it touches.
///
/// A link that the page changes is replayed from its own stream, never from its row. So a damaged row cannot spread,
/// and a rebuild needs no index while it loads. An event that cannot be applied fails the whole page: to skip a
/// disable would keep a link alive.
pub(crate) async fn fold(log: &LinkLog, page: &Page) -> Result<Vec<LinkRow>> {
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
        for key in changed {
            let history = histories.take(&key)?.through(page.through.position);
            let rewound = linkstone_event_store::Error::Rewound(page.through.position);
            let link = history.link()?.ok_or(rewound)?;
            rows.push(LinkRow { seq: history.events[0].stored.position, key, link });
        }
        rows.sort_unstable_by_key(|row| row.seq);
    }
    Ok(rows)
}
