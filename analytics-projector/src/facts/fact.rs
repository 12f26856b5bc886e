//! Facts in memory.

use std::{cmp::Reverse, ops::Range};

use foldhash::HashMap;
use linkstone_domain::click::{
    Click, Dictionaries, Dimension, OTHER, Renumbering, UNKNOWN, Values, VisitorHash,
};
use uuid::Uuid;

use crate::{DAY_MS, HOUR_MS};

/// Clicks are dated by the quarter of an hour, because every time zone's midnight falls on one.
pub const QUARTER_MS: i64 = HOUR_MS / 4;
pub const DAY_QUARTERS: u32 = 96;
/// A layer holds the facts of one period. So a report on last week does not read last year.
pub const PERIOD_QUARTERS: u32 = 14 * DAY_QUARTERS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fact {
    pub link: Uuid,
    /// When its span starts, in quarters of an hour since 1970.
    pub quarter: u32,
    pub span: Span,
    pub is_bot: bool,
    pub clicks: u64,
    pub visitor: Option<VisitorHash>,
    /// Takes the hash's place in a rollup: how many people had their first visit of the day to this link here.
    pub first_visits: Option<u32>,
    pub values: Values,
}

/// How exactly the time of a fact is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Span {
    #[default]
    Quarter,
    /// Format 1 counted whole hours.
    Hour,
    /// A UTC day, after a rollup.
    Day,
}

#[derive(Default)]
pub struct Facts {
    pub list: Vec<Fact>,
    pub texts: Dictionaries,
}

impl Span {
    /// In the order of their numbers in a segment.
    pub const ALL: [Self; 3] = [Self::Quarter, Self::Hour, Self::Day];

    pub fn range_ms(self, quarter: u32) -> Range<i64> {
        let start_ms = i64::from(quarter) * QUARTER_MS;
        let length_ms = match self {
            Self::Quarter => QUARTER_MS,
            Self::Hour => HOUR_MS,
            Self::Day => DAY_MS,
        };
        start_ms..start_ms + length_ms
    }
}

pub fn quarter_of(time_ms: i64) -> u32 {
    (time_ms / QUARTER_MS).clamp(0, i32::MAX.into()) as u32
}

pub fn period_of(time_ms: i64) -> u32 {
    quarter_of(time_ms) / PERIOD_QUARTERS
}

impl Fact {
    pub fn start_ms(&self) -> i64 {
        i64::from(self.quarter) * QUARTER_MS
    }

    pub fn period(&self) -> u32 {
        self.quarter / PERIOD_QUARTERS
    }

    fn place(&self) -> (u32, u128, u32) {
        (self.period(), self.link.as_u128(), self.quarter)
    }

    /// Two facts in one place that agree in this can become one.
    fn kind(&self) -> impl Ord {
        (self.visitor, self.span, self.is_bot, self.first_visits.is_some(), &self.values)
    }
}

impl Facts {
    /// `texts` are those of the batch that carries the clicks.
    pub fn add_clicks<'a>(&mut self, clicks: impl Iterator<Item = &'a Click>, texts: &Dictionaries) {
        let mut renumbering = Renumbering::new(texts, &mut self.texts);
        self.list.extend(clicks.map(|click| Fact {
            link: click.link,
            quarter: quarter_of(click.at_ms),
            span: Span::Quarter,
            is_bot: click.is_bot,
            clicks: 1,
            visitor: click.visitor,
            first_visits: None,
            values: renumbering.values(&click.values),
        }));
    }

    /// By period, link and time. It is quick where long stretches are in order already.
    pub fn sort(&mut self) {
        self.list.sort_by(|a, b| a.place().cmp(&b.place()).then_with(|| a.kind().cmp(&b.kind())));
    }

    /// Sorts the facts, bounds their values, and combines those that are alike.
    pub fn tidy(&mut self) {
        self.sort();
        for group in self.list.chunk_by_mut(|a, b| a.place() == b.place()) {
            if bound_values(group, &mut self.texts) {
                group.sort_by(|a, b| a.kind().cmp(&b.kind()));
            }
        }
        self.combine();
    }

    /// Makes one fact of neighbours that are alike.
    pub fn combine(&mut self) {
        self.list.dedup_by(|next, kept| {
            if next.place() != kept.place() || next.kind().cmp(&kept.kind()).is_ne() {
                return false;
            }
            kept.clicks = kept.clicks.saturating_add(next.clicks);
            if let (Some(sum), Some(more)) = (&mut kept.first_visits, next.first_visits) {
                *sum = sum.saturating_add(more);
            }
            true
        });
    }
}

/// Moves the rare values of one link and time to `other`. Returns whether there were any.
fn bound_values(group: &mut [Fact], texts: &mut Dictionaries) -> bool {
    const LOWEST_BOUND: usize = 100;
    if group.len() <= LOWEST_BOUND {
        return false;
    }
    let mut has_changed = false;
    for &dimension in Dimension::ALL {
        let dictionary = &mut texts[dimension];
        if group.len().min(dictionary.known_texts().len()) <= dimension.described().max_values {
            continue;
        }
        // Only people's clicks count, so that bots cannot push out a value that a report would show.
        let mut clicks = HashMap::<u32, u64>::default();
        for fact in group.iter() {
            *clicks.entry(fact.values[dimension]).or_default() += if fact.is_bot { 0 } else { fact.clicks };
        }
        let counts = clicks.iter().map(|(&number, &clicks)| (number, dictionary.text(number), clicks));
        let rare: foldhash::HashSet<u32> = rare_values(dimension, counts).into_iter().collect();
        if rare.is_empty() {
            continue;
        }
        let other = dictionary.number(OTHER);
        for fact in group.iter_mut().filter(|fact| rare.contains(&fact.values[dimension])) {
            fact.values[dimension] = other;
        }
        has_changed = true;
    }
    has_changed
}

/// Of values with a key, a text and their clicks: the keys of those that are beyond the dimension's bound.
pub fn rare_values<'a, K>(dimension: Dimension, counts: impl Iterator<Item = (K, &'a str, u64)>) -> Vec<K> {
    let described = dimension.described();
    let mut named: Vec<_> = counts.filter(|(_, text, _)| ![OTHER, UNKNOWN].contains(text)).collect();
    if named.len() <= described.max_values {
        return Vec::new();
    }
    named.select_nth_unstable_by_key(described.max_values, |&(_, text, clicks)| {
        (text != described.unstated, Reverse(clicks), text)
    });
    named.drain(described.max_values..).map(|(key, ..)| key).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_values_become_other_for_their_own_link_alone_and_no_click_is_lost() {
        let mut facts = Facts::default();
        let mut add = |link, referrer: &str, clicks, is_bot| {
            let mut fact = Fact { link: Uuid::from_u128(link), clicks, is_bot, ..Fact::default() };
            fact.values[Dimension::Referrer] = facts.texts[Dimension::Referrer].number(referrer);
            facts.list.push(fact);
        };
        (1..=500).for_each(|n| add(1, &format!("h{n}.example"), n, false));
        (1..=500).for_each(|n| add(1, &format!("bot{n}.example"), 1000, true));
        add(1, "direct", 1, false);
        add(2, "h1.example", 1, false);
        facts.tidy();

        let texts = &facts.texts[Dimension::Referrer];
        let people = facts.list.iter().filter(|fact| !fact.is_bot);
        let kept: Vec<_> = people
            .map(|fact| (fact.link.as_u128(), texts.text(fact.values[Dimension::Referrer]), fact.clicks))
            .collect();
        assert_eq!((kept.len(), facts.list.len()), (102, 103));
        for expected in
            [(1, "direct", 1), (1, "h402.example", 402), (1, "other", 401 * 402 / 2), (2, "h1.example", 1)]
        {
            assert!(kept.contains(&expected), "{expected:?}");
        }
    }
}
