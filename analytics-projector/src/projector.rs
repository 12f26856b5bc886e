//! The analytics role: lead or stand by, and share the time between new clicks and upkeep.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use linkstone_event_store::{
    click_log::{ClickHead, ClickLog},
    consumer::{self, Consumer, Election, Lead, Next},
};
use linkstone_sql::sql;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    Analytics, Error, ProjectorStats, Result, Retention,
    checkpoint::ClickCheckpoint,
    leader::{self, LEAD_LASTS, Leader},
    retention::Upkeep,
};

const POLL: Duration = Duration::from_millis(200);
const RESIGN_TIMEOUT: Duration = Duration::from_secs(1);

/// Any number may run on one store. One leads, and the others take over within seconds of its last write.
pub struct ClickProjector {
    log: ClickLog,
    analytics: Analytics,
    retention: Retention,
    stats: Arc<ProjectorStats>,
}

impl ClickProjector {
    pub fn new(log: ClickLog, analytics: Analytics, retention: Retention) -> Self {
        Self { log, analytics, retention, stats: Arc::default() }
    }

    pub fn stats(&self) -> Arc<ProjectorStats> {
        self.stats.clone()
    }

    /// Runs until `shutdown`. Clicks that were read but not flushed are still in the log for the next run.
    pub async fn run(self, shutdown: CancellationToken) {
        let upkeep = Upkeep::new(self.retention);
        let mut clicks = ClicksConsumer { projector: &self, id: Uuid::new_v4(), leader: None, upkeep };
        shutdown.run_until_cancelled(consumer::follow(&mut clicks, None)).await;
        // If this fails, the lead runs out by itself.
        let _ = timeout(RESIGN_TIMEOUT, leader::resign(&self.analytics.db, clicks.id)).await;
    }
}

/// A projector while it runs.
struct ClicksConsumer<'a> {
    projector: &'a ClickProjector,
    id: Uuid,
    /// `None` while standing by.
    leader: Option<Leader<'a>>,
    upkeep: Upkeep,
}

impl Consumer for ClicksConsumer<'_> {
    const NAME: &'static str = "the clicks projection";
    const TAKEOVER_AFTER: Duration = LEAD_LASTS;
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        // Taken, so that an error drops the leader with all that it has not committed.
        let Some(mut leader) = self.leader.take() else { return Ok(Next::StandBy) };
        match count_and_keep_up(&mut leader, &mut self.upkeep).await {
            Ok(pause) => {
                self.leader = Some(leader);
                Ok(Next::Pause(pause))
            }
            Err(Error::Deposed) => Ok(Next::StandBy),
            Err(error) => Err(error),
        }
    }

    async fn lead(&mut self) -> Result<Lead> {
        let ClickProjector { log, analytics, stats, .. } = self.projector;
        // A projector that cannot reach the log fails here, and leaves the lead to one that can.
        log.head().await?;
        let checkpoint = ClickCheckpoint::read(&analytics.db).await?;
        stats.note_freshness(checkpoint.fresh_as_of);
        Ok(checkpoint.lead(self.id, log.now().await?))
    }

    async fn take_over(&mut self, seen: Lead) -> Result<()> {
        let ClickProjector { log, analytics, stats, .. } = self.projector;
        match Leader::take_over(&analytics.db, log, self.id, seen, stats).await {
            Ok(leader) => self.upkeep.resume(self.leader.insert(leader)),
            Err(Error::Deposed) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn record_error(&mut self, error: &str) {
        self.projector.stats.retries.fetch_add(1, Relaxed);
        let note = sql("UPDATE click_checkpoint SET last_error = $1").bind(error);
        self.projector.analytics.db.execute(note).await.ok();
    }
}

/// Counts the new clicks, then does upkeep until the next poll at most. Returns the time that is left until then.
async fn count_and_keep_up(leader: &mut Leader<'_>, upkeep: &mut Upkeep) -> Result<Duration> {
    let head = leader.log.head().await?;
    let is_idle = leader.checkpoint.position >= head.position;
    leader.follow(head).await?;
    let next_poll = Instant::now() + POLL;
    while Instant::now() < next_poll {
        let started = Instant::now();
        if leader.merging.is_settling_due() || is_idle && leader.merging.has_unsettled() {
            leader.settle_some().await?;
        } else {
            // They take turns. A rollup of the rows can last an hour, and layers must not pile up meanwhile.
            let has_kept_up = upkeep.step(leader).await?;
            let has_merged = leader.merge_some().await?;
            if !has_kept_up && !has_merged {
                break;
            }
        }
        // Upkeep takes half the time at most, because redirects may share the core.
        sleep_until(next_poll.min(Instant::now() + started.elapsed())).await;
    }
    Ok(next_poll.saturating_duration_since(Instant::now()))
}

impl Analytics {
    /// Returns once all that is in the log now has been counted: by this call, unless a projector is running.
    pub async fn catch_up(&self, log: &ClickLog) -> Result<()> {
        let (id, mut election, head) = (Uuid::new_v4(), Election::new(LEAD_LASTS), log.head().await?);
        loop {
            match self.lead_up_to(head, log, id, &mut election).await {
                Err(Error::Deposed) if ClickCheckpoint::read(&self.db).await?.position < head.position => {
                    sleep(POLL).await
                }
                Ok(()) | Err(Error::Deposed) => return leader::resign(&self.db, id).await,
                Err(error) => return Err(error),
            }
        }
    }

    async fn lead_up_to(
        &self,
        head: ClickHead,
        log: &ClickLog,
        id: Uuid,
        election: &mut Election,
    ) -> Result<()> {
        let lead = ClickCheckpoint::read(&self.db).await?.lead(id, log.now().await?);
        if !election.may_take_over(lead) {
            return Err(Error::Deposed);
        }
        let stats = ProjectorStats::default();
        let mut leader = Leader::take_over(&self.db, log, id, lead, &stats).await?;
        leader.follow(head).await?;
        leader.flush().await?;
        while leader.merging.has_unsettled() {
            leader.settle_some().await?;
        }
        Ok(())
    }
}
