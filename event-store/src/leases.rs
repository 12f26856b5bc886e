//! Redirect nodes' leases: who may be answering from memory, and how far each has followed the log.

mod ages;

use std::{sync::Arc, time::Duration};

use chrono::TimeDelta;
use linkstone_domain::Time;
use linkstone_sql::{Db, sql};
use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

use self::ages::Ages;
use crate::{Clock, Epoch, Mark, Result, link_log::FORMAT};

/// Nodes renew every second. One that has not for this long is not waited for, and may be evicted.
const SILENT_AFTER: Duration = Duration::from_secs(5);
/// Two ways to work out a lease's end may differ by this much, from slow answers alone.
const END_TOLERANCE: TimeDelta = TimeDelta::milliseconds(500);

#[derive(Clone)]
pub struct Leases {
    db: Db,
    clock: Clock,
    ages: Arc<Mutex<Ages>>,
}

/// The lease of one run of one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub id: Uuid,
    pub name: String,
    pub epoch: Epoch,
    pub applied: Mark,
    pub renewed_at: Time,
    /// By the primary's clock as it runs now, also if that has jumped since the renewal.
    pub ends_at: Time,
    /// Whether the node has stopped renewing.
    pub silent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    Evicted,
    StillRenewing,
    Unknown,
}

impl Lease {
    /// No lease can be evicted sooner than this after its last renewal.
    pub const EVICTABLE_AFTER: Duration = SILENT_AFTER;
}

impl Leases {
    pub(crate) fn new(db: Db, clock: Clock) -> Self {
        Self { db, clock, ages: Arc::default() }
    }

    /// Takes or renews a lease, and reports what the node has applied and understands. A renewal never shortens the lease.
    pub async fn record(
        &self,
        id: Uuid,
        name: &str,
        epoch: Epoch,
        applied: Mark,
        lasts: Duration,
    ) -> Result<()> {
        let (now, greatest) = (Clock::now_in_sql(&self.db), self.db.dialect().pick("max", "greatest"));
        // While the primary's clock is set back, a lease is dated by the time that it should show. Otherwise the lease
        // would seem long over once the clock is right again.
        let upsert = sql(format!(
            "INSERT INTO leases (id, name, epoch, applied, applied_id, renewed_at, ends_at, understands)
             SELECT $1, $2, $3, $4, $5, at, at + $6, {FORMAT} FROM (SELECT {greatest}({now}, $7) AS at) AS renewal WHERE true
             ON CONFLICT (id) DO UPDATE SET epoch = excluded.epoch, applied = excluded.applied, applied_id = excluded.applied_id,
                renewed_at = excluded.renewed_at,
                ends_at = CASE WHEN excluded.renewed_at < leases.renewed_at THEN excluded.ends_at
                          ELSE {greatest}(excluded.ends_at, leases.ends_at) END"
        ));
        // Rounded up, as `now` is rounded down.
        let lasts_ms = lasts.as_millis() as u64 + 2;
        let progress = upsert.bind(id).bind(name).bind(epoch).bind(applied.position).bind(applied.event_id);
        self.db.execute(progress.bind(lasts_ms).bind(self.clock.steady().unwrap_or_default())).await?;
        Ok(())
    }

    /// The leases that have not ended, by name.
    pub async fn live(&self) -> Result<Vec<Lease>> {
        Ok(self.read().await?.0)
    }

    /// Gives a lease back. The node must have sent its last answer.
    pub async fn release(&self, id: Uuid) -> Result<()> {
        self.db.execute(sql("DELETE FROM leases WHERE id = $1").bind(id)).await?;
        Ok(())
    }

    /// Ends a lease on the operator's word that its process is dead.
    pub async fn evict(&self, id: Uuid) -> Result<Eviction> {
        // A renewal in the future is from before the clock was set back.
        let now = Clock::now_in_sql(&self.db);
        let delete = sql(format!("DELETE FROM leases WHERE id = $1 AND abs({now} - renewed_at) >= $2"));
        if self.db.execute(delete.bind(id).bind(SILENT_AFTER.as_millis() as u64)).await? > 0 {
            return Ok(Eviction::Evicted);
        }
        let exists = self.live().await?.iter().any(|lease| lease.id == id);
        Ok(if exists { Eviction::StillRenewing } else { Eviction::Unknown })
    }

    /// Call it every second or so: the closer the reads, the less a lease's age rests on the primary's clock.
    pub async fn prune_ended(&self) -> Result<()> {
        for lease in self.read().await?.1 {
            let delete = sql("DELETE FROM leases WHERE id = $1 AND renewed_at = $2");
            self.db.execute(delete.bind(lease.id).bind(lease.renewed_at)).await?;
        }
        Ok(())
    }

    /// Ends every lease and returns their ids. Only for a process that holds the lock on an embedded store, which proves
    /// that earlier runs are dead.
    pub async fn clear(&self) -> Result<Vec<Uuid>> {
        let mut tx = self.db.begin().await?;
        let ended = tx.fetch(sql("DELETE FROM leases RETURNING id")).await?;
        tx.commit().await?;
        ended.iter().map(|row| Ok(row.get("id")?)).collect()
    }

    /// The leases that are live, and those that have ended.
    async fn read(&self) -> Result<(Vec<Lease>, Vec<Lease>)> {
        let query = sql(format!(
            "SELECT id, name, epoch, applied, applied_id, renewed_at, ends_at, {} AS now FROM leases ORDER BY name, id",
            Clock::now_in_sql(&self.db)
        ));
        let began = Instant::now();
        let rows = self.db.fetch(query).await?;
        let (mut ages, mut next) = (self.ages.lock(), Ages::of_read(began));
        let (mut live, mut ended) = (Vec::new(), Vec::new());
        for row in &rows {
            let (id, now) = (row.get("id")?, row.time("now")?);
            let (renewed_at, stored_end) = (row.time("renewed_at")?, row.time("ends_at")?);
            let age = next.add(&ages, id, renewed_at, now);
            let end = now + (stored_end - renewed_at) - age;
            let lease = Lease {
                id,
                name: row.get("name")?,
                epoch: row.count("epoch")?,
                applied: Mark { position: row.count("applied")?, event_id: row.get("applied_id")? },
                renewed_at,
                ends_at: if (end - stored_end).abs() <= END_TOLERANCE { stored_end } else { end },
                silent: age >= SILENT_AFTER,
            };
            if lease.ends_at > now { live.push(lease) } else { ended.push(lease) }
        }
        ages.replace_if_older(next);
        Ok((live, ended))
    }
}
