//! Makes the report index anew from the rows: after an upgrade, a restore or a rebuild. Reports read the rows meanwhile.

use linkstone_sql::sql;
use uuid::Uuid;

use crate::{
    Result,
    aggregates::{self, COLUMNS, KEPT_TABLES},
    checkpoint::IndexState,
    index_write::{self, IndexChanges},
    leader::Leader,
};

/// One step copies this many rows of each table, and the rest of the last one's link.
const STEP_ROWS: u64 = 4000;

/// Comes before the leader's first flush, since a stale index may be in a format that this release cannot write to.
pub async fn clear_if_stale(leader: &mut Leader<'_>) -> Result<()> {
    if leader.checkpoint.index != IndexState::Stale {
        return Ok(());
    }
    let mut tx = leader.checkpoint.lock_unchanged(&leader.db.with_long_timeout()).await?;
    index_write::clear(&mut tx).await?;
    leader.checkpoint.index = IndexState::FilledBelow(Uuid::nil());
    leader.commit(tx).await
}

/// Copies the next links. Returns false if there is nothing to do.
pub async fn step(leader: &mut Leader<'_>) -> Result<bool> {
    let IndexState::FilledBelow(from) = leader.checkpoint.index else { return Ok(false) };
    let mut tx = leader.checkpoint.lock_unchanged(leader.db).await?;
    let mut through = Uuid::max();
    for (table, _) in KEPT_TABLES {
        let last = sql(format!(
            "SELECT link_id FROM {table} WHERE link_id >= $1 ORDER BY link_id LIMIT 1 OFFSET $2"
        ));
        if let Some(row) = tx.fetch_optional(last.bind(from).bind(STEP_ROWS)).await? {
            through = through.min(row.get("link_id")?);
        }
    }
    let mut changes = IndexChanges::default();
    for (table, span) in KEPT_TABLES {
        let select = sql(format!("SELECT {COLUMNS} FROM {table} WHERE link_id BETWEEN $1 AND $2"));
        let rows = tx.fetch(select.bind(from).bind(through)).await?;
        aggregates::read(&rows)?.iter().for_each(|tally| changes.put(tally, span(tally.starts_at_ms)));
    }
    changes.write(&mut tx).await?;
    let next = through.as_u128().checked_add(1).map(Uuid::from_u128);
    leader.checkpoint.index = next.map_or(IndexState::Complete, IndexState::FilledBelow);
    leader.commit(tx).await?;
    Ok(true)
}
