//! Counts the raw clicks anew beside the live ones, and then exchanges the facts and the hours from the horizon on.
//!
//! The replay stops exactly at the live position. So the live checkpoint and applied ids stay true across the switch,
//! and a late click for an hour before the horizon is neither lost nor counted twice.

use std::{collections::BTreeSet, time::Duration};

use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_sql::{Db, Hold, Tx, sql};
use uuid::Uuid;

use crate::{
    Analytics, Error, Result,
    checkpoint::ClickCheckpoint,
    conversion,
    counts::{COLUMNS, CountTable},
    dead_letters,
    facts::{
        layers::{self, State},
        merge,
    },
    intake::{self, Intake},
};

const LOCK: &str = "rebuild-clicks";
const LOCK_ATTEMPTS: u32 = 5;
const LOCK_PAUSE: Duration = Duration::from_millis(100);

/// Clicks read from the log so far, out of all that it holds. `total` grows as new clicks arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecountProgress {
    pub done: u64,
    pub total: u64,
}

/// A dead letter that can be read again, and that a rebuild is to count.
pub struct Revived<'a> {
    pub position: u64,
    pub batch: &'a ClickBatch,
}

struct Switched {
    generation: u64,
    /// How many clicks the links of a [`Revived`] batch have gained.
    regained: u64,
}

struct Replay<'a, F> {
    db: &'a Db,
    log: &'a ClickLog,
    horizon_ms: i64,
    position: u64,
    intake: Intake,
    progress: RecountProgress,
    report: F,
}

impl Analytics {
    /// Returns the new generation. Until the last step nothing live changes, so the future may be dropped, or the
    /// process killed, at any time. Readers never wait; counting waits for the switch.
    pub async fn rebuild(&self, log: &ClickLog, report: impl FnMut(RecountProgress)) -> Result<u64> {
        let generation = self.rebuild_with(log, None, report).await?.generation;
        self.catch_up(log).await?;
        Ok(generation)
    }

    /// Rebuilds with a dead letter's clicks and removes the letter. Returns how many of them the aggregates had lacked.
    pub(crate) async fn recount_with(&self, log: &ClickLog, revived: Revived<'_>) -> Result<u64> {
        Ok(self.rebuild_with(log, Some(revived), drop).await?.regained)
    }

    async fn rebuild_with(
        &self,
        log: &ClickLog,
        revived: Option<Revived<'_>>,
        report: impl FnMut(RecountProgress),
    ) -> Result<Switched> {
        let _hold = hold(&self.db).await?;
        conversion::finish(&self.db).await?;
        let rebuilt = self.replay_and_switch(log, revived, report).await;
        if let Err(Error::WouldLoseClicks { position, cause, .. }) = &rebuilt
            && let Some(stored) = log.get(*position).await?
        {
            let now = log.now().await?;
            let (mut tx, _) = ClickCheckpoint::lock(&self.db).await?;
            dead_letters::set_aside(&mut tx, stored, cause, now).await?;
            tx.commit().await?;
        }
        rebuilt
    }

    async fn replay_and_switch(
        &self,
        log: &ClickLog,
        revived: Option<Revived<'_>>,
        report: impl FnMut(RecountProgress),
    ) -> Result<Switched> {
        // The replay must not pass what has been counted, as it would with a position from another log.
        if log.head().await?.position < ClickCheckpoint::read(&self.db).await?.position {
            self.catch_up(log).await?;
        }
        let (db, long_running) = (&self.db, self.db.with_long_timeout());
        let id = Uuid::new_v4();
        let (mut tx, mut start) = ClickCheckpoint::lock(&long_running).await?;
        forget(&mut tx, &mut start).await?;
        start.rebuild = Some(id);
        start.commit(tx).await?;

        let progress = RecountProgress { done: 0, total: log.backlog(0).await?.clicks };
        let (horizon_ms, intake) = (start.horizon_ms, Intake::default());
        let mut replay = Replay { db, log, horizon_ms, position: 0, intake, progress, report };
        if let Some(revived) = &revived {
            replay.intake.add(revived.batch, horizon_ms);
        }
        let mut live_position = start.position;
        loop {
            let has_caught_up = replay.fill(live_position).await?;
            let flush = replay.intake.take(usize::MAX).await?;
            let (mut tx, live) = lock(db, id).await?;
            flush.store(&mut tx, State::Rebuilt, CountTable::RebuiltHours).await?;
            tx.commit().await?;
            live_position = live.position;
            if has_caught_up {
                break;
            }
        }

        let (mut tx, mut live) = lock(&long_running, id).await?;
        while replay.position < live.position {
            replay.fill(live.position).await?;
            let flush = replay.intake.take(usize::MAX).await?;
            flush.store(&mut tx, State::Rebuilt, CountTable::RebuiltHours).await?;
        }
        let regained = match revived {
            Some(revived) => revive(&mut tx, revived, horizon_ms).await?,
            None => 0,
        };
        switch(&mut tx, horizon_ms).await?;
        forget(&mut tx, &mut live).await?;
        live.generation += 1;
        live.commit(tx).await?;
        Ok(Switched { generation: live.generation, regained })
    }
}

/// Tries more than once, because [`is_running`] takes the lock for a moment.
async fn hold(db: &Db) -> Result<Hold> {
    for _ in 0..LOCK_ATTEMPTS {
        if let Some(hold) = db.try_hold(LOCK).await? {
            return Ok(hold);
        }
        tokio::time::sleep(LOCK_PAUSE).await;
    }
    Err(Error::Rebuilding)
}

/// A hold can be lost with its connection. The id, checked at each write, keeps two rebuilds from mixing.
async fn lock(db: &Db, id: Uuid) -> Result<(Tx, ClickCheckpoint)> {
    let (tx, checkpoint) = ClickCheckpoint::lock(db).await?;
    if checkpoint.rebuild == Some(id) { Ok((tx, checkpoint)) } else { Err(Error::Deposed) }
}

impl<F: FnMut(RecountProgress)> Replay<'_, F> {
    /// Reads until the intake is full, or else up to `through`, in which case it returns true.
    async fn fill(&mut self, through: u64) -> Result<bool> {
        while self.position < through && !self.intake.is_full() {
            let batches = self.log.read(self.position, through, intake::READ_CLICKS).await?;
            let last = batches.last().map_or(through, |stored| stored.position);
            // A dead letter is counted by its retry only.
            let set_aside = dead_letters::positions(self.db, self.position, last).await?;
            for stored in batches {
                self.progress.done += stored.clicks;
                if !set_aside.contains(&stored.position) {
                    let (position, clicks) = (stored.position, stored.clicks);
                    let batch = intake::decode(self.log, &stored).await?;
                    let batch = batch.map_err(|cause| Error::WouldLoseClicks { position, clicks, cause })?;
                    self.intake.add(&batch, self.horizon_ms);
                }
            }
            self.position = last;
            self.progress.total = self.progress.total.max(self.progress.done);
            (self.report)(self.progress);
        }
        Ok(self.position >= through)
    }
}

/// Removes the letter, and returns how many more clicks its links have in the rebuilt hours than in the live ones.
async fn revive(tx: &mut Tx, Revived { position, batch }: Revived<'_>, horizon_ms: i64) -> Result<u64> {
    dead_letters::remove(tx, position).await?;
    merge::settle_all(tx).await?;
    let links: BTreeSet<Uuid> = batch.clicks.iter().map(|click| click.link).collect();
    let count = |table| {
        let select = sql(format!(
            "SELECT CAST(sum(clicks + bots) AS BIGINT) FROM {table} WHERE link_id IN ($1) AND starts_at >= $2"
        ));
        select.bind_list(links.iter().copied()).bind(horizon_ms)
    };
    let rebuilt = tx.fetch_one(count("click_hours_rebuilt")).await?.count(0)?;
    let live = tx.fetch_one(count("click_hours")).await?.count(0)?;
    Ok(rebuilt.saturating_sub(live).min(batch.clicks.len() as u64))
}

async fn switch(tx: &mut Tx, horizon_ms: i64) -> Result<()> {
    layers::drop_from(tx, horizon_ms).await?;
    merge::settle_all(tx).await?;
    layers::publish_rebuilt(tx).await?;
    tx.execute(sql("DELETE FROM click_hours WHERE starts_at >= $1").bind(horizon_ms)).await?;
    tx.script(&format!(
        "INSERT INTO click_hours ({COLUMNS}) SELECT {COLUMNS} FROM click_hours_rebuilt;
         DELETE FROM click_totals;
         INSERT INTO click_totals (link_id, clicks)
         SELECT link_id, sum(clicks) FROM click_hours GROUP BY link_id;
         INSERT INTO click_totals (link_id, clicks)
         SELECT link_id, sum(clicks) FROM click_days WHERE true GROUP BY link_id
         ON CONFLICT (link_id) DO UPDATE SET clicks = click_totals.clicks + excluded.clicks"
    ))
    .await?;
    Ok(())
}

/// The checkpoint still names a rebuild that was interrupted, but nobody holds its lock.
pub async fn is_running(db: &Db, checkpoint: &ClickCheckpoint) -> Result<bool> {
    Ok(checkpoint.rebuild.is_some() && db.try_hold(LOCK).await?.is_none())
}

/// Clears what a rebuild has left. The caller commits the checkpoint.
pub async fn forget(tx: &mut Tx, checkpoint: &mut ClickCheckpoint) -> Result<()> {
    if checkpoint.rebuild.take().is_some() {
        tx.script("DELETE FROM click_hours_rebuilt").await?;
    }
    // A backup that was made during a rebuild has its layers, but not its mark.
    layers::drop_rebuilt(tx).await
}
