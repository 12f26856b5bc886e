//! Which facts of a segment a report is about.

use std::{collections::BTreeSet, ops::Range};

use linkstone_domain::click::Dimension;
use uuid::Uuid;

use crate::{Result, facts::segment::SegmentReader};

/// A fact passes if it meets every condition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter(pub Vec<(Dimension, Condition)>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// In any letter case.
    OneOf(Vec<String>),
    NoneOf(BTreeSet<String>),
}

impl Condition {
    fn is_met_by(&self, text: &str) -> bool {
        match self {
            Self::OneOf(wanted) => wanted.iter().any(|wanted| is_same(wanted, text)),
            Self::NoneOf(unwanted) => !unwanted.contains(text),
        }
    }
}

pub(super) struct Selection {
    /// The rows of the segment from the first wanted link to the last.
    pub rows: Range<usize>,
    /// The clicks of each of those rows, or 0 for one that is not wanted.
    pub clicks: Vec<u64>,
    /// For each wanted link that the segment has: its index among the wanted, and its part of `clicks`.
    pub links: Vec<(usize, Range<usize>)>,
}

impl Filter {
    /// `links` are sorted. `None` if no fact of the segment can pass.
    pub(super) fn select(&self, segment: &SegmentReader, links: &[Uuid]) -> Result<Option<Selection>> {
        let (Some((first, _)), Some((last, _))) = (segment.links.first(), segment.links.last()) else {
            return Ok(None);
        };
        let offset = links.partition_point(|link| link < first);
        let candidates = &links[offset..links.partition_point(|link| link <= last).max(offset)];
        let mut found = Vec::new();
        for (link, rows) in &segment.links {
            if let Ok(index) = candidates.binary_search_by_key(&link.as_u128(), Uuid::as_u128) {
                found.push((offset + index, rows.clone()));
            }
        }
        let (Some((_, first)), Some((_, last))) = (found.first(), found.last()) else { return Ok(None) };
        let rows = first.start..last.end;

        let mut clicks = segment.clicks(&rows)?;
        let mut unwanted_from = 0;
        for (_, of_link) in &mut found {
            *of_link = of_link.start - rows.start..of_link.end - rows.start;
            clicks[unwanted_from..of_link.start].fill(0);
            unwanted_from = of_link.end;
        }
        for (dimension, condition) in &self.0 {
            let texts = segment.texts(*dimension);
            let passes: Vec<u64> = texts.iter().map(|text| condition.is_met_by(text).into()).collect();
            if !passes.contains(&1) {
                return Ok(None);
            }
            for (clicks, number) in clicks.iter_mut().zip(segment.numbers(*dimension, &rows, texts.len())?) {
                *clicks *= passes[number as usize];
            }
        }
        Ok(Some(Selection { rows, clicks, links: found }))
    }

    /// Whether its answer rests on how facts from before they were kept pair countries and devices with referrers.
    pub(super) fn relies_on_pairing(&self) -> bool {
        self.0
            .iter()
            .any(|(it, _)| matches!(it, Dimension::Country | Dimension::Device | Dimension::Referrer))
    }
}

fn is_same(wanted: &str, text: &str) -> bool {
    text.eq_ignore_ascii_case(wanted) || !text.is_ascii() && text.to_lowercase() == wanted.to_lowercase()
}
