//! One redirect node: from a request to its answer.

use std::{net::IpAddr, sync::atomic::Ordering::Relaxed, time::Duration};

use arc_swap::ArcSwap;
use http::{Method, header, request::Parts};
use linkstone_domain::{Alias, Domains, Host, LinkKey};
use linkstone_event_store::{EventStore, LocalCommits};
use linkstone_projector::{Links, RedisModel};
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    CachePolicy, Outcome, Response, Stats, Tier, after_base,
    cache::Entry,
    clicks::Recorder,
    clock::Moment,
    fill::{Fills, Found},
    lease::Lease,
    response::{self, Responses},
    tiers::{STREAM_TIMEOUT, StoreTier, Tiers},
};

/// The concurrency limit for reads without a lease, which cannot be shared between requests.
const DIRECT_READS: usize = 4;
/// A node that renewed this recently can reach the log, and so can answer even with `max_stale` at zero.
const IN_CONTACT_FOR: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct NodeSettings {
    /// Names this run of the process: its lease, and the producer of its clicks.
    pub id: Uuid,
    /// For operators.
    pub name: String,
    pub max_stale: Duration,
    pub cache_bytes: u64,
    pub remembered_changes: usize,
    pub cache_policy: CachePolicy,
    /// The path of the base URL without its last slash, often empty.
    pub base_path: String,
}

#[derive(Clone)]
pub struct Stores {
    /// On the primary, for heads, streams and the lease.
    pub store: EventStore,
    /// May be on a replica.
    pub links: Links,
    pub redis: Option<RedisModel>,
}

pub struct Node {
    pub(crate) settings: NodeSettings,
    pub(crate) stores: Stores,
    pub(crate) lease: Lease,
    pub(crate) domains: ArcSwap<Domains>,
    pub(crate) fills: Fills,
    pub(crate) tiers: Tiers,
    pub(crate) stats: Stats,
    pub(crate) local_commits: watch::Receiver<LocalCommits>,
    /// Signalled when the follower has begun an epoch with an empty cache.
    pub(crate) started: Notify,
    direct_reads: Semaphore,
    responses: Responses,
    clicks: Recorder,
}

/// A response, or a request that has to wait for [`Node::look_up`].
pub enum Answer {
    Ready(Response),
    Missed(Box<Visit>),
}

pub struct Visit {
    request: Parts,
    peer: IpAddr,
    arrived: Moment,
    alias: Alias,
    /// `None` if the node may not rely on what it knows.
    key: Option<LinkKey>,
}

impl Node {
    pub fn new(settings: NodeSettings, stores: Stores, clicks: Recorder) -> Self {
        Self {
            lease: Lease::new(),
            domains: ArcSwap::default(),
            fills: Fills::new(settings.cache_bytes, settings.remembered_changes),
            tiers: Tiers::new(),
            stats: Stats::default(),
            local_commits: stores.store.log.local_commits(),
            started: Notify::new(),
            direct_reads: Semaphore::new(DIRECT_READS),
            responses: Responses::new(settings.cache_policy),
            clicks,
            settings,
            stores,
        }
    }

    /// Answers from memory if it can.
    pub fn answer(&self, request: Parts, peer: IpAddr) -> Answer {
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return Answer::Ready(response::method_not_allowed());
        }
        let arrived = Moment::now();
        let (leased, domains, links) =
            (self.lease.covers(arrived), self.domains.load(), &self.fills.caches.links);
        let domain = pick(&domains, &request);
        let path = self.alias_path(domain, &request);

        // On the default domain most paths are their own key, and need no parsing.
        let mut entry = if leased && domain.is_none() { links.get(path) } else { None };
        if entry.is_none() {
            let Some(alias) = path.strip_prefix('/').and_then(Alias::from_path) else {
                return Answer::Ready(self.count(Outcome::NotFound, arrived, self.responses.not_found()));
            };
            let key = domains.key(domain, &alias).filter(|_| leased);
            entry = key.as_ref().filter(|key| key.as_str() != path).and_then(|key| links.get(key));
            if entry.is_none() {
                return Answer::Missed(Box::new(Visit { request, peer, arrived, alias, key }));
            }
        }
        self.stats.tier(Tier::Memory).answers.fetch_add(1, Relaxed);
        Answer::Ready(self.respond(entry, request, peer, arrived, arrived))
    }

    /// Answers from the stores.
    pub async fn look_up(&self, visit: Box<Visit>) -> Response {
        let found = match &visit.key {
            Some(key) => self.fill(key).await,
            None => self.read_directly(&visit).await,
        };
        match found {
            Some(entry) => self.respond(entry, visit.request, visit.peer, visit.arrived, Moment::now()),
            None => self.count(Outcome::Unavailable, visit.arrived, response::unavailable()),
        }
    }

    /// Follows the log and serves misses. Cancel it after the last answer; it then gives the lease back.
    pub async fn run(&self, shutdown: CancellationToken) {
        let warm = async {
            loop {
                self.started.notified().await;
                if let Err(error) = self.warm().await {
                    tracing::warn!(%error, "could not warm the cache");
                }
            }
        };
        let work = async {
            // Boxed, as together they are too large for the stack of a debug build.
            let hints = Box::pin(self.stores.store.log.relay_hints());
            tokio::join!(Box::pin(self.follow()), Box::pin(self.serve_misses()), hints, Box::pin(warm))
        };
        shutdown.run_until_cancelled(work).await;
        self.lease.end();
        if let Err(error) = self.stores.store.leases.release(self.settings.id).await {
            tracing::warn!(%error, "could not give the lease back; end it with `linkstone node evict {}`", self.settings.id);
        }
    }

    pub fn is_ready(&self) -> bool {
        self.lease.covers(Moment::now()) || self.lease.age().is_some_and(|age| age < IN_CONTACT_FOR)
    }

    /// The time since the lease was last renewed, if it ever was.
    pub fn contact_age(&self) -> Option<Duration> {
        self.lease.age()
    }

    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    pub fn cached_bytes(&self) -> u64 {
        self.fills.caches.links.weight()
    }

    pub fn is_for_added_domain(&self, request: &Parts) -> bool {
        pick(&self.domains.load(), request).is_some()
    }

    /// The outer `None` means that the node cannot know, the inner that there is no such link.
    async fn fill(&self, key: &LinkKey) -> Option<Option<Entry>> {
        let request = self.miss_now();
        if self.fills.caches.misses.get(key).is_some_and(|miss| miss.answers(&request)) {
            self.stats.tier(Tier::Memory).answers.fetch_add(1, Relaxed);
            return Some(None);
        }
        // A read that began before this request may be too old to deny a link. The next one begins after it.
        for _ in 0..2 {
            let (found, first) = self.fills.join(key);
            if first {
                self.ask_stores(key.clone());
            }
            match found.await.ok()? {
                Found::Link(entry) => return Some(Some(entry)),
                Found::Nothing(miss) if miss.answers(&request) => return Some(None),
                Found::Nothing(_) => {}
                Found::Unknown => break,
            }
        }
        None
    }

    /// Without a lease, only a read of the log that begins after the request arrived is safe, and nothing is kept.
    async fn read_directly(&self, visit: &Visit) -> Option<Option<Entry>> {
        let log = &self.stores.store.log;
        let _turn = tokio::time::timeout(STREAM_TIMEOUT, self.direct_reads.acquire()).await.ok()?;
        let read = async {
            self.set_clock().await?;
            let domains = log.domains().await?;
            let Some(key) = domains.key(pick(&domains, &visit.request), &visit.alias) else {
                return Ok(None);
            };
            Ok(log.history(&key).await?.link()?)
        };
        let link = self.guarded(StoreTier::Stream, STREAM_TIMEOUT, read).await?;
        self.stats.tier(Tier::Stream).answers.fetch_add(1, Relaxed);
        link.map_or(Some(None), |link| Entry::new(&link.redirect()).map(Some))
    }

    pub(crate) async fn set_clock(&self) -> linkstone_event_store::Result<()> {
        self.clicks.clock().set(self.stores.store.clock.agreed().await?, Moment::now());
        Ok(())
    }

    fn respond(
        &self,
        entry: Option<Entry>,
        request: Parts,
        peer: IpAddr,
        arrived: Moment,
        now: Moment,
    ) -> Response {
        let now_ms = self.clicks.clock().latest_ms(now);
        let Some(entry) = entry.filter(|entry| now_ms < entry.ends_ms) else {
            return self.count(Outcome::NotFound, arrived, self.responses.not_found());
        };
        self.clicks.record(entry.id, self.clicks.clock().time_ms(now), &request, peer);
        self.count(
            Outcome::Redirected,
            arrived,
            self.responses.redirect(entry, now_ms, request.uri.query(), request.headers),
        )
    }

    fn count(&self, outcome: Outcome, arrived: Moment, response: Response) -> Response {
        self.stats.outcome(outcome).fetch_add(1, Relaxed);
        self.stats.latency.observe(arrived.instant.elapsed());
        response
    }

    /// The path below the base URL, which is the default domain's alone. A proxy may have cut the prefix already.
    fn alias_path<'r>(&self, domain: Option<&Host>, request: &'r Parts) -> &'r str {
        let path = request.uri.path();
        after_base(&self.settings.base_path, path)
            .filter(|rest| domain.is_none() && rest.starts_with('/'))
            .unwrap_or(path)
    }
}

fn pick<'d>(domains: &'d Domains, request: &Parts) -> Option<&'d Host> {
    domains.added().next()?;
    domains.pick(request.uri.host().or_else(|| request.headers.get(header::HOST)?.to_str().ok())?)
}
