//! The stores behind the cache: Redis, the links table, the alias's own stream.
//!
//! Each has a queue and a few readers, which is its concurrency limit. A reader takes all that is waiting as one read,
//! and passes on what it could not settle. Only the stream can say that an alias does not exist.

use std::{
    convert::Infallible,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use linkstone_domain::{LinkKey, Redirect, Target};
use linkstone_event_store::{Epoch, LocalCommits, Mark};
use linkstone_projector::{Breaker, Error, RedisEntry};
use tokio::{
    sync::{Mutex, mpsc, watch},
    time::{sleep, timeout},
};

use crate::{Stats, Tier, cache::Miss, memory::Memory, settings::Sources};

const QUEUE_KEYS: usize = 8192;
const READ_KEYS: usize = 256;
const READERS: usize = 2;
/// A stream's answer is stale only if its link changed during the read.
const STREAM_ATTEMPTS: usize = 5;
const REDIS_TIMEOUT: Duration = Duration::from_millis(250);
const TABLE_TIMEOUT: Duration = Duration::from_millis(500);
pub(crate) const STREAM_TIMEOUT: Duration = Duration::from_millis(1500);
const REDIS_WRITES_WAITING: usize = 64;
const CHECK_REDIS_EVERY: Duration = Duration::from_secs(1);
const PROBE_EVERY: Duration = Duration::from_millis(500);

type Redirects = Vec<(LinkKey, Redirect)>;

/// The tiers behind memory.
#[derive(Clone, Copy)]
pub(crate) enum StoreTier {
    Redis,
    Table,
    Stream,
}

pub(crate) struct Tiers {
    pub(crate) stores: Sources,
    pub(crate) stats: Stats,
    memory: Arc<Memory>,
    local_commits: Option<watch::Receiver<LocalCommits>>,
    stages: [Stage; StoreTier::ALL.len()],
    redis_writes: Queue<(Epoch, Mark, Redirects)>,
}

struct Stage {
    keys: Queue<LinkKey>,
    breaker: Breaker,
}

struct Queue<T>(mpsc::Sender<T>, Mutex<mpsc::Receiver<T>>);

impl StoreTier {
    const ALL: [Self; 3] = [Self::Redis, Self::Table, Self::Stream];

    fn as_tier(self) -> Tier {
        match self {
            Self::Redis => Tier::Redis,
            Self::Table => Tier::Table,
            Self::Stream => Tier::Stream,
        }
    }
}

impl<T> Queue<T> {
    fn new(capacity: usize) -> Self {
        let (sender, receiver) = mpsc::channel(capacity);
        Self(sender, Mutex::new(receiver))
    }
}

impl Tiers {
    pub(crate) fn new(stores: Sources, memory: Arc<Memory>) -> Self {
        Self {
            local_commits: stores.primary.as_ref().map(|primary| primary.log.local_commits()),
            stores,
            memory,
            stats: Stats::default(),
            stages: StoreTier::ALL
                .map(|_| Stage { keys: Queue::new(QUEUE_KEYS), breaker: Breaker::default() }),
            redis_writes: Queue::new(REDIS_WRITES_WAITING),
        }
    }

    fn stage(&self, tier: StoreTier) -> &Stage {
        &self.stages[tier as usize]
    }

    /// Starts a key on its way through the stores.
    pub(crate) fn ask_stores(&self, key: LinkKey) {
        self.ask(if self.stores.redis.is_some() { StoreTier::Redis } else { StoreTier::Table }, key);
    }

    fn ask(&self, tier: StoreTier, key: LinkKey) {
        let is_down = |tier| self.stage(tier).breaker.is_open();
        let tier = match tier {
            StoreTier::Redis if is_down(tier) => return self.ask(StoreTier::Table, key),
            StoreTier::Table if is_down(tier) || self.prefers_streams() => StoreTier::Stream,
            tier => tier,
        };
        if let Err(full) = self.stage(tier).keys.0.try_send(key) {
            self.memory.fills.close_as_unknown(&full.into_inner());
        }
    }

    /// On Citus a stream is on one shard, while the table would have to ask them all.
    fn prefers_streams(&self) -> bool {
        self.stores.primary.is_some() && self.stores.links.as_ref().is_some_and(|links| links.is_sharded())
    }

    pub(crate) async fn serve_misses(&self) -> Infallible {
        let readers = StoreTier::ALL.into_iter().flat_map(|tier| [tier; READERS]);
        tokio::join!(
            join_all(readers.map(|tier| self.read_queue(tier))),
            self.rewrite_redis(),
            self.keep_checking_redis(),
            join_all([StoreTier::Redis, StoreTier::Table].map(|tier| self.probe(tier))),
        );
        std::future::pending().await
    }

    /// Runs one read of a store under its breaker and timeout.
    pub(crate) async fn guarded<T>(
        &self,
        tier: StoreTier,
        limit: Duration,
        read: impl Future<Output = Result<T, Error>>,
    ) -> Option<T> {
        let (breaker, stats, began) =
            (&self.stage(tier).breaker, self.stats.tier(tier.as_tier()), Instant::now());
        if !breaker.admits(began) {
            return None;
        }
        let result = match timeout(limit, read).await {
            Ok(result) => result.map_err(|error| (&stats.errors, error.to_string())),
            Err(_) => Err((&stats.timeouts, format!("no answer within {limit:?}"))),
        };
        stats.reads.observe(began.elapsed());
        let opened = breaker.record(result.is_ok());
        if let Err((counter, error)) = &result {
            counter.fetch_add(1, Relaxed);
            if opened {
                tracing::warn!(
                    tier = tier.as_tier().as_str(),
                    error,
                    "a store is failing; lookups pass it by until it answers"
                );
            }
        }
        result.ok()
    }

    /// Finds out when a store that is down answers again, so that no visitor has to wait for the attempt.
    async fn probe(&self, tier: StoreTier) {
        loop {
            sleep(PROBE_EVERY).await;
            if let Some(epoch) = self.memory.fills.epoch().filter(|_| self.stage(tier).breaker.is_open()) {
                self.read(tier, epoch, &mut vec![LinkKey::from_stored("")]).await;
            }
        }
    }

    async fn read(&self, tier: StoreTier, epoch: Epoch, keys: &mut Vec<LinkKey>) {
        match tier {
            StoreTier::Redis => self.read_redis(epoch, keys).await,
            StoreTier::Table => self.read_table(keys).await,
            StoreTier::Stream => self.read_streams(epoch, keys).await,
        };
    }

    async fn read_queue(&self, tier: StoreTier) {
        loop {
            let mut keys = Vec::new();
            let mut queue = self.stage(tier).keys.1.lock().await;
            queue.recv_many(&mut keys, READ_KEYS).await;
            // Requests that are ready to run get their turn first, and share this read.
            tokio::task::yield_now().await;
            while keys.len() < READ_KEYS
                && let Ok(key) = queue.try_recv()
            {
                keys.push(key);
            }
            drop(queue);

            if let Some(epoch) = self.memory.fills.epoch() {
                let asked = keys.len();
                self.read(tier, epoch, &mut keys).await;
                self.stats.tier(tier.as_tier()).answers.fetch_add((asked - keys.len()) as u64, Relaxed);
            }
            for key in keys {
                match tier {
                    StoreTier::Redis => self.ask(StoreTier::Table, key),
                    StoreTier::Table => self.ask(StoreTier::Stream, key),
                    StoreTier::Stream => self.memory.fills.close_as_unknown(&key),
                }
            }
        }
    }

    /// Each of these three removes from `keys` the ones that it settles.
    async fn read_redis(&self, epoch: Epoch, keys: &mut Vec<LinkKey>) -> Option<()> {
        let redis = self.stores.redis.as_ref().filter(|_| self.memory.is_redis_checked_in(epoch))?;
        let mut entries =
            self.guarded(StoreTier::Redis, REDIS_TIMEOUT, redis.get(epoch, keys)).await?.into_iter();
        keys.retain(|key| match entries.next() {
            Some(RedisEntry::Found { redirect, as_of }) => !self.offer(key, &redirect, epoch, as_of),
            _ => true,
        });
        Some(())
    }

    async fn read_table(&self, keys: &mut Vec<LinkKey>) -> Option<()> {
        let answers = self
            .guarded(StoreTier::Table, TABLE_TIMEOUT, self.stores.links.as_ref()?.redirects(keys))
            .await?;
        self.settle(answers.found, answers.epoch, answers.as_of, keys);
        Some(())
    }

    async fn read_streams(&self, epoch: Epoch, keys: &mut Vec<LinkKey>) -> Option<()> {
        let log = &self.stores.primary.as_ref()?.log;
        for _ in 0..STREAM_ATTEMPTS {
            let miss = self.miss_now();
            let read = async { Ok(log.reachable_histories(&*keys).await?) };
            let mut histories = self.guarded(StoreTier::Stream, STREAM_TIMEOUT, read).await?;
            let mut found = Vec::new();
            for key in std::mem::take(keys) {
                match histories.take(&key).await.and_then(|history| history.link()) {
                    Ok(Some(link)) => {
                        found.push((key.clone(), link.redirect()));
                        keys.push(key);
                    }
                    Ok(None) => self.memory.fills.close_as_missing(&key, miss),
                    Err(_) => self.memory.fills.close_as_unknown(&key),
                }
            }
            self.settle(found, epoch, histories.as_of, keys);
            if keys.is_empty() {
                break;
            }
        }
        Some(())
    }

    fn settle(&self, mut found: Redirects, epoch: Epoch, as_of: Mark, keys: &mut Vec<LinkKey>) {
        self.memory.fills.witness(epoch, as_of);
        found.retain(|(key, redirect)| self.offer(key, redirect, epoch, as_of.position));
        let settled: foldhash::HashSet<&LinkKey> = found.iter().map(|(key, _)| key).collect();
        keys.retain(|key| !settled.contains(key));
        if !found.is_empty() && self.memory.is_redis_checked_in(epoch) {
            self.redis_writes.0.try_send((epoch, as_of, found)).ok();
        }
    }

    fn offer(&self, key: &LinkKey, redirect: &Redirect, epoch: Epoch, as_of: u64) -> bool {
        self.memory.fills.offer(key, Target::new(redirect), epoch, as_of)
    }

    pub(crate) fn miss_now(&self) -> Miss {
        Miss {
            asked: Instant::now(),
            local_commits: self.local_commits.as_ref().map_or(0, |commits| commits.borrow().count),
        }
    }

    /// Puts into Redis what it lacked or had too old, for the other nodes.
    async fn rewrite_redis(&self) {
        let Some(redis) = &self.stores.redis else { return };
        let mut writes = self.redis_writes.1.lock().await;
        while let Some((epoch, as_of, redirects)) = writes.recv().await {
            redis.put(epoch, as_of, &redirects).await.ok();
        }
    }

    async fn keep_checking_redis(&self) {
        let (Some(redis), Some(primary)) = (&self.stores.redis, &self.stores.primary) else { return };
        loop {
            let epoch = self.memory.fills.epoch();
            if let Some(epoch) = epoch {
                match redis.check_not_rewound(primary, epoch).await {
                    Ok(()) => self.memory.set_redis_checked_in(Some(epoch)),
                    Err(Error::Log(linkstone_event_store::Error::Rewound(_))) => {
                        self.memory.set_redis_checked_in(None)
                    }
                    // An outage of either store changes nothing about what Redis holds.
                    Err(_) => {}
                }
            }
            sleep(if epoch.is_some() { CHECK_REDIS_EVERY } else { CHECK_REDIS_EVERY / 100 }).await;
        }
    }
}
