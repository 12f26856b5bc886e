//! The work of the projector that leads: read, flush, merge.
//!
//! After any error a `Leader` is dropped with all it holds in memory, and the next starts from the stored checkpoint.

use std::{
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use chrono::TimeDelta;
use linkstone_domain::Time;
use linkstone_event_store::{
    click_log::{ClickHead, ClickLog, StoredBatch, UnreadableBatch},
    consumer::Lead,
};
use linkstone_sql::{Db, Tx, sql};
use uuid::Uuid;

use crate::{
    Error, ProjectorStats, Result,
    checkpoint::ClickCheckpoint,
    conversion,
    counts::CountTable,
    dead_letters,
    facts::layers::{self, State},
    intake::{self, Intake},
    merging::Merging,
};

/// How long the lead lasts after each write of the checkpoint.
pub const LEAD_LASTS: Duration = Duration::from_secs(5);
/// Up to this many clicks are flushed as soon as they are read.
const LIGHT_CLICKS: usize = 500;
/// More are gathered for this long, so that layers are few.
const GATHER: Duration = Duration::from_secs(3);
/// Without clicks, `fresh_as_of` and the lead are still renewed this often.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A `fresh_as_of` that is further ahead than this came from a wrong clock, and is taken back.
const MAX_FRESHNESS_AHEAD: TimeDelta = TimeDelta::seconds(1);
/// A flush that would change more rows than this leaves them as they are, until its layer is settled.
const MAX_DIRECT_ROWS: usize = 2000;

pub struct Leader<'a> {
    pub db: &'a Db,
    pub log: &'a ClickLog,
    /// As last committed.
    pub checkpoint: ClickCheckpoint,
    id: Uuid,
    stats: &'a ProjectorStats,
    intake: Intake,
    /// Set aside by the next flush.
    unreadable: Option<(StoredBatch, UnreadableBatch)>,
    /// How far the intake has read, and the freshness that this gives.
    position: u64,
    fresh_as_of: Option<Time>,
    /// The log is being read again from its start. The stored position moves only when that is done.
    is_rereading: bool,
    /// The log's time at the last poll, and when that was.
    polled: (Time, Instant),
    flushed_at: Instant,
    pub merging: Merging,
}

impl<'a> Leader<'a> {
    /// Fails with [`Error::Deposed`] if the checkpoint has been written since the lead was `seen`.
    pub async fn take_over(
        db: &'a Db,
        log: &'a ClickLog,
        id: Uuid,
        seen: Lead,
        stats: &'a ProjectorStats,
    ) -> Result<Self> {
        conversion::finish(db).await?;
        let mut checkpoint = ClickCheckpoint::read(db).await?;
        let now = log.now().await?;
        if checkpoint.revision != seen.progress {
            return Err(Error::Deposed);
        }
        let mut tx = checkpoint.lock_unchanged(db).await?;
        let merging = Merging::new(layers::unsettled(&mut tx).await?);
        (checkpoint.leader, checkpoint.leader_until_ms) = (Some(id), (now + LEAD_LASTS).timestamp_millis());
        checkpoint.commit(tx).await?;
        Ok(Self {
            db,
            log,
            id,
            stats,
            intake: Intake::default(),
            unreadable: None,
            position: checkpoint.position,
            fresh_as_of: checkpoint.fresh_as_of,
            is_rereading: false,
            polled: (now, Instant::now()),
            flushed_at: Instant::now(),
            merging,
            checkpoint,
        })
    }

    /// Reads the log up to `head`, and flushes whenever that is due.
    pub async fn follow(&mut self, head: ClickHead) -> Result<()> {
        self.polled = (self.log.now().await?, Instant::now());
        if self.was_rewound(head).await? {
            tracing::warn!(
                "the click log was replaced after a fast clock had numbered it; reading it from its start"
            );
            (self.position, self.is_rereading) = (0, true);
        }
        let load_has_stopped = self.position >= head.position;
        while self.position < head.position {
            let batches = self.log.read(self.position, head.position, intake::READ_CLICKS).await?;
            let Some(last) = batches.last().map(|stored| stored.position) else { break };
            let set_aside = if self.is_rereading {
                dead_letters::positions(self.db, self.position, last).await?
            } else {
                Vec::new()
            };
            for stored in batches.into_iter().filter(|stored| !set_aside.contains(&stored.position)) {
                self.take_in(stored).await?;
            }
            self.position = last;
        }
        let has_reread = std::mem::take(&mut self.is_rereading);
        let is_freshness_ahead =
            self.fresh_as_of.take_if(|time| *time > self.polled.0 + MAX_FRESHNESS_AHEAD).is_some();
        self.fresh_as_of = self.fresh_as_of.max(Time::from_timestamp_millis(head.complete_before_ms));

        let is_due = if has_reread || is_freshness_ahead {
            true
        } else if self.position == self.checkpoint.position {
            self.flushed_at.elapsed() >= HEARTBEAT || self.checkpoint.fresh_as_of.is_none()
        } else {
            load_has_stopped || self.intake.clicks() <= LIGHT_CLICKS || self.flushed_at.elapsed() >= GATHER
        };
        if is_due { self.flush().await } else { Ok(()) }
    }

    /// Positions start from the clock, so a log that was emptied or restored goes on after the checkpoint, unless a fast
    /// clock had put that in the future. Reading the log again is safe, because a click's id counts once.
    async fn was_rewound(&self, head: ClickHead) -> Result<bool> {
        let is_ahead = self.position > self.now().timestamp_micros().try_into().unwrap_or(0);
        // `head` may be older than the checkpoint that another leader has left.
        Ok(is_ahead && head.position < self.position && self.log.head().await?.position < self.position)
    }

    /// The log's time, without asking the database: a transaction may be holding the last connection.
    fn now(&self) -> Time {
        self.polled.0 + self.polled.1.elapsed()
    }

    async fn take_in(&mut self, stored: StoredBatch) -> Result<()> {
        self.position = stored.position;
        match intake::decode(self.log, &stored).await? {
            Ok(batch) => {
                let batch = self.log.redate_future_clicks(&stored, batch).await?;
                self.intake.add_uncounted(self.db, &batch).await?;
            }
            Err(cause) => {
                self.stats.retries.fetch_add(intake::ATTEMPTS - 1, Relaxed);
                self.unreadable = Some((stored, cause));
            }
        }
        if self.intake.is_full() || self.unreadable.is_some() || self.flushed_at.elapsed() >= GATHER {
            self.flush().await?;
        }
        Ok(())
    }

    /// Commits the facts, the ids they came from and the position, all or nothing.
    pub async fn flush(&mut self) -> Result<()> {
        let mut intake = std::mem::take(&mut self.intake);
        let clicks = intake.clicks() as u64;
        let flush = intake.take(MAX_DIRECT_ROWS).await?;
        let state = if flush.tallies.is_some() { State::Settled } else { State::Unsettled };

        let mut tx = self.checkpoint.lock_unchanged(self.db).await?;
        let layers = flush.store(&mut tx, state, CountTable::Hours).await?;
        self.merging.note_flush(state, layers);
        intake.store_applied(&mut tx).await?;
        let set_aside = u64::from(self.unreadable.is_some());
        if let Some((stored, cause)) = self.unreadable.take() {
            dead_letters::set_aside(&mut tx, stored, &cause, self.now()).await?;
        }
        if !self.is_rereading {
            (self.checkpoint.position, self.checkpoint.fresh_as_of) = (self.position, self.fresh_as_of);
        }
        self.checkpoint.last_error = None;
        self.commit(tx).await?;

        self.flushed_at = Instant::now();
        self.stats.counted.fetch_add(clicks, Relaxed);
        self.stats.duplicates.fetch_add(intake.duplicates, Relaxed);
        self.stats.dead_letters.fetch_add(set_aside, Relaxed);
        self.stats.note_freshness(self.fresh_as_of);
        while self.merging.is_far_behind() {
            self.settle_some().await?;
        }
        Ok(())
    }

    pub async fn settle_some(&mut self) -> Result<()> {
        let mut tx = self.checkpoint.lock_unchanged(self.db).await?;
        self.merging.settle_some(&mut tx).await?;
        self.commit(tx).await
    }

    /// Returns false if there was nothing to merge.
    pub async fn merge_some(&mut self) -> Result<bool> {
        if !self.merging.plan(self.db, self.now()).await? {
            return Ok(false);
        }
        let mut tx = self.checkpoint.lock_unchanged(self.db).await?;
        self.merging.merge_some(&mut tx).await?;
        self.commit(tx).await?;
        Ok(true)
    }

    /// Commits with the checkpoint, which renews the lead.
    pub async fn commit(&mut self, tx: Tx) -> Result<()> {
        (self.checkpoint.leader, self.checkpoint.leader_until_ms) =
            (Some(self.id), (self.now() + LEAD_LASTS).timestamp_millis());
        self.checkpoint.commit(tx).await
    }
}

/// Lets a standby take over at once.
pub async fn resign(db: &Db, id: Uuid) -> Result<()> {
    db.execute(sql("UPDATE click_checkpoint SET leader_until = 0 WHERE leader = $1").bind(id)).await?;
    Ok(())
}
