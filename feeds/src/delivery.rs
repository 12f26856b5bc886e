//! Posting each feed's items to its URL, in order and at least once.
//!
//! A feed has one message under way at a time, and the next only after that has been accepted. Any number of processes
//! may deliver: each attempt is claimed by compare-and-set, for longer than it can take.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use foldhash::HashMap;
use linkstone_domain::Actor;
use linkstone_event_store::consumer::{self, Consumer, Next};
use linkstone_identity::FeedAct;
use linkstone_sql::sql;
use serde_json::Value;
use tokio::{
    sync::Semaphore,
    task::{Id, JoinSet},
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;
use ureq::http::StatusCode;
use uuid::Uuid;

use crate::{
    Error, Feed, Feeds, Item, Pause, Result, feed,
    message::{self, MESSAGE_ITEMS, Packed},
    outbound::{TIMEOUT, WebhookSettings},
    sender::{Failure, Message, Sender},
};

/// An attempt begins within the first part of its lease, and ends within the time-out.
const START_WITHIN: Duration = Duration::from_secs(5);
const LEASE: Duration = START_WITHIN.saturating_add(TIMEOUT);
/// The pause after a failure doubles from the first to the longest. Retries never end.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// A `Retry-After` is honoured up to this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// For one process. Webhooks that have been failing get half at most, so that dead receivers leave room for the others.
const POSTS_AT_ONCE: usize = 256;
/// Reading a message takes a connection, and commands need the others.
const READS_AT_ONCE: usize = 2;
const TESTS_AT_ONCE: usize = 8;
const POLL: Duration = Duration::from_millis(400);

pub struct Webhooks {
    feeds: Feeds,
    sender: Arc<Sender>,
    reads: Semaphore,
    tests: Semaphore,
    pub stats: DeliveryStats,
}

/// Messages that this process has posted.
#[derive(Debug, Default)]
pub struct DeliveryStats {
    pub accepted: AtomicU64,
    pub failed: AtomicU64,
}

/// Shows an item as the API does.
type Render = Arc<dyn Fn(Item) -> Value + Send + Sync>;

struct Dispatcher {
    webhooks: Arc<Webhooks>,
    render: Render,
    posts: JoinSet<Result<()>>,
    /// By task: the feed, and whether it has been failing.
    under_way: HashMap<Id, (Uuid, bool)>,
}

impl Webhooks {
    pub fn new(feeds: Feeds, settings: WebhookSettings) -> Self {
        Self {
            feeds,
            sender: Arc::new(Sender::new(settings)),
            reads: Semaphore::new(READS_AT_ONCE),
            tests: Semaphore::new(TESTS_AT_ONCE),
            stats: DeliveryStats::default(),
        }
    }

    /// Delivers until `shutdown`. A message that is under way then is posted again once its lease has ended.
    pub async fn run(
        self: Arc<Self>,
        render: impl Fn(Item) -> Value + Send + Sync + 'static,
        shutdown: CancellationToken,
    ) {
        let (posts, under_way) = Default::default();
        let mut dispatcher = Dispatcher { webhooks: self, render: Arc::new(render), posts, under_way };
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut dispatcher, None))).await;
    }

    /// Posts an item that is no part of the feed, and returns why that failed, if it did. A success also ends the wait
    /// after a failure, but no pause. `None` if too many tests are under way.
    pub async fn test(&self, feed: &Feed, item: Value) -> Option<Result<(), String>> {
        let _turn = self.tests.try_acquire().ok()?;
        let id = format!("test_{}", Uuid::now_v7().simple());
        let outcome = self.post(feed, id, message::pack([item], None).body).await;
        if outcome.is_ok() {
            // While an attempt is under way, `due_at` is its lease.
            let recover = sql("UPDATE feeds SET failures = 0, last_error = NULL,
                                   due_at = CASE WHEN attempts % 2 = 0 THEN 0 ELSE due_at END
                               WHERE id = $1 AND failures > 0");
            self.feeds.db.execute(recover.bind(feed.id)).await.ok();
        }
        Some(outcome.map_err(|failure| failure.cause))
    }

    /// One attempt to deliver a feed's next message.
    async fn deliver(&self, feed: Feed, render: Render) -> Result<()> {
        let Feeds { db, clicks, directory, .. } = &self.feeds;
        let reading = self.reads.acquire().await;
        let from = feed.delivered.max(feed.trimmed);
        let through = if feed.sending_item > from.item { feed.sending_item } else { feed.last.item };
        let mut page = match self.feeds.items_between(feed.id, Some(from.item), through, MESSAGE_ITEMS).await
        {
            // The feed has been trimmed or deleted since it was read.
            Err(Error::ItemsGone) => return Ok(()),
            page => page?,
        };
        // Asked after the items were read, so that no message holds anything from after its keeper's loss.
        let keepers = directory.feed_keepers(&[feed.id]).await?;
        if keepers.get(&feed.id).is_some_and(|keeper| keeper.lost_at.is_some()) {
            return self.pause(feed.id, feed.attempts, Pause::MakerLeft).await.map(drop);
        }
        let Packed { body, items, can_shrink } =
            message::pack(page.items.iter().cloned().map(&*render), feed.refused_bytes);
        page.truncate(items);

        let claimed = Instant::now();
        let attempt = (feed.attempts + 1) | 1;
        let claim = sql("UPDATE feeds SET attempts = $3, sending_item = $4, due_at = $5
                         WHERE id = $1 AND attempts = $2 AND deleted = 0 AND id NOT IN (SELECT feed FROM feed_pauses)");
        let claim = claim.bind(feed.id).bind(feed.attempts).bind(attempt).bind(page.next.item);
        if db.execute(claim.bind(clicks.now().await? + LEASE)).await? == 0 || claimed.elapsed() > START_WITHIN
        {
            return Ok(());
        }
        drop(reading);

        let id = format!("msg_{}_{:x}_{:x}", feed.id.simple(), from.item, page.next.item);
        let bytes = body.len();
        let outcome = if page.items.is_empty() { Ok(()) } else { self.post(&feed, id, body).await };
        let status = outcome.as_ref().err().and_then(|failure| failure.status);
        if status == Some(StatusCode::GONE) && self.pause(feed.id, attempt, Pause::ReceiverGone).await? {
            let detail = format!("of {}, as the receiver answered 410 Gone", feed.owner);
            directory.record_feed_act(Actor::system("service"), feed.id, FeedAct::Paused, &detail).await?;
        }
        let now = clicks.now().await?;
        let finish = sql("UPDATE feeds SET attempts = attempts + 1,");
        let finish = match outcome {
            Ok(()) => {
                let count = from.count + page.passed;
                let progress = [now.into(), page.next.item.into(), count.into(), feed.missed_items().into()];
                finish
                    .and("delivered_at = ?, delivered_item = ?, delivered_count = ?, missed = ?,", progress)
                    .and(
                        "refused_bytes = CASE WHEN last_count > ? THEN refused_bytes ELSE 0 END,",
                        [count.into()],
                    )
                    .and("failures = 0, last_error = NULL, due_at = 0", [])
            }
            // Each time the message shrinks, so this ends.
            Err(Failure { retry_after, .. })
                if status == Some(StatusCode::PAYLOAD_TOO_LARGE) && can_shrink =>
            {
                let wait = retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
                finish.and("refused_bytes = ?, due_at = ?", [bytes.into(), (now + wait).into()])
            }
            Err(Failure { cause, retry_after, .. }) => {
                let wait =
                    pause_after(feed.failures).max(retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER));
                finish.and(
                    "failures = failures + 1, last_error = ?, due_at = ?",
                    [cause.into(), (now + wait).into()],
                )
            }
        };
        db.execute(finish.and("WHERE id = ? AND attempts = ?", [feed.id.into(), attempt.into()])).await?;
        Ok(())
    }

    /// Does nothing, and says so, if the feed has been resumed or given another URL since it had this count of attempts.
    async fn pause(&self, id: Uuid, attempts: u64, pause: Pause) -> Result<bool> {
        let mut tx = self.feeds.db.begin().await?;
        let hold =
            sql("UPDATE feeds SET attempts = attempts WHERE id = $1 AND attempts = $2 AND deleted = 0");
        if tx.execute(hold.bind(id).bind(attempts)).await? == 0 {
            return Ok(false);
        }
        let insert = sql("INSERT INTO feed_pauses (feed, cause) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        tx.execute(insert.bind(id).bind(pause.as_str())).await?;
        tx.commit().await?;
        Ok(true)
    }

    async fn post(&self, feed: &Feed, id: String, body: Vec<u8>) -> Result<(), Failure> {
        let (Some(url), Some(secret)) = (feed.url.clone(), feed.secret.clone()) else {
            return Err("the feed has no URL".into());
        };
        let outcome = self.sender.clone().post(Message { url, secret, id, body }).await;
        let counter = if outcome.is_ok() { &self.stats.accepted } else { &self.stats.failed };
        counter.fetch_add(1, Relaxed);
        outcome
    }
}

impl Consumer for Dispatcher {
    const NAME: &'static str = "the delivery of webhooks";
    type Error = Error;

    /// Starts the attempts that are due, and waits for one to end or for the next poll.
    async fn step(&mut self) -> Result<Next> {
        let Feeds { clicks, .. } = &self.webhooks.feeds;
        let now = clicks.now().await?;
        // A time further ahead than any pause was set by a clock that was wrong.
        let due = "AND url IS NOT NULL AND id NOT IN (SELECT feed FROM feed_pauses)
            AND last_item > delivered_item AND last_item > trimmed_item AND (due_at <= $1 OR due_at > $2)
            ORDER BY failures, due_at, delivered_at LIMIT $3";
        let due = feed::select(due).bind(now).bind(now + LONGEST_RETRY_AFTER + LEASE).bind(POSTS_AT_ONCE);
        for feed in self.webhooks.feeds.fetch(due).await? {
            let id = feed.id;
            let is_failing = feed.failures > 0;
            let failing = self.under_way.values().filter(|(_, is_failing)| *is_failing).count();
            let has_room =
                self.under_way.len() < POSTS_AT_ONCE && !(is_failing && failing >= POSTS_AT_ONCE / 2);
            if has_room && self.under_way.values().all(|(other, _)| *other != id) {
                let webhooks = self.webhooks.clone();
                let render = self.render.clone();
                let task = self.posts.spawn(async move { webhooks.deliver(feed, render).await });
                self.under_way.insert(task.id(), (id, is_failing));
            }
        }
        if self.posts.is_empty() {
            return Ok(Next::Pause(POLL));
        }
        let mut ended = timeout(POLL, self.posts.join_next_with_id()).await.ok().flatten();
        let mut next = Ok(Next::Continue);
        while let Some(result) = ended {
            let (task, outcome) = result.unwrap_or_else(|panic| (panic.id(), Ok(())));
            self.under_way.remove(&task);
            next = outcome.and(next);
            ended = self.posts.try_join_next_with_id();
        }
        next
    }
}

/// Somewhat shorter at random, so that the webhooks of one receiver do not all come back at once.
fn pause_after(earlier_failures: u64) -> Duration {
    let pause = FIRST_PAUSE.saturating_mul(1 << earlier_failures.min(16)).min(LONGEST_PAUSE);
    pause.mul_f64(rand::random_range(0.8..=1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_bound() {
        for (failures, seconds) in [(0, 1.0), (3, 8.0), (10, 600.0), (u64::MAX, 600.0)] {
            assert!((0.79 * seconds..=seconds).contains(&pause_after(failures).as_secs_f64()), "{failures}");
        }
    }
}
