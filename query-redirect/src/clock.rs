//! The time by which a node judges expiry and dates clicks. It is the primary's, so that nodes agree with the log.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::SystemTime,
};

use linkstone_domain::{Target, Time};
use tokio::time::Instant;

const AGREEMENT_MS: i64 = 2000;

/// A reading of both of this machine's clocks. The monotonic one may stand still while the machine is suspended, and
/// the wall clock may be set to anything.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) instant: Instant,
    pub(crate) wall_ms: i64,
}

/// Carries the last reading of the primary's clock forward. Until the first, it shows this machine's time.
#[derive(Debug)]
pub struct NodeClock {
    started: Instant,
    time_at_start_ms: AtomicI64,
    ahead_of_wall_ms: AtomicI64,
}

/// What a [`NodeClock`] shows at some moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockReading {
    pub(crate) time_ms: i64,
    pub(crate) ahead_of_wall_ms: i64,
}

impl Moment {
    pub(crate) fn now() -> Self {
        let wall = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self { instant: Instant::now(), wall_ms: wall.as_millis() as i64 }
    }

    pub(crate) fn ms_since(self, earlier: Instant) -> i64 {
        self.instant.saturating_duration_since(earlier).as_millis() as i64
    }
}

impl Default for NodeClock {
    fn default() -> Self {
        let now = Moment::now();
        Self { started: now.instant, time_at_start_ms: now.wall_ms.into(), ahead_of_wall_ms: 0.into() }
    }
}

impl NodeClock {
    pub(crate) fn set(&self, time: Time, now: Moment) {
        // A reading is behind by the time that its answer took. Where this machine's clock agrees with it, and is a
        // little later, that is the better time: no redirect may outlive its link's expiry.
        let read_ms = time.timestamp_millis();
        let time_ms =
            if (0..AGREEMENT_MS).contains(&(now.wall_ms - read_ms)) { now.wall_ms } else { read_ms };
        self.time_at_start_ms.store(time_ms - now.ms_since(self.started), Relaxed);
        self.ahead_of_wall_ms.store(time_ms - now.wall_ms, Relaxed);
    }

    pub(crate) fn reading(&self, now: Moment) -> ClockReading {
        ClockReading { time_ms: self.time_ms(now), ahead_of_wall_ms: self.ahead_of_wall_ms.load(Relaxed) }
    }

    /// Goes on from an earlier run's clock.
    pub(crate) fn resume(&self, reading: ClockReading, now: Moment) {
        self.time_at_start_ms.store(reading.time_ms - now.ms_since(self.started), Relaxed);
        self.ahead_of_wall_ms.store(reading.ahead_of_wall_ms, Relaxed);
    }

    /// Unix milliseconds. Setting this machine's clock does not change them.
    pub(crate) fn time_ms(&self, moment: Moment) -> i64 {
        self.time_at_start_ms.load(Relaxed) + moment.ms_since(self.started)
    }

    /// The time by which to answer for a link. Only the wall clock counts the time that the machine was suspended, but
    /// it may also just have been set. So it can end a link, and never start one.
    pub(crate) fn ms_for(&self, target: &Target, moment: Moment) -> i64 {
        let earliest = self.time_ms(moment);
        let latest = moment.wall_ms + self.ahead_of_wall_ms.load(Relaxed);
        if latest > earliest && target.is_live(earliest) { latest } else { earliest }
    }
}

#[cfg(test)]
mod tests {
    use linkstone_domain::Redirect;

    use super::*;

    const RIGHT: i64 = 1_800_000_000_000;
    const YEAR: i64 = 365 * 86_400_000;

    fn set(read_ms: i64, wall_ms: i64) -> (NodeClock, Moment) {
        let (clock, now) = (NodeClock::default(), Moment { wall_ms, ..Moment::now() });
        clock.set(Time::from_timestamp_millis(read_ms).unwrap(), now);
        (clock, now)
    }

    /// A link without an expiry that starts a second after `RIGHT`, or one that has no start time.
    fn link(is_scheduled: bool) -> Target {
        let start = is_scheduled.then(|| Time::from_timestamp_millis(RIGHT + 1000).unwrap().to_rfc3339());
        let terms =
            start.map_or("302 0 0 -".into(), |start| format!(r#"v2 302 0 0 - {{"starts_at":"{start}"}}"#));
        Target::new(&Redirect::from_terms(uuid::Uuid::nil(), 1, &terms, "https://example.com/").unwrap())
    }

    #[test]
    fn a_step_of_the_machine_clock_starts_no_link() {
        let ((clock, now), target) = (set(RIGHT, RIGHT), link(true));
        assert!(!target.is_live(clock.ms_for(&target, Moment { wall_ms: RIGHT + YEAR, ..now })));
    }

    #[test]
    fn neither_a_wrong_machine_clock_nor_a_slow_answer_moves_the_time() {
        for (clock, now) in [set(RIGHT, RIGHT - YEAR), set(RIGHT, RIGHT + YEAR), set(RIGHT - 7, RIGHT)] {
            assert_eq!((clock.time_ms(now), clock.ms_for(&link(false), now)), (RIGHT, RIGHT));
        }
    }

    #[test]
    fn time_spent_suspended_counts_towards_expiry() {
        let (clock, now) = set(RIGHT, RIGHT - YEAR);
        let woken = Moment { wall_ms: now.wall_ms + 60_000, ..now };
        assert_eq!((clock.time_ms(woken), clock.ms_for(&link(false), woken)), (RIGHT, RIGHT + 60_000));
    }
}
