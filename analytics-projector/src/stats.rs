//! The counters behind the analytics role's metrics.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use linkstone_domain::Time;

/// What this process has done since it started. [`crate::Analytics::status`] has the figures that all projectors share.
#[derive(Debug, Default)]
pub struct ProjectorStats {
    /// Clicks added to the aggregates, bots included.
    pub counted: AtomicU64,
    /// Clicks that were delivered again, and ignored.
    pub duplicates: AtomicU64,
    /// Repeats, after a database error or a batch that could not be read.
    pub retries: AtomicU64,
    pub dead_letters: AtomicU64,
    /// As last seen, also by a standby. 0 until it is known.
    pub fresh_as_of_ms: AtomicI64,
}

impl ProjectorStats {
    pub(crate) fn note_freshness(&self, fresh_as_of: Option<Time>) {
        self.fresh_as_of_ms.store(fresh_as_of.map_or(0, |time| time.timestamp_millis()), Relaxed);
    }
}
