//! Tells a clock's jumps from its ordinary running, by comparing its readings with a monotonic clock.

use std::time::Duration;

use chrono::TimeDelta;
use linkstone_domain::Time;
use tokio::time::Instant;

/// Readings that are off by less than this come from drift or from a slow answer.
const TOLERANCE: TimeDelta = TimeDelta::seconds(2);
/// Even the largest jump is believed once it has lasted this long: it was a correction.
const LONGEST_DOUBT: Duration = Duration::from_secs(3600);

/// The time that a clock would show if it had not jumped lately.
pub(super) struct SettledTime {
    /// The last reading that was believed, and when it was taken.
    believed: (Time, Instant),
    /// While the clock is off: by how much, and since when.
    jump: Option<(TimeDelta, Instant)>,
}

impl SettledTime {
    pub(super) fn new(time: Time, instant: Instant) -> Self {
        Self { believed: (time, instant), jump: None }
    }

    pub(super) fn at(&self, instant: Instant) -> Time {
        self.believed.0 + instant.saturating_duration_since(self.believed.1)
    }

    pub(super) fn observe(&mut self, reading: Time, instant: Instant) {
        let offset = reading - self.at(instant);
        let same_jump = self.jump.filter(|(known, _)| (offset - *known).abs() <= TOLERANCE);
        let (size, since) = same_jump.unwrap_or((offset, instant));
        let doubt = size.abs().to_std().unwrap_or_default().min(LONGEST_DOUBT);
        if offset.abs() <= TOLERANCE || instant >= since + doubt {
            *self = Self::new(reading, instant);
        } else {
            self.jump = Some((size, since));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const YEAR: i64 = 365 * 86_400;

    /// Takes readings as (seconds since the start, seconds that the clock is off), and gives the offset believed last.
    fn believed_offset(readings: &[(u64, i64)]) -> i64 {
        let (start, began) = (Time::UNIX_EPOCH + TimeDelta::days(20_000), Instant::now());
        let mut timeline = SettledTime::new(start, began);
        let mut elapsed = Duration::ZERO;
        for &(seconds, offset) in readings {
            elapsed = Duration::from_secs(seconds);
            timeline.observe(start + elapsed + TimeDelta::seconds(offset), began + elapsed);
        }
        (timeline.at(began + elapsed) - (start + elapsed)).num_seconds()
    }

    #[test]
    fn drift_is_followed() {
        assert_eq!(believed_offset(&[(100, 1), (200, 2), (300, 3), (400, 4)]), 4);
    }

    #[test]
    fn a_jump_is_believed_once_it_has_lasted_its_own_size_or_an_hour() {
        for sign in [1, -1] {
            assert_eq!(believed_offset(&[(1, 30 * sign), (30, 30 * sign)]), 0);
            assert_eq!(believed_offset(&[(1, 30 * sign), (31, 30 * sign)]), 30 * sign);
            assert_eq!(believed_offset(&[(1, YEAR * sign), (3600, YEAR * sign)]), 0);
            assert_eq!(believed_offset(&[(1, YEAR * sign), (3601, YEAR * sign)]), YEAR * sign);
        }
    }

    #[test]
    fn separate_jumps_do_not_add_up() {
        assert_eq!(believed_offset(&[(1, YEAR), (3000, 0), (3001, YEAR), (6000, YEAR)]), 0);
        assert_eq!(believed_offset(&[(1, YEAR), (3000, 2 * YEAR), (6000, 2 * YEAR)]), 0);
    }
}
