//! The rows behind the SQL views, and the lifetime totals. Both are sums of the settled facts.

use std::collections::BTreeMap;

use linkstone_domain::click::{Country, Dimension};
use linkstone_sql::{Row, Rows, Tx, row};
use uuid::Uuid;

use crate::{
    HOUR_MS, Result,
    facts::fact::{Fact, Facts},
    floor,
};

pub const COLUMNS: &str = "link_id, starts_at, clicks, bots, cells, referrers";
/// Rows are summed this many at a time, which keeps each burst of work near a millisecond.
const CHUNK_ROWS: usize = 256;

/// The clicks of one link in one hour or day.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub link: Uuid,
    pub starts_at_ms: i64,
    /// Without bots.
    pub clicks: u64,
    pub bots: u64,
    /// Clicks by country and the initial of the device class, such as `DEm`.
    pub cells: Split,
    /// Only formats 1 and 2 wrote these. They are read once, to make facts of them.
    pub referrers: Split,
}

/// Stored as a JSON object, so that plain SQL can read it.
pub type Split = BTreeMap<String, u64>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CountTable {
    /// Takes clicks that are new, so the lifetime totals grow with it.
    Hours,
    Days,
    RebuiltHours,
    /// The hours of a scratch database, which has no totals.
    ScratchHours,
}

impl Tally {
    fn key(&self) -> (u128, i64) {
        (self.link.as_u128(), self.starts_at_ms)
    }

    fn absorb(&mut self, other: &mut Self) {
        self.clicks = self.clicks.saturating_add(other.clicks);
        self.bots = self.bots.saturating_add(other.bots);
        for (sum, more) in [(&mut self.cells, &mut other.cells), (&mut self.referrers, &mut other.referrers)]
        {
            for (key, clicks) in std::mem::take(more) {
                let sum = sum.entry(key).or_default();
                *sum = sum.saturating_add(clicks);
            }
        }
    }
}

/// Sorted facts, in groups that each belong in one row.
pub fn by_row(facts: &Facts) -> impl Iterator<Item = &[Fact]> {
    facts.list.chunk_by(|a, b| a.link == b.link && a.start_ms() / HOUR_MS == b.start_ms() / HOUR_MS)
}

/// What sorted facts add to the hours.
pub fn tally(facts: &Facts) -> Vec<Tally> {
    let mut tallies = Vec::new();
    let mut cell = String::new();
    for of_row in by_row(facts) {
        let starts_at_ms = floor(of_row[0].start_ms(), HOUR_MS);
        let mut tally = Tally { link: of_row[0].link, starts_at_ms, ..Tally::default() };
        for fact in of_row {
            if fact.is_bot {
                tally.bots += fact.clicks;
                continue;
            }
            let text = |dimension| facts.texts[dimension].text(fact.values[dimension]);
            cell.clear();
            cell.push_str(Country::parse(text(Dimension::Country).as_bytes()).as_str());
            cell.extend(text(Dimension::Device).chars().next());
            tally.clicks += fact.clicks;
            match tally.cells.get_mut(&cell) {
                Some(clicks) => *clicks += fact.clicks,
                None => drop(tally.cells.insert(cell.clone(), fact.clicks)),
            }
        }
        tallies.push(tally);
    }
    tallies
}

/// Adds `tallies`, in any order and with any repeats. The caller holds the checkpoint's lock.
pub async fn add(tx: &mut Tx, table: CountTable, mut tallies: Vec<Tally>) -> Result<()> {
    tallies.sort_by_key(Tally::key);
    tallies.dedup_by(|repeat, first| {
        let is_repeat = repeat.key() == first.key();
        if is_repeat {
            first.absorb(repeat);
        }
        is_repeat
    });
    if table == CountTable::Hours {
        let total = |link: &[Tally]| row![link[0].link, link.iter().map(|tally| tally.clicks).sum::<u64>()];
        let totals: Rows = tallies.chunk_by(|a, b| a.link == b.link).map(total).collect();
        let upsert = "INSERT INTO click_totals (link_id, clicks) {rows}
            ON CONFLICT (link_id) DO UPDATE SET clicks = click_totals.clicks + excluded.clicks";
        tx.with_rows(upsert, totals).await?;
    }
    let table = match table {
        CountTable::Hours | CountTable::ScratchHours => "click_hours",
        CountTable::Days => "click_days",
        CountTable::RebuiltHours => "click_hours_rebuilt",
    };
    for tallies in tallies.chunks_mut(CHUNK_ROWS) {
        add_to_rows(tx, table, tallies).await?;
    }
    Ok(())
}

/// `tallies` are sorted and distinct.
async fn add_to_rows(tx: &mut Tx, table: &str, tallies: &mut [Tally]) -> Result<()> {
    let keys: Rows = tallies.iter().map(|tally| row![tally.link, tally.starts_at_ms]).collect();
    let select = format!(
        "SELECT {COLUMNS} FROM ({{rows}}) AS wanted CROSS JOIN {table} WHERE link_id = column1 AND starts_at = column2"
    );
    for mut stored in read(&tx.with_rows(&select, keys).await?)? {
        if let Ok(index) = tallies.binary_search_by_key(&stored.key(), Tally::key) {
            tallies[index].absorb(&mut stored);
        }
    }
    let json = |split: &Split| serde_json::to_string(split).unwrap_or_default();
    let mut rows = Rows::default();
    for tally in tallies {
        let Tally { link, starts_at_ms, clicks, bots, .. } = *tally;
        rows.push(row![link, starts_at_ms, clicks, bots, json(&tally.cells), json(&tally.referrers)]);
    }
    let upsert = format!(
        "INSERT INTO {table} ({COLUMNS}) {{rows}} ON CONFLICT (link_id, starts_at) DO UPDATE
         SET clicks = excluded.clicks, bots = excluded.bots, cells = excluded.cells, referrers = excluded.referrers"
    );
    tx.with_rows(&upsert, rows).await?;
    Ok(())
}

/// The tallies in rows of [`COLUMNS`].
pub fn read(rows: &[Row]) -> Result<Vec<Tally>> {
    let mut tallies = Vec::with_capacity(rows.len());
    for row in rows {
        tallies.push(Tally {
            link: row.get("link_id")?,
            starts_at_ms: row.get("starts_at")?,
            clicks: row.count("clicks")?,
            bots: row.count("bots")?,
            cells: parse_split(row.get::<&str>("cells")?.as_bytes()),
            referrers: parse_split(row.get::<&str>("referrers")?.as_bytes()),
        });
    }
    Ok(tallies)
}

/// A damaged split reads as empty. That must not stop the counting: `verify` finds it, and a rebuild mends it.
pub fn parse_split(json: &[u8]) -> Split {
    serde_json::from_slice(json).unwrap_or_default()
}
