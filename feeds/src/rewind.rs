//! Where the collector goes on when the link log no longer has its mark.
//!
//! A log that was rewound has kept some of its beginning, and may have taken new events since. A log that was restored
//! into another back end has the same events at other positions.

use foldhash::HashSet;
use linkstone_event_store::{Mark, Position};
use linkstone_sql::{Query, sql};
use uuid::Uuid;

use crate::{Feeds, Result, checkpoint};

const PAGE_EVENTS: usize = 4096;

pub struct ResumePoint {
    pub mark: Mark,
    /// The stored marks from this position on are to be dropped.
    pub lost_from: Position,
    /// Events that are in their feeds already. Any that the log still has are in the first page after the mark.
    pub collected: HashSet<Uuid>,
}

pub async fn resume_point(feeds: &Feeds) -> Result<ResumePoint> {
    let rows = feeds.db.fetch(sql("SELECT position, event_id, at FROM feed_marks ORDER BY position")).await?;
    let marks: Vec<Mark> = rows.iter().map(checkpoint::mark).collect::<Result<_>>()?;

    // The marks that still hold come before those that do not.
    let mut held = 0;
    let mut lost = marks.len();
    while held < lost {
        let middle = held.midpoint(lost);
        if feeds.store.log.holds(&[marks[middle]]).await? { held = middle + 1 } else { lost = middle }
    }
    // The start holds in any log, and so says nothing about this one.
    if let Some(&mark) = marks[..held].last().filter(|mark| **mark != Mark::START) {
        let next_page = sql("SELECT data FROM feed_marks WHERE position > $1 ORDER BY position LIMIT 1");
        let collected = collected_events(feeds, next_page.bind(mark.position)).await?;
        return Ok(ResumePoint { mark, lost_from: mark.position + 1, collected });
    }

    let mut known = collected_events(feeds, sql("SELECT data FROM feed_marks")).await?;
    known.extend(marks.iter().map(|mark| mark.event_id));
    let read_until = rows.last().map(|last| last.time("at")).transpose()?;
    let mut last_known = (held > 0).then_some(Mark::START);
    let mut last_older = Mark::START;
    let mut read = Mark::START;
    loop {
        let page = feeds.store.log.read(read, PAGE_EVENTS).await?;
        for event in &page.events {
            last_known = known.contains(&event.id).then(|| event.mark()).or(last_known);
            last_older = if Some(event.at) <= read_until { event.mark() } else { last_older };
        }
        if page.through == std::mem::replace(&mut read, page.through) {
            break;
        }
    }
    // If the log has no known event, only their times tell those that have been read from new ones.
    Ok(ResumePoint { mark: last_known.unwrap_or(last_older), lost_from: 0, collected: HashSet::default() })
}

/// The events that became items in the selected pages.
async fn collected_events(feeds: &Feeds, pages: Query) -> Result<HashSet<Uuid>> {
    let mut ids = HashSet::default();
    for page in feeds.db.fetch(pages).await? {
        ids.extend(page.get::<&[u8]>("data")?.as_chunks().0.iter().copied().map(Uuid::from_bytes));
    }
    Ok(ids)
}
