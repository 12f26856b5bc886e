//! Which bucket of a report a fact belongs to.

use std::ops::Range;

use linkstone_domain::Time;

use super::{buckets, zone::Zone};
use crate::{DAY_MS, facts::fact::Span};

pub struct Timeline {
    zone: Zone,
    /// The start of each bucket and the end of the last. The first `previous` buckets lie before the range.
    pub edges_ms: Vec<i64>,
    pub previous: usize,
    /// As far into the last bucket before the range as now is into the range's last.
    pub so_far_end_ms: i64,
}

impl Timeline {
    pub fn new(previous: &[Time], edges: &[Time], zone: Zone, now: Time) -> Self {
        let so_far_end_ms = match (previous.last(), edges) {
            (Some(start_before), [.., start, end]) if now < *end => {
                (*start_before + (now - start)).timestamp_millis()
            }
            _ => i64::MAX,
        };
        let edges_ms = previous.iter().chain(edges).map(Time::timestamp_millis).collect();
        Self { zone, edges_ms, previous: previous.len(), so_far_end_ms }
    }

    pub fn bucket_count(&self) -> usize {
        self.edges_ms.len() - 1
    }

    /// No fact that starts outside this matters.
    pub fn reach_ms(&self) -> Range<i64> {
        self.edges_ms[0] - DAY_MS..self.edges_ms[self.bucket_count()] + DAY_MS
    }

    /// A span cannot be split, so it counts where it starts. A UTC day counts for the local day of the same date.
    pub fn bucket_of(&self, quarter: u32, span: Span) -> Option<usize> {
        let mut at_ms = span.range_ms(quarter).start;
        if span == Span::Day {
            at_ms = buckets::start_of_day(time(at_ms).date_naive(), self.zone).timestamp_millis();
        }
        let bucket = self.edges_ms.partition_point(|edge| *edge <= at_ms).checked_sub(1)?;
        (bucket < self.bucket_count()).then_some(bucket)
    }

    /// Whether one of the range's buckets starts or ends within this time.
    pub fn has_edge_in(&self, time_ms: &Range<i64>) -> bool {
        let edges = &self.edges_ms[self.previous..];
        let next = edges.get(edges.partition_point(|edge| *edge <= time_ms.start));
        next.is_some_and(|edge| *edge < time_ms.end)
    }
}

pub fn time(ms: i64) -> Time {
    Time::from_timestamp_millis(ms).unwrap_or_default()
}
