//! Counters for monitoring. They are plain atomics, so that recording takes no lock.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

const BUCKET_BOUNDS_MICROS: [u64; 12] =
    [25, 100, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 500_000, 2_500_000];

#[derive(Debug, Default)]
pub struct Stats {
    /// From the parsed request to the ready response.
    pub latency: Histogram,
    outcomes: [AtomicU64; 3],
    tiers: [TierStats; 4],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Redirected,
    NotFound,
    Unavailable,
}

/// Where answers come from, in the order that they are asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Memory,
    Redis,
    Table,
    Stream,
}

#[derive(Debug, Default)]
pub struct TierStats {
    pub answers: AtomicU64,
    /// One read may be for many aliases.
    pub reads: Histogram,
    pub timeouts: AtomicU64,
    pub errors: AtomicU64,
}

#[derive(Debug, Default)]
pub struct Histogram {
    buckets: [AtomicU64; BUCKET_BOUNDS_MICROS.len() + 1],
    sum_nanos: AtomicU64,
}

impl Stats {
    pub fn outcome(&self, outcome: Outcome) -> &AtomicU64 {
        &self.outcomes[outcome as usize]
    }

    pub fn tier(&self, tier: Tier) -> &TierStats {
        &self.tiers[tier as usize]
    }
}

impl Histogram {
    pub(crate) fn observe(&self, took: Duration) {
        let nanos = took.as_nanos() as u64;
        let bucket = BUCKET_BOUNDS_MICROS.iter().take_while(|&&bound| bound * 1000 < nanos).count();
        self.buckets[bucket].fetch_add(1, Relaxed);
        self.sum_nanos.fetch_add(nanos, Relaxed);
    }

    /// Each bucket's upper bound in seconds and its own count. The last bound is infinite.
    pub fn buckets(&self) -> Vec<(f64, u64)> {
        let bounds = BUCKET_BOUNDS_MICROS.iter().map(|&micros| micros as f64 / 1e6).chain([f64::INFINITY]);
        bounds.zip(self.buckets.iter().map(|count| count.load(Relaxed))).collect()
    }

    pub fn sum(&self) -> Duration {
        Duration::from_nanos(self.sum_nanos.load(Relaxed))
    }
}

impl Outcome {
    pub const ALL: [Self; 3] = [Self::Redirected, Self::NotFound, Self::Unavailable];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Redirected => "redirected",
            Self::NotFound => "not_found",
            Self::Unavailable => "unavailable",
        }
    }
}

impl Tier {
    pub const ALL: [Self; 4] = [Self::Memory, Self::Redis, Self::Table, Self::Stream];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Redis => "redis",
            Self::Table => "table",
            Self::Stream => "stream",
        }
    }
}
