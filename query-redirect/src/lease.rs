//! The node's own view of its lease and of the time.

use std::{
    sync::atomic::{AtomicI64, Ordering},
    time::{Duration, Instant, SystemTime},
};

use linkstone_domain::Time;

/// A reading of both clocks. The monotonic one may stand still while a machine is suspended, and the wall clock may be
/// set back, so a lease ends by whichever gets there first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) instant: Instant,
    wall_ms: i64,
}

#[derive(Debug)]
pub(crate) struct Lease {
    started: Instant,
    ends_monotonic_ms: AtomicI64,
    ends_wall_ms: AtomicI64,
    /// What the primary's clock showed at `started`.
    primary_start_ms: AtomicI64,
    contact_monotonic_ms: AtomicI64,
}

impl Moment {
    pub(crate) fn now() -> Self {
        let wall = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self { instant: Instant::now(), wall_ms: wall.as_millis() as i64 }
    }
}

impl Lease {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            ends_monotonic_ms: 0.into(),
            ends_wall_ms: 0.into(),
            primary_start_ms: 0.into(),
            contact_monotonic_ms: (-1).into(),
        }
    }

    pub(crate) fn covers(&self, moment: Moment) -> bool {
        self.monotonic_ms(moment) < self.ends_monotonic_ms.load(Ordering::Acquire)
            && moment.wall_ms < self.ends_wall_ms.load(Ordering::Acquire)
    }

    /// `noted` must be from before the lease was recorded, so that it ends here no later than in the primary.
    pub(crate) fn extend(&self, noted: Moment, lasts: Duration) {
        let lasts_ms = lasts.as_millis() as i64;
        self.ends_wall_ms.store(noted.wall_ms.saturating_add(lasts_ms), Ordering::Release);
        self.ends_monotonic_ms.store(self.monotonic_ms(noted).saturating_add(lasts_ms), Ordering::Release);
        self.contact_monotonic_ms.store(self.monotonic_ms(noted), Ordering::Relaxed);
    }

    pub(crate) fn end(&self) {
        self.ends_monotonic_ms.store(0, Ordering::Release);
    }

    /// The time since the last renewal, if there was one.
    pub(crate) fn age(&self) -> Option<Duration> {
        let contact_ms = u64::try_from(self.contact_monotonic_ms.load(Ordering::Relaxed)).ok()?;
        Some(self.started.elapsed().saturating_sub(Duration::from_millis(contact_ms)))
    }

    pub(crate) fn set_primary_time(&self, time: Time) {
        self.primary_start_ms
            .store(time.timestamp_millis() - self.monotonic_ms(Moment::now()), Ordering::Relaxed);
    }

    /// Unix milliseconds by the later of this machine's clock and the primary's: a slow clock prolongs no link.
    pub(crate) fn time_ms(&self, moment: Moment) -> i64 {
        moment.wall_ms.max(self.primary_start_ms.load(Ordering::Relaxed) + self.monotonic_ms(moment))
    }

    fn monotonic_ms(&self, moment: Moment) -> i64 {
        moment.instant.saturating_duration_since(self.started).as_millis() as i64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_ends_by_whichever_clock_gets_there_first() {
        let (lease, noted, hour) = (Lease::new(), Moment::now(), Duration::from_secs(3600));
        assert!(!lease.covers(noted));
        lease.extend(noted, hour);
        assert!(lease.covers(noted));
        assert!(!lease.covers(Moment { instant: noted.instant + hour, ..noted }));
        assert!(!lease.covers(Moment { wall_ms: noted.wall_ms + 3_600_000, ..noted }));
    }

    #[test]
    fn a_slow_clock_yields_to_the_primarys() {
        let lease = Lease::new();
        lease.set_primary_time(Time::from_timestamp_millis(5_000).unwrap());
        assert!(lease.time_ms(Moment { wall_ms: 1_000, ..Moment::now() }) >= 5_000);
        assert_eq!(lease.time_ms(Moment { wall_ms: i64::MAX, ..Moment::now() }), i64::MAX);
    }
}
