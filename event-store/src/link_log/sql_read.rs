//! The read path on SQL. Each read is one statement, so its parts agree on where the head is.

use linkstone_domain::Actor;
use linkstone_sql::{Db, Row, sql};

use super::{Change, Changes, Mark, Page, StoredEvent, event::key_of};
use crate::{Error, Result};

pub(super) const EVENT_COLUMNS: &str =
    "position, id, stream, version, type, schema_version, at, actor, token_id, data, affects_redirects";
const AT_HEAD: &str = "position = (SELECT max(position) FROM events)";

pub(super) async fn page(db: &Db, after: Mark, limit: usize) -> Result<Page> {
    let query =
        sql(format!("SELECT {EVENT_COLUMNS} FROM events WHERE position >= $1 ORDER BY position LIMIT $2"));
    let rows = db.fetch(query.bind(after.position).bind(limit + usize::from(after != Mark::START))).await?;
    let events: Vec<_> = beyond(after, &rows)?.iter().map(event).collect::<Result<_>>()?;
    Ok(Page { through: events.last().map_or(after, StoredEvent::mark), events })
}

pub(super) async fn streams(db: &Db, names: Vec<String>) -> Result<Page> {
    let query = sql(format!(
        "SELECT {EVENT_COLUMNS} FROM events WHERE stream IN ($1)
         UNION ALL SELECT position, id, '', version, '', schema_version, at, '', NULL, '', affects_redirects FROM events WHERE {AT_HEAD}"
    ));
    let mut events: Vec<_> =
        db.fetch(query.bind_list(names)).await?.iter().map(event).collect::<Result<_>>()?;
    let head = events.iter().map(StoredEvent::mark).max().unwrap_or(Mark::START);
    events.retain(|event| !event.stream.is_empty());
    events.sort_unstable_by_key(|event| event.position);
    Ok(Page { events, through: head })
}

pub(super) async fn changes(db: &Db, after: Mark, limit: usize) -> Result<Changes> {
    let query = sql(format!(
        "SELECT position, id, '' AS stream FROM events WHERE position = $1
         UNION ALL SELECT * FROM (SELECT position, id, stream FROM events WHERE affects_redirects = 1 AND position > $1
                                  ORDER BY position LIMIT $2) AS changes
         UNION ALL SELECT position, id, '' FROM events WHERE {AT_HEAD}
         ORDER BY 1"
    ));
    let rows = db.fetch(query.bind(after.position).bind(limit)).await?;
    let (marks, changes) = split(beyond(after, &rows)?)?;
    let reached_head = changes.len() < limit;
    let last_change = changes.last().map(|change| change.position);
    let through =
        marks.into_iter().rfind(|mark| reached_head || Some(mark.position) == last_change).unwrap_or(after);
    Ok(Changes { changes, after: after.position, through, reached_head })
}

pub(super) async fn recent_changes(db: &Db, limit: usize) -> Result<Changes> {
    let query = sql(format!(
        "SELECT * FROM (SELECT position, id, stream FROM events WHERE affects_redirects = 1
                        ORDER BY position DESC LIMIT $1) AS changes
         UNION ALL SELECT position, id, '' FROM events WHERE {AT_HEAD}
         ORDER BY 1"
    ));
    let (marks, mut changes) = split(&db.fetch(query.bind(limit + 1)).await?)?;
    let after = if changes.len() > limit { changes.remove(0).position } else { 0 };
    Ok(Changes { changes, after, through: marks.last().copied().unwrap_or(Mark::START), reached_head: true })
}

pub(super) async fn holds(db: &Db, marks: &[Mark]) -> Result<bool> {
    let query = sql("SELECT position, id FROM events WHERE position IN ($1)")
        .bind_list(marks.iter().map(|mark| mark.position));
    let found: Vec<Mark> = db.fetch(query).await?.iter().map(mark).collect::<Result<_>>()?;
    Ok(marks.iter().all(|mark| found.contains(mark)))
}

/// The rows after the first, which must be the event that the reader stopped at.
fn beyond(after: Mark, rows: &[Row]) -> Result<&[Row]> {
    match rows.split_first() {
        _ if after == Mark::START => Ok(rows),
        Some((first, rest)) if mark(first)? == after => Ok(rest),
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
