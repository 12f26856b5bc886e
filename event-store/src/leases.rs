//! Redirect nodes' leases: who may be answering from memory, and how far each has followed the log.

use std::time::Duration;

use linkstone_domain::Time;
use linkstone_sql::{Db, sql};
use uuid::Uuid;

use crate::{Epoch, Mark, Result, clock::now_in_sql};

/// Nodes renew every second. One that has not for this long is not waited for, and may be evicted.
const SILENT_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Leases {
    db: Db,
}

/// The lease of one run of one process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lease {
    pub id: Uuid,
    pub name: String,
    pub epoch: Epoch,
    pub applied: Mark,
    pub renewed_at: Time,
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

impl Leases {
    pub(crate) fn new(db: Db) -> Self {
        Self { db }
    }

    /// Takes or renews a lease, and reports what the node has applied. Its end, by the primary's clock, never moves back.
    pub async fn record(
        &self,
        id: Uuid,
        name: &str,
        epoch: Epoch,
        applied: Mark,
        lasts: Duration,
    ) -> Result<()> {
        let (now, greatest) = (now_in_sql(&self.db), self.db.dialect().pick("max", "greatest"));
        let upsert = sql(format!(
            "INSERT INTO leases (id, name, epoch, applied, applied_id, renewed_at, ends_at)
             VALUES ($1, $2, $3, $4, $5, {now}, {now} + $6)
             ON CONFLICT (id) DO UPDATE SET epoch = excluded.epoch, applied = excluded.applied, applied_id = excluded.applied_id,
                 renewed_at = excluded.renewed_at, ends_at = {greatest}(excluded.ends_at, leases.ends_at)"
        ));
        // Rounded up, as `now` is rounded down.
        let lasts_ms = lasts.as_millis() as u64 + 2;
        self.db
            .execute(
                upsert
                    .bind(id)
                    .bind(name)
                    .bind(epoch)
                    .bind(applied.position)
                    .bind(applied.event_id)
                    .bind(lasts_ms),
            )
            .await?;
        Ok(())
    }

    /// The leases that have not ended, by name.
    pub async fn live(&self) -> Result<Vec<Lease>> {
        let now = now_in_sql(&self.db);
        let query = sql(format!(
            "SELECT id, name, epoch, applied, applied_id, renewed_at, ends_at, {now} FROM leases WHERE ends_at > {now} ORDER BY name, id"
        ));
        let lease = |row: &linkstone_sql::Row| {
            Ok(Lease {
                id: row.get(0)?,
                name: row.get(1)?,
                epoch: row.count(2)?,
                applied: Mark { position: row.count(3)?, event_id: row.get(4)? },
                renewed_at: row.time(5)?,
                ends_at: row.time(6)?,
                silent: row.time(5)? + SILENT_AFTER <= row.time(7)?,
            })
        };
        self.db.fetch(query).await?.iter().map(lease).collect()
    }

    /// Gives a lease back. The node must have sent its last answer.
    pub async fn release(&self, id: Uuid) -> Result<()> {
        self.db.execute(sql("DELETE FROM leases WHERE id = $1").bind(id)).await?;
        Ok(())
    }

    /// Ends a lease on the operator's word that its process is dead.
    pub async fn evict(&self, id: Uuid) -> Result<Eviction> {
        let delete =
            sql(format!("DELETE FROM leases WHERE id = $1 AND renewed_at + $2 <= {}", now_in_sql(&self.db)));
        if self.db.execute(delete.bind(id).bind(SILENT_AFTER.as_millis() as u64)).await? > 0 {
            return Ok(Eviction::Evicted);
        }
        let exists = self.live().await?.iter().any(|lease| lease.id == id);
        Ok(if exists { Eviction::StillRenewing } else { Eviction::Unknown })
    }

    pub async fn prune_ended(&self) -> Result<()> {
        self.db.execute(sql(format!("DELETE FROM leases WHERE ends_at <= {}", now_in_sql(&self.db)))).await?;
        Ok(())
    }

    /// Ends every lease and returns their ids. Only for a process that holds the lock on an embedded store, which proves
    /// that earlier runs are dead.
    pub async fn clear(&self) -> Result<Vec<Uuid>> {
        let mut tx = self.db.begin().await?;
        let ended = tx.fetch(sql("DELETE FROM leases RETURNING id")).await?;
        tx.commit().await?;
        ended.iter().map(|row| Ok(row.get(0)?)).collect()
    }
}
