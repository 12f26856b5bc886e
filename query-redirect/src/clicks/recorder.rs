//! The request path's share of counting a click: copy a few bytes under a lock that is rarely contended.

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use http::{HeaderName, Method, request::Parts};
use linkstone_domain::click::{Country, Referrer};
use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

use super::ClickStats;
use crate::proxies::TrustedProxies;

/// Threads take a shard each, in turn.
const SHARDS: usize = 16;
/// Both bounds are about a second of one core's redirects.
const MAX_SHARD_VISITS: usize = 128 * 1024;
const MAX_SHARD_TEXT_BYTES: usize = 16 << 20;
/// The rest of a longer user agent is ignored.
const MAX_USER_AGENT_BYTES: usize = 512;

/// Cheap to clone.
#[derive(Clone)]
pub struct Recorder(Arc<Shared>);

struct Shared {
    shards: [Shard; SHARDS],
    first_visit: Notify,
    proxies: TrustedProxies,
    country_header: Option<HeaderName>,
    needs_address: bool,
    stats: Arc<ClickStats>,
}

/// Aligned so that two threads never write to one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Visits>);

/// Headers are copied, not cloned: a clone would pin the connection's read buffer, and force it to allocate anew.
#[derive(Default)]
pub(super) struct Visits {
    heads: Vec<Visit>,
    /// The user agent and then the referrer of each visit.
    text: Vec<u8>,
}

pub(super) struct Visit {
    pub link: Uuid,
    pub at_ms: i64,
    pub country: Country,
    /// Only where the country has yet to be looked up.
    pub address: Option<IpAddr>,
    user_agent_bytes: u16,
    referrer_bytes: u16,
}

impl Recorder {
    pub(super) fn new(
        proxies: TrustedProxies,
        country_header: Option<HeaderName>,
        needs_address: bool,
        stats: Arc<ClickStats>,
    ) -> Self {
        let (shards, first_visit) = Default::default();
        Self(Arc::new(Shared { shards, first_visit, proxies, country_header, needs_address, stats }))
    }

    /// Counts a redirect. Call it before the answer is sent: watermarks rely on that. It never waits for I/O, and
    /// allocates only while a buffer grows to fit the load.
    pub fn record(&self, link: Uuid, at_ms: i64, request: &Parts, peer: IpAddr) {
        let shared = &*self.0;
        let (user_agent, referrer) = user_agent_and_referrer(request);
        let country = (shared.country_header.as_ref())
            .filter(|_| shared.proxies.trusts(peer))
            .and_then(|name| request.headers.get(name))
            .map_or(Country::UNKNOWN, |code| Country::parse(code.as_bytes()));
        let address = (shared.needs_address && country == Country::UNKNOWN)
            .then(|| shared.proxies.client_address(peer, &request.headers));
        let (user_agent_bytes, referrer_bytes) = (user_agent.len() as u16, referrer.len() as u16);

        let mut visits = shared.shards[shard_of_this_thread()].0.lock();
        if visits.heads.len() == MAX_SHARD_VISITS
            || visits.text.len() + user_agent.len() + referrer.len() > MAX_SHARD_TEXT_BYTES
        {
            shared.stats.dropped.fetch_add(1, Relaxed);
            return;
        }
        visits.heads.push(Visit { link, at_ms, country, address, user_agent_bytes, referrer_bytes });
        visits.text.extend_from_slice(user_agent);
        visits.text.extend_from_slice(referrer);
        if visits.heads.len() == 1 {
            drop(visits);
            shared.first_visit.notify_one();
        }
    }

    pub fn stats(&self) -> &ClickStats {
        &self.0.stats
    }

    /// Returns once there may be visits to take.
    pub(super) async fn visited(&self) {
        self.0.first_visit.notified().await;
    }

    /// Hands over all visits so far. Each shard's buffer is exchanged for `spare`, so none is allocated.
    pub(super) fn drain(&self, spare: &mut Visits, mut take: impl FnMut(&Visit, &[u8], &[u8])) {
        for shard in &self.0.shards {
            match &mut *shard.0.lock() {
                visits if visits.heads.is_empty() => continue,
                visits => std::mem::swap(visits, spare),
            }
            let mut text = spare.text.as_slice();
            for visit in &spare.heads {
                let (user_agent, rest) = text.split_at(visit.user_agent_bytes.into());
                let (referrer, rest) = rest.split_at(visit.referrer_bytes.into());
                take(visit, user_agent, referrer);
                text = rest;
            }
            spare.heads.clear();
            spare.text.clear();
        }
    }

    /// Gives back the memory of empty buffers.
    pub(super) fn shrink(&self) {
        for shard in &self.0.shards {
            let mut visits = shard.0.lock();
            if visits.heads.is_empty() {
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
