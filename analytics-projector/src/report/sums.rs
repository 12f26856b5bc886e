//! The figures of a report while they are being added up.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use linkstone_domain::{
    Time,
    click::{ByDimension, Dimension, OTHER},
};

use super::{
    filter::Selection,
    timeline::{Timeline, time},
    visitors::Visitors,
};
use crate::{
    Result,
    facts::{
        fact::{DAY_QUARTERS, PERIOD_QUARTERS, Span, rare_values},
        segment::{SegmentReader, damaged},
    },
};

/// With more values of a dimension than this in memory, the rare ones become `other`.
const MAX_VALUES: usize = 100_000;

/// Every figure is for the range. The buckets and each breakdown add up to `total`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub total: u64,
    pub bots: u64,
    pub visitors: u64,
    /// Clicks from when visitors were not counted. They add nothing to `visitors`.
    pub clicks_without_visitors: u64,
    /// Before this time, `visitors` adds up each link's visitors of each UTC day.
    pub visitors_summed_before: Option<Time>,
    /// Every click that a running node served before this time is included. `None` until a projector has run.
    pub fresh_as_of: Option<Time>,
    pub buckets: Vec<BucketCount>,
    pub breakdowns: ByDimension<BTreeMap<String, u64>>,
    /// The buckets before the range, if they were asked for.
    pub previous: Vec<BucketCount>,
    /// Their clicks in as much time as has passed of the range.
    pub previous_so_far: u64,
    /// Before this time, some clicks are known too coarsely for the buckets or the filter.
    pub approximate_before: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BucketCount {
    pub start: Time,
    pub clicks: u64,
    pub visitors: u64,
}

pub(super) struct Sums {
    timeline: Arc<Timeline>,
    /// For each period that has been met, a slot for each span and quarter of it.
    slots: HashMap<u32, Vec<Slot>>,
    /// For each bucket.
    visitors: Vec<Visitors>,
    precision: u8,
    bots: u64,
    clicks_without_visitors: u64,
    last_summed_quarter: Option<u32>,
    by_value: ByDimension<HashMap<String, u64>>,
    /// Clicks in the range by the index of their link. An index may repeat.
    pub by_link: Vec<(usize, u64)>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    clicks: u64,
    bucket: Placed,
}

/// Finding a bucket can take a time zone's rules, so it is done once for a slot.
#[derive(Clone, Copy, Default)]
enum Placed {
    #[default]
    NotYet,
    Outside,
    In(u32),
}

impl Sums {
    pub fn new(timeline: Arc<Timeline>, precision: u8) -> Self {
        Self {
            visitors: vec![Visitors::new(precision); timeline.bucket_count()],
            timeline,
            precision,
            slots: HashMap::default(),
            bots: 0,
            clicks_without_visitors: 0,
            last_summed_quarter: None,
            by_value: ByDimension::default(),
            by_link: Vec::new(),
        }
    }

    pub fn add(&mut self, segment: &SegmentReader, mut selection: Selection) -> Result<()> {
        self.add_to_buckets(segment, &mut selection)?;
        let Selection { rows, clicks, links } = selection;
        let sums = links.into_iter().map(|(link, rows)| (link, clicks[rows].iter().sum()));
        self.by_link.extend(sums.filter(|(_, clicks)| *clicks > 0));
        let counted = rows_with_clicks(&clicks);
        if counted.is_empty() {
            return Ok(());
        }
        let weights: Vec<u64> = counted.iter().map(|&row| clicks[row as usize]).collect();
        for &dimension in Dimension::ALL {
            let texts = segment.texts(dimension);
            let numbers = segment.numbers(dimension, &rows, texts.len())?;
            let mut by_number = vec![0; texts.len()];
            for (&row, clicks) in counted.iter().zip(&weights) {
                by_number[numbers[row as usize] as usize] += clicks;
            }
            for (text, clicks) in texts.into_iter().zip(by_number) {
                self.add_to_value(dimension, text, clicks);
            }
        }
        Ok(())
    }

    /// Leaves in the selection only the clicks of people in the range.
    fn add_to_buckets(&mut self, segment: &SegmentReader, selection: &mut Selection) -> Result<()> {
        let columns = segment.columns(&selection.rows)?;
        let Some(&any_quarter) = columns.quarters.first() else { return Ok(()) };
        let period = any_quarter as u32 / PERIOD_QUARTERS;
        let slots = self.slots.entry(period).or_insert_with(empty_slots);
        for row in rows_with_clicks(&selection.clicks) {
            let row = row as usize;
            let selected = &mut selection.clicks[row];
            let clicks = std::mem::take(selected);
            let quarter = columns.quarters[row] as u32;
            let span = columns.span(row);
            let in_period = quarter.wrapping_sub(period * PERIOD_QUARTERS);
            if in_period >= PERIOD_QUARTERS {
                return Err(damaged("its facts are of several periods"));
            }
            let slot = &mut slots[(span as u32 * PERIOD_QUARTERS + in_period) as usize];
            if let Placed::NotYet = slot.bucket {
                let bucket = self.timeline.bucket_of(quarter, span);
                slot.bucket = bucket.map_or(Placed::Outside, |bucket| Placed::In(bucket as u32));
            }
            let is_bot = columns.is_bot[row];
            slot.clicks += if is_bot { 0 } else { clicks };
            let Placed::In(bucket) = slot.bucket else { continue };
            let is_in_range = bucket as usize >= self.timeline.previous;
            if is_bot {
                self.bots += if is_in_range { clicks } else { 0 };
                continue;
            }
            let visitors = &mut self.visitors[bucket as usize];
            if let Some(visitor) = columns.visitor(row) {
                visitors.add(quarter / DAY_QUARTERS, visitor);
            } else if let Some(first_visits) = columns.first_visits(row) {
                visitors.summed += u64::from(first_visits);
                if is_in_range {
                    self.last_summed_quarter = self.last_summed_quarter.max(Some(quarter));
                }
            } else if is_in_range {
                self.clicks_without_visitors += clicks;
            }
            *selected = if is_in_range { clicks } else { 0 };
        }
        Ok(())
    }

    fn add_to_value(&mut self, dimension: Dimension, text: &str, clicks: u64) {
        if clicks == 0 {
            return;
        }
        let by_value = &mut self.by_value[dimension];
        if let Some(sum) = by_value.get_mut(text) {
            *sum += clicks;
            return;
        }
        by_value.insert(text.to_owned(), clicks);
        if by_value.len() > MAX_VALUES {
            keep_frequent(dimension, by_value);
        }
    }

    /// Takes in what another worker has added up for the same report.
    pub fn absorb(&mut self, other: Self) {
        for (period, more) in other.slots {
            let slots = self.slots.entry(period).or_insert_with(empty_slots);
            slots.iter_mut().zip(more).for_each(|(slot, more)| slot.clicks += more.clicks);
        }
        self.visitors.iter_mut().zip(&other.visitors).for_each(|(visitors, more)| visitors.absorb(more));
        self.bots += other.bots;
        self.clicks_without_visitors += other.clicks_without_visitors;
        self.last_summed_quarter = self.last_summed_quarter.max(other.last_summed_quarter);
        for (dimension, by_value) in other.by_value.iter() {
            by_value.iter().for_each(|(text, &clicks)| self.add_to_value(dimension, text, clicks));
        }
    }

    pub fn finish(mut self) -> Report {
        let timeline = &self.timeline;
        let mut report = Report::default();
        let mut by_bucket = vec![0; timeline.bucket_count()];
        for (period, slots) in &self.slots {
            for (index, slot) in (0..).zip(slots).filter(|(_, slot)| slot.clicks > 0) {
                let span = Span::ALL[(index / PERIOD_QUARTERS) as usize];
                let quarter = period * PERIOD_QUARTERS + index % PERIOD_QUARTERS;
                let time_ms = span.range_ms(quarter);
                if timeline.has_edge_in(&time_ms) {
                    report.approximate_before = report.approximate_before.max(Some(time(time_ms.end)));
                }
                let Some(bucket) = timeline.bucket_of(quarter, span) else { continue };
                by_bucket[bucket] += slot.clicks;
                if bucket < timeline.previous && time_ms.start <= timeline.so_far_end_ms {
                    report.previous_so_far += slot.clicks;
                }
            }
        }
        let mut everyone = Visitors::new(self.precision);
        for (bucket, (clicks, visitors)) in by_bucket.into_iter().zip(&self.visitors).enumerate() {
            // An estimate can be a little high, but nobody visits without a click.
            let count = BucketCount {
                start: time(timeline.edges_ms[bucket]),
                clicks,
                visitors: visitors.count().min(clicks),
            };
            if bucket < timeline.previous {
                report.previous.push(count);
            } else {
                report.buckets.push(count);
                report.total += clicks;
                everyone.absorb(visitors);
            }
        }
        report.visitors = everyone.count().min(report.total);
        report.visitors_summed_before = self.last_summed_quarter.map(|day| time(Span::Day.range_ms(day).end));
        report.bots = self.bots;
        report.clicks_without_visitors = self.clicks_without_visitors;
        for &dimension in Dimension::ALL {
            keep_frequent(dimension, &mut self.by_value[dimension]);
            report.breakdowns[dimension] = self.by_value[dimension].drain().collect();
        }
        report
    }
}

/// It has no branch, since a filter makes the rows that pass hard to predict.
fn rows_with_clicks(clicks: &[u64]) -> Vec<u32> {
    let mut rows = vec![0; clicks.len()];
    let mut count = 0;
    for (row, &clicks) in (0..).zip(clicks) {
        rows[count] = row;
        count += usize::from(clicks > 0);
    }
    rows.truncate(count);
    rows
}

fn empty_slots() -> Vec<Slot> {
    vec![Slot::default(); Span::ALL.len() * PERIOD_QUARTERS as usize]
}

fn keep_frequent(dimension: Dimension, by_value: &mut HashMap<String, u64>) {
    let counts = by_value.iter().map(|(text, &clicks)| (text, text.as_str(), clicks));
    let rare: Vec<String> = rare_values(dimension, counts).into_iter().cloned().collect();
    let clicks: u64 = rare.iter().filter_map(|text| by_value.remove(text)).sum();
    if clicks > 0 {
        *by_value.entry(OTHER.to_owned()).or_default() += clicks;
    }
}
