//! The loop that keeps the read model up with the log.

use std::time::{Duration, Instant};

use linkstone_event_store::{
    Epoch, Error as LogError, EventStore, Position,
    consumer::{self, Consumer, Lead, Next},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Checkpoint, Error, Links, RedisModel, Result,
    fold::{Batch, next_batch},
};

const BATCH_EVENTS: usize = 16 * 1024;
/// Each commit rewrites index pages all over the table, so large commits write less. A projector that has caught up
/// therefore starts its next step only after this many times the duration of the last one.
const ROUND_PER_WORK: u32 = 5;
/// Together with the next step, this stays near the second for which a list or a standby waits.
const LONGEST_ROUND: Duration = Duration::from_millis(700);
const SHORTEST_REST: Duration = Duration::from_millis(20);
const IDLE_POLL: Duration = Duration::from_millis(200);
/// While links are being written, the search index gets a ninth of the time at most.
const SEARCH_INDEX_REST_PER_WORK: u32 = 8;
const SEARCH_INDEX_POLL: Duration = Duration::from_secs(1);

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

enum PageOutcome {
    Behind,
    CaughtUp,
    Idle,
    Deposed,
}

/// A projector while it runs.
struct LinksConsumer<'a> {
    projector: &'a Projector,
    search_index_due: Instant,
}

impl Consumer for LinksConsumer<'_> {
    const NAME: &'static str = "the links projection";
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        let began = Instant::now();
        let mut applied = self.projector.apply_page().await?;
        let round = (began.elapsed() * ROUND_PER_WORK).min(LONGEST_ROUND);
        if matches!(applied, PageOutcome::CaughtUp | PageOutcome::Idle)
            && Instant::now() >= self.search_index_due
        {
            applied = self.projector.index_some(applied, &mut self.search_index_due).await?;
        }
        Ok(match applied {
            PageOutcome::Behind => Next::Continue,
            PageOutcome::CaughtUp => Next::Pause(round.saturating_sub(began.elapsed()).max(SHORTEST_REST)),
            PageOutcome::Idle => Next::Idle(self.projector.store.log.poll_pause(IDLE_POLL)),
            PageOutcome::Deposed => Next::StandBy,
        })
    }

    /// This checkpoint names no leader, so only its movement shows that there is one.
    async fn lead(&mut self) -> Result<Lead> {
        Ok(Lead { progress: self.projector.links.checkpoint().await?.mark.position, is_vacant: false })
    }

    async fn record_error(&mut self, error: &str) {
        self.projector.links.record_error(error).await.ok();
    }
}

impl Projector {
    pub async fn run(self, shutdown: CancellationToken) {
        let mut links = LinksConsumer { projector: &self, search_index_due: Instant::now() };
        shutdown
            .run_until_cancelled(consumer::follow(&mut links, Some(self.store.log.local_commits())))
            .await;
    }

    pub async fn status(&self) -> Result<Status> {
        let checkpoint = self.links.checkpoint().await?;
        let lag = consumer::lag(&self.store, checkpoint.mark).await?;
        Ok(Status { checkpoint, head: lag.head, lag_events: lag.events, lag: lag.age })
    }

    /// Makes more links searchable after a step that reached the head, and sets when that is next due.
    async fn index_some(&self, step: PageOutcome, due: &mut Instant) -> Result<PageOutcome> {
        let began = Instant::now();
        let has_worked = self.links.extend_search_index().await?;
        let rest = match (has_worked, &step) {
            (true, PageOutcome::Idle) => return Ok(PageOutcome::Behind),
            (true, _) => began.elapsed() * SEARCH_INDEX_REST_PER_WORK,
            (false, _) => SEARCH_INDEX_POLL,
        };
        *due = Instant::now() + rest;
        Ok(step)
    }

    async fn apply_page(&self) -> Result<PageOutcome> {
        let epoch = self.store.settings.epoch().await?;
        let checkpoint = self.links.checkpoint().await?;
        let batch = match next_batch(&self.store.log, checkpoint.mark, BATCH_EVENTS).await {
            Err(Error::Log(LogError::Rewound(_)))
                if consumer::confirm_rewind(&self.store, checkpoint.epoch, checkpoint.mark).await? =>
            {
                return self.start_over().await;
            }
            batch => batch?,
        };
        // A table from an earlier epoch whose checkpoint the log still holds is right as it is, and is only relabelled.
        if batch.through == checkpoint.mark && checkpoint.epoch == epoch && checkpoint.last_error.is_none() {
            return Ok(PageOutcome::Idle);
        }
        if !self.links.apply(&checkpoint, epoch, &batch).await? {
            return Ok(PageOutcome::Deposed);
        }
        let step = if batch.reached_head { PageOutcome::CaughtUp } else { PageOutcome::Behind };
        // Nodes notice an old value in Redis and rewrite it, so a write that fails needs no retry.
        self.publish(epoch, batch).await.ok();
        Ok(step)
    }

    async fn publish(&self, epoch: Epoch, batch: Batch) -> Result<()> {
        let Some(redis) = &self.redis else { return Ok(()) };
        redis.check_not_rewound(&self.store, epoch).await?;
        // Only a link's last row is true at the batch's end.
        let last: foldhash::HashMap<_, _> =
            batch.pages.into_iter().flatten().map(|row| (row.key, row.link.redirect())).collect();
        redis.put(epoch, batch.through, &Vec::from_iter(last)).await
    }

    /// The table holds events that the log has lost.
    async fn start_over(&self) -> Result<PageOutcome> {
        match self.rebuild(|_| {}).await {
            Ok(_) => Ok(PageOutcome::Behind),
            Err(Error::RebuildRunning) => Ok(PageOutcome::Deposed),
            Err(error) => Err(error),
        }
    }
}
