//! The stretch of time that a tally covers.
//!
//! Clicks are counted by the quarter of an hour, since every zone's midnight falls on one. The first release counted
//! whole hours, in the same table. A quarter is dated by its middle, so that a row's time says which of the two it is,
//! whichever release wrote it and whichever archive it came through.

use crate::{DAY_MS, HOUR_MS, floor};

pub const QUARTER_MS: i64 = HOUR_MS / 4;

/// Each holds its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// A UTC day, from `click_days`.
    Day(i64),
    Hour(i64),
    Quarter(i64),
}

impl Span {
    /// Of a row of `click_hours`, or of a tally in a run.
    pub fn dated(at_ms: i64) -> Self {
        if at_ms % HOUR_MS == 0 { Self::Hour(at_ms) } else { Self::Quarter(floor(at_ms, QUARTER_MS)) }
    }

    /// What `starts_at` holds for it.
    pub fn date_ms(self) -> i64 {
        match self {
            Self::Day(start_ms) | Self::Hour(start_ms) => start_ms,
            Self::Quarter(start_ms) => start_ms + QUARTER_MS / 2,
        }
    }

    pub fn range_ms(self) -> std::ops::Range<i64> {
        match self {
            Self::Day(start_ms) => start_ms..start_ms.saturating_add(DAY_MS),
            Self::Hour(start_ms) => start_ms..start_ms.saturating_add(HOUR_MS),
            Self::Quarter(start_ms) => start_ms..start_ms.saturating_add(QUARTER_MS),
        }
    }
}
