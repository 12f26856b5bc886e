//! The keys behind visitors' hashes: one for each UTC day, shared by all nodes, and destroyed when its day is over.

use std::time::Duration;

use chrono::Utc;
use linkstone_sql::{Result, sql};
use tokio::time::{Instant, sleep};

use super::ClickLog;

const DAY_MS: i64 = 86_400_000;
/// Old keys are looked for this often, and also as soon as this machine's day changes.
const DESTROY_EVERY: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_secs(1);

pub type VisitorKey = [u8; 16];

/// Days since 1970.
pub fn utc_day(at_ms: i64) -> i64 {
    at_ms.div_euclid(DAY_MS)
}

impl ClickLog {
    /// The key that all nodes use for a day. If there is none yet, `proposed` becomes it. A day that is over gets no key
    /// again, and `proposed` then stays the caller's alone.
    pub async fn agree_on_visitor_key(&self, day: i64, proposed: VisitorKey) -> Result<VisitorKey> {
        let select = || sql("SELECT secret FROM visitor_keys WHERE day = $1").bind(day);
        let mut stored = self.db.fetch_optional(select()).await?;
        if stored.is_none() && (0..=1).contains(&(day - self.today().await?)) {
            let insert =
                sql("INSERT INTO visitor_keys (day, secret) VALUES ($1, $2) ON CONFLICT (day) DO NOTHING");
            self.db.execute(insert.bind(day).bind(proposed.to_vec())).await?;
            stored = self.db.fetch_optional(select()).await?;
        }
        let Some(row) = stored else { return Ok(proposed) };
        Ok(row.get::<Vec<u8>>("secret")?.try_into().unwrap_or(proposed))
    }

    /// Destroys each key when its day is over, and never returns. Any number of processes may run it.
    pub async fn destroy_old_visitor_keys(&self) {
        let local_day = || utc_day(Utc::now().timestamp_millis());
        loop {
            let day = local_day();
            let due = Instant::now() + DESTROY_EVERY;
            if let Err(error) = self.destroy_visitor_keys_once().await {
                tracing::warn!(%error, "cannot destroy old keys of visitors' hashes; trying again in a minute");
            }
            while local_day() == day && Instant::now() < due {
                sleep(TICK).await;
            }
        }
    }

    /// The row goes last, so whoever finds it finishes what a crash has cut short.
    async fn destroy_visitor_keys_once(&self) -> Result<()> {
        let today = self.today().await?;
        // A key for a day after tomorrow was made while the clock was wrong.
        let of_old_keys = |statement| sql(format!("{statement} WHERE day < $1 OR day > $1 + 1")).bind(today);
        if self.db.fetch_optional(of_old_keys("SELECT day FROM visitor_keys")).await?.is_none() {
            return Ok(());
        }
        self.db.execute(of_old_keys("UPDATE visitor_keys SET secret = $2").bind(Vec::<u8>::new())).await?;
        self.db.purge_small_table("visitor_keys").await?;
        self.db.execute(of_old_keys("DELETE FROM visitor_keys")).await.map(drop)
    }

    async fn today(&self) -> Result<i64> {
        Ok(utc_day(self.now().await?.timestamp_millis()))
    }
}
