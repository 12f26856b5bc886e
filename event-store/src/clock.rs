//! The primary's clock, which judges expiry for every process.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{SubsecRound, Utc};
use linkstone_domain::Time;
use linkstone_sql::{Db, Dialect, sql};
use parking_lot::Mutex;

use crate::{Coalesced, Result};

/// How long a reading is carried forward on this machine's monotonic clock.
const READING_LASTS: Duration = Duration::from_secs(2);
/// A reading is behind by the time that its answer took. A slower one serves only those who waited for it.
const SLOW_READING: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Clock {
    db: Db,
    reading: Arc<Mutex<Option<(Time, Instant)>>>,
    reads: Arc<Coalesced<Result<Time>>>,
}

impl Clock {
    pub(crate) fn new(db: Db) -> Self {
        Self { db, reading: Arc::default(), reads: Arc::default() }
    }

    pub async fn now(&self) -> Result<Time> {
        if self.db.dialect() == Dialect::Sqlite {
            return Ok(Utc::now().trunc_subsecs(3));
        }
        let reading = *self.reading.lock();
        if let Some((time, taken)) = reading.filter(|(_, taken)| taken.elapsed() < READING_LASTS) {
            return Ok((time + taken.elapsed()).trunc_subsecs(3));
        }
        self.reads.read(self.read()).await
    }

    async fn read(&self) -> Result<Time> {
        let asked = Instant::now();
        let time = self.db.fetch_one(sql(format!("SELECT {}", now_in_sql(&self.db)))).await?.time(0)?;
        if asked.elapsed() < SLOW_READING {
            *self.reading.lock() = Some((time, Instant::now()));
        }
        Ok(time)
    }
}

pub(crate) fn now_in_sql(db: &Db) -> &'static str {
    db.dialect().pick(
        "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
        "CAST(floor(extract(epoch FROM clock_timestamp()) * 1000) AS BIGINT)",
    )
}
