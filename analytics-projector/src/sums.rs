//! The figures of a report while they are being added up, whatever they are read from.

use std::{collections::BTreeMap, ops::Range};

use foldhash::HashMap;
use linkstone_domain::Time;
use serde::Serialize;

use crate::{
    DAY_MS, buckets,
    span::Span,
    tally::{self, Split, Tally},
    zone::Zone,
};

/// With more hosts than this in memory, the rare ones become `other`.
const MAX_HOSTS: usize = 100_000;

/// Every figure is for the range. The buckets, countries, devices and referrers each add up to `total`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    pub total: u64,
    pub bots: u64,
    /// Every click that a running node served before this time is included. `None` until a projector has run.
    pub fresh_as_of: Option<Time>,
    pub buckets: Vec<BucketCount>,
    pub countries: BTreeMap<String, u64>,
    pub devices: BTreeMap<String, u64>,
    pub referrers: BTreeMap<String, u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct BucketCount {
    pub start: Time,
    pub clicks: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    pub report: Report,
    /// The buckets before the range, if they were asked for.
    pub previous: Vec<BucketCount>,
    /// Their clicks in as much time as has passed of the range.
    pub previous_so_far: u64,
    /// Before this time, some clicks are known only by a day or an hour that does not lie within one bucket.
    pub approximate_before: Option<Time>,
}

pub struct Sums {
    zone: Zone,
    /// The start of each bucket and the end of the last. The first `previous` buckets lie before the range.
    edges_ms: Vec<i64>,
    previous: usize,
    by_bucket: Vec<u64>,
    /// As far into the last bucket before the range as now is into the range's last.
    so_far_end_ms: i64,
    previous_so_far: u64,
    pub bots: u64,
    /// By [`tally::cell_number`], with room for any 12 bits.
    pub by_cell: Box<[u64; 1 << 12]>,
    by_host: HashMap<Vec<u8>, u64>,
    approximate_before_ms: Option<i64>,
}

impl Sums {
    pub fn new(previous: &[Time], edges: &[Time], zone: Zone, now: Time) -> Self {
        let edges_ms: Vec<_> = previous.iter().chain(edges).map(Time::timestamp_millis).collect();
        let so_far_end_ms = match (previous.last(), edges) {
            (Some(start_before), [.., start, end]) if now < *end => {
                (*start_before + (now - start)).timestamp_millis()
            }
            _ => i64::MAX,
        };
        Self {
            so_far_end_ms,
            previous_so_far: 0,
            zone,
            previous: previous.len(),
            by_bucket: vec![0; edges_ms.len() - 1],
            edges_ms,
            bots: 0,
            by_cell: Box::new([0; _]),
            by_host: HashMap::default(),
            approximate_before_ms: None,
        }
    }

    /// No tally that is dated outside this matters.
    pub fn reach_ms(&self) -> Range<i64> {
        self.edges_ms[0] - DAY_MS..self.edges_ms[self.by_bucket.len()] + DAY_MS
    }

    pub fn is_in_range(&self, span: Span) -> bool {
        self.bucket_of(span).is_some_and(|bucket| bucket >= self.previous)
    }

    /// Returns its clicks if it is in the range, and else 0.
    pub fn add(&mut self, tally: &Tally, span: Span) -> u64 {
        self.add_to_bucket(span, tally.clicks);
        if !self.is_in_range(span) {
            return 0;
        }
        self.bots += tally.bots;
        for (cell, clicks) in tally::cells(tally.cells) {
            self.by_cell[usize::from(tally::cell_number(cell))] += clicks;
        }
        tally::entries(tally.referrers).for_each(|(host, clicks)| self.add_referrer(host, clicks));
        tally.clicks
    }

    pub fn add_to_bucket(&mut self, span: Span, clicks: u64) {
        if clicks == 0 {
            return;
        }
        if let Some(bucket) = self.bucket_of(span) {
            self.by_bucket[bucket] += clicks;
            if bucket < self.previous && span.range_ms().start <= self.so_far_end_ms {
                self.previous_so_far += clicks;
            }
        }
        let (Range { start, end }, edges) = (span.range_ms(), &self.edges_ms[self.previous..]);
        if edges.get(edges.partition_point(|edge| *edge <= start)).is_some_and(|edge| *edge < end) {
            self.approximate_before_ms = self.approximate_before_ms.max(Some(end));
        }
    }

    pub fn add_referrer(&mut self, host: &[u8], clicks: u64) {
        if let Some(count) = self.by_host.get_mut(host) {
            *count += clicks;
        } else if clicks > 0 {
            self.by_host.insert(host.to_vec(), clicks);
            if self.by_host.len() > MAX_HOSTS {
                self.by_host = self.frequent_hosts().map(|(host, clicks)| (host.to_vec(), clicks)).collect();
            }
        }
    }

    pub fn finish(self, fresh_as_of: Option<Time>) -> Summary {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let bucket = |(&start_ms, &clicks)| BucketCount { start: time(start_ms), clicks };
        let mut previous: Vec<_> = self.edges_ms.iter().zip(&self.by_bucket).map(bucket).collect();
        let buckets = previous.split_off(self.previous);
        let mut report = Report {
            total: buckets.iter().map(|bucket| bucket.clicks).sum(),
            bots: self.bots,
            fresh_as_of,
            buckets,
            referrers: self.frequent_hosts().map(|(host, clicks)| (text(host), clicks)).collect(),
            ..Report::default()
        };
        for (number, &clicks) in self.by_cell.iter().enumerate().filter(|(_, clicks)| **clicks > 0) {
            let [country @ .., device] = tally::cell_of_number(number);
            *report.countries.entry(text(&country)).or_default() += clicks;
            *report.devices.entry(tally::device_name(device).to_owned()).or_default() += clicks;
        }
        Summary {
            report,
            previous,
            previous_so_far: self.previous_so_far,
            approximate_before: self.approximate_before_ms.map(time),
        }
    }

    fn frequent_hosts(&self) -> impl Iterator<Item = (&[u8], u64)> {
        Split::largest(self.by_host.iter().map(|(host, &clicks)| (&host[..], clicks))).into_iter()
    }

    /// A span cannot be split, so it counts where it starts. A UTC day counts for the local day of the same date.
    fn bucket_of(&self, span: Span) -> Option<usize> {
        let at_ms = match span {
            Span::Day(start_ms) => {
                buckets::start_of_day(time(start_ms).date_naive(), self.zone).timestamp_millis()
            }
            Span::Hour(start_ms) | Span::Quarter(start_ms) => start_ms,
        };
        let bucket = self.edges_ms.partition_point(|edge| *edge <= at_ms).checked_sub(1)?;
        (bucket < self.by_bucket.len()).then_some(bucket)
    }
}

fn time(ms: i64) -> Time {
    Time::from_timestamp_millis(ms).unwrap_or_default()
}
