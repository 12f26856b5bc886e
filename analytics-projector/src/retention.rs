//! Pruning raw clicks, and rolling old hours up to days. Neither changes a total.

use std::time::{Duration, Instant};

use linkstone_domain::Time;
use linkstone_sql::sql;
use uuid::Uuid;

use crate::{
    DAY_MS, HOUR_MS, Result,
    counts::{self, COLUMNS, CountTable},
    floor,
    leader::Leader,
    rebuild,
};

const UPKEEP_EVERY: Duration = Duration::from_secs(60);
/// One step of a rollup looks at this many hours, and at the rest of the last one's link.
const ROLLUP_STEP_ROWS: u64 = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    /// How long the click log keeps a click, and so how far back a rebuild reaches.
    pub raw: Duration,
    /// How long hours and visitors' hashes are kept before they become days and counts. Never less than `raw`, in effect.
    pub hourly: Duration,
}

/// A round of upkeep, in steps short enough to fit between reads of the log.
pub struct Upkeep {
    retention: Retention,
    next: UpkeepStep,
    /// `fresh_as_of` before this process first led.
    last_seen: Option<Time>,
}

#[derive(Clone, Copy)]
enum UpkeepStep {
    Wait { until: Instant },
    Prune { settled: Time },
    RollUp { from: Uuid, before_ms: i64 },
}

impl Upkeep {
    pub fn new(retention: Retention) -> Self {
        Self { retention, next: UpkeepStep::Wait { until: Instant::now() }, last_seen: None }
    }

    /// Call it before a new leader moves `fresh_as_of`, which shows how far the clock had come before.
    pub fn resume(&mut self, leader: &Leader) {
        self.last_seen = self.last_seen.or(leader.checkpoint.fresh_as_of);
    }

    /// Returns false if nothing is due.
    pub async fn step(&mut self, leader: &mut Leader<'_>) -> Result<bool> {
        // A step that fails waits for the next round, so that it cannot keep new clicks from being counted.
        let wait = UpkeepStep::Wait { until: Instant::now() + UPKEEP_EVERY };
        if matches!(self.next, UpkeepStep::Wait { until } if Instant::now() < until) {
            return Ok(false);
        }
        self.next = match std::mem::replace(&mut self.next, wait) {
            UpkeepStep::Wait { .. } => {
                let settled = leader.log.settled_time(self.last_seen).await?;
                take_back_horizon(leader).await?;
                advance_horizon(leader, floor(ago_ms(settled, self.retention.raw), HOUR_MS)).await?;
                UpkeepStep::Prune { settled }
            }
            UpkeepStep::Prune { settled } => {
                let checkpoint = &leader.checkpoint;
                // A fast clock may have left the horizon too far ahead.
                let horizon_ms = checkpoint.horizon_ms.min(ago_ms(settled, self.retention.raw));
                // Days lie wholly before the horizon, so a rebuild never has to take one apart.
                let before_ms = floor(ago_ms(settled, self.retention.hourly).min(horizon_ms), DAY_MS);
                leader.merging.roll_up_before(before_ms);
                match leader.log.prune(checkpoint.position, horizon_ms).await? {
                    0 if before_ms > checkpoint.rolled_up_to_ms => {
                        UpkeepStep::RollUp { from: Uuid::nil(), before_ms }
                    }
                    0 => wait,
                    _ => UpkeepStep::Prune { settled },
                }
            }
            UpkeepStep::RollUp { from, before_ms } => roll_up(leader, from, before_ms)
                .await?
                .map_or(wait, |from| UpkeepStep::RollUp { from, before_ms }),
        };
        Ok(true)
    }
}

fn ago_ms(time: Time, age: Duration) -> i64 {
    time.timestamp_millis().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX)).max(0)
}

/// The horizon is committed before anything behind it is pruned, and stands still while a rebuild relies on it.
async fn advance_horizon(leader: &mut Leader<'_>, horizon_ms: i64) -> Result<()> {
    if horizon_ms <= leader.checkpoint.horizon_ms && leader.checkpoint.rebuild.is_none() {
        return Ok(());
    }
    if rebuild::is_running(leader.db, &leader.checkpoint).await? {
        return Ok(());
    }
    let mut tx = leader.checkpoint.lock_unchanged(&leader.db.with_long_timeout()).await?;
    rebuild::forget(&mut tx, &mut leader.checkpoint).await?;
    leader.checkpoint.horizon_ms = leader.checkpoint.horizon_ms.max(horizon_ms);
    leader.commit(tx).await
}

/// Mends a horizon that a fast clock has put in the future, where it would keep rebuilds and rollups from working.
///
/// Only counted clicks are pruned, so none is missing after the last aggregate that lies before the horizon. Moving it
/// there is safe even if it is the present clock that is wrong.
async fn take_back_horizon(leader: &mut Leader<'_>) -> Result<()> {
    let is_ahead = leader.checkpoint.horizon_ms > leader.log.now().await?.timestamp_millis() + DAY_MS;
    if !is_ahead
        || leader.merging.has_unsettled()
        || rebuild::is_running(leader.db, &leader.checkpoint).await?
    {
        return Ok(());
    }
    let mut tx = leader.checkpoint.lock_unchanged(&leader.db.with_long_timeout()).await?;
    let checkpoint = &mut leader.checkpoint;
    let mut end_ms = 0;
    for (table, length_ms) in [("click_hours", HOUR_MS), ("click_days", DAY_MS)] {
        let last = sql(format!("SELECT max(starts_at) FROM {table} WHERE starts_at < $1"));
        let last_ms: Option<i64> = tx.fetch_one(last.bind(checkpoint.horizon_ms)).await?.get(0)?;
        end_ms = end_ms.max(last_ms.map_or(0, |at_ms| floor(at_ms, length_ms) + length_ms));
    }
    checkpoint.horizon_ms = checkpoint.horizon_ms.min(end_ms);
    checkpoint.rolled_up_to_ms = checkpoint.rolled_up_to_ms.min(floor(checkpoint.horizon_ms, DAY_MS));
    leader.commit(tx).await
}

/// Rolls up the next links' rows. Returns the link to go on from, if any are left.
async fn roll_up(leader: &mut Leader<'_>, from: Uuid, before_ms: i64) -> Result<Option<Uuid>> {
    let mut tx = leader.checkpoint.lock_unchanged(leader.db).await?;
    let last = sql("SELECT link_id FROM click_hours WHERE link_id >= $1 ORDER BY link_id LIMIT 1 OFFSET $2");
    let last = tx.fetch_optional(last.bind(from).bind(ROLLUP_STEP_ROWS)).await?;
    let through = last.map_or(Ok(Uuid::max()), |row| row.get(0))?;

    let take = format!(
        "DELETE FROM click_hours WHERE link_id BETWEEN $1 AND $2 AND starts_at < $3 RETURNING {COLUMNS}"
    );
    let hours = tx.fetch(sql(take).bind(from).bind(through).bind(before_ms)).await?;
    let mut tallies = counts::read(&hours)?;
    for tally in &mut tallies {
        tally.starts_at_ms = floor(tally.starts_at_ms, DAY_MS);
        tally.referrers.clear();
    }
    counts::add(&mut tx, CountTable::Days, tallies).await?;

    let next = through.as_u128().checked_add(1).map(Uuid::from_u128);
    if next.is_none() {
        leader.checkpoint.rolled_up_to_ms = before_ms;
    }
    leader.commit(tx).await?;
    Ok(next)
}
