//! `linkstone link stats` and `linkstone report`.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io::{self, IsTerminal},
};

use chrono::SecondsFormat;
use linkstone_analytics_projector::Zone;
use linkstone_api_types::{BucketView, ClickFigures, ReportView, TopLink};
use linkstone_domain::{click::UNKNOWN, readable};

use super::{
    Api, ServerFlags, api::QueryPairs, click_filters::ClickFilterFlags, error::Error, export,
    find::LinkSelector, records,
};
use crate::{
    output::{self, Table},
    when::{Direction, When},
};

const BAR_CELLS: u128 = 40;
/// Rows of each breakdown. `--json` has them all.
const TOP_ROWS: usize = 5;
const TOP_TAGS: usize = 10;

#[derive(clap::Args)]
pub struct StatsCommand {
    #[command(flatten)]
    target: LinkSelector,
    #[command(flatten)]
    period: PeriodFlags,
    /// Write the clicks themselves to stdout, as a table
    #[arg(long, value_name = "FORMAT", value_parser = ["csv", "parquet"], conflicts_with = "json")]
    export: Option<String>,
    #[command(flatten)]
    clicks: ClickFilterFlags<true>,
}

#[derive(clap::Args)]
pub struct ReportCommand {
    /// Only links with this tag; repeat the flag for links with all of several
    #[arg(long)]
    tag: Vec<String>,
    /// Only links on this short domain
    #[arg(long, value_name = "HOST")]
    domain: Option<String>,
    /// Only this owner's links, for admins
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    #[command(flatten)]
    period: PeriodFlags,
    /// How many of the most clicked links to list, up to 1000 [default: 10]
    #[arg(long, value_name = "COUNT", conflicts_with = "export")]
    top: Option<String>,
    /// Write the clicks themselves to stdout, as a table
    #[arg(long, value_name = "FORMAT", value_parser = ["csv", "parquet"], conflicts_with = "json")]
    export: Option<String>,
    #[command(flatten)]
    clicks: ClickFilterFlags<false>,
    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ServerFlags,
}

#[derive(clap::Args)]
struct PeriodFlags {
    /// Start of the range: 30d (ago), a date or a time [default: 7 days before its end]
    #[arg(long, value_name = "WHEN", value_parser = When::parse)]
    from: Option<When>,
    /// End of the range, which is not part of it [default: now]
    #[arg(long, value_name = "WHEN", value_parser = When::parse)]
    to: Option<When>,
    /// What one bar stands for
    #[arg(long, default_value = "day", value_parser = ["hour", "day", "month"])]
    bucket: String,
    /// Time zone of days and dates, such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    tz: Option<Zone>,
}

impl StatsCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let (api, link) = self.target.find()?;
        let mut filters = self.clicks.pairs();
        if let Some(format) = &self.export {
            filters.push(("link_id", link.rsplit('/').next()));
            return self.period.export(&api, format, filters);
        }
        let spinner = output::phase("Adding up");
        let answer = self.period.ask(&filters, |query| api.get(&format!("{link}/analytics"), query))?;
        drop(spinner);
        records::print(answer, self.target.json, |figures| {
            print_clicks(&figures, None, &self.period.bucket, self.period.zone())
        })
    }
}

impl ReportCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let mut filters = vec![("domain", self.domain.as_deref()), ("owner", self.owner.as_deref())];
        filters.extend(self.tag.iter().map(|tag| ("tag", Some(tag.as_str()))));
        filters.extend(self.clicks.pairs());
        let api = self.connection.connect()?;
        if let Some(format) = &self.export {
            return self.period.export(&api, format, filters);
        }
        filters.push(("top", self.top.as_deref()));
        let spinner = output::phase("Adding up");
        let answer = self.period.ask(&filters, |query| api.get("/v1/analytics", query))?;
        drop(spinner);
        records::print(answer, self.json, |report: ReportView| {
            print_clicks(&report.figures, Some(&report), &self.period.bucket, self.period.zone())
        })
    }
}

impl PeriodFlags {
    fn zone(&self) -> Zone {
        self.tz.unwrap_or_else(machine_zone)
    }

    fn export<'a>(
        &self,
        api: &Api,
        format: &'a str,
        mut filters: Vec<(&'a str, Option<&'a str>)>,
    ) -> anyhow::Result<()> {
        if format == "parquet" && io::stdout().is_terminal() {
            anyhow::bail!("Parquet is not text; send it to a file with > clicks.parquet");
        }
        filters.push(("format", Some(format)));
        export::save(self.ask(&filters, |query| api.download("/v1/analytics/clicks", query))?)
    }

    /// Gives `send` the parameters of the period, and then the filters.
    fn ask<T>(
        &self,
        filters: &QueryPairs,
        send: impl FnOnce(&QueryPairs) -> Result<T, Error>,
    ) -> anyhow::Result<T> {
        let zone = self.zone();
        let [from, to] = [self.from, self.to].map(|when| {
            let time = when.map(|when| when.resolve(Direction::Ago, &zone)).transpose();
            time.map(|time| time.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)))
                .map_err(anyhow::Error::msg)
        });
        let (from, to) = (from?, to?);
        let query = [
            ("from", from.as_deref()),
            ("to", to.as_deref()),
            ("bucket", Some(&self.bucket)),
            ("tz", Some(zone.name())),
        ];
        Ok(send(&[&query, filters].concat())?)
    }
}

/// Without shares, since a link counts for each of its tags.
fn best_tags(tags: BTreeMap<String, u64>) -> Table {
    let mut tags = Vec::from_iter(tags);
    tags.sort_by_key(|&(_, clicks)| Reverse(clicks));
    let mut table = Table::new(&["TAG", "CLICKS"]).right_align(&[1]);
    tags.into_iter().take(TOP_TAGS).for_each(|(tag, clicks)| table.row([tag, clicks.to_string()]));
    table
}

fn breakdown(heading: &str, counts: BTreeMap<String, u64>, total: u64) -> Table {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, clicks)| Reverse(clicks));
    if counts.len() > TOP_ROWS + 1 {
        let rest = counts.split_off(TOP_ROWS);
        let clicks = rest.iter().map(|&(_, clicks)| clicks).fold(0, u64::saturating_add);
        counts.push((format!("({} more)", rest.len()), clicks));
    }
    let mut table = Table::new(&[heading, "CLICKS", "SHARE"]).right_align(&[1, 2]);
    for (name, clicks) in counts {
        let share = format!("{:.0}%", 100.0 * clicks as f64 / total.max(1) as f64);
        let name = if name == "ZZ" { "unknown".to_owned() } else { name };
        table.row([name, clicks.to_string(), share]);
    }
    table
}

/// Rounds up to an eighth of a cell, so that a single click shows beside thousands.
fn bar(clicks: u64, most: u64) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (u128::from(clicks) * BAR_CELLS * 8).div_ceil(u128::from(most.max(1))) as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}

fn machine_zone() -> Zone {
    let named = std::env::var("TZ").ok().and_then(|name| name.trim_start_matches(':').parse().ok());
    named.or_else(|| iana_time_zone::get_timezone().ok()?.parse().ok()).unwrap_or(Zone::UTC)
}

/// `report` is given if the figures are of many links.
fn print_clicks(
    figures: &ClickFigures,
    report: Option<&ReportView>,
    bucket: &str,
    zone: Zone,
) -> io::Result<()> {
    output::line(format_args!(
        "{}, from {}, and {} by bots ({zone})",
        output::count(figures.total, "click"),
        output::count(figures.visitors, "visitor"),
        figures.bots
    ))?;
    if let Some(report) = report {
        let mut before = format!("{} in the period before", output::count(report.previous_total, "click"));
        if report.previous_so_far != report.previous_total {
            before += &format!(", {} of them by this point in it", report.previous_so_far);
        }
        output::line(before)?;
    }
    let format = match bucket {
        "hour" => "%a %Y-%m-%d %H:%M",
        "month" => "%Y-%m",
        _ => "%a %Y-%m-%d",
    };
    let most = figures.buckets.iter().map(|bucket| bucket.clicks).max().unwrap_or(0);
    let mut chart = Table::new(&[&bucket.to_uppercase(), "CLICKS", "VISITORS", ""]).right_align(&[1, 2]);
    for &BucketView { start, clicks, visitors } in &figures.buckets {
        chart.row([
            start.with_timezone(&zone).format(format).to_string(),
            clicks.to_string(),
            visitors.to_string(),
            bar(clicks, most),
        ]);
    }
    output::line("")?;
    chart.print()?;
    if let Some(report) = report
        && !report.tags.is_empty()
    {
        output::line("")?;
        best_tags(report.tags.clone()).print()?;
    }
    if let Some(report) = report
        && !report.top_links.is_empty()
    {
        let mut table = Table::new(&["LINK", "CLICKS", "TITLE"]).right_align(&[1]).cut_to_fit();
        for TopLink { short_url, title, clicks, .. } in report.top_links.iter().cloned() {
            table.row([readable(&short_url).into_owned(), clicks.to_string(), title.unwrap_or_default()]);
        }
        output::line("")?;
        table.print()?;
    }
    for (dimension, counts) in &figures.breakdowns.0 {
        // A dimension that is not being recorded has nothing to tell.
        if counts.keys().any(|value| value != UNKNOWN) {
            output::line("")?;
            breakdown(&dimension.name().to_uppercase(), counts.clone(), figures.total).print()?;
        }
    }
    output::line("")?;
    if let Some(time) =
        figures.approximate_before.map(|time| time.with_timezone(&zone).format("%Y-%m-%d %H:%M"))
    {
        output::line(format_args!(
            "Clicks before {time} are kept less exactly, so some may be in a neighbouring row."
        ))?;
    }
    if figures.clicks_without_visitors > 0 {
        let clicks = output::count(figures.clicks_without_visitors, "click");
        output::line(format_args!("Visitors were not counted for {clicks}."))?;
    }
    if let Some(day) = figures.visitors_summed_before.map(|time| time.format("%Y-%m-%d")) {
        output::line(format_args!("Before {day}, someone who followed two links counts as two visitors."))?;
    }
    match figures.fresh_as_of.map(|time| time.with_timezone(&zone).format("%Y-%m-%d %H:%M:%S")) {
        Some(time) => output::line(format_args!("Counted up to {time}.")),
        None => output::line("Counting has not started yet."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_to_scale_and_hide_no_click() {
        assert_eq!([bar(0, 0), bar(0, 9), bar(1, 100_000), bar(3, 80)], ["", "", "▏", "█▌"]);
        assert_eq!(bar(u64::MAX, u64::MAX), "█".repeat(40));
    }
}
