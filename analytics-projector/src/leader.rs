//! The work of the projector that leads: read, flush, settle.
//!
//! After any error a `Leader` is dropped with all it holds in memory, and the next starts from the stored checkpoint.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use linkstone_domain::Time;
use linkstone_event_store::click_log::{ClickHead, ClickLog, StoredBatch, UnreadableBatch};
use linkstone_sql::{Db, Tx, sql};
use uuid::Uuid;

use crate::{
    ProjectorStats, Result,
    aggregates::{self, Table},
    checkpoint::Checkpoint,
    dead_letters,
    intake::{self, Intake},
    now_ms, runs,
};

/// Up to this many clicks are flushed as soon as they are read.
const LIGHT_CLICKS: usize = 500;
/// More are gathered for this long, so that a link's clicks share a tally.
const GATHER: Duration = Duration::from_secs(3);
/// Without clicks, `fresh_as_of` and the lead are still renewed this often.
const HEARTBEAT: Duration = Duration::from_secs(1);
const LEAD_MS: i64 = 5000;
/// A flush with more tallies than this is stored as a run.
const MAX_DIRECT_TALLIES: usize = 2000;
/// Settling starts at this many runs, at this age of the oldest, or at this age of the newest.
const SETTLE_AT_RUNS: usize = 20;
const SETTLE_OLDEST_MS: i64 = 60_000;
const SETTLE_NEWEST_MS: i64 = 5000;
/// Readers probe every run, so at this many the log waits for settling.
const MAX_RUNS: usize = 40;

pub struct Leader<'a> {
    pub db: &'a Db,
    pub log: &'a ClickLog,
    /// As last committed.
    pub checkpoint: Checkpoint,
    id: Uuid,
    stats: &'a ProjectorStats,
    intake: Intake,
    /// Set aside by the next flush.
    unreadable: Option<(StoredBatch, UnreadableBatch)>,
    /// How far the intake has read, and the freshness that this gives.
    position: u64,
    fresh_as_of: Option<Time>,
    flushed_at: Instant,
    runs: Vec<(u64, i64)>,
    /// The oldest this many runs are being settled.
    settling: usize,
}

impl<'a> Leader<'a> {
    /// Returns `None` while another projector leads.
    pub async fn take_over(
        db: &'a Db,
        log: &'a ClickLog,
        id: Uuid,
        stats: &'a ProjectorStats,
    ) -> Result<Option<Self>> {
        let mut checkpoint = Checkpoint::read(db).await?;
        stats.note_freshness(checkpoint.fresh_as_of);
        if checkpoint.is_led_by_another(id) {
            return Ok(None);
        }
        let mut tx = checkpoint.lock_unchanged(db).await?;
        let runs = runs::list(&mut tx).await?;
        (checkpoint.leader, checkpoint.leader_until_ms) = (Some(id), now_ms() + LEAD_MS);
        checkpoint.commit(tx).await?;
        Ok(Some(Self {
            db,
            log,
            id,
            stats,
            intake: Intake::default(),
            unreadable: None,
            position: checkpoint.position,
            fresh_as_of: checkpoint.fresh_as_of,
            flushed_at: Instant::now(),
            runs,
            settling: 0,
            checkpoint,
        }))
    }

    /// Reads the log up to `head`, and flushes whenever that is due.
    pub async fn follow(&mut self, head: ClickHead) -> Result<()> {
        let load_has_stopped = self.position >= head.position;
        while self.position < head.position {
            let batches = self.log.read(self.position, head.position, intake::READ_CLICKS).await?;
            if batches.is_empty() {
                break;
            }
            for stored in batches {
                self.take_in(stored).await?;
            }
        }
        self.fresh_as_of = self.fresh_as_of.max(Time::from_timestamp_millis(head.complete_before_ms));

        let is_due = if self.position == self.checkpoint.position {
            self.flushed_at.elapsed() >= HEARTBEAT || self.checkpoint.fresh_as_of.is_none()
        } else {
            load_has_stopped
                || self.intake.fold.clicks() <= LIGHT_CLICKS
                || self.flushed_at.elapsed() >= GATHER
        };
        if is_due { self.flush().await } else { Ok(()) }
    }

    async fn take_in(&mut self, stored: StoredBatch) -> Result<()> {
        self.position = stored.position;
        match intake::decode(self.log, &stored).await? {
            Ok(batch) => self.intake.add_uncounted(self.db, &batch).await?,
            Err(cause) => {
                self.stats.retries.fetch_add(intake::ATTEMPTS - 1, Relaxed);
                self.unreadable = Some((stored, cause));
            }
        }
        if self.intake.fold.is_full() || self.unreadable.is_some() || self.flushed_at.elapsed() >= GATHER {
            self.flush().await?;
        }
        Ok(())
    }

    /// Commits the counts, the ids they came from and the position, all or nothing.
    pub async fn flush(&mut self) -> Result<()> {
        let mut intake = std::mem::take(&mut self.intake);
        let clicks = intake.fold.clicks() as u64;
        let run = intake.fold.take_run().await;

        let mut tx = self.checkpoint.lock_unchanged(self.db).await?;
        if run.tally_count() > MAX_DIRECT_TALLIES {
            run.store(&mut tx, self.checkpoint.revision).await?;
            self.runs.push((self.checkpoint.revision, now_ms()));
        } else {
            aggregates::add(&mut tx, Table::Hours, run.tallies()).await?;
        }
        intake.store_applied(&mut tx).await?;
        let set_aside = u64::from(self.unreadable.is_some());
        if let Some((stored, cause)) = self.unreadable.take() {
            dead_letters::set_aside(&mut tx, stored, &cause).await?;
        }
        (self.checkpoint.position, self.checkpoint.fresh_as_of) = (self.position, self.fresh_as_of);
        self.checkpoint.last_error = None;
        self.commit(tx).await?;

        self.flushed_at = Instant::now();
        self.stats.counted.fetch_add(clicks, Relaxed);
        self.stats.duplicates.fetch_add(intake.duplicates, Relaxed);
        self.stats.dead_letters.fetch_add(set_aside, Relaxed);
        self.stats.note_freshness(self.fresh_as_of);
        while self.runs.len() >= MAX_RUNS {
            self.settle_some().await?;
        }
        Ok(())
    }

    pub fn has_runs(&self) -> bool {
        !self.runs.is_empty()
    }

    pub fn is_settling_due(&self) -> bool {
        let is_older = |run: Option<&(u64, i64)>, age_ms| run.is_some_and(|run| now_ms() - run.1 >= age_ms);
        self.settling > 0
            || self.runs.len() >= SETTLE_AT_RUNS
            || is_older(self.runs.first(), SETTLE_OLDEST_MS)
            || is_older(self.runs.last(), SETTLE_NEWEST_MS)
    }

    pub async fn settle_some(&mut self) -> Result<()> {
        if self.settling == 0 {
            self.settling = self.runs.len();
        }
        let numbers: Vec<u64> = self.runs[..self.settling].iter().map(|run| run.0).collect();
        let mut tx = self.checkpoint.lock_unchanged(self.db).await?;
        if runs::settle_some(&mut tx, &numbers, i64::MAX).await? {
            self.runs.drain(..std::mem::take(&mut self.settling));
        }
        self.commit(tx).await
    }

    /// Commits with the checkpoint, which renews the lead.
    pub async fn commit(&mut self, tx: Tx) -> Result<()> {
        (self.checkpoint.leader, self.checkpoint.leader_until_ms) = (Some(self.id), now_ms() + LEAD_MS);
        self.checkpoint.commit(tx).await
    }
}

/// Lets a standby take over at once.
pub async fn resign(db: &Db, id: Uuid) -> Result<()> {
    db.execute(sql("UPDATE click_checkpoint SET leader_until = 0 WHERE leader = $1").bind(id)).await?;
    Ok(())
}
