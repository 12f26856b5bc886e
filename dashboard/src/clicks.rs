//! Clicks over a chosen period, of one link or of many, for a page and as CSV.

use std::{cmp::Reverse, collections::BTreeMap};

use axum::{extract::State, response::Response};
use chrono::{TimeDelta, Utc};
use linkstone_api::Service;
use linkstone_api_types::{BucketView, ClickFigures};
use linkstone_domain::Time;
use linkstone_service_core::{Caller, Problem};
use uuid::Uuid;

use crate::{
    App,
    chart::{Chart, Point},
    extract::Id,
    failure::PageResult,
    form::Form,
    page::{PageContext, attachment},
    period::Period,
    words,
};

const MAX_BREAKDOWN_ROWS: usize = 7;
/// Figures older than this are pointed out.
const STALE_AFTER: TimeDelta = TimeDelta::minutes(2);

pub(crate) struct Clicks {
    pub total: u64,
    pub bots: u64,
    pub fresh_as_of: Option<Time>,
    pub approximate_before: Option<Time>,
    pub chart: Chart,
    pub breakdowns: [(&'static str, Vec<Share>); 3],
}

pub(crate) struct Share {
    pub label: String,
    /// Whether the label is a country's code, which the script replaces with its name.
    pub is_country: bool,
    pub clicks: u64,
    /// Of the largest count.
    pub percent: f64,
}

/// Every figure of the period, one to a row.
pub(crate) async fn download(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    query: Form,
) -> PageResult {
    let caller = page.caller()?;
    let period = Period::chosen(&query, page.zone);
    let query = period.query();
    let (link, figures) = tokio::try_join!(
        service.queries.get_link(caller, id),
        service.queries.link_clicks(caller, id, &query)
    )?;
    csv_file(&format!("{}-clicks.csv", link.alias), period.csv_rows(&figures))
}

/// What a figure is by, its value, and its clicks.
pub(crate) type CsvRow = (&'static str, String, u64);

pub(crate) fn csv_file(name: &str, rows: Vec<CsvRow>) -> PageResult<Response> {
    let mut csv = csv::WriterBuilder::new().terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    csv.write_record(["by", "value", "clicks"]).map_err(Problem::unavailable)?;
    for (by, value, clicks) in rows {
        csv.serialize((by, as_text(value), clicks)).map_err(Problem::unavailable)?;
    }
    Ok(attachment(name, "text/csv; charset=utf-8", csv.into_inner().map_err(Problem::unavailable)?))
}

impl Period {
    pub async fn clicks(&self, service: &Service, caller: &Caller, id: Uuid) -> Result<Clicks, Problem> {
        Ok(self.draw(&service.queries.link_clicks(caller, id, &self.query()).await?, &[]))
    }

    /// `previous` has a bucket to compare with for each of the report's, or none.
    pub fn draw(&self, report: &ClickFigures, previous: &[BucketView]) -> Clicks {
        let (short, name) = match self.bucket {
            "hour" if report.buckets.len() <= 25 => ("%H:%M", "%a %-d %b, %H:%M"),
            "hour" => ("%a %H:%M", "%a %-d %b, %H:%M"),
            "day" => ("%-d %b", "%a %-d %b %Y"),
            _ => ("%b %Y", "%B %Y"),
        };
        let points = report.buckets.iter().enumerate().map(|(index, bucket)| {
            let start = bucket.start.with_timezone(&self.zone);
            Point {
                short: start.format(short).to_string(),
                name: start.format(name).to_string(),
                clicks: bucket.clicks,
                previous: previous.get(index).map(|bucket| bucket.clicks),
            }
        });
        let country =
            |code: &str| if code == "ZZ" { ("Unknown".to_owned(), false) } else { (code.to_owned(), true) };
        let referrer = |host: &str| {
            (if matches!(host, "direct" | "other") { words::capital(host) } else { host.to_owned() }, false)
        };
        Clicks {
            total: report.total,
            bots: report.bots,
            fresh_as_of: report.fresh_as_of,
            approximate_before: report.approximate_before,
            chart: Chart::new(points.collect()),
            breakdowns: [
                ("Countries", shares(&report.countries, country)),
                ("Devices", shares(&report.devices, |device| (words::capital(device), false))),
                ("Referrers", shares(&report.referrers, referrer)),
            ],
        }
    }

    pub fn csv_rows(&self, report: &ClickFigures) -> Vec<CsvRow> {
        let start = |time: Time| time.with_timezone(&self.zone).format("%Y-%m-%d %H:%M").to_string();
        let mut rows: Vec<_> =
            report.buckets.iter().map(|bucket| (self.bucket, start(bucket.start), bucket.clicks)).collect();
        for (kind, counts) in
            [("country", &report.countries), ("device", &report.devices), ("referrer", &report.referrers)]
        {
            rows.extend(counts.iter().map(|(name, clicks)| (kind, name.clone(), *clicks)));
        }
        rows.extend([
            ("total", "people".to_owned(), report.total),
            ("total", "bots".to_owned(), report.bots),
        ]);
        rows
    }
}

impl Clicks {
    pub fn is_stale(&self) -> bool {
        self.fresh_as_of.is_none_or(|time| Utc::now() - time > STALE_AFTER)
    }
}

/// The largest counts first, and the rest as one row.
fn shares(counts: &BTreeMap<String, u64>, label: impl Fn(&str) -> (String, bool)) -> Vec<Share> {
    let most = counts.values().copied().max().unwrap_or(0).max(1);
    let share = |(label, is_country), clicks| Share {
        label,
        is_country,
        clicks,
        percent: (100.0 * clicks as f64 / most as f64).min(100.0),
    };
    let mut shares: Vec<_> = counts.iter().map(|(name, clicks)| share(label(name), *clicks)).collect();
    shares.sort_by_key(|share| Reverse(share.clicks));
    if shares.len() > MAX_BREAKDOWN_ROWS {
        let rest = shares.split_off(MAX_BREAKDOWN_ROWS - 1);
        shares.push(share(
            (format!("{} more", rest.len()), false),
            rest.iter().map(|share| share.clicks).sum(),
        ));
    }
    shares
}

/// Visitors choose their referrer and owners their tags, and a spreadsheet would run one that looks like a formula.
fn as_text(cell: String) -> String {
    if cell.starts_with(linkstone_transfer::FORMULA_STARTS) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_breakdown_still_adds_up() {
        let counts = (1..=10).map(|n| (n.to_string(), n)).collect();
        let rows = shares(&counts, |name| (name.to_owned(), false));
        let rows: Vec<_> = rows.iter().map(|row| (row.label.as_str(), row.clicks)).collect();
        assert_eq!(rows, [("10", 10), ("9", 9), ("8", 8), ("7", 7), ("6", 6), ("5", 5), ("4 more", 10)]);
    }

    #[test]
    fn a_referrer_is_no_formula() {
        assert_eq!(
            ["-1-2.example", "a.example"].map(|host| as_text(host.to_owned())),
            ["'-1-2.example", "a.example"]
        );
    }
}
