//! The request path's share of counting a click: copy a few bytes under a lock that is rarely contended.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use http::{Method, request::Parts};
use linkstone_domain::{
    LinkKey,
    click::{Referrer, Route, Source, Visitor},
};
use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

use super::{
    ClickStats,
    missing::MissingAliases,
    visits::{RecordedVisit, Visits},
};
use crate::visitors::{MAX_USER_AGENT_BYTES, Visitors};

/// Threads take a shard each, in turn.
const SHARDS: usize = 16;

/// Cheap to clone.
#[derive(Clone)]
pub struct Recorder(Arc<ClickBuffer>);

struct ClickBuffer {
    shards: [Shard; SHARDS],
    first_visit: Notify,
    missing: MissingAliases,
    visitors: Arc<Visitors>,
    needs_address: bool,
    stats: Arc<ClickStats>,
}

/// Aligned so that two threads never write to one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Visits>);

impl Recorder {
    pub(super) fn new(visitors: Arc<Visitors>, count_visitors: bool, stats: Arc<ClickStats>) -> Self {
        Self(Arc::new(ClickBuffer {
            shards: Default::default(),
            first_visit: Notify::new(),
            missing: MissingAliases::default(),
            needs_address: count_visitors || visitors.geoip.is_some(),
            visitors,
            stats,
        }))
    }

    /// Counts a redirect. Call it before the answer is sent: watermarks rely on that. It never waits for I/O, and
    /// allocates only for a header that is new to the buffer, or while that grows to fit the load.
    pub fn record(&self, link: Uuid, route: Route, at_ms: i64, request: &Parts, peer: IpAddr) {
        let shared = &*self.0;
        let (user_agent, referrer) = user_agent_and_referrer(request);
        let country = shared.visitors.stated_country(request, peer);
        let source = request.uri.query().map_or(&[][..], Source::parameter);
        let address = match shared.needs_address.then(|| shared.visitors.address(request, peer)) {
            Some(IpAddr::V4(address)) => address.to_ipv6_mapped(),
            Some(IpAddr::V6(address)) => address,
            None => Ipv6Addr::UNSPECIFIED,
        };

        let mut visits = shared.shards[shard_of_this_thread()].0.lock();
        if visits.is_full() {
            shared.stats.dropped.fetch_add(1, Relaxed);
            return;
        }
        let user_agent = visits.user_agents.number(user_agent);
        let origin = visits.origins.number(referrer);
        let source = visits.sources.number(source);
        visits.list.push(RecordedVisit { link, at_ms, route, country, address, user_agent, origin, source });
        if visits.list.len() == 1 {
            drop(visits);
            shared.first_visit.notify_one();
        }
    }

    /// Counts a request for an alias that no link has, unless it is a bot's.
    pub(crate) fn record_missing(&self, request: &Parts, key: impl FnOnce() -> Option<LinkKey>) {
        let (user_agent, _) = user_agent_and_referrer(request);
        if let (Visitor::Person(_), _) = self.0.visitors.read_user_agent(user_agent)
            && let Some(key) = key()
        {
            self.0.missing.count(key);
        }
    }

    pub(super) fn missing(&self) -> &MissingAliases {
        &self.0.missing
    }

    pub fn stats(&self) -> &ClickStats {
        &self.0.stats
    }

    /// Returns once there may be visits to take.
    pub(super) async fn visited(&self) {
        self.0.first_visit.notified().await;
    }

    /// Hands over all visits so far. Each shard's buffer is exchanged for `spare`, so none is allocated.
    pub(super) fn drain(&self, spare: &mut Visits, mut take: impl FnMut(&Visits)) {
        for shard in &self.0.shards {
            match &mut *shard.0.lock() {
                visits if visits.list.is_empty() => continue,
                visits => std::mem::swap(visits, spare),
            }
            take(spare);
            spare.clear();
        }
    }

    /// Gives back the memory of empty buffers.
    pub(super) fn shrink(&self) {
        for shard in &self.0.shards {
            let mut visits = shard.0.lock();
            if visits.list.is_empty() {
                *visits = Visits::default();
            }
        }
    }
}

/// Both are empty for a request that no person will see, which makes it a bot's.
fn user_agent_and_referrer(request: &Parts) -> (&[u8], &[u8]) {
    let (mut user_agent, mut referrer): (&[u8], &[u8]) = (b"", b"");
    if request.method == Method::HEAD {
        return (b"", b"");
    }
    // One pass costs less than hashing six names.
    for (name, value) in &request.headers {
        match name.as_str() {
            "user-agent" => user_agent = value.as_bytes(),
            "referer" => referrer = value.as_bytes(),
            "sec-purpose" | "purpose" | "x-purpose" | "x-moz" if is_speculative(value.as_bytes()) => {
                return (b"", b"");
            }
            _ => {}
        }
    }
    (&user_agent[..user_agent.len().min(MAX_USER_AGENT_BYTES)], Referrer::origin(referrer))
}

fn is_speculative(purpose: &[u8]) -> bool {
    let starts_with =
        |word: &str| purpose.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word.as_bytes()));
    ["prefetch", "prerender", "preview"].into_iter().any(starts_with)
}

fn shard_of_this_thread() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
    SHARD.with(|shard| *shard)
}
