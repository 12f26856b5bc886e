//! What owners read. The cost follows the length of the range, not the number of clicks or links.

use std::collections::{BTreeMap, HashMap};

use chrono_tz::Tz;
use linkstone_domain::Time;
use linkstone_sql::sql;
use serde::Serialize;
use uuid::Uuid;

use crate::{
    Analytics, Bucket, DAY_MS, Range, Result,
    aggregates::{self, COLUMNS},
    buckets,
    checkpoint::ClickCheckpoint,
    runs::Unsettled,
    tally::{self, Cell, Split, Tally},
};

/// Bounds the pages of unsettled runs that are in memory at once.
const TOTALS_CHUNK_LINKS: usize = 256;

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

impl Analytics {
    pub async fn report(&self, link: Uuid, range: Range, bucket: Bucket, tz: Tz) -> Result<Report> {
        let edges = buckets::edges(range, bucket, tz, self.clock.agreed().await?)?;
        let (from_ms, to_ms) = (edges[0].timestamp_millis(), edges[edges.len() - 1].timestamp_millis());
        let select = |table, margin_ms| {
            let select = format!(
                "SELECT {COLUMNS} FROM {table} WHERE link_id = $1 AND starts_at >= $2 AND starts_at < $3"
            );
            sql(select).bind(link).bind(from_ms - margin_ms).bind(to_ms + margin_ms)
        };
        // One snapshot, because counts move from runs to hours to days.
        let mut tx = self.db.snapshot().await?;
        let fresh_as_of = ClickCheckpoint::read_in(&mut tx).await?.fresh_as_of;
        let unsettled = Unsettled::fetch(&mut tx, &[link]).await?;
        let hours = tx.fetch(select("click_hours", 0)).await?;
        let days = tx.fetch(select("click_days", DAY_MS)).await?;
        tx.commit().await?;

        let mut tallies = unsettled.tallies()?;
        tallies.append(&mut aggregates::read(&hours)?);
        // A UTC day cannot be split any more. It counts for the local day of the same date.
        for day in aggregates::read(&days)? {
            let date = Time::from_timestamp_millis(day.starts_at_ms).unwrap_or_default().date_naive();
            tallies.push(Tally { starts_at_ms: buckets::start_of_day(date, tz).timestamp_millis(), ..day });
        }
        tallies.retain(|tally| (from_ms..to_ms).contains(&tally.starts_at_ms));
        Ok(Report { fresh_as_of, ..add_up(&tallies, &edges) })
    }

    /// Lifetime clicks without bots. A link that has had no visit may be absent.
    pub async fn totals(&self, links: &[Uuid]) -> Result<HashMap<Uuid, u64>> {
        let mut links = links.to_vec();
        links.sort_unstable();
        links.dedup();
        let mut tx = self.db.snapshot().await?;
        let select = sql("SELECT link_id, clicks FROM click_totals WHERE link_id IN ($1)");
        let mut totals = HashMap::new();
        for row in tx.fetch(select.bind_list(links.iter().copied())).await? {
            totals.insert(row.get("link_id")?, row.count("clicks")?);
        }
        for links in links.chunks(TOTALS_CHUNK_LINKS) {
            for tally in Unsettled::fetch(&mut tx, links).await?.tallies()? {
                *totals.entry(tally.link).or_default() += tally.clicks;
            }
        }
        tx.commit().await?;
        Ok(totals)
    }
}

/// Every tally starts between the first and the last edge.
fn add_up(tallies: &[Tally], edges: &[Time]) -> Report {
    let buckets = edges[..edges.len() - 1].iter().map(|&start| BucketCount { start, clicks: 0 }).collect();
    let mut report = Report { buckets, ..Report::default() };
    let mut cells = foldhash::HashMap::<Cell, u64>::default();
    let mut referrers = foldhash::HashMap::<&[u8], u64>::default();
    for tally in tallies {
        let following = edges.partition_point(|edge| edge.timestamp_millis() <= tally.starts_at_ms);
        report.buckets[following - 1].clicks += tally.clicks;
        report.total += tally.clicks;
        report.bots += tally.bots;
        tally::cells(tally.cells).for_each(|(cell, clicks)| *cells.entry(cell).or_default() += clicks);
        tally::entries(tally.referrers)
            .for_each(|(host, clicks)| *referrers.entry(host).or_default() += clicks);
    }
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    for ([country @ .., device], clicks) in cells {
        *report.countries.entry(text(&country)).or_default() += clicks;
        *report.devices.entry(tally::device_name(device).to_owned()).or_default() += clicks;
    }
    report.referrers =
        Split::largest(referrers).into_iter().map(|(host, clicks)| (text(host), clicks)).collect();
    report
}
