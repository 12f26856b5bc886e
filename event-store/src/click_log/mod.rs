//! The click log: batches of clicks in one order, and how far each producer has reported.
//!
//! Delivery is at least once, so the log may hold a click twice. Its reader tells copies apart by their ids.

mod batch;
mod missing;
mod time;
mod visitor_keys;

use std::time::Duration;

pub use batch::{ClickBatch, EncodedBatch, UnreadableBatch};
use linkstone_sql::{Db, Result, Row, Rows, row, sql};
pub use missing::MissingAlias;
use uuid::Uuid;
pub use visitor_keys::{VisitorKey, utc_day};

use crate::{Clock, shards::CLICK_BATCHES};

/// One read looks at this many batches at most.
const READ_BATCHES: u64 = 512;
const PRUNE_BATCHES: u64 = 200;
/// With no producer open, one may be starting whose first report is still on its way.
const FIRST_REPORT_MS: i64 = 2000;

/// Cheap to clone.
#[derive(Clone)]
pub struct ClickLog {
    db: Db,
    clock: Clock,
}

/// A producer's report that every click it served before `watermark_ms` is in the log or counted in `dropped`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watermark {
    pub producer: Uuid,
    pub watermark_ms: i64,
    /// Clicks lost since the producer started.
    pub dropped: u64,
    /// How long a silent producer is waited for. Zero closes it.
    pub open_for: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredBatch {
    pub position: u64,
    pub stored_ms: i64,
    /// The time of its last click.
    pub latest_ms: i64,
    pub clicks: u64,
    pub bytes: Vec<u8>,
}

/// The end of the log at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClickHead {
    pub position: u64,
    /// Every click that a running node served before this time is at or before `position`.
    pub complete_before_ms: i64,
}

/// What follows a position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClickBacklog {
    pub batches: u64,
    pub clicks: u64,
    /// How long the oldest of them has been in the log.
    pub age: Duration,
}

impl ClickLog {
    pub fn new(db: Db) -> Self {
        Self { clock: Clock::new(db.clone()), db }
    }

    /// The database, for the feeds that live beside the log.
    pub fn db(&self) -> &Db {
        &self.db
    }

    /// Stores the batches and the watermark behind them, all or nothing. After an error either may be the case.
    pub async fn append(&self, batches: &[EncodedBatch], watermark: Option<Watermark>) -> Result<()> {
        let was_sharded = CLICK_BATCHES.is_sharded(&self.db);
        match self.append_to(CLICK_BATCHES.name(was_sharded), batches, watermark).await {
            Err(error) if !was_sharded && CLICK_BATCHES.was_renamed(&self.db, &error).await => {
                Box::pin(self.append_to(CLICK_BATCHES.recent, batches, watermark)).await
            }
            appended => appended,
        }
    }

    async fn append_to(
        &self,
        table: &str,
        batches: &[EncodedBatch],
        watermark: Option<Watermark>,
    ) -> Result<()> {
        let now = self.now().await?;
        // The lock lasts until the commit is visible, so a reader never sees a position before a lower one.
        let mut tx = self.db.begin_locked("click log").await?;
        if !batches.is_empty() {
            // Positions start from the clock, in microseconds, and not from 1: a log that was emptied, pruned or
            // restored then gives out no position that its reader has passed already.
            let head = tx.fetch_one(sql(format!("SELECT max(position) FROM {table}"))).await?.count(0)?;
            let first = (head + 1).max(now.timestamp_micros().try_into().unwrap_or(0));
            let rows: Rows = (first..)
                .zip(batches)
                .map(|(position, batch)| {
                    row![position, now, batch.latest_ms, batch.clicks, batch.bytes.clone()]
                })
                .collect();
            let insert =
                format!("INSERT INTO {table} (position, stored_at, latest_click_at, clicks, data) {{rows}}");
            tx.with_rows(&insert, rows).await?;
        }
        if let Some(Watermark { producer, watermark_ms, dropped, open_for }) = watermark {
            let open_until = watermark_ms.saturating_add(open_for.as_millis().try_into().unwrap_or(i64::MAX));
            let upsert = sql("INSERT INTO click_producers (id, watermark, open_until, dropped) VALUES ($1, $2, $3, $4)
                ON CONFLICT (id) DO UPDATE
                SET watermark = excluded.watermark, open_until = excluded.open_until, dropped = excluded.dropped");
            let open_until = if open_for.is_zero() { 0 } else { open_until };
            tx.execute(upsert.bind(producer).bind(watermark_ms).bind(open_until).bind(dropped)).await?;
        }
        tx.commit().await
    }

    /// Stops waiting for a producer whose process is dead. Clicks that arrive from it later still count.
    pub async fn close_producer(&self, id: Uuid) -> Result<()> {
        self.db
            .execute(sql("UPDATE click_producers SET open_until = 0 WHERE id = $1").bind(id))
            .await
            .map(drop)
    }

    /// For a process that knows every other to be dead.
    pub async fn close_all_producers(&self) -> Result<()> {
        self.db.execute(sql("UPDATE click_producers SET open_until = 0 WHERE open_until > 0")).await.map(drop)
    }

    pub async fn head(&self) -> Result<ClickHead> {
        let now_ms = self.now().await?.timestamp_millis();
        // One statement, so that each watermark is seen together with the batches before it.
        let select = |table: &str| {
            sql(format!(
                "SELECT (SELECT max(position) FROM {table}) AS position,
                        (SELECT min(watermark) FROM click_producers WHERE open_until > $1) AS watermark"
            ))
            .bind(now_ms)
        };
        let row = CLICK_BATCHES.fetch(&self.db, select).await?.remove(0);
        // A watermark from a fast clock says nothing about the present.
        let lowest =
            row.get::<Option<i64>>("watermark")?.filter(|&lowest| lowest <= now_ms + FIRST_REPORT_MS);
        Ok(ClickHead {
            position: row.count("position")?,
            complete_before_ms: lowest.unwrap_or(now_ms - FIRST_REPORT_MS).min(now_ms),
        })
    }

    /// The next batches after `after` and up to `through`: about `max_clicks` of them, and at least one if there is any.
    pub async fn read(&self, after: u64, through: u64, max_clicks: u64) -> Result<Vec<StoredBatch>> {
        let select = |table: &str, after: u64, through: u64, max_clicks: u64| {
            sql(format!(
                "SELECT position, stored_at, latest_click_at, clicks, data FROM {table} WHERE position > $1 AND position <= (
                    SELECT max(position) FROM (
                        SELECT position, sum(clicks) OVER (ORDER BY position) - clicks AS earlier FROM (
                            SELECT position, clicks FROM {table} WHERE position > $1 AND position <= $2
                            ORDER BY position LIMIT $3
                        ) AS upcoming
                    ) AS counted WHERE earlier <= $4
                ) ORDER BY position"
            ))
            .bind(after)
            .bind(through)
            .bind(READ_BATCHES)
            .bind(max_clicks)
        };
        let (mut rows, mut after, mut max_clicks) = (Vec::new(), after, max_clicks);
        loop {
            let recent =
                CLICK_BATCHES.fetch(&self.db, |table| select(table, after, through, max_clicks)).await?;
            // Positions have gaps here, so only this tells whether a move has taken batches from before those.
            let moved = self.moved_through().await?.min(through);
            if moved <= after {
                rows.extend(recent);
                break;
            }
            let older = self.db.fetch(select(CLICK_BATCHES.sharded, after, moved, max_clicks)).await?;
            let clicks = older.iter().map(|row| row.count("clicks")).sum::<Result<u64>>()?;
            rows.extend(older);
            // Unless a limit has cut it short, that was all that the shards have.
            if clicks > max_clicks || rows.len() as u64 >= READ_BATCHES {
                break;
            }
            (after, max_clicks) = (moved, max_clicks - clicks);
        }
        let batch = |row: &Row| {
            Ok(StoredBatch {
                position: row.count("position")?,
                stored_ms: row.get("stored_at")?,
                latest_ms: row.get("latest_click_at")?,
                clicks: row.count("clicks")?,
                bytes: row.get("data")?,
            })
        };
        rows.iter().map(batch).collect()
    }

    pub async fn get(&self, position: u64) -> Result<Option<StoredBatch>> {
        Ok(self.read(position.saturating_sub(1), position, 0).await?.pop())
    }

    pub async fn backlog(&self, after: u64) -> Result<ClickBacklog> {
        let select = |table: &str, after: u64, through: u64| {
            sql(format!(
                "SELECT count(*) AS batches, CAST(sum(clicks) AS BIGINT) AS clicks, min(stored_at) AS oldest
                 FROM {table} WHERE position > $1 AND position <= $2"
            ))
            .bind(after)
            .bind(through)
        };
        let mut parts = CLICK_BATCHES.fetch(&self.db, |table| select(table, after, u64::MAX)).await?;
        // A move between these reads has its batches counted twice, in this one figure.
        let moved = self.moved_through().await?;
        if moved > after {
            parts.extend(self.db.fetch(select(CLICK_BATCHES.sharded, after, moved)).await?);
        }
        let (now, mut backlog) =
            (self.now().await?, ClickBacklog { batches: 0, clicks: 0, age: Duration::ZERO });
        for row in parts {
            let age = row.optional_time("oldest")?.and_then(|oldest| (now - oldest).to_std().ok());
            backlog.batches += row.count("batches")?;
            backlog.clicks += row.count("clicks")?;
            backlog.age = backlog.age.max(age.unwrap_or_default());
        }
        Ok(backlog)
    }

    /// The batches up to here are on Citus workers.
    async fn moved_through(&self) -> Result<u64> {
        if CLICK_BATCHES.is_sharded(&self.db) {
            Box::pin(CLICK_BATCHES.moved_through(&self.db)).await
        } else {
            Ok(0)
        }
    }

    /// The clicks that all producers, past and present, have reported as lost.
    pub async fn dropped(&self) -> Result<u64> {
        self.db.fetch_one(sql("SELECT CAST(sum(dropped) AS BIGINT) FROM click_producers")).await?.count(0)
    }

    /// Deletes a few of the batches up to `through` whose clicks are all older than `before_ms`. Call it again until
    /// it returns 0.
    pub async fn prune(&self, through: u64, before_ms: i64) -> Result<u64> {
        let delete = |table: &str, condition: &str| {
            sql(format!(
                "DELETE FROM {table} WHERE position IN (
                    SELECT position FROM {table} WHERE latest_click_at < $2 AND position <= $1 AND {condition}
                    ORDER BY latest_click_at LIMIT $3)"
            ))
            .bind(through)
            .bind(before_ms)
            .bind(PRUNE_BATCHES)
        };
        // The last batch stays: it keeps positions rising when a clock steps back.
        let all_but_last =
            |table: &str| delete(table, &format!("position < (SELECT max(position) FROM {table})"));
        let mut deleted = CLICK_BATCHES.execute(&self.db, all_but_last).await?;
        if CLICK_BATCHES.is_sharded(&self.db) {
            deleted += self.db.execute(delete(CLICK_BATCHES.sharded, "true")).await?;
        }
        Ok(deleted)
    }
}
