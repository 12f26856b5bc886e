//! A circuit breaker, so that a store that is away costs callers no time and gets no pile of calls.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const FAILURES_TO_OPEN: u32 = 3;
const PAUSE_BETWEEN_TRIALS: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub struct Breaker(Mutex<Failures>);

#[derive(Debug, Default)]
struct Failures {
    in_a_row: u32,
    last_trial: Option<Instant>,
}

impl Breaker {
    /// Whether to make a call. While the breaker is open, one trial is let through now and then.
    pub fn admits(&self, now: Instant) -> bool {
        let mut failures = self.0.lock();
        if failures.in_a_row < FAILURES_TO_OPEN {
            return true;
        }
        let due = failures.last_trial.is_none_or(|last| now >= last + PAUSE_BETWEEN_TRIALS);
        if due {
            failures.last_trial = Some(now);
        }
        due
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().in_a_row >= FAILURES_TO_OPEN
    }

    /// Notes how a call ended. Returns true if that opened the breaker, which is the moment to log.
    pub fn record(&self, succeeded: bool) -> bool {
        let mut failures = self.0.lock();
        failures.in_a_row = if succeeded { 0 } else { failures.in_a_row.saturating_add(1) };
        failures.in_a_row == FAILURES_TO_OPEN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_opens_after_three_failures_and_closes_after_a_good_trial() {
        let (breaker, now) = (Breaker::default(), Instant::now());
        assert_eq!([false; 3].map(|outcome| breaker.record(outcome)), [false, false, true]);
        assert_eq!([breaker.admits(now), breaker.admits(now)], [true, false]);
        assert!(breaker.admits(now + PAUSE_BETWEEN_TRIALS));
        breaker.record(true);
        assert!(breaker.admits(now));
    }
}
