//! The loop that keeps the read model up with the log.

use std::time::{Duration, Instant};

use linkstone_event_store::{Epoch, Error as LogError, EventStore, Position};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Checkpoint, Error, Links, RedisModel, Result,
    fold::{Batch, next_batch},
};

const BATCH_EVENTS: usize = 16 * 1024;
/// A commit rewrites a page of an index for each link, or for many links if it is large. So a projector that has caught
/// up makes its round some times as long as its work, and the faster events come, the more of them share a commit.
const ROUND_PER_WORK: u32 = 5;
/// With the next round's work, about the second that a list waits for the projector, and that a standby does.
const LONGEST_ROUND: Duration = Duration::from_millis(700);
const SHORTEST_REST: Duration = Duration::from_millis(20);
const IDLE_POLL: Duration = Duration::from_millis(200);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// A standby tries again when the checkpoint has stood still for this long.
const TAKEOVER_AFTER: Duration = Duration::from_secs(1);
/// While links are being written, the search index gets a ninth of the time at most.
const SEARCH_INDEX_REST_PER_WORK: u32 = 8;
const SEARCH_INDEX_POLL: Duration = Duration::from_secs(1);
const ERROR_LOG_PAUSE: Duration = Duration::from_secs(30);
/// Counting lag in events stops here.
const MAX_COUNTED_LAG: usize = 10_000;

/// Any number may run. The checkpoint's compare-and-set lets one write, and the others stand by.
#[derive(Clone)]
pub struct Projector {
    pub store: EventStore,
    pub links: Links,
    pub redis: Option<RedisModel>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub checkpoint: Checkpoint,
    pub head: Position,
    /// Exact up to 10,000; beyond that, estimated from the positions.
    pub lag_events: u64,
    /// The age of the oldest event that is not applied.
    pub lag: Duration,
}

enum Step {
    Behind,
    CaughtUp,
    Idle,
    Deposed,
}

impl Projector {
    pub async fn run(self, shutdown: CancellationToken) {
        shutdown.run_until_cancelled(self.follow()).await;
    }

    pub async fn status(&self) -> Result<Status> {
        let checkpoint = self.links.checkpoint().await?;
        let waiting = self.store.log.read(checkpoint.mark, MAX_COUNTED_LAG).await?;
        let (head, now) = (self.store.log.head().await?.position, self.store.clock.now().await?);
        let lag =
            waiting.events.first().and_then(|oldest| (now - oldest.at).to_std().ok()).unwrap_or_default();
        let distance = |to: Position| u128::from(to.saturating_sub(checkpoint.mark.position).max(1));
        let lag_events = match waiting.events.len() {
            MAX_COUNTED_LAG => {
                (MAX_COUNTED_LAG as u128 * distance(head) / distance(waiting.through.position)) as u64
            }
            counted => counted as u64,
        };
        Ok(Status { checkpoint, head, lag_events, lag })
    }

    async fn follow(&self) {
        let mut commits = self.store.log.local_commits();
        let (mut index_due, mut log_due) = (Instant::now(), Instant::now());
        loop {
            commits.mark_unchanged();
            let began = Instant::now();
            let step = self.step().await;
            let round = (began.elapsed() * ROUND_PER_WORK).min(LONGEST_ROUND);
            let step = match step {
                Ok(step @ (Step::CaughtUp | Step::Idle)) if Instant::now() >= index_due => {
                    self.index_some(step, &mut index_due).await
                }
                step => step,
            };
            match step {
                Ok(Step::Behind) => {}
                Ok(Step::CaughtUp) => sleep(round.saturating_sub(began.elapsed()).max(SHORTEST_REST)).await,
                Ok(Step::Idle) => {
                    drop(timeout(self.store.log.poll_pause(IDLE_POLL), commits.changed()).await)
                }
                Ok(Step::Deposed) => self.stand_by().await,
                Err(error) => {
                    if Instant::now() >= log_due {
                        tracing::error!(%error, "the links projection has stopped, and retries every second");
                        log_due = Instant::now() + ERROR_LOG_PAUSE;
                    }
                    self.links.record_error(&error.to_string()).await.ok();
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    /// Extends the search index after a step that reached the head, and sets when that is next due.
    async fn index_some(&self, step: Step, due: &mut Instant) -> Result<Step> {
        let began = Instant::now();
        let rest = match (self.links.extend_search_index().await?, &step) {
            (true, Step::Idle) => return Ok(Step::Behind),
            (true, _) => began.elapsed() * SEARCH_INDEX_REST_PER_WORK,
            (false, _) => SEARCH_INDEX_POLL,
        };
        *due = Instant::now() + rest;
        Ok(step)
    }

    async fn step(&self) -> Result<Step> {
        let epoch = self.store.settings.epoch().await?;
        let checkpoint = self.links.checkpoint().await?;
        let batch = match next_batch(&self.store.log, checkpoint.mark, BATCH_EVENTS).await {
            // If the log lost only what came after the checkpoint, the table is still right.
            Err(Error::Log(LogError::Rewound(_))) if !self.store.log.holds(&[checkpoint.mark]).await? => {
                return self.start_over(&checkpoint).await;
            }
            batch => batch?,
        };
        // A table from an earlier epoch whose checkpoint the log still holds is right as it is, and is only relabelled.
        if batch.through == checkpoint.mark && checkpoint.epoch == epoch && checkpoint.last_error.is_none() {
            return Ok(Step::Idle);
        }
        if !self.links.apply(&checkpoint, epoch, &batch).await? {
            return Ok(Step::Deposed);
        }
        let step = if batch.reached_head { Step::CaughtUp } else { Step::Behind };
        // Nodes notice an old value in Redis and rewrite it, so a write that fails needs no retry.
        self.publish(epoch, batch).await.ok();
        Ok(step)
    }

    async fn publish(&self, epoch: Epoch, batch: Batch) -> Result<()> {
        let Some(redis) = &self.redis else { return Ok(()) };
        redis.vouch(&self.store, epoch).await?;
        // Only a link's last row is true at the batch's end.
        let last: foldhash::HashMap<_, _> =
            batch.pages.into_iter().flatten().map(|row| (row.key, row.link.redirect())).collect();
        redis.put(epoch, batch.through, &Vec::from_iter(last)).await
    }

    /// The table holds events that the log has lost.
    async fn start_over(&self, checkpoint: &Checkpoint) -> Result<Step> {
        self.store.settings.end_epoch(checkpoint.epoch).await?;
        match self.rebuild(|_| {}).await {
            Ok(_) => Ok(Step::Behind),
            Err(Error::RebuildRunning) => Ok(Step::Deposed),
            Err(error) => Err(error),
        }
    }

    async fn stand_by(&self) {
        let mut seen = self.links.checkpoint().await.ok();
        loop {
            sleep(TAKEOVER_AFTER).await;
            let current = self.links.checkpoint().await.ok();
            if std::mem::replace(&mut seen, current) == seen {
                return;
            }
        }
    }
}
