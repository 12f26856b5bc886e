//! The one row that says how far the aggregates reach, and the lock under which they change.

use linkstone_domain::Time;
use linkstone_event_store::consumer::Lead;
use linkstone_sql::{Db, Row, ShardGroup, ShardKey, Tx, sql};
use uuid::Uuid;

use crate::{Error, Result};

pub const LOCK: &str = "click aggregates";
/// On Citus, all counts of a link share a shard.
pub const SHARDS: ShardGroup = ShardGroup {
    name: "click_aggregates",
    column: "link_id",
    key: ShardKey::Uuid,
    locked_by_readers: Some("click_hours"),
};
const SELECT: &str =
    "SELECT revision, position, fresh_as_of, horizon, rolled_up_to, generation, rebuild, leader,
    leader_until, last_error FROM click_checkpoint";

/// The columns are described in the schema. Before the first write there is no row, which reads as the default.
#[derive(Clone, Debug, Default)]
pub struct ClickCheckpoint {
    pub revision: u64,
    pub position: u64,
    pub fresh_as_of: Option<Time>,
    pub horizon_ms: i64,
    pub rolled_up_to_ms: i64,
    pub generation: u64,
    pub rebuild: Option<Uuid>,
    pub leader: Option<Uuid>,
    pub leader_until_ms: i64,
    pub last_error: Option<String>,
}

impl ClickCheckpoint {
    pub async fn read(db: &Db) -> Result<Self> {
        Self::from_row(db.fetch_optional(sql(SELECT)).await?)
    }

    pub async fn read_in(tx: &mut Tx) -> Result<Self> {
        Self::from_row(tx.fetch_optional(sql(SELECT)).await?)
    }

    /// The lead as the projector `id` sees it, at the log's time `now`.
    pub fn lead(&self, id: Uuid, now: Time) -> Lead {
        let is_vacant = self.leader == Some(id) || now.timestamp_millis() >= self.leader_until_ms;
        Lead { progress: self.revision, is_vacant }
    }

    /// Starts the only kind of transaction that may write aggregates.
    pub async fn lock(db: &Db) -> Result<(Tx, Self)> {
        let mut tx = db.begin_locked(LOCK).await?;
        tx.write_to(SHARDS).await?;
        let checkpoint = Self::read_in(&mut tx).await?;
        Ok((tx, checkpoint))
    }

    /// Locks, and fails if the checkpoint has changed since `self` was read: clicks could then be counted twice.
    pub async fn lock_unchanged(&self, db: &Db) -> Result<Tx> {
        let (tx, stored) = Self::lock(db).await?;
        if stored.revision == self.revision { Ok(tx) } else { Err(Error::Deposed) }
    }

    /// Commits `tx` with this as the next revision.
    pub async fn commit(&mut self, mut tx: Tx) -> Result<()> {
        self.revision += 1;
        let upsert = sql("INSERT INTO click_checkpoint (id, revision, position, fresh_as_of, horizon, rolled_up_to,
                generation, rebuild, leader, leader_until, last_error)
            VALUES (1, $1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
            ON CONFLICT (id) DO UPDATE SET revision = $1, position = $2, fresh_as_of = $3, horizon = $4,
                rolled_up_to = $5, generation = $6, rebuild = $7, leader = $8, leader_until = $9, last_error = $10");
        let progress = upsert.bind(self.revision).bind(self.position).bind(self.fresh_as_of);
        let upkeep = progress
            .bind(self.horizon_ms)
            .bind(self.rolled_up_to_ms)
            .bind(self.generation)
            .bind(self.rebuild);
        let lead = upkeep.bind(self.leader).bind(self.leader_until_ms).bind(self.last_error.clone());
        tx.execute(lead).await?;
        Ok(tx.commit().await?)
    }

    fn from_row(row: Option<Row>) -> Result<Self> {
        let Some(row) = row else { return Ok(Self { generation: 1, ..Self::default() }) };
        Ok(Self {
            revision: row.count("revision")?,
            position: row.count("position")?,
            fresh_as_of: row.optional_time("fresh_as_of")?,
            horizon_ms: row.get("horizon")?,
            rolled_up_to_ms: row.get("rolled_up_to")?,
            generation: row.count("generation")?,
            rebuild: row.get("rebuild")?,
            leader: row.get("leader")?,
            leader_until_ms: row.get("leader_until")?,
            last_error: row.get("last_error")?,
        })
    }
}
