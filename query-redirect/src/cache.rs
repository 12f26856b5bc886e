//! What the node holds in memory: links, and apart from them the aliases that it found free.

use std::time::{Duration, Instant};

use linkstone_domain::{LinkKey, Target};
use quick_cache::{Weighter, sync::Cache};

/// The cache's own slots and the allocator's rounding, for one link.
const OVERHEAD_BYTES: u64 = 200;
const TYPICAL_LINK_BYTES: u64 = OVERHEAD_BYTES + 100;
const MAX_MISSES: usize = 20_000;
/// This bounds how long a node can deny a link that another process has just created.
const MISS_LASTS: Duration = Duration::from_millis(500);

/// When a read began that found an alias free.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Miss {
    pub(crate) asked: Instant,
    /// How many times this process had appended to the log by then.
    pub(crate) local_commits: u64,
}

pub(crate) struct Caches {
    pub(crate) links: Cache<LinkKey, Target, ByMemory>,
    /// A space of its own, so that a scan of random aliases evicts no real link.
    pub(crate) misses: Cache<LinkKey, Miss>,
}

#[derive(Clone)]
pub(crate) struct ByMemory;

impl Caches {
    pub(crate) fn new(link_bytes: u64) -> Self {
        let expected_links = (link_bytes / TYPICAL_LINK_BYTES).max(1) as usize;
        Self {
            links: Cache::with_weighter(expected_links, link_bytes, ByMemory),
            misses: Cache::new(MAX_MISSES),
        }
    }
}

impl Weighter<LinkKey, Target> for ByMemory {
    fn weight(&self, key: &LinkKey, target: &Target) -> u64 {
        OVERHEAD_BYTES + (key.as_str().len() + target.heap_bytes()) as u64
    }
}

impl Miss {
    /// Whether it may answer a request that arrived at this time and count of commits. A link that this process has
    /// created since must redirect at once.
    pub(crate) fn answers(&self, request: &Self) -> bool {
        self.local_commits >= request.local_commits && request.asked < self.asked + MISS_LASTS
    }
}
