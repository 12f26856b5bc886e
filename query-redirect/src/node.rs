//! One redirect node: its parts, and its life from the first lease to the last.

mod about;
mod answer;
mod gate;

use std::{sync::Arc, time::Duration};

use http::{header, request::Parts};
use linkstone_domain::{Domains, Target};
use linkstone_event_store::EventStore;
use linkstone_projector::{Links, RedisModel};
use tokio_util::sync::CancellationToken;

pub use self::answer::{Answer, PendingVisit};
use crate::{
    EarlierRun, LeaseDir, NodeClock, NodeRun, NodeSettings, NodeStores, Pages, Response, Stats, TagHeader,
    Visitors, clicks::Recorder, clock::Moment, follower::Follower, lookup::Lookups, memory::Memory,
    pages::Look, passwords::Passwords, response::Responses, settings::Sources, tiers::Tiers, warm::warm,
};

/// A node that renewed this recently can reach the log, and so can answer even with `max_stale` at zero.
const IN_CONTACT_FOR: Duration = Duration::from_millis(500);

pub struct Node {
    settings: NodeSettings,
    lease_dir: Option<LeaseDir>,
    memory: Arc<Memory>,
    lookups: Lookups,
    about_pages: about::AboutPages,
    passwords: Passwords,
    responses: Responses,
    clock: Arc<NodeClock>,
    visitors: Arc<Visitors>,
    pages: Arc<Pages>,
    clicks: Recorder,
}

impl Node {
    pub fn new(settings: NodeSettings, stores: NodeStores, run: NodeRun) -> Self {
        let NodeStores { store, links, redis } = stores;
        Self::with_sources(settings, Sources { primary: Some(store), links: Some(links), redis }, run)
    }

    /// A node that serves under what is left of an earlier run's lease, if anything is. It never asks the primary, so it
    /// answers 503 wherever Redis and the replica cannot prove their answer current enough.
    pub fn resume(
        settings: NodeSettings,
        earlier: &mut EarlierRun,
        replica: Option<Links>,
        redis: Option<RedisModel>,
        run: NodeRun,
    ) -> Option<Self> {
        let node = Self::with_sources(settings, Sources { primary: None, links: replica, redis }, run);
        earlier.restore(&node.memory, &node.clock, node.settings.max_stale).then_some(node)
    }

    fn with_sources(settings: NodeSettings, sources: Sources, run: NodeRun) -> Self {
        let memory = Arc::new(Memory::new(settings.cache_bytes, settings.remembered_changes));
        Self {
            about_pages: about::AboutPages::default(),
            lookups: Lookups::new(memory.clone(), Tiers::new(sources, memory.clone())),
            passwords: Passwords::new(),
            responses: Responses::new(settings.cache_policy),
            memory,
            clock: run.clock,
            visitors: run.visitors,
            pages: run.pages,
            clicks: run.clicks,
            settings,
            lease_dir: None,
        }
    }

    /// Keeps the lease on disk, for the next run to resume.
    pub fn with_lease_dir(self, lease_dir: Option<LeaseDir>) -> Self {
        Self { lease_dir, ..self }
    }

    /// Tags every answer that a CDN may keep, so that it can be purged.
    pub fn with_tag_header(mut self, header: Option<TagHeader>) -> Self {
        self.responses.tag_header = header;
        self
    }

    /// Follows the log and serves misses. Cancel it after the last answer; it then gives the lease back.
    pub async fn run(&self, shutdown: CancellationToken) {
        let (Sources { primary, links, .. }, memory) = (&self.lookups.tiers.stores, &*self.memory);
        let keep_warm = async {
            let Some(links) = links else { return };
            loop {
                memory.started.notified().await;
                if let Err(error) = warm(links, &memory.fills).await {
                    tracing::warn!(%error, "could not warm the cache");
                }
            }
        };
        let follow = async {
            let Some(primary) = primary else { return };
            let (settings, clock, lease_dir) = (&self.settings, &*self.clock, self.lease_dir.as_ref());
            let follower = Follower { primary, settings, memory, clock, lease_dir };
            tokio::join!(
                Box::pin(follower.run(primary.log.change_hints())),
                Box::pin(primary.log.relay_hints())
            );
        };
        // Boxed, as together they are too large for the stack of a debug build.
        let (follow, misses, keep_warm) =
            (Box::pin(follow), Box::pin(self.lookups.tiers.serve_misses()), Box::pin(keep_warm));
        shutdown.run_until_cancelled(async { tokio::join!(follow, misses, keep_warm) }).await;
        memory.lease.end();
        if let Some(primary) = primary
            && let Err(error) = Box::pin(self.give_lease_back(primary)).await
        {
            tracing::warn!(%error, "could not give the lease back; unless this node restarts, end it with `linkstone node evict {}`", self.settings.id);
        }
    }

    async fn give_lease_back(
        &self,
        primary: &EventStore,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        if let Some(dir) = &self.lease_dir {
            // A release that fails may have committed. So a read decides whether to keep the lease for the next run.
            if let Err(error) = primary.settings.epoch().await {
                dir.note_cut_off().await;
                return Err(error.into());
            }
            dir.close(self.settings.id).await?;
        }
        Ok(primary.leases.release(self.settings.id).await?)
    }

    /// Draws a page in the brand of the request's domain, and in its sender's language.
    fn page(&self, request: &Parts, draw: impl FnOnce(&Look) -> Response) -> Response {
        draw(&self.pages.look(&self.memory.domains.load(), authority(request), request))
    }

    fn now_ms(&self, target: &Target) -> i64 {
        self.clock.ms_for(target, Moment::now())
    }

    pub fn is_ready(&self) -> bool {
        self.memory.lease.covers(Moment::now()) || self.contact_age().is_some_and(|age| age < IN_CONTACT_FOR)
    }

    /// The time since the lease was last renewed, if it ever was.
    pub fn contact_age(&self) -> Option<Duration> {
        self.memory.lease.age()
    }

    pub fn stats(&self) -> &Stats {
        &self.lookups.tiers.stats
    }

    pub fn cached_bytes(&self) -> u64 {
        self.memory.fills.caches.links.weight()
    }

    /// The domains, if the node can be sure that it knows them all.
    pub fn domains(&self) -> Option<Arc<Domains>> {
        self.is_ready().then(|| self.memory.domains.load_full())
    }
}

fn authority(request: &Parts) -> &str {
    request.uri.host().or_else(|| request.headers.get(header::HOST)?.to_str().ok()).unwrap_or("")
}
