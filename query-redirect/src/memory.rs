//! All that a node knows without asking a store, and the lease under which it may rely on that.

use arc_swap::ArcSwap;
use linkstone_domain::Domains;
use tokio::sync::Notify;

use crate::{fill::Fills, lease::LocalLease};

pub(crate) struct Memory {
    pub(crate) lease: LocalLease,
    pub(crate) domains: ArcSwap<Domains>,
    pub(crate) fills: Fills,
    /// Signalled when the follower has begun an epoch with an empty cache.
    pub(crate) started: Notify,
}

impl Memory {
    pub(crate) fn new(cache_bytes: u64, remembered_changes: usize) -> Self {
        Self {
            lease: LocalLease::new(),
            domains: ArcSwap::default(),
            fills: Fills::new(cache_bytes, remembered_changes),
            started: Notify::new(),
        }
    }
}
