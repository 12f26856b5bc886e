//! The analytics role: lead or stand by, and share the time between new clicks and upkeep.

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use linkstone_domain::Time;
use linkstone_event_store::click_log::{ClickHead, ClickLog};
use linkstone_sql::sql;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Analytics, Error, Result, Retention,
    checkpoint::Checkpoint,
    election::Candidate,
    leader::{self, Leader},
    retention::Upkeep,
};

const POLL: Duration = Duration::from_millis(200);
const STANDBY_POLL: Duration = Duration::from_millis(500);
/// A database that fails is tried again for ever: no batch is to blame for it.
const RETRY_AFTER: Duration = Duration::from_secs(1);
const RESIGN_TIMEOUT: Duration = Duration::from_secs(1);

/// Any number may run on one store. One leads, and the others take over within seconds of its last write.
pub struct Projector {
    log: ClickLog,
    analytics: Analytics,
    retention: Retention,
    stats: Arc<ProjectorStats>,
}

/// What this process has done since it started. [`Analytics::status`] has the figures that all projectors share.
#[derive(Debug, Default)]
pub struct ProjectorStats {
    /// Clicks added to the aggregates, bots included.
    pub counted: AtomicU64,
    /// Clicks that were delivered again, and ignored.
    pub duplicates: AtomicU64,
    /// Repeats, after a database error or a batch that could not be read.
    pub retries: AtomicU64,
    pub dead_letters: AtomicU64,
    /// As last seen, also by a standby. 0 until it is known.
    pub fresh_as_of_ms: AtomicI64,
}

impl ProjectorStats {
    pub(crate) fn note_freshness(&self, fresh_as_of: Option<Time>) {
        self.fresh_as_of_ms.store(fresh_as_of.map_or(0, |time| time.timestamp_millis()), Relaxed);
    }
}

impl Projector {
    pub fn new(log: ClickLog, analytics: Analytics, retention: Retention) -> Self {
        Self { log, analytics, retention, stats: Arc::default() }
    }

    pub fn stats(&self) -> Arc<ProjectorStats> {
        self.stats.clone()
    }

    /// Runs until `shutdown`. Clicks that were read but not flushed are still in the log for the next run.
    pub async fn run(self, shutdown: CancellationToken) {
        let mut candidate = Candidate::new();
        shutdown.run_until_cancelled(self.keep_leading(&mut candidate)).await;
        // If this fails, the lead runs out by itself.
        let _ = timeout(RESIGN_TIMEOUT, leader::resign(&self.analytics.db, candidate.id)).await;
    }

    async fn keep_leading(&self, candidate: &mut Candidate) -> Infallible {
        let (mut upkeep, mut last_error) = (Upkeep::new(self.retention), String::new());
        loop {
            let counted = self.stats.counted.load(Relaxed);
            let error = match self.lead(candidate, &mut upkeep).await {
                Ok(()) => {
                    sleep(STANDBY_POLL).await;
                    continue;
                }
                Err(Error::Deposed) => continue,
                Err(error) => error.to_string(),
            };
            self.stats.retries.fetch_add(1, Relaxed);
            if error != last_error || counted != self.stats.counted.load(Relaxed) {
                tracing::warn!(error, "the clicks projection is stalled, and keeps trying");
            }
            // For `projection status`, if it was not the aggregates' database that failed.
            let note = sql("UPDATE click_checkpoint SET last_error = $1").bind(error.as_str());
            let _ = self.analytics.db.execute(note).await;
            last_error = error;
            sleep(RETRY_AFTER).await;
        }
    }

    /// Returns `Ok` only if another projector leads.
    async fn lead(&self, candidate: &mut Candidate, upkeep: &mut Upkeep) -> Result<()> {
        // First, so that a projector which cannot reach the log leaves the lead to one that can.
        let mut head = self.log.head().await?;
        let Some(mut leader) =
            Leader::take_over(&self.analytics.db, &self.log, candidate, &self.stats).await?
        else {
            return Ok(());
        };
        upkeep.resume(&leader);
        loop {
            leader.follow(head).await?;
            let next_poll = Instant::now() + POLL;
            while Instant::now() < next_poll {
                let started = Instant::now();
                if leader.is_settling_due() {
                    leader.settle_some().await?;
                } else if !upkeep.step(&mut leader).await? {
                    break;
                }
                // Half the time at most: redirects may share the core.
                sleep_until(next_poll.min(Instant::now() + started.elapsed())).await;
            }
            sleep_until(next_poll).await;
            head = self.log.head().await?;
        }
    }
}

impl Analytics {
    /// Returns once all that is in the log now has been counted: by this call, unless a projector is running.
    pub async fn catch_up(&self, log: &ClickLog) -> Result<()> {
        let (mut candidate, stats, head) = (Candidate::new(), ProjectorStats::default(), log.head().await?);
        loop {
            match self.lead_up_to(head, log, &mut candidate, &stats).await {
                Err(Error::Deposed) if Checkpoint::read(&self.db).await?.position < head.position => {
                    sleep(POLL).await
                }
                Ok(()) | Err(Error::Deposed) => return leader::resign(&self.db, candidate.id).await,
                Err(error) => return Err(error),
            }
        }
    }

    async fn lead_up_to(
        &self,
        head: ClickHead,
        log: &ClickLog,
        candidate: &mut Candidate,
        stats: &ProjectorStats,
    ) -> Result<()> {
        let mut leader = Leader::take_over(&self.db, log, candidate, stats).await?.ok_or(Error::Deposed)?;
        leader.follow(head).await?;
        leader.flush().await?;
        while leader.has_runs() {
            leader.settle_some().await?;
        }
        Ok(())
    }
}
