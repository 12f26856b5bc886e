//! Turning a log on one PostgreSQL into a log on Citus.

use linkstone_sql::{Db, Result, sql};

use super::Log;

const CLICKS_SCHEMA: &str =
    "CREATE TABLE sharded_click_batches (LIKE click_batches INCLUDING INDEXES INCLUDING STORAGE);";
/// A table is rewritten if it has more pages than this, and they hold fewer rows than this on average.
const COMPACT_FROM_PAGES: u64 = 128;
const COMPACT_BELOW_ROWS_PER_PAGE: u64 = 8;

/// Makes the log's empty shards, unless it has them. All of its rows then count as recent, and a [`super::Mover`] does the
/// rest. Readers and writers wait only for the renaming.
pub async fn distribute(db: &Db, log: Log, shards: u32) -> Result<()> {
    let mut tx = db.with_long_timeout().begin_locked("migrations").await?;
    if db.check_sharded(log.group()).await? {
        return Ok(());
    }
    tx.script("CREATE TABLE IF NOT EXISTS shard_moves (name TEXT PRIMARY KEY, through BIGINT NOT NULL)")
        .await?;
    tx.script(if log == Log::Links { include_str!("links.sql") } else { CLICKS_SCHEMA }).await?;
    for table in log.tables() {
        tx.create_shard_group(table.group, shards).await?;
        tx.distribute(table.sharded, table.group).await?;
        tx.execute(sql("INSERT INTO shard_moves VALUES ($1, 0)").bind(table.group.name)).await?;
    }
    tx.lock_exclusively(&Vec::from_iter(log.tables().iter().map(|table| table.group.name)).join(", "))
        .await?;
    for table in log.tables() {
        tx.script(&format!("ALTER TABLE {} RENAME TO {}", table.group.name, table.recent)).await?;
    }
    if log == Log::Links {
        // One at a time, since Citus hands the workers the whole text that a change of schema came in.
        for statement in include_str!("triggers.sql").split(";\n\n") {
            tx.script(statement).await?;
        }
    }
    tx.commit().await?;
    db.check_sharded(log.group()).await.map(drop)
}

/// Gives the room of the rows that have moved back to the coordinator's disk.
pub async fn compact(db: &Db, log: Log) -> Result<()> {
    for table in log.tables() {
        db.vacuum(table.recent).await?;
        let is_sparse = sql(format!(
            "SELECT 1 FROM pg_class WHERE oid = to_regclass($1) AND pg_table_size(oid) / 8192 > {COMPACT_FROM_PAGES}
             AND reltuples < pg_table_size(oid) / 8192 * {COMPACT_BELOW_ROWS_PER_PAGE}"
        ));
        if db.fetch_optional(is_sparse.bind(table.recent)).await?.is_some() {
            let mut tx = db.with_long_timeout().begin_locked(log.group().name).await?;
            tx.lock_exclusively(table.recent).await?;
            // Through the index, the lock lasts only as long as it takes to copy the few rows that are left.
            tx.script(&format!(
                "SET LOCAL enable_seqscan = off; CLUSTER {} USING {}_pkey",
                table.recent, table.group.name
            ))
            .await?;
            tx.commit().await?;
        }
    }
    Ok(())
}
