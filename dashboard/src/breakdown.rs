//! Clicks by one thing, as a list of bars and as a map.

use std::{cmp::Reverse, collections::BTreeMap};

use linkstone_api_types::{ClickFigures, TopLink};
use linkstone_domain::click::{Dimension, UNKNOWN};

use crate::{drill::Drill, labels, words, world};

/// The rows that are shown before the list is unfolded.
const FIRST_ROWS: usize = 7;
const FIRST_RANKED: usize = 10;
/// Enough for every country.
const MAX_ROWS: usize = 250;
/// These come first, and the others follow in their own order.
const LEADING: [Dimension; 3] = [Dimension::Country, Dimension::Source, Dimension::Referrer];
const SHADES: f64 = 5.0;

pub(crate) struct Breakdown {
    pub id: &'static str,
    pub heading: &'static str,
    /// Whether it needs the page's whole width.
    pub is_wide: bool,
    pub first: Vec<Row>,
    pub folded: Vec<Row>,
    /// How many values have no row.
    pub left_out: u64,
    pub map: Vec<Area>,
}

pub(crate) struct Row {
    pub label: String,
    pub note: Option<String>,
    pub href: String,
    pub clicks: u64,
    /// Of all the report's clicks, in words.
    pub share: String,
    /// In percent of the first row's.
    pub width: f64,
}

pub(crate) struct Area {
    pub title: String,
    pub href: String,
    pub outline: &'static str,
    /// From 1 to 5.
    pub shade: u8,
}

impl Breakdown {
    /// One for each dimension that is being recorded.
    pub fn of_dimensions(figures: &ClickFigures, drill: &Drill) -> Vec<Self> {
        let mut known = Vec::from_iter(&figures.breakdowns.0);
        known.retain(|(_, counts)| counts.keys().any(|value| value != UNKNOWN));
        known.sort_by_key(|(dimension, _)| {
            LEADING.iter().position(|it| it == *dimension).unwrap_or(usize::MAX)
        });
        known
            .into_iter()
            .map(|(&dimension, counts)| Self::of_dimension(dimension, counts, figures.total, drill))
            .collect()
    }

    fn of_dimension(dimension: Dimension, counts: &BTreeMap<String, u64>, total: u64, drill: &Drill) -> Self {
        let described = dimension.described();
        let ranked = by_clicks(counts);
        let row = |&(value, clicks): &(&str, u64)| {
            Row::new(labels::of(dimension, value), drill.with(described.name, value), clicks)
        };
        let rows = ranked.iter().take(MAX_ROWS).map(row).collect();
        let map = if dimension == Dimension::Country { areas(&ranked, drill) } else { Vec::new() };
        Self {
            is_wide: !map.is_empty() || dimension == Dimension::Destination,
            left_out: ranked.len().saturating_sub(MAX_ROWS) as u64,
            map,
            ..Self::new(described.plural, described.heading, rows, FIRST_ROWS, total)
        }
    }

    pub fn of_tags(tags: &BTreeMap<String, u64>, total: u64, drill: &Drill) -> Self {
        let chosen = drill.query.all_filled("tag");
        let row = |(tag, clicks): (&str, u64)| {
            let is_chosen = chosen.iter().any(|it| it.to_lowercase() == tag.to_lowercase());
            let query = if is_chosen { drill.query.clone() } else { drill.query.clone().and("tag", tag) };
            Row::new(tag.to_owned(), query.url(&drill.here), clicks)
        };
        let rows = by_clicks(tags).into_iter().take(MAX_ROWS).map(row).collect();
        let left_out = tags.len().saturating_sub(MAX_ROWS) as u64;
        Self { left_out, ..Self::new("tags", "Tags", rows, FIRST_RANKED, total) }
    }

    pub fn of_links(links: &[TopLink], total: u64, href: impl Fn(&TopLink) -> String) -> Self {
        // On a phone, a host that all have in common would leave no room for the aliases.
        let first = links.first().map(|link| words::bare(&link.short_url)).unwrap_or_default();
        let host = first.split('/').next().unwrap_or_default();
        let is_common = links.iter().all(|link| words::bare(&link.short_url).split('/').next() == Some(host));
        let row = |link: &TopLink| {
            let label = words::bare(&link.short_url).split_off(if is_common { host.len() } else { 0 });
            Row { note: link.title.clone(), ..Row::new(label, href(link), link.clicks) }
        };
        Self::new("top-links", "Top links", links.iter().map(row).collect(), FIRST_RANKED, total)
    }

    /// `rows` have the most clicks first.
    fn new(id: &'static str, heading: &'static str, mut rows: Vec<Row>, shown: usize, total: u64) -> Self {
        let most = rows.first().map_or(1, |row| row.clicks.max(1));
        for row in &mut rows {
            row.width = 100.0 * row.clicks as f64 / most as f64;
            let percent = 100.0 * row.clicks as f64 / total.max(1) as f64;
            row.share = if percent < 1.0 { "<1%".to_owned() } else { format!("{percent:.0}%") };
        }
        // Folding one row away would save no room.
        let folded = if rows.len() > shown + 1 { rows.split_off(shown) } else { Vec::new() };
        Self { id, heading, is_wide: false, first: rows, folded, left_out: 0, map: Vec::new() }
    }
}

impl Row {
    fn new(label: String, href: String, clicks: u64) -> Self {
        Self { label, note: None, href, clicks, share: String::new(), width: 0.0 }
    }
}

pub(crate) fn by_clicks(counts: &BTreeMap<String, u64>) -> Vec<(&str, u64)> {
    let mut ranked = Vec::from_iter(counts.iter().map(|(name, clicks)| (name.as_str(), *clicks)));
    ranked.sort_by_key(|(_, clicks)| Reverse(*clicks));
    ranked
}

fn areas(ranked: &[(&str, u64)], drill: &Drill) -> Vec<Area> {
    let known: Vec<_> =
        ranked.iter().filter_map(|&(code, clicks)| Some((code, world::country(code)?, clicks))).collect();
    let most = known.first().map_or(1, |(.., clicks)| *clicks);
    let area = |(code, country, clicks): (&str, &world::Country, u64)| Area {
        title: format!("{}: {}", country.name, words::count(clicks, "click")),
        href: drill.with(Dimension::Country.name(), code),
        outline: country.outline,
        // One country usually has most of the clicks. The root keeps the others apart.
        shade: (SHADES * (clicks as f64 / most as f64).sqrt()).ceil() as u8,
    };
    let mut areas: Vec<_> = known.into_iter().map(area).collect();
    // Small shapes come last, so that no neighbour covers a dot.
    areas.sort_by_key(|area| Reverse(area.outline.len()));
    areas
}

#[cfg(test)]
mod tests {
    use linkstone_analytics_projector::Zone;

    use super::*;
    use crate::form::Form;

    #[test]
    fn every_country_has_a_row_and_a_known_one_an_area() {
        let codes = ["DE", "FR", "SG", "US", "BR", "JP", "NG", "IN", "ZZ"];
        let counts = codes
            .into_iter()
            .zip([400, 100, 1, 8, 7, 6, 5, 4, 469])
            .map(|(code, n)| (code.into(), n))
            .collect();
        let drill = Drill::new("/-/overview".into(), &Form::parse(b"os=ios&other=1"), &[], "7d", Zone::UTC);
        let countries = Breakdown::of_dimension(Dimension::Country, &counts, 1000, &drill);
        let rows = Vec::from_iter(
            countries.first.iter().chain(&countries.folded).map(|row| (&*row.label, &*row.share)),
        );
        assert_eq!(
            (rows.len(), &rows[..2], rows[8]),
            (9, &[("Unknown", "47%"), ("Germany", "40%")][..], ("Singapore", "<1%"))
        );
        assert_eq!(countries.first[1].href, "/-/overview?os=ios&country=DE");
        let shade =
            |name| countries.map.iter().find(|area| area.title.starts_with(name)).map(|area| area.shade);
        assert_eq!(
            ["Germany", "France", "Singapore", "Unknown"].map(shade),
            [Some(5), Some(3), Some(1), None]
        );
    }
}
