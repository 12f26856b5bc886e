//! The request path's share of counting a click: copy a few bytes under a lock that is rarely contended.

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use http::{HeaderName, Method, header, request::Parts};
use linkstone_domain::{
    Profile,
    click::{Country, Os, Referrer, Visitor},
    preferred_language,
};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::Notify;
use uuid::Uuid;

use super::{
    ClickStats,
    geoip::GeoIp,
    visits::{RecordedVisit, Visits},
};
use crate::{clock::NodeClock, proxies::TrustedProxies};

/// Threads take a shard each, in turn.
const SHARDS: usize = 16;
/// The rest of a longer user agent is ignored.
const MAX_USER_AGENT_BYTES: usize = 512;
const KNOWN_USER_AGENTS: usize = 2048;

/// Cheap to clone.
#[derive(Clone)]
pub struct Recorder(Arc<ClickBuffer>);

struct ClickBuffer {
    shards: [Shard; SHARDS],
    first_visit: Notify,
    /// Clicks and the watermarks behind them are dated by the same clock.
    clock: NodeClock,
    proxies: TrustedProxies,
    country_header: Option<HeaderName>,
    geoip: Option<GeoIp>,
    stats: Arc<ClickStats>,
    /// For links with rules. Reading a user agent takes a microsecond, and few of them make up most visits.
    known_user_agents: Cache<Box<[u8]>, (Visitor, Option<Os>)>,
}

/// Aligned so that two threads never write to one cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Visits>);

impl Recorder {
    pub(super) fn new(
        proxies: TrustedProxies,
        country_header: Option<HeaderName>,
        geoip: Option<GeoIp>,
        stats: Arc<ClickStats>,
    ) -> Self {
        let (shards, first_visit) = Default::default();
        Self(Arc::new(ClickBuffer {
            shards,
            first_visit,
            clock: NodeClock::new(),
            proxies,
            country_header,
            geoip,
            stats,
            known_user_agents: Cache::new(KNOWN_USER_AGENTS),
        }))
    }

    /// Counts a redirect. Call it before the answer is sent: watermarks rely on that. It never waits for I/O, and
    /// allocates only for a header that is new to the buffer, or while that grows to fit the load.
    pub fn record(&self, link: Uuid, at_ms: i64, request: &Parts, peer: IpAddr) {
        let shared = &*self.0;
        let (user_agent, referrer) = user_agent_and_referrer(request);
        let country = self.stated_country(request, peer);
        let address = (shared.geoip.is_some() && country == Country::UNKNOWN)
            .then(|| shared.proxies.client_address(peer, &request.headers));

        let mut visits = shared.shards[shard_of_this_thread()].0.lock();
        if visits.is_full() {
            shared.stats.dropped.fetch_add(1, Relaxed);
            return;
        }
        let (user_agent, origin) = (visits.user_agents.number(user_agent), visits.origins.number(referrer));
        visits.list.push(RecordedVisit { link, at_ms, country, address, user_agent, origin });
        if visits.list.len() == 1 {
            drop(visits);
            shared.first_visit.notify_one();
        }
    }

    /// What a link's rules can ask about a visitor. It is read just as the visitor's click will be.
    pub(crate) fn profile<'r>(&self, request: &'r Parts, peer: IpAddr) -> Profile<'r> {
        let mut profile = Profile::default();
        let (user_agent, known) = (user_agent(request), &self.0.known_user_agents);
        let (visitor, os) = known.get(user_agent).unwrap_or_else(|| {
            let read = Visitor::with_os(user_agent);
            known.insert(user_agent.into(), read);
            read
        });
        // A prefetch may be shown later, so it is sent where its visitor would be, though it is no visit.
        profile.is_person = visitor != Visitor::Bot && !user_agent_and_referrer(request).0.is_empty();
        (profile.os, profile.device) =
            (os, if let Visitor::Person(device) = visitor { Some(device) } else { None });
        let languages = request.headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
        profile.language = preferred_language(languages.unwrap_or(""));
        profile.country = match (self.stated_country(request, peer), &self.0.geoip) {
            (Country::UNKNOWN, Some(geoip)) => geoip.country(self.client_address(request, peer)),
            (country, _) => country,
        };
        profile
    }

    pub(crate) fn client_address(&self, request: &Parts, peer: IpAddr) -> IpAddr {
        self.0.proxies.client_address(peer, &request.headers)
    }

    /// The country that a trusted proxy names.
    fn stated_country(&self, request: &Parts, peer: IpAddr) -> Country {
        let name = self.0.country_header.as_ref().filter(|_| self.0.proxies.trusts(peer));
        name.and_then(|name| request.headers.get(name))
            .map_or(Country::UNKNOWN, |code| Country::parse(code.as_bytes()))
    }

    pub fn stats(&self) -> &ClickStats {
        &self.0.stats
    }

    pub(crate) fn clock(&self) -> &NodeClock {
        &self.0.clock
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

fn user_agent(request: &Parts) -> &[u8] {
    let whole = request.headers.get(header::USER_AGENT).map_or(&[][..], |value| value.as_bytes());
    &whole[..whole.len().min(MAX_USER_AGENT_BYTES)]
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
