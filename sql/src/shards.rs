//! Tables that Citus spreads over its workers.
//!
//! A Citus commit becomes visible on the coordinator first and then shard by shard, and a worker that dies in between
//! leaves its part invisible until Citus recovers it. [`fence`] hides both from the users of a [`ShardGroup`], and
//! [`workers`] keeps a dead worker from failing the lookups of other shards.

mod fence;
mod workers;

use futures_util::future::BoxFuture;
pub use workers::ShardRows;

use crate::{Db, Dialect, Result, Tx, db::Pools, sql};

/// So many tries for each shard find a key in every one, but for a chance of one in 10^20.
const KEYS_TRIED_PER_SHARD: u32 = 64;

/// Tables that are sharded alike and written together, once the store has been distributed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardGroup {
    /// Its bookkeeping is in the tables `NAME_state`, `NAME_gate` and `NAME_fence`.
    pub name: &'static str,
    /// The column whose hash picks a row's shard.
    pub column: &'static str,
    pub key: ShardKey,
    /// What a snapshot locks until the group is sharded. PostgreSQL looks names up outside the snapshot, so they could
    /// otherwise come to mean other tables.
    pub locked_by_readers: Option<&'static str>,
}

/// The type of [`ShardGroup::column`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShardKey {
    Int,
    Text,
    Uuid,
}

impl ShardGroup {
    /// Answers a row if the group is sharded.
    fn select_if_sharded(self) -> String {
        format!(
            "SELECT 1 FROM pg_tables WHERE tablename = '{}_state' AND schemaname = current_schema()",
            self.name
        )
    }
}

impl Db {
    /// The number of nodes that take shards, or `None` if this is no Citus coordinator.
    pub async fn citus_workers(&self) -> Result<Option<u64>> {
        let installed = sql("SELECT 1 FROM pg_extension WHERE extname = 'citus'");
        if self.dialect() == Dialect::Sqlite || self.fetch_optional(installed).await?.is_none() {
            return Ok(None);
        }
        let select = sql("SELECT count(*) FROM pg_dist_node
            WHERE isactive AND shouldhaveshards AND noderole = 'primary' HAVING citus_is_coordinator()");
        self.fetch_optional(select).await?.map(|row| row.count(0)).transpose()
    }

    /// Whether this process has seen the group sharded. It asks nobody.
    pub fn is_sharded(&self, group: ShardGroup) -> bool {
        matches!(&*self.pools, Pools::Postgres(pool) if pool.cluster().sharded.lock().contains(group.name))
    }

    /// Whether the group is sharded by now. It never stops being so.
    pub fn check_sharded(&self, group: ShardGroup) -> BoxFuture<'_, Result<bool>> {
        Box::pin(async move {
            if self.dialect() == Dialect::Postgres && !self.is_sharded(group) {
                // The other groups too, which spares their users a statement that fails.
                let select = sql("SELECT left(tablename, -6) AS name FROM pg_tables
                    WHERE tablename ~ '_fence$' AND schemaname = current_schema()");
                for row in self.fetch(select).await? {
                    self.note_sharded(row.get("name")?);
                }
            }
            Ok(self.is_sharded(group))
        })
    }

    /// How many shards a sharded group has.
    pub async fn shard_count(&self, group: ShardGroup) -> Result<u64> {
        let select = format!(
            "SELECT count(*) FROM pg_dist_shard WHERE logicalrelid = '{}_fence'::regclass",
            group.name
        );
        self.fetch_one(sql(select)).await?.count(0)
    }

    /// Whether a table of a Citus coordinator has been handed to [`Tx::distribute`].
    pub async fn is_distributed(&self, table: &str) -> Result<bool> {
        let select = sql("SELECT 1 FROM pg_dist_partition WHERE logicalrelid = to_regclass($1)");
        Ok(self.fetch_optional(select.bind(table)).await?.is_some())
    }

    fn note_sharded(&self, name: &str) {
        if let Pools::Postgres(pool) = &*self.pools {
            pool.cluster().sharded.lock().insert(name.to_owned());
        }
    }
}

impl Tx {
    /// Makes a group sharded, with no table in it yet.
    pub async fn create_shard_group(&mut self, group: ShardGroup, shards: u32) -> Result<()> {
        let (name, tried) = (group.name, shards * KEYS_TRIED_PER_SHARD);
        let (kind, key) = match group.key {
            ShardKey::Int => ("BIGINT", "n::bigint"),
            ShardKey::Text => ("TEXT COLLATE \"C\"", "n::text"),
            ShardKey::Uuid => ("UUID", "lpad(to_hex(n), 32, '0')::uuid"),
        };
        let create = format!(
            "{}
             CREATE TABLE {name}_state (revision BIGINT NOT NULL, confirmed BIGINT NOT NULL);
             INSERT INTO {name}_state VALUES (0, 0);
             CREATE TABLE {name}_gate ();
             CREATE TABLE {name}_fence (key {kind} PRIMARY KEY, revision BIGINT NOT NULL);
             SELECT create_distributed_table('{name}_fence', 'key', shard_count => {shards}, colocate_with => 'none');
             INSERT INTO {name}_fence
             SELECT DISTINCT ON (get_shard_id_for_distribution_column('{name}_fence', {key})) {key}, 0
             FROM generate_series(1, {tried}) AS n",
            fence::ONE_CONNECTION_PER_WORKER
        );
        self.script(&create).await
    }

    /// Spreads a table over the group's shards. Writers wait while its rows are copied.
    pub async fn distribute(&mut self, table: &str, group: ShardGroup) -> Result<()> {
        let ShardGroup { name, column, .. } = group;
        self.script(&format!(
            "SELECT create_distributed_table('{table}', '{column}', colocate_with => '{name}_fence')"
        ))
        .await
    }
}
