//! From a path to the link that it means, through memory and the stores.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use linkstone_domain::{Domains, LinkKey, Purpose, Target, Time};
use linkstone_event_store::{Coalesced, EventStore, History};
use tokio::{sync::Semaphore, time::timeout};
use uuid::Uuid;

use crate::{
    Tier,
    fill::Fill,
    memory::Memory,
    tiers::{STREAM_TIMEOUT, StoreTier, Tiers},
};

/// How many reads that no other request can share may run at once.
const UNSHARED_READS: usize = 4;

pub(crate) struct Lookups {
    memory: Arc<Memory>,
    pub(crate) tiers: Tiers,
    reads_of_domains: Coalesced<Option<Arc<Domains>>>,
    reads_without_lease: Semaphore,
    /// Apart from the others, so that a flood of pages keeps no visitor waiting.
    reads_of_histories: Semaphore,
    reads_of_visits: Semaphore,
}

/// The link that a path means.
pub(crate) struct Match {
    pub(crate) key: LinkKey,
    pub(crate) target: Target,
    pub(crate) purpose: Purpose,
}

/// No store could say.
pub(crate) struct CannotKnow;

impl Lookups {
    pub(crate) fn new(memory: Arc<Memory>, tiers: Tiers) -> Self {
        Self {
            memory,
            tiers,
            reads_of_domains: Coalesced::default(),
            reads_without_lease: Semaphore::new(UNSHARED_READS),
            reads_of_histories: Semaphore::new(UNSHARED_READS / 2),
            reads_of_visits: Semaphore::new(UNSHARED_READS / 2),
        }
    }

    /// The domains, from a read that begins after this call. A crowd of visitors shares it.
    pub(crate) async fn domains_in_log(&self) -> Result<Arc<Domains>, CannotKnow> {
        let log = &self.primary()?.log;
        let read = async { Ok(Arc::new(log.domains().await?)) };
        let guarded = self.tiers.guarded(StoreTier::Stream, STREAM_TIMEOUT, read);
        self.reads_of_domains.read(guarded).await.ok_or(CannotKnow)
    }

    /// The first of a path's readings that has a link, for a request that arrived under the lease.
    pub(crate) async fn find(&self, readings: Vec<(LinkKey, Purpose)>) -> Result<Option<Match>, CannotKnow> {
        for (key, purpose) in readings {
            if let Some(target) = self.fill(&key).await?
                && let Some(found) = Match::new(key, target, purpose)
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Without a lease, only a read of the log that begins after the request arrived is safe, and nothing is kept.
    /// The time comes with it, as the node's may be as old as its lease.
    pub(crate) async fn find_in_log(
        &self,
        readings: Vec<(LinkKey, Purpose)>,
    ) -> Result<(Option<Match>, Time), CannotKnow> {
        let EventStore { log, clock, .. } = self.primary()?;
        let read = async {
            let keys: Vec<LinkKey> = readings.iter().map(|(key, _)| key.clone()).collect();
            let mut histories = log.histories(&keys).await?;
            let time = clock.agreed().await?;
            for (key, purpose) in readings {
                let target = histories.take(&key).await?.link()?.map(|link| Target::new(&link.redirect()));
                if let Some(found) = target.and_then(|target| Match::new(key, target, purpose)) {
                    return Ok((Some(found), time));
                }
            }
            Ok((None, time))
        };
        let _turn =
            timeout(STREAM_TIMEOUT, self.reads_without_lease.acquire()).await.map_err(|_| CannotKnow)?;
        let found = self.tiers.guarded(StoreTier::Stream, STREAM_TIMEOUT, read).await.ok_or(CannotKnow)?;
        self.tiers.stats.tier(Tier::Stream).answers.fetch_add(1, Relaxed);
        Ok(found)
    }

    pub(crate) async fn history(&self, key: &LinkKey) -> Result<History, CannotKnow> {
        read_in_turn(&self.reads_of_histories, self.primary()?.log.history(key)).await
    }

    /// Whether a link with a limit has given out all its visits, which its stream says only a moment later.
    pub(crate) async fn is_used_up(&self, found: &Match) -> Result<bool, CannotKnow> {
        if found.target.max_visits().is_none() {
            return Ok(false);
        }
        read_in_turn(&self.reads_of_visits, self.primary()?.log.is_used_up(&found.key)).await
    }

    pub(crate) async fn is_repeated_form(
        &self,
        key: &LinkKey,
        form: Uuid,
        now_ms: i64,
    ) -> Result<bool, CannotKnow> {
        read_in_turn(&self.reads_of_visits, self.primary()?.log.is_repeated_form(key, form, now_ms)).await
    }

    pub(crate) fn primary(&self) -> Result<&EventStore, CannotKnow> {
        self.tiers.stores.primary.as_ref().ok_or(CannotKnow)
    }

    async fn fill(&self, key: &LinkKey) -> Result<Option<Target>, CannotKnow> {
        let (fills, request) = (&self.memory.fills, self.tiers.miss_now());
        if fills.caches.misses.get(key).is_some_and(|miss| miss.answers(&request)) {
            self.tiers.stats.tier(Tier::Memory).answers.fetch_add(1, Relaxed);
            return Ok(None);
        }
        // A read that began before this request may be too old to deny a link. The next one begins after it.
        for _ in 0..2 {
            let (fill, is_first) = fills.join(key);
            if is_first {
                self.tiers.ask_stores(key.clone());
            }
            match fill.await.unwrap_or(Fill::Unknown) {
                Fill::Link(target) => return Ok(Some(target)),
                Fill::Nothing(miss) if miss.answers(&request) => return Ok(None),
                Fill::Nothing(_) => {}
                Fill::Unknown => break,
            }
        }
        Err(CannotKnow)
    }
}

async fn read_in_turn<T>(
    turns: &Semaphore,
    read: impl Future<Output = linkstone_event_store::Result<T>>,
) -> Result<T, CannotKnow> {
    let in_turn = async {
        let _turn = turns.acquire().await;
        Box::pin(read).await
    };
    timeout(STREAM_TIMEOUT, in_turn).await.ok().and_then(Result::ok).ok_or(CannotKnow)
}

impl Match {
    /// `None` where the next reading of the path is to be tried. A link that has not started, or has ended, still decides.
    fn new(key: LinkKey, target: Target, purpose: Purpose) -> Option<Self> {
        let fits = !matches!(purpose, Purpose::Forward(_)) || target.forwards_paths();
        fits.then_some(Self { key, target, purpose })
    }
}
