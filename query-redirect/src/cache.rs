//! What the node holds in memory: links, and apart from them the aliases that it found free.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::HeaderValue;
use linkstone_domain::{LinkKey, Redirect, RedirectStatus};
use quick_cache::{Weighter, sync::Cache};
use uuid::Uuid;

/// The cache's own slots and the allocator's rounding, for one link.
const OVERHEAD_BYTES: u64 = 200;
const TYPICAL_LINK_BYTES: u64 = OVERHEAD_BYTES + 100;
const MAX_MISSES: usize = 20_000;
/// This bounds how long a node can deny a link that another process has just created.
const MISS_LASTS: Duration = Duration::from_millis(500);

/// A link, ready to be answered with.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) id: Uuid,
    /// Fit for a header. A `HeaderValue` would keep its count of references apart, at one more wait for memory.
    pub(crate) location: Arc<str>,
    /// Unix milliseconds at which redirects stop. `i64::MIN` for a link that is disabled.
    pub(crate) ends_ms: i64,
    pub(crate) status: RedirectStatus,
    pub(crate) forward_query: bool,
}

/// When a read began that found an alias free.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Miss {
    pub(crate) asked: Instant,
    /// How many times this process had appended to the log by then.
    pub(crate) local_commits: u64,
}

pub(crate) struct Caches {
    pub(crate) links: Cache<LinkKey, Entry, Bytes>,
    /// A space of its own, so that a scan of random aliases evicts no real link.
    pub(crate) misses: Cache<LinkKey, Miss>,
}

#[derive(Clone)]
pub(crate) struct Bytes;

impl Caches {
    pub(crate) fn new(link_bytes: u64) -> Self {
        let expected_links = (link_bytes / TYPICAL_LINK_BYTES).max(1) as usize;
        Self {
            links: Cache::with_weighter(expected_links, link_bytes, Bytes),
            misses: Cache::new(MAX_MISSES),
        }
    }
}

impl Weighter<LinkKey, Entry> for Bytes {
    fn weight(&self, key: &LinkKey, entry: &Entry) -> u64 {
        OVERHEAD_BYTES + (key.as_str().len() + entry.location.len()) as u64
    }
}

impl Entry {
    /// `None` if the destination cannot stand in a header, which only a damaged store can cause.
    pub(crate) fn new(redirect: &Redirect) -> Option<Self> {
        let expiry_ms = redirect.expires_at.map_or(i64::MAX, |time| time.timestamp_millis());
        let location = redirect.destination.as_str();
        HeaderValue::from_str(location).is_ok().then(|| Self {
            id: redirect.id,
            location: location.into(),
            ends_ms: if redirect.stopped { i64::MIN } else { expiry_ms },
            status: redirect.status,
            forward_query: redirect.forward_query,
        })
    }
}

impl Miss {
    /// Whether it may answer a request that arrived at this time and count of commits. A link that this process has
    /// created since must redirect at once.
    pub(crate) fn answers(&self, request: &Self) -> bool {
        self.local_commits >= request.local_commits && request.asked < self.asked + MISS_LASTS
    }
}
