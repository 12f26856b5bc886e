//! Spreading the links table over Citus workers.

use linkstone_sql::sql;

use super::{LIVE, SHARDS, views};
use crate::{Links, Result};

impl Links {
    /// Has every later generation sharded. Returns whether the live one is too; otherwise that takes a rebuild.
    pub async fn distribute(&self, shards: u32) -> Result<bool> {
        let has_current_layout = !self.has_old_layout().await?;
        let mut tx = self.db.with_long_timeout().begin_locked("migrations").await?;
        if !self.db.check_sharded(SHARDS).await? {
            tx.create_shard_group(SHARDS, shards).await?;
            // The checkpoint first, as the projector does. Whoever comes after these two locks sees the group.
            let lock = sql("UPDATE links_checkpoint SET position = position RETURNING position");
            let is_empty = tx.fetch_one(lock).await?.count("position")? == 0;
            tx.lock_exclusively("links").await?;
            if is_empty && has_current_layout {
                for table in ["links", "link_tags", "link_search"] {
                    tx.distribute(table, SHARDS).await?;
                }
                views::point_at(&mut tx, LIVE).await?;
            }
        }
        tx.commit().await?;
        Ok(self.db.is_distributed("links").await?)
    }

    /// Whether this process has seen that the table is on Citus. A lookup by key then asks every shard.
    pub fn is_sharded(&self) -> bool {
        self.db.is_sharded(SHARDS)
    }
}
