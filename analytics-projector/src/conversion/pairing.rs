//! Turns one old row into facts.

use linkstone_domain::click::{Country, Device, Dimension, Values};

use crate::{
    HOUR_MS,
    counts::{Split, Tally},
    facts::fact::{Fact, Facts, Span, quarter_of},
};

/// A row splits its clicks by country and device, and apart from that by referrer. The facts keep both splits exactly,
/// by pairing them off in order. If that is a guess, this returns the end of the row's time, and else 0.
pub fn add_facts(facts: &mut Facts, tally: &Tally, is_day: bool) -> i64 {
    // Format 1 wrote whole hours. Format 2 wrote quarters of an hour, with the middle of each as its time.
    let span = match tally.starts_at_ms % HOUR_MS {
        _ if is_day => Span::Day,
        0 => Span::Hour,
        _ => Span::Quarter,
    };
    let row = Fact { link: tally.link, quarter: quarter_of(tally.starts_at_ms), span, ..Fact::default() };
    if tally.bots > 0 {
        facts.list.push(Fact { is_bot: true, clicks: tally.bots, ..row });
    }
    let mut cells = remaining(&tally.cells);
    let mut referrers = remaining(&tally.referrers);
    let mut left = tally.clicks;
    while left > 0 {
        // A damaged split runs out early, and the rest of the clicks are unknown.
        let mut clicks = left;
        let mut values = Values::default();
        let mut set = |dimension, text: &str| values[dimension] = facts.texts[dimension].number(text);
        if let Some(&(cell, count)) = cells.last() {
            let (country, initial) = cell.split_at_checked(2).unwrap_or_default();
            let device = Device::ALL.into_iter().find(|device| device.as_str().get(..1) == Some(initial));
            set(Dimension::Country, Country::parse(country.as_bytes()).as_str());
            set(Dimension::Device, device.unwrap_or(Device::Other).as_str());
            clicks = clicks.min(count);
        }
        if let Some(&(referrer, count)) = referrers.last() {
            set(Dimension::Referrer, referrer);
            clicks = clicks.min(count);
        }
        facts.list.push(Fact { clicks, values, ..row });
        left -= clicks;
        for split in [&mut cells, &mut referrers] {
            split.pop_if(|(_, count)| {
                *count -= clicks;
                *count == 0
            });
        }
    }
    let is_guess = tally.cells.len() > 1 && tally.referrers.len() > 1;
    if is_guess { span.range_ms(row.quarter).end } else { 0 }
}

fn remaining(split: &Split) -> Vec<(&str, u64)> {
    split.iter().map(|(key, &clicks)| (key.as_str(), clicks)).filter(|(_, clicks)| *clicks > 0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::counts::parse_split;

    #[test]
    fn the_facts_of_a_row_add_up_to_each_of_its_splits() {
        let tally = Tally {
            starts_at_ms: HOUR_MS + 450_000,
            clicks: 9,
            bots: 2,
            cells: parse_split(br#"{"DEm":5,"FRd":1,"ZZt":3}"#),
            referrers: parse_split(br#"{"a.example":4,"direct":5}"#),
            ..Tally::default()
        };
        let mut facts = Facts::default();
        assert_eq!(add_facts(&mut facts, &tally, false), HOUR_MS + 900_000);
        let sum = |dimension, text| -> u64 {
            let has_it = |fact: &&Fact| facts.texts[dimension].text(fact.values[dimension]) == text;
            facts.list.iter().filter(has_it).map(|fact| fact.clicks).sum()
        };
        assert_eq!(["DE", "FR", "ZZ", "unknown"].map(|it| sum(Dimension::Country, it)), [5, 1, 3, 2]);
        assert_eq!(["mobile", "desktop", "tablet"].map(|it| sum(Dimension::Device, it)), [5, 1, 3]);
        assert_eq!(["a.example", "direct"].map(|it| sum(Dimension::Referrer, it)), [4, 5]);
    }
}
