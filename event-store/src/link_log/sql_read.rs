//! The read path on SQL. Each read is one statement, so its parts agree on where the head is.
//!
//! On Citus that statement reads the coordinator, and [`moved`] adds what has left it by then.

mod moved;

use foldhash::HashSet;
use linkstone_domain::Actor;
use linkstone_sql::{ByteLimit, Db, Query, Row, sql};

use super::{Change, Changes, Mark, Page, StoredEvent, event::key_of};
use crate::{
    Error, Result,
    shards::{EVENTS, moved_marks},
};

pub(super) const EVENT_COLUMNS: &str =
    "position, id, stream, version, type, schema_version, at, actor, token_id, data, affects_redirects";
/// On Citus, a read of streams is repeated if an erasure has overtaken it.
pub(super) const STREAM_ATTEMPTS: usize = 3;
/// The data that one page of the log holds, or one read of several streams.
pub(super) const READ_BYTES: ByteLimit = ByteLimit { columns: &["data"], bytes: 4 << 20 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Whole,
    /// Gives up on streams that are large in all.
    Bounded,
}

impl Reading {
    fn of(self, query: Query) -> Query {
        if self == Self::Bounded { query.up_to(READ_BYTES) } else { query }
    }

    fn was_cut(self, rows: &[Row]) -> bool {
        self == Self::Bounded && READ_BYTES.is_reached_by(rows)
    }
}

pub(super) async fn page(db: &Db, after: Mark, limit: usize) -> Result<Page> {
    let end = after.position.saturating_add(limit as u64);
    let rows = EVENTS.fetch(db, |events| {
        if events == EVENTS.recent {
            return with_head(events, "position BETWEEN $1 AND $2")
                .bind(after.position)
                .bind(end)
                .and("ORDER BY 1", [])
                .up_to(READ_BYTES);
        }
        sql(format!("SELECT {EVENT_COLUMNS} FROM {events} WHERE position >= $1 ORDER BY position LIMIT $2"))
            .bind(after.position)
            .bind(limit + usize::from(after != Mark::START))
            .up_to(READ_BYTES)
    });
    let rows = rows.await?;
    let mut is_cut = READ_BYTES.is_reached_by(&rows);
    let mut events: Vec<_> = beyond(db, after, &rows).await?.iter().map(event).collect::<Result<_>>()?;
    if EVENTS.is_sharded(db) {
        // If the rows were cut, the last of them stands in for the head.
        let head = take_head(&mut events).position;
        // If the reader is at the head, either of the two rows for it may have come first.
        events.retain(|event| event.position > after.position);
        is_cut |= Box::pin(moved::fill_page(db, after.position + 1..=end.min(head), &mut events)).await?;
    }
    Ok(Page {
        through: events.last().map_or(after, StoredEvent::mark),
        is_full: is_cut || events.len() >= limit,
        events,
    })
}

/// Also returns the streams that are left out because their worker is dead. `None` if they are too large for `reading`.
pub(super) async fn streams(
    db: &Db,
    names: Vec<String>,
    reading: Reading,
) -> Result<Option<(Page, HashSet<String>)>> {
    for _ in 0..STREAM_ATTEMPTS {
        let select = |events: &str| {
            reading.of(with_head(events, "stream IN ($1)").bind_list(names.iter().map(String::as_str)))
        };
        let rows = EVENTS.fetch(db, select).await?;
        if reading.was_cut(&rows) {
            return Ok(None);
        }
        let mut events: Vec<_> = rows.into_iter().map(|row| event(&row)).collect::<Result<_>>()?;
        let mut page = Page { through: take_head(&mut events), events, is_full: false };
        let mut unreachable = HashSet::default();
        if EVENTS.is_sharded(db) {
            match Box::pin(moved::fill_streams(db, &names, reading, &mut page)).await? {
                moved::Filled::Without(streams) => unreachable = streams,
                moved::Filled::Overtaken => continue,
                moved::Filled::TooLarge => return Ok(None),
            }
        }
        page.events.sort_unstable_by_key(|event| event.position);
        return Ok(Some((page, unreachable)));
    }
    Err(Error::unavailable("links were erased during each attempt to read them"))
}

pub(super) async fn changes(db: &Db, after: Mark, limit: usize) -> Result<Changes> {
    let rows = EVENTS.fetch(db, |events| {
        sql(format!(
            "SELECT position, id, '' AS stream FROM {events} WHERE position = $1
             UNION ALL SELECT * FROM (SELECT position, id, stream FROM {events} WHERE affects_redirects = 1 AND position > $1
                                      ORDER BY position LIMIT $2) AS changes
             UNION ALL SELECT position, id, '' FROM {}
             ORDER BY 1",
            at_head(events)
        ))
        .bind(after.position)
        .bind(limit)
    });
    let (marks, changes) = split(beyond(db, after, &rows.await?).await?)?;
    let reached_head = changes.len() < limit;
    let last_change = changes.last().map(|change| change.position);
    let through =
        marks.into_iter().rfind(|mark| reached_head || Some(mark.position) == last_change).unwrap_or(after);
    Ok(Changes { changes, after: after.position, through, reached_head })
}

pub(super) async fn recent_changes(db: &Db, limit: usize) -> Result<Changes> {
    let rows = EVENTS.fetch(db, |events| {
        sql(format!(
            "SELECT * FROM (SELECT position, id, stream FROM {events} WHERE affects_redirects = 1
                            ORDER BY position DESC LIMIT $1) AS changes
             UNION ALL SELECT position, id, '' FROM {}
             ORDER BY 1",
            at_head(events)
        ))
        .bind(limit + 1)
    });
    let (marks, mut changes) = split(&rows.await?)?;
    let after = if changes.len() > limit { changes.remove(0).position } else { 0 };
    Ok(Changes { changes, after, through: marks.last().copied().unwrap_or(Mark::START), reached_head: true })
}

pub(super) async fn holds(db: &Db, marks: &[Mark]) -> Result<bool> {
    let rows = EVENTS.fetch(db, |events| {
        sql(format!("SELECT position, id FROM {events} WHERE position IN ($1)"))
            .bind_list(marks.iter().map(|mark| mark.position))
    });
    let found: Vec<Mark> = rows.await?.iter().map(mark).collect::<Result<_>>()?;
    for mark in marks {
        if !found.contains(mark) && !has_moved(db, *mark).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn has_moved(db: &Db, mark: Mark) -> Result<bool> {
    Ok(EVENTS.is_sharded(db) && Box::pin(moved_marks::has(db, mark.position, mark.event_id)).await?)
}

fn at_head(events: &str) -> String {
    format!("{events} WHERE position = (SELECT max(position) FROM {events})")
}

/// Selects some events, and the head as an event without a stream.
fn with_head(events: &str, condition: &str) -> Query {
    sql(format!(
        "SELECT {EVENT_COLUMNS} FROM {events} WHERE {condition}
         UNION ALL SELECT position, id, '', version, '', schema_version, at, '', NULL, '', affects_redirects FROM {}",
        at_head(events)
    ))
}

fn take_head(events: &mut Vec<StoredEvent>) -> Mark {
    let head = events.iter().map(StoredEvent::mark).max().unwrap_or(Mark::START);
    events.retain(|event| !event.stream.is_empty());
    head
}

/// The rows after the event that the reader stopped at. That must be the first of them, unless it has moved.
async fn beyond<'r>(db: &Db, after: Mark, rows: &'r [Row]) -> Result<&'r [Row]> {
    match rows.split_first() {
        _ if after == Mark::START => Ok(rows),
        Some((first, rest)) if mark(first)? == after => Ok(rest),
        _ if has_moved(db, after).await? => Ok(rows),
        _ => Err(Error::Rewound(after.position)),
    }
}

/// The mark of every row, and the change of every row that names a stream.
fn split(rows: &[Row]) -> Result<(Vec<Mark>, Vec<Change>)> {
    let (mut marks, mut changes) = (Vec::new(), Vec::new());
    for row in rows {
        let (mark, stream): (_, &str) = (mark(row)?, row.get("stream")?);
        marks.push(mark);
        changes.extend((!stream.is_empty()).then(|| Change { key: key_of(stream), position: mark.position }));
    }
    Ok((marks, changes))
}

fn mark(row: &Row) -> Result<Mark> {
    Ok(Mark { position: row.count("position")?, event_id: row.get("id")? })
}

fn event(row: &Row) -> Result<StoredEvent> {
    Ok(StoredEvent {
        position: row.count("position")?,
        id: row.get("id")?,
        stream: row.get("stream")?,
        version: row.count("version")?,
        kind: row.get("type")?,
        schema_version: row.count("schema_version")?,
        at: row.time("at")?,
        actor: Actor { owner: row.get("actor")?, token_id: row.get("token_id")? },
        data: row.get("data")?,
        affects_redirects: row.flag("affects_redirects")?,
    })
}
