//! The events that have moved to the workers. Call these only after the coordinator has been read.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use linkstone_sql::{Db, Value, sql};

use super::{EVENT_COLUMNS, READ_BYTES, Reading, event};
use crate::{DOMAINS_STREAM, Error, Page, Position, Result, StoredEvent, shards::EVENTS};

pub(super) enum Filled {
    /// These streams were taken out, because their worker is dead.
    Without(HashSet<String>),
    /// An erasure came in between, so the read must start again.
    Overtaken,
    TooLarge,
}

/// Completes `events`, which are in order, to one for each of these positions. Says whether it had to end earlier, for
/// their bytes.
pub(super) async fn fill_page(
    db: &Db,
    positions: RangeInclusive<Position>,
    events: &mut Vec<StoredEvent>,
) -> Result<bool> {
    let (first, mut last) = positions.into_inner();
    let count = |last: Position| (last + 1).saturating_sub(first) as usize;
    let mut is_cut = false;
    if events.len() < count(last) {
        let select = format!(
            "SELECT {EVENT_COLUMNS} FROM sharded_events WHERE position BETWEEN $1 AND $2 ORDER BY position"
        );
        let rows = db.fetch(sql(select).bind(first).bind(last).up_to(READ_BYTES)).await?;
        is_cut = READ_BYTES.is_reached_by(&rows);
        if let Some(row) = rows.last().filter(|_| is_cut) {
            last = row.count("position")?;
            events.retain(|event| event.position <= last);
        }
        for row in rows {
            events.push(event(&row)?);
        }
        merge(events);
    }
    // Positions in SQL are contiguous. To pass a gap would lose an event for good.
    if events.len() < count(last) {
        return Err(Error::unavailable(format!(
            "a worker has lost events between positions {first} and {last}"
        )));
    }
    Ok(is_cut)
}

/// Completes the named streams up to the page's end.
pub(super) async fn fill_streams(
    db: &Db,
    names: &[String],
    reading: Reading,
    page: &mut Page,
) -> Result<Filled> {
    // Events move in the order of the log, so none has moved that came after a recent creation.
    let whole = page.events.iter().filter(|event| event.version == 1 && !event.affects_redirects);
    let whole: HashSet<&str> = whole.map(|event| &*event.stream).chain([DOMAINS_STREAM]).collect();
    let wanted =
        names.iter().map(String::as_str).filter(|name| !whole.contains(name)).map(Value::from).collect();
    let head = page.through.position;
    let select = |names| {
        reading
            .of(sql(format!("SELECT {EVENT_COLUMNS}, scrubbed_by FROM sharded_events WHERE stream IN ($1)"))
                .bind_list(names))
    };
    let found = db.fetch_from_shards(EVENTS.group, wanted, &select).await?;
    if reading.was_cut(&found.rows) {
        return Ok(Filled::TooLarge);
    }
    for row in &found.rows {
        // Without its `erased` event, a masked link would pass for a live one that has no password.
        if row.count("scrubbed_by")? > head {
            return Ok(Filled::Overtaken);
        }
        page.events.extend(Some(event(row)?).filter(|event| event.position <= head));
    }
    let unreachable: HashSet<String> = found.unreachable.into_iter().filter_map(Value::into_text).collect();
    page.events.retain(|event| !unreachable.contains(&event.stream));
    merge(&mut page.events);

    let mut versions = HashMap::<&str, u64>::default();
    for event in &page.events {
        if versions.insert(&event.stream, event.version).unwrap_or(0) + 1 != event.version {
            return Err(Error::unavailable(format!(
                "a worker has lost events of the stream {}",
                event.stream
            )));
        }
    }
    Ok(Filled::Without(unreachable))
}

/// An event that is being moved is in both places.
fn merge(events: &mut Vec<StoredEvent>) {
    events.sort_by_key(|event| event.position);
    events.dedup_by_key(|event| event.position);
}
