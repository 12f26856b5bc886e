//! The node's own view of its lease.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::Duration,
};

use tokio::time::Instant;

use crate::clock::Moment;

/// Carrying a lease to another clock and back rounds twice, which must not lengthen it.
const ROUNDING_MS: i64 = 2;
const NEVER: i64 = i64::MIN;

/// It ends by whichever of the machine's two clocks gets there first.
#[derive(Debug)]
pub(crate) struct LocalLease {
    started: Instant,
    ends_monotonic_ms: AtomicI64,
    ends_wall_ms: AtomicI64,
    renewed_monotonic_ms: AtomicI64,
}

/// A lease as seen from some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Remainder {
    /// Since the last renewal.
    pub(crate) age_ms: i64,
    pub(crate) left_ms: i64,
    pub(crate) ends_wall_ms: i64,
}

impl LocalLease {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            ends_monotonic_ms: 0.into(),
            ends_wall_ms: 0.into(),
            renewed_monotonic_ms: NEVER.into(),
        }
    }

    pub(crate) fn covers(&self, moment: Moment) -> bool {
        moment.ms_since(self.started) < self.ends_monotonic_ms.load(Ordering::Acquire)
            && moment.wall_ms < self.ends_wall_ms.load(Ordering::Acquire)
    }

    /// `noted` must be from before the lease was recorded, so that it ends here no later than in the primary.
    pub(crate) fn extend(&self, noted: Moment, lasts: Duration) {
        let (noted_ms, lasts_ms) = (noted.ms_since(self.started), lasts.as_millis() as i64);
        self.ends_wall_ms.store(noted.wall_ms.saturating_add(lasts_ms), Ordering::Release);
        self.ends_monotonic_ms.store(noted_ms.saturating_add(lasts_ms), Ordering::Release);
        self.renewed_monotonic_ms.store(noted_ms, Ordering::Relaxed);
    }

    /// `None` unless the lease covers `now`.
    pub(crate) fn remainder(&self, now: Moment) -> Option<Remainder> {
        let now_ms = now.ms_since(self.started);
        self.covers(now).then(|| Remainder {
            age_ms: now_ms - self.renewed_monotonic_ms.load(Ordering::Relaxed),
            left_ms: self.ends_monotonic_ms.load(Ordering::Acquire) - now_ms - ROUNDING_MS,
            ends_wall_ms: self.ends_wall_ms.load(Ordering::Acquire),
        })
    }

    /// Takes on what is left of an earlier run's lease.
    pub(crate) fn resume(&self, now: Moment, lease: Remainder) {
        let now_ms = now.ms_since(self.started);
        self.ends_wall_ms.store(lease.ends_wall_ms, Ordering::Release);
        self.ends_monotonic_ms.store(now_ms + lease.left_ms, Ordering::Release);
        self.renewed_monotonic_ms.store(now_ms - lease.age_ms, Ordering::Relaxed);
    }

    pub(crate) fn end(&self) {
        self.ends_monotonic_ms.store(0, Ordering::Release);
    }

    /// The time since the last renewal, if there was one.
    pub(crate) fn age(&self) -> Option<Duration> {
        let renewed_ms = Some(self.renewed_monotonic_ms.load(Ordering::Relaxed)).filter(|&ms| ms != NEVER)?;
        let age_ms = self.started.elapsed().as_millis() as i64 - renewed_ms;
        Some(Duration::from_millis(age_ms.max(0) as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_ends_by_whichever_clock_gets_there_first() {
        let (lease, noted, hour) = (LocalLease::new(), Moment::now(), Duration::from_secs(3600));
        assert!(!lease.covers(noted));
        lease.extend(noted, hour);
        assert!(lease.covers(noted));
        assert!(!lease.covers(Moment { instant: noted.instant + hour, ..noted }));
        assert!(!lease.covers(Moment { wall_ms: noted.wall_ms + 3_600_000, ..noted }));
    }
}
