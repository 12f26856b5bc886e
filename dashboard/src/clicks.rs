//! Clicks over a chosen period, of one link or of many, for a page and as files.

use axum::{extract::State, response::Response};
use chrono::{TimeDelta, Utc};
use linkstone_api::download_of_clicks;
use linkstone_api_types::{BucketView, ClickExportQuery, ClickFigures, ReportView};
use linkstone_domain::Time;
use linkstone_service_core::Problem;
use uuid::Uuid;

use crate::{
    App,
    breakdown::Breakdown,
    chart::{Chart, Point},
    drill::Drill,
    extract::Id,
    failure::PageResult,
    form::Form,
    page::{PageContext, attachment},
    period::Period,
};

/// Figures older than this are pointed out.
const STALE_AFTER: TimeDelta = TimeDelta::minutes(2);

pub(crate) struct Clicks {
    pub figures: ClickFigures,
    pub chart: Chart,
    pub breakdowns: Vec<Breakdown>,
    pub previous: Option<Previous>,
}

/// The clicks of the period before.
pub(crate) struct Previous {
    pub total: u64,
    /// In as much of it as has passed of this one.
    pub so_far: u64,
}

/// Every figure of the period, one to a row.
pub(crate) async fn download(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    query: Form,
) -> PageResult {
    let caller = page.caller()?;
    let drill = Drill::of_link(String::new(), &query, page.zone);
    let query = drill.asked();
    let (link, figures) = tokio::try_join!(
        service.queries.get_link(caller, id),
        service.queries.link_clicks(caller, id, &query)
    )?;
    csv_file(&format!("{}-clicks.csv", link.alias), drill.period.csv_rows(&figures))
}

/// The clicks themselves, of a link's page or of the overview.
pub(crate) async fn export(State(service): App, page: PageContext, query: Form) -> PageResult {
    let export = ClickExportQuery { format: query.filled("format"), link_id: query.filled("link_id") };
    let drill = if export.link_id.is_some() {
        Drill::of_link(String::new(), &query, page.zone)
    } else {
        Drill::of_overview(String::new(), &query, page.zone)
    };
    let file = service.queries.export_clicks(page.caller()?, &export, &drill.asked(), &drill.links()).await?;
    Ok(download_of_clicks(file))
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
    pub fn csv_rows(&self, report: &ClickFigures) -> Vec<CsvRow> {
        let start = |time: Time| time.with_timezone(&self.zone).format("%Y-%m-%d %H:%M").to_string();
        let mut rows: Vec<_> =
            report.buckets.iter().map(|bucket| (self.bucket, start(bucket.start), bucket.clicks)).collect();
        for (dimension, counts) in &report.breakdowns.0 {
            rows.extend(counts.iter().map(|(name, clicks)| (dimension.name(), name.clone(), *clicks)));
        }
        rows.extend([
            ("total", "people".to_owned(), report.total),
            ("total", "visitors".to_owned(), report.visitors),
            ("total", "bots".to_owned(), report.bots),
        ]);
        rows
    }
}

impl Clicks {
    pub fn new(figures: ClickFigures, drill: &Drill) -> Self {
        let chart = chart(&drill.period, &figures.buckets, &[]);
        Self { chart, breakdowns: Breakdown::of_dimensions(&figures, drill), figures, previous: None }
    }

    /// Beside the period before.
    pub fn compared(report: &ReportView, drill: &Drill) -> Self {
        Self {
            figures: report.figures.clone(),
            chart: chart(&drill.period, &report.figures.buckets, &report.previous_buckets),
            breakdowns: Breakdown::of_dimensions(&report.figures, drill),
            previous: Some(Previous { total: report.previous_total, so_far: report.previous_so_far }),
        }
    }

    pub fn is_stale(&self) -> bool {
        self.figures.fresh_as_of.is_none_or(|time| Utc::now() - time > STALE_AFTER)
    }

    /// Whether there are clicks, and nobody was counted for any of them.
    pub fn lacks_visitors(&self) -> bool {
        self.figures.total > 0 && self.figures.clicks_without_visitors == self.figures.total
    }

    /// Against as much of the period before as has passed of this one: a tone, and a percentage.
    pub fn change(&self) -> Option<(&'static str, String)> {
        let before = self.previous.as_ref().filter(|previous| previous.so_far > 0)?.so_far;
        let percent = (100.0 * (self.figures.total as f64 / before as f64 - 1.0)).round() as i64;
        let tone = ["bad", "", "good"][(percent.signum() + 1) as usize];
        Some((tone, format!("{percent:+}%").replace('-', "−")))
    }
}

/// `previous` has a bucket to compare with for each of `buckets`, or none.
fn chart(period: &Period, buckets: &[BucketView], previous: &[BucketView]) -> Chart {
    let (short, name) = match period.bucket {
        "hour" if buckets.len() <= 25 => ("%H:%M", "%a %-d %b, %H:%M"),
        "hour" => ("%a %H:%M", "%a %-d %b, %H:%M"),
        "day" => ("%-d %b", "%a %-d %b %Y"),
        _ => ("%b %Y", "%B %Y"),
    };
    let points = buckets.iter().enumerate().map(|(index, bucket)| {
        let start = bucket.start.with_timezone(&period.zone);
        Point {
            short: start.format(short).to_string(),
            name: start.format(name).to_string(),
            clicks: bucket.clicks,
            visitors: bucket.visitors,
            previous: previous.get(index).map(|bucket| bucket.clicks),
        }
    });
    Chart::new(points.collect())
}

/// Visitors choose their referrer and owners their tags, and a spreadsheet would run one that looks like a formula.
fn as_text(cell: String) -> String {
    if cell.starts_with(linkstone_transfer::FORMULA_STARTS) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_referrer_is_no_formula() {
        assert_eq!(
            ["-1-2.example", "a.example"].map(|host| as_text(host.to_owned())),
            ["'-1-2.example", "a.example"]
        );
    }
}
