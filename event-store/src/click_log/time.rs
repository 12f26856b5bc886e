//! The click log's time, and what becomes of clicks that a wrong clock has dated ahead.

use chrono::Utc;
use linkstone_domain::Time;
use linkstone_sql::{Dialect, Error, Result, sql};
use uuid::Uuid;

use super::{ClickBatch, ClickLog, StoredBatch};
use crate::shards::CLICK_BATCHES;

/// A click that is dated further ahead than this comes from a node whose clock is wrong.
const MAX_CLICK_AHEAD_MS: i64 = 5 * 60_000;
/// This row of `click_producers` is no node. It is closed, and its watermark is the last settled time.
const SETTLED_TIME_ROW: Uuid = Uuid::nil();

impl ClickLog {
    /// [`crate::Clock::agreed`] on the log's database. Use [`Self::settled_time`] for what cannot be undone.
    pub async fn now(&self) -> Result<Time> {
        self.clock.agreed().await.map_err(unavailable)
    }

    /// A time that has certainly come. It is stored, so that a jump of the clock is noticed across a restart too.
    /// `last_seen` stands in for the stored time until there is one.
    pub async fn settled_time(&self, last_seen: Option<Time>) -> Result<Time> {
        let select = sql("SELECT watermark FROM click_producers WHERE id = $1").bind(SETTLED_TIME_ROW);
        let stored = self.db.fetch_optional(select).await?.map(|row| row.time(0)).transpose()?;
        let settled = self.clock.settled(stored.or(last_seen)).await.map_err(unavailable)?;
        let upsert =
            sql("INSERT INTO click_producers (id, watermark, open_until, dropped) VALUES ($1, $2, 0, 0)
            ON CONFLICT (id) DO UPDATE SET watermark = excluded.watermark");
        self.db.execute(upsert.bind(SETTLED_TIME_ROW).bind(settled)).await?;
        Ok(settled)
    }

    /// Moves the clicks of a batch that are dated in the future to the present, and returns the batch to count. The log
    /// is changed too, so that a rebuild counts them for the same hour.
    pub async fn redate_future_clicks(&self, stored: &StoredBatch, batch: ClickBatch) -> Result<ClickBatch> {
        // On SQLite the node and its reader share a clock, and nothing tells which of two readings was the wrong one.
        if self.db.dialect() == Dialect::Sqlite {
            return Ok(batch);
        }
        let now = self.now().await?;
        let limit_ms = now.max(Utc::now()).timestamp_millis() + MAX_CLICK_AHEAD_MS;
        if batch.clicks.iter().all(|click| click.at_ms <= limit_ms) {
            return Ok(batch);
        }
        let mut redated = batch.clone();
        for click in redated.clicks.iter_mut().filter(|click| click.at_ms > limit_ms) {
            click.at_ms = now.timestamp_millis();
        }
        let encoded = redated.encode();
        let update = |table: &str| {
            sql(format!(
                "UPDATE {table} SET data = $3, latest_click_at = $4, stored_at = $5 WHERE position = $1 AND data = $2"
            ))
            .bind(stored.position)
            .bind(stored.bytes.clone())
            .bind(encoded.bytes.clone())
            .bind(encoded.latest_ms)
            .bind(now)
        };
        if CLICK_BATCHES.execute(&self.db, update).await? == 0
            && self.moved_through().await? >= stored.position
        {
            self.db.execute(update(CLICK_BATCHES.sharded)).await?;
        }
        // Another reader may have got there first, with another time.
        let current = self.get(stored.position).await?;
        Ok(current.and_then(|current| ClickBatch::decode(&current.bytes).ok()).unwrap_or(batch))
    }
}

fn unavailable(error: crate::Error) -> Error {
    Error::Driver(std::io::Error::other(error).into())
}
