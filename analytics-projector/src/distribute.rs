//! Spreading the rows of counts over Citus workers. The checkpoint and the segments stay on the coordinator.

use crate::{
    Analytics, Result,
    checkpoint::{LOCK, SHARDS},
};

const TABLES: [&str; 4] = ["click_hours", "click_days", "click_totals", "click_hours_rebuilt"];

impl Analytics {
    /// Moves each table that is still on the coordinator, in a transaction of its own. Reports go on; counting waits.
    /// `progress` is told how many of how many tables are done.
    pub async fn distribute(&self, shards: u32, mut progress: impl FnMut(u64, u64)) -> Result<()> {
        let db = self.db.with_long_timeout();
        let mut tx = db.begin_locked(LOCK).await?;
        if !db.check_sharded(SHARDS).await? {
            tx.create_shard_group(SHARDS, shards).await?;
            // Whoever reads after this lock sees the group.
            tx.lock_exclusively("click_hours").await?;
        }
        tx.commit().await?;
        for (done, table) in (0..).zip(TABLES) {
            progress(done, TABLES.len() as u64);
            let mut tx = db.begin_locked(LOCK).await?;
            if !db.is_distributed(table).await? {
                tx.distribute(table, SHARDS).await?;
                tx.exclude_readers(SHARDS).await?;
                tx.script(&format!("SELECT truncate_local_data_after_distributing_table('{table}')")).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }
}
