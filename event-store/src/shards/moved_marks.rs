//! What the coordinator remembers of the events that have moved: the first bytes of each id.
//!
//! With these, it can tell whether the log holds a mark while a worker is dead. Redirect nodes would otherwise lose their
//! leases to one.

use linkstone_sql::{Db, Result, Tx, sql};
use uuid::Uuid;

/// Ids are random, so a mark from another history passes with a chance of one in four billion.
const KEPT_BYTES: usize = 4;

/// Remembers the events after `after` and up to `through`. False if there is a gap among them.
pub(super) async fn record(tx: &mut Tx, after: u64, through: u64) -> Result<bool> {
    let insert = sql(format!(
        "INSERT INTO moved_marks
         SELECT $2, $1, string_agg(substr(uuid_send(id), 1, {KEPT_BYTES}), '' ORDER BY position)
         FROM recent_events WHERE position > $1 AND position <= $2 HAVING count(*) = $2 - $1"
    ));
    Ok(tx.execute(insert.bind(after).bind(through)).await? > 0)
}

/// Whether this event has moved. Ask after the recent table has been found not to have it.
pub(crate) async fn has(db: &Db, position: u64, id: Uuid) -> Result<bool> {
    let select = sql(format!(
        "SELECT substr(ids, CAST(($1 - after - 1) * {KEPT_BYTES} + 1 AS INT), {KEPT_BYTES}) AS kept
         FROM moved_marks WHERE through >= $1 ORDER BY through LIMIT 1"
    ));
    let Some(row) = db.fetch_optional(select.bind(position)).await? else { return Ok(false) };
    Ok(row.get::<&[u8]>("kept")? == &id.as_bytes()[..KEPT_BYTES])
}
