//! What is saved of a lease, and when it may be resumed.
//!
//! Times are on the boot clock. No one can set it, it counts a suspension, and it means the same to every process of one
//! boot.

use std::{fs, io, time::Duration};

use linkstone_event_store::{Epoch, Lease, Position};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{clock::ClockReading, lease::Remainder};

/// How long a node that was cut off may stay down, and still resume. After that it is safe to evict.
const LONGEST_STOP_MS: i64 = 120_000;
/// A node that has not renewed for this long is cut off, though no call has failed yet.
const CUT_OFF_AFTER_MS: i64 = 3000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    pub terms: Terms,
    renewed_ms: i64,
    ends_ms: i64,
    /// When the process was last known to run.
    pub alive_ms: i64,
    /// The primary's time, less the boot clock's.
    time_at_boot_ms: i64,
    ahead_of_wall_ms: i64,
}

/// The part of a record that stays the same while nothing happens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Terms {
    pub lease_id: Uuid,
    pub epoch: Epoch,
    /// The journal has every change after this position.
    pub floor: Position,
    /// Whether Redis had been found to hold nothing that the log has lost.
    pub trusts_redis: bool,
    pub is_cut_off: bool,
    pub ends_wall_ms: i64,
}

impl Record {
    pub fn new(terms: Terms, lease: Remainder, clock: ClockReading, now_ms: i64) -> Self {
        Self {
            terms,
            renewed_ms: now_ms - lease.age_ms,
            ends_ms: now_ms + lease.left_ms,
            alive_ms: now_ms,
            time_at_boot_ms: clock.time_ms - now_ms,
            ahead_of_wall_ms: clock.ahead_of_wall_ms,
        }
    }

    pub fn has_ended_at(&self, now_ms: i64) -> bool {
        now_ms >= self.ends_ms
    }

    /// An operator may have evicted the lease while the process was down, and nothing here could tell. So a node that was
    /// in touch with the primary resumes only before an eviction is possible, and one that was cut off within a set time.
    pub fn is_resumable_at(&self, now_ms: i64) -> bool {
        let was_cut_off = self.terms.is_cut_off || self.alive_ms - self.renewed_ms >= CUT_OFF_AFTER_MS;
        let until_ms = if was_cut_off {
            self.alive_ms + LONGEST_STOP_MS
        } else {
            self.renewed_ms + Lease::EVICTABLE_AFTER.as_millis() as i64
        };
        (self.alive_ms..until_ms).contains(&now_ms) && !self.has_ended_at(now_ms)
    }

    /// A `max_stale` that has been lowered since applies, and one that has been raised does not.
    pub fn lease_at(&self, now_ms: i64, max_stale: Duration) -> Remainder {
        let ends_ms = self.ends_ms.min(self.renewed_ms + max_stale.as_millis() as i64);
        Remainder {
            age_ms: now_ms - self.renewed_ms,
            left_ms: ends_ms - now_ms,
            ends_wall_ms: self.terms.ends_wall_ms,
        }
    }

    /// A millisecond less, since `time_at_boot_ms` may have been rounded up.
    pub fn clock_at(&self, now_ms: i64) -> ClockReading {
        ClockReading { time_ms: self.time_at_boot_ms + now_ms - 1, ahead_of_wall_ms: self.ahead_of_wall_ms }
    }
}

/// Names the boot clock: it differs on another machine, after a reboot, and in a container whose clocks are shifted.
pub(super) fn boot_name() -> io::Result<String> {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let offsets = fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    Ok(Vec::from_iter(id.split_whitespace().chain(offsets.split_whitespace())).join(" "))
}

pub(super) fn boot_ms() -> i64 {
    // Other systems have no boot name, so nothing is saved there.
    #[cfg(not(target_os = "linux"))]
    let time = rustix::time::Timespec::default();
    #[cfg(target_os = "linux")]
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    time.tv_sec * 1000 + time.tv_nsec / 1_000_000
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR_MS: i64 = 3_600_000;

    /// Renewed at 0, for an hour.
    fn record(alive_ms: i64, is_cut_off: bool) -> Record {
        let terms = Terms {
            lease_id: Uuid::nil(),
            epoch: 1,
            floor: 0,
            trusts_redis: true,
            is_cut_off,
            ends_wall_ms: 0,
        };
        let lease = Remainder { age_ms: alive_ms, left_ms: HOUR_MS - alive_ms, ends_wall_ms: 0 };
        Record::new(terms, lease, ClockReading { time_ms: 0, ahead_of_wall_ms: 0 }, alive_ms)
    }

    #[test]
    fn a_lease_is_resumed_only_while_no_rightful_eviction_can_have_ended_it() {
        for (alive_ms, is_cut_off, last_chance_ms) in [
            (900, false, 4999),
            (900, true, 120_899),
            (60_000, false, 179_999),
            (HOUR_MS - 10, true, HOUR_MS - 1),
        ] {
            let record = record(alive_ms, is_cut_off);
            assert!(
                record.is_resumable_at(last_chance_ms) && !record.is_resumable_at(last_chance_ms + 1),
                "{record:?}"
            );
            assert!(!record.is_resumable_at(alive_ms - 1));
        }
    }

    #[test]
    fn a_new_max_stale_can_only_shorten_the_lease() {
        let left_ms = |seconds| record(0, true).lease_at(1000, Duration::from_secs(seconds)).left_ms;
        assert_eq!([left_ms(0), left_ms(60), left_ms(7200)], [-1000, 59_000, HOUR_MS - 1000]);
    }
}
