//! The events that have moved to the workers. Call these only after the coordinator has been read.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use linkstone_sql::{Db, Value, sql};

use super::{EVENT_COLUMNS, event};
use crate::{DOMAINS_STREAM, Error, Page, Position, Result, StoredEvent, shards::EVENTS};

/// Completes `events`, which are in order, to one for each of these positions.
pub(super) async fn fill_page(
    db: &Db,
    positions: RangeInclusive<Position>,
    events: &mut Vec<StoredEvent>,
) -> Result<()> {
    let (first, last) = positions.into_inner();
    let wanted = (last + 1).saturating_sub(first) as usize;
    if events.len() < wanted {
        let select =
            sql(format!("SELECT {EVENT_COLUMNS} FROM sharded_events WHERE position BETWEEN $1 AND $2"));
        for row in db.fetch(select.bind(first).bind(last)).await? {
            events.push(event(&row)?);
        }
        merge(events);
    }
    // Positions in SQL are contiguous. To pass a gap would lose an event for good.
    if events.len() < wanted {
        return Err(Error::unavailable(format!(
            "a worker has lost events between positions {first} and {last}"
        )));
    }
    Ok(())
}

/// Completes the named streams up to the page's end, and returns those that it had to take out because their worker is
/// dead. `None` means that the read must start again.
pub(super) async fn fill_streams(
    db: &Db,
    names: &[String],
    page: &mut Page,
) -> Result<Option<HashSet<String>>> {
    // Events move in the order of the log, so none has moved that came after a recent creation.
    let whole = page.events.iter().filter(|event| event.version == 1 && !event.affects_redirects);
    let whole: HashSet<&str> = whole.map(|event| &*event.stream).chain([DOMAINS_STREAM]).collect();
    let wanted =
        names.iter().map(String::as_str).filter(|name| !whole.contains(name)).map(Value::from).collect();
    let head = page.through.position;
    let select = |names| {
        sql(format!("SELECT {EVENT_COLUMNS}, scrubbed_by FROM sharded_events WHERE stream IN ($1)"))
            .bind_list(names)
    };
    let found = db.fetch_from_shards(EVENTS.group, wanted, &select).await?;
    for row in &found.rows {
        // Without its `erased` event, a masked link would pass for a live one that has no password.
        if row.count("scrubbed_by")? > head {
            return Ok(None);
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
    Ok(Some(unreachable))
}

/// An event that is being moved is in both places.
fn merge(events: &mut Vec<StoredEvent>) {
    events.sort_by_key(|event| event.position);
    events.dedup_by_key(|event| event.position);
}
