//! All that a node knows without asking a store, and the lease under which it may rely on that.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arc_swap::ArcSwap;
use linkstone_domain::Domains;
use linkstone_event_store::Epoch;
use tokio::sync::Notify;

use crate::{files::DomainFiles, fill::Fills, lease::LocalLease};

const NO_EPOCH: u64 = u64::MAX;

pub(crate) struct Memory {
    pub(crate) lease: LocalLease,
    pub(crate) domains: ArcSwap<Domains>,
    /// Those that `domains` names.
    pub(crate) files: ArcSwap<DomainFiles>,
    pub(crate) fills: Fills,
    /// Signalled when the follower has begun an epoch with an empty cache.
    pub(crate) started: Notify,
    /// The epoch in which Redis was last found to hold nothing that the log has lost.
    redis_checked_in: AtomicU64,
}

impl Memory {
    pub(crate) fn new(cache_bytes: u64, remembered_changes: usize) -> Self {
        Self {
            lease: LocalLease::new(),
            domains: ArcSwap::default(),
            files: ArcSwap::default(),
            fills: Fills::new(cache_bytes, remembered_changes),
            started: Notify::new(),
            redis_checked_in: NO_EPOCH.into(),
        }
    }

    pub(crate) fn is_redis_checked_in(&self, epoch: Epoch) -> bool {
        self.redis_checked_in.load(Relaxed) == epoch
    }

    pub(crate) fn set_redis_checked_in(&self, epoch: Option<Epoch>) {
        self.redis_checked_in.store(epoch.unwrap_or(NO_EPOCH), Relaxed);
    }
}
