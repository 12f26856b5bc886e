//! How long ago each lease was renewed, whatever the primary's clock has done since.
//!
//! A clock that jumps ahead would make every lease seem over, and a disable would get 200 while a cut-off node still
//! redirects. So the clock is asked only when a renewal is first seen, and only believed if it gives a possible age.
//! From then on the age grows on this process's monotonic clock.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use linkstone_domain::Time;
use tokio::time::Instant;
use uuid::Uuid;

/// A renewal is dated before its commit, so it may be a little older than the read that missed it.
const COMMIT_ALLOWANCE: Duration = Duration::from_millis(250);
/// How far the primary's clock and this machine's may differ and still vouch for each other.
const CLOCK_AGREEMENT: TimeDelta = TimeDelta::seconds(1);

/// The renewals that one read of the leases found.
#[derive(Default)]
pub(super) struct Ages {
    read_began: Option<Instant>,
    renewals: foldhash::HashMap<Uuid, Renewal>,
}

#[derive(Clone, Copy)]
struct Renewal {
    renewed_at: Time,
    first_seen: Instant,
    age_then: Duration,
}

impl Ages {
    pub(super) fn of_read(began: Instant) -> Self {
        Self { read_began: Some(began), renewals: Default::default() }
    }

    /// Notes a lease of this read, and returns its age. `now` is the primary's time.
    pub(super) fn add(&mut self, earlier: &Self, id: Uuid, renewed_at: Time, now: Time) -> Duration {
        let known = earlier.renewals.get(&id).filter(|known| known.renewed_at == renewed_at);
        let renewal = known.copied().unwrap_or_else(|| {
            let claimed = (now - renewed_at).to_std().unwrap_or_default();
            let is_possible = match earlier.read_began {
                Some(began) => claimed <= began.elapsed() + COMMIT_ALLOWANCE,
                None => (now - Utc::now()).abs() <= CLOCK_AGREEMENT,
            };
            let age_then = if is_possible { claimed } else { Duration::ZERO };
            Renewal { renewed_at, first_seen: Instant::now(), age_then }
        });
        self.renewals.insert(id, renewal);
        // Counted to the start of the read: its answer may be old by the time that it arrives.
        let read_began = self.read_began.unwrap_or(renewal.first_seen);
        renewal.age_then + read_began.saturating_duration_since(renewal.first_seen)
    }

    /// Reads may overlap, and end in any order.
    pub(super) fn replace_if_older(&mut self, other: Self) {
        if self.read_began < other.read_began {
            *self = other;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn read(ages: &mut Ages, renewed_at: Time, now: Time) -> Duration {
        let mut next = Ages::of_read(Instant::now());
        let age = next.add(ages, Uuid::nil(), renewed_at, now);
        ages.replace_if_older(next);
        age
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_ages_by_the_monotonic_clock_once_it_has_been_seen() {
        let (mut ages, now) = (Ages::default(), Utc::now());
        assert_eq!(read(&mut ages, now - SECOND, now), SECOND);
        tokio::time::advance(SECOND).await;
        assert_eq!(read(&mut ages, now - SECOND, now + TimeDelta::days(365)), 2 * SECOND);
        tokio::time::advance(SECOND).await;
        assert_eq!(read(&mut ages, now - SECOND, now - TimeDelta::days(365)), 3 * SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn an_age_that_cannot_be_true_counts_as_zero() {
        let (mut ages, now, hours) = (Ages::default(), Utc::now(), TimeDelta::hours(3));
        assert_eq!(read(&mut Ages::default(), now, now + hours), Duration::ZERO, "the clocks disagree");
        read(&mut ages, now, now);
        tokio::time::advance(SECOND).await;
        assert_eq!(read(&mut ages, now - hours, now + SECOND), Duration::ZERO, "the last read lacked it");
    }
}
