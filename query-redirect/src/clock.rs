//! The time by which a node judges expiry and dates clicks. It is the primary's, so that nodes agree with the log.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::SystemTime,
};

use linkstone_domain::{Target, Time};
use linkstone_event_store::Clock;
use tokio::time::Instant;

const AGREEMENT_MS: i64 = 2000;
/// The store's clock may answer from an earlier reading, unless that was slow. The rest is for rounding.
const READING_LAG_MS: i64 = Clock::SLOW_READING.as_millis() as i64 + 2;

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
    /// In whole milliseconds, rounding could put the clock ahead, and start a link early.
    time_at_start_micros: AtomicI64,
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
        Self {
            started: now.instant,
            time_at_start_micros: (now.wall_ms * 1000).into(),
            ahead_of_wall_ms: 0.into(),
        }
    }
}

impl NodeClock {
    /// A reading is behind by up to the time since it was `asked` for. No link may start early or outlive its
    /// expiry, so starts go by the earliest time that it can be now, and expiries by the latest.
    pub(crate) fn set(&self, time: Time, asked: Instant, now: Moment) {
        let read_ms = time.timestamp_millis();
        let at_most_ms = read_ms + now.ms_since(asked) + READING_LAG_MS;
        let (time_ms, latest_ms) = match now.wall_ms - read_ms {
            // This machine's clock agrees, and is a little later. That is the better time.
            0..AGREEMENT_MS => (now.wall_ms, now.wall_ms),
            AGREEMENT_MS.. => (read_ms, at_most_ms.min(now.wall_ms)),
            ..0 => (read_ms, at_most_ms),
        };
        self.resume(ClockReading { time_ms, ahead_of_wall_ms: latest_ms - now.wall_ms }, now);
    }

    pub(crate) fn reading(&self, now: Moment) -> ClockReading {
        ClockReading { time_ms: self.time_ms(now), ahead_of_wall_ms: self.ahead_of_wall_ms.load(Relaxed) }
    }

    /// Goes on from a reading, which may be an earlier run's.
    pub(crate) fn resume(&self, reading: ClockReading, now: Moment) {
        self.time_at_start_micros.store(reading.time_ms * 1000 - self.micros_at(now), Relaxed);
        self.ahead_of_wall_ms.store(reading.ahead_of_wall_ms, Relaxed);
    }

    /// Unix milliseconds. Setting this machine's clock does not change them.
    pub(crate) fn time_ms(&self, moment: Moment) -> i64 {
        (self.time_at_start_micros.load(Relaxed) + self.micros_at(moment)) / 1000
    }

    fn micros_at(&self, moment: Moment) -> i64 {
        moment.instant.saturating_duration_since(self.started).as_micros() as i64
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
    use std::time::Duration;

    use linkstone_domain::Redirect;

    use super::*;

    const RIGHT: i64 = 1_800_000_000_000;
    const YEAR: i64 = 365 * 86_400_000;

    fn set(read_ms: i64, wall_ms: i64) -> (NodeClock, Moment) {
        let (clock, now) = (NodeClock::default(), Moment { wall_ms, ..Moment::now() });
        clock.set(Time::from_timestamp_millis(read_ms).unwrap(), now.instant, now);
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
        for ((clock, now), lag_ms) in [
            (set(RIGHT, RIGHT - YEAR), READING_LAG_MS),
            (set(RIGHT, RIGHT + YEAR), READING_LAG_MS),
            (set(RIGHT - 7, RIGHT), 0),
        ] {
            assert_eq!((clock.time_ms(now), clock.ms_for(&link(false), now)), (RIGHT, RIGHT + lag_ms));
        }
    }

    #[test]
    fn with_a_wrong_machine_clock_the_time_that_a_reading_took_ends_links_and_starts_none() {
        for wall_ms in [RIGHT - YEAR, RIGHT + YEAR] {
            let (clock, asked) = (NodeClock::default(), Instant::now());
            let now = Moment { instant: asked + Duration::from_millis(1500), wall_ms };
            clock.set(Time::from_timestamp_millis(RIGHT).unwrap(), asked, now);
            assert_eq!(clock.ms_for(&link(false), now), RIGHT + 1500 + READING_LAG_MS);
            assert_eq!(clock.ms_for(&link(true), now), RIGHT);
        }
    }

    #[test]
    fn rounding_never_puts_the_clock_ahead() {
        let clock = NodeClock::default();
        let at = |micros| Moment { instant: clock.started + Duration::from_micros(micros), wall_ms: RIGHT };
        clock.set(Time::from_timestamp_millis(RIGHT).unwrap(), clock.started, at(900));
        assert_eq!([1100, 1899, 1900].map(|micros| clock.time_ms(at(micros))), [RIGHT, RIGHT, RIGHT + 1]);
    }

    #[test]
    fn time_spent_suspended_counts_towards_expiry() {
        let (clock, now) = set(RIGHT, RIGHT - YEAR);
        let woken = Moment { wall_ms: now.wall_ms + 60_000, ..now };
        assert_eq!(
            (clock.time_ms(woken), clock.ms_for(&link(false), woken)),
            (RIGHT, RIGHT + 60_000 + READING_LAG_MS)
        );
    }
}
