//! A database's clock. The primary's judges expiry for every process.

mod timeline;

use std::{sync::Arc, time::Duration};

use chrono::{SubsecRound, TimeDelta, Utc};
use linkstone_domain::Time;
use linkstone_sql::{Db, Dialect, sql};
use parking_lot::Mutex;
use tokio::time::Instant;

use self::timeline::SettledTime;
use crate::{Coalesced, Result};

/// How long a reading is carried forward on this machine's monotonic clock.
const READING_LASTS: Duration = Duration::from_secs(2);
/// A clock that is this little ahead of what an earlier run stored has not jumped: the process was restarted.
const ORDINARY_RESTART: Duration = Duration::from_secs(120);

/// Cheap to clone.
#[derive(Clone)]
pub struct Clock {
    db: Db,
    readings: Arc<Mutex<Readings>>,
    reads: Arc<Coalesced<Result<Time>>>,
}

#[derive(Default)]
struct Readings {
    /// With the time by both of this machine's clocks: the monotonic one misses a suspension.
    last: Option<(Time, Instant, Time)>,
    since_start: Option<SettledTime>,
    /// Begins at the time that an earlier run stored, so that a jump across a restart counts too.
    since_earlier_run: Option<SettledTime>,
}

impl Clock {
    /// A reading is behind by the time that its answer took. A slower one serves only those who waited for it.
    pub const SLOW_READING: Duration = Duration::from_millis(100);

    pub fn new(db: Db) -> Self {
        Self { db, readings: Arc::default(), reads: Arc::default() }
    }

    /// What the clock shows, right or wrong.
    pub async fn now(&self) -> Result<Time> {
        if self.db.dialect() == Dialect::Sqlite {
            let time = Utc::now().trunc_subsecs(3);
            self.readings.lock().observe(time, Instant::now());
            return Ok(time);
        }
        let last = self.readings.lock().last;
        if let Some((time, taken, taken_by_wall)) = last
            && taken.elapsed() < READING_LASTS
            && Utc::now() < taken_by_wall + READING_LASTS
        {
            return Ok((time + taken.elapsed()).trunc_subsecs(3));
        }
        Box::pin(self.reads.read(self.read())).await
    }

    /// A time that has certainly come, for whatever cannot be undone. It is never later than [`Clock::now`], and it
    /// ignores a jump ahead until that has lasted as long as its own size, or an hour.
    ///
    /// `last_seen` is a time that an earlier run stored. Only the first call looks at it. A long stop cannot be told
    /// from a jump, so it is waited out in the same way.
    pub async fn settled(&self, last_seen: Option<Time>) -> Result<Time> {
        let (now, instant) = (self.now().await?, Instant::now());
        let steady = self.steady().unwrap_or(now);
        let mut readings = self.readings.lock();
        let begins = last_seen.filter(|&seen| seen + ORDINARY_RESTART < now).unwrap_or(now);
        let resumed = readings.since_earlier_run.get_or_insert(SettledTime::new(begins, instant));
        Ok(now.min(steady).min(resumed.at(instant)).trunc_subsecs(3))
    }

    /// What the clock would show without its recent jumps, in either direction. `None` until it has been read.
    pub fn steady(&self) -> Option<Time> {
        self.readings.lock().since_start.as_ref().map(|timeline| timeline.at(Instant::now()))
    }

    /// [`Clock::now`], but a recent jump counts only if this machine's clock has made it too. So neither clock alone
    /// can move the result.
    pub async fn agreed(&self) -> Result<Time> {
        let shown = self.now().await?;
        let mut votes = [shown, self.steady().unwrap_or(shown), Utc::now()];
        votes.sort_unstable();
        Ok(votes[1])
    }

    /// An SQL expression for the clock of this database, in Unix milliseconds.
    pub fn now_in_sql(db: &Db) -> &'static str {
        Self::now_in_dialect(db.dialect())
    }

    /// [`Clock::now_in_sql`], for a caller that has only a transaction.
    pub fn now_in_dialect(dialect: Dialect) -> &'static str {
        dialect.pick(
            "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
            "CAST(floor(extract(epoch FROM clock_timestamp()) * 1000) AS BIGINT)",
        )
    }

    pub(crate) fn has_resumed(&self) -> bool {
        self.readings.lock().since_earlier_run.is_some()
    }

    async fn read(&self) -> Result<Time> {
        let asked = Instant::now();
        let time = self.db.fetch_one(sql(format!("SELECT {}", Self::now_in_sql(&self.db)))).await?.time(0)?;
        let mut readings = self.readings.lock();
        // A clock that jumps ahead to this machine's time was behind when the process started, and is right now.
        if (time - Utc::now()).abs() <= TimeDelta::seconds(1) {
            readings.since_start.take_if(|timeline| timeline.at(Instant::now()) < time);
        }
        readings.observe(time, Instant::now());
        if asked.elapsed() < Self::SLOW_READING {
            readings.last = Some((time, Instant::now(), Utc::now()));
        }
        Ok(time)
    }
}

impl Readings {
    fn observe(&mut self, time: Time, instant: Instant) {
        self.since_start.get_or_insert(SettledTime::new(time, instant)).observe(time, instant);
        if let Some(timeline) = &mut self.since_earlier_run {
            timeline.observe(time, instant);
        }
    }
}
