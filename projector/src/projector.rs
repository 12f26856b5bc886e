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
    search_index: IndexPace,
}

/// When the search index may next be extended.
struct IndexPace {
    next_poll: Instant,
    /// It leaves time to the links that are being written, so it does not hold while none are.
    rests_until: Instant,
}

impl IndexPace {
    fn new(now: Instant) -> Self {
        Self { next_poll: now, rests_until: now }
    }

    fn is_due(&self, step: &PageOutcome, now: Instant) -> bool {
        match step {
            PageOutcome::Idle => now >= self.next_poll,
            PageOutcome::CaughtUp => now >= self.next_poll.max(self.rests_until),
            PageOutcome::Behind | PageOutcome::Deposed => false,
        }
    }

    fn note_piece(&mut self, began: Instant, now: Instant) {
        self.rests_until = now + (now - began) * SEARCH_INDEX_REST_PER_WORK;
    }

    fn note_nothing_to_do(&mut self, now: Instant) {
        self.next_poll = now + SEARCH_INDEX_POLL;
    }
}

impl Consumer for LinksConsumer<'_> {
    const NAME: &'static str = "the links projection";
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        let began = Instant::now();
        let mut applied = self.projector.apply_page().await?;
        let round = (began.elapsed() * ROUND_PER_WORK).min(LONGEST_ROUND);
        if self.search_index.is_due(&applied, Instant::now()) {
            applied = self.projector.index_some(applied, &mut self.search_index).await?;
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
        let mut links = LinksConsumer { projector: &self, search_index: IndexPace::new(Instant::now()) };
        shutdown
            .run_until_cancelled(consumer::follow(&mut links, Some(self.store.log.local_commits())))
            .await;
    }

    pub async fn status(&self) -> Result<Status> {
        let checkpoint = self.links.checkpoint().await?;
        let lag = consumer::lag(&self.store, checkpoint.mark).await?;
        Ok(Status { checkpoint, head: lag.head, lag_events: lag.events, lag: lag.age })
    }

    /// Makes more links searchable after a step that reached the head. An idle projector then goes on at once.
    async fn index_some(&self, step: PageOutcome, pace: &mut IndexPace) -> Result<PageOutcome> {
        let began = Instant::now();
        if !self.links.extend_search_index().await? {
            pace.note_nothing_to_do(Instant::now());
            return Ok(step);
        }
        pace.note_piece(began, Instant::now());
        Ok(if matches!(step, PageOutcome::Idle) { PageOutcome::Behind } else { step })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_index_rests_only_while_links_are_written() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut pace = IndexPace::new(start);
        pace.note_piece(start, at(10));
        assert!(pace.is_due(&PageOutcome::Idle, at(10)));
        assert!(!pace.is_due(&PageOutcome::CaughtUp, at(89)));
        assert!(pace.is_due(&PageOutcome::CaughtUp, at(90)));

        pace.note_nothing_to_do(at(90));
        assert!(!pace.is_due(&PageOutcome::Idle, at(90)));
        assert!(pace.is_due(&PageOutcome::Idle, at(91)));
    }
}
