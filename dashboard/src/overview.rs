//! How all links did, or those of a tag, a domain or an owner.

use std::cmp::Reverse;

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_api::{Service, status_of_problem};
use linkstone_api_types::{ReportFilter, ReportView};
use linkstone_service_core::Problem;

use crate::{
    App,
    clicks::{self, Clicks},
    failure::PageResult,
    form::Form,
    links::DomainChoices,
    page::{PageContext, render},
    period::Period,
    words,
};

const RANGES: [(&str, &str); 6] = [
    ("24h", "24 hours"),
    ("7d", "7 days"),
    ("last-week", "Last week"),
    ("30d", "30 days"),
    ("90d", "90 days"),
    ("12m", "12 months"),
];
const SHOWN_TAGS: usize = 10;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    page: &'a PageContext,
    query: Form,
    period: Period,
    domains: DomainChoices,
    clicks: Result<Clicks, String>,
    previous_total: u64,
    previous_so_far: u64,
    tags: Vec<Ranked>,
    links: Vec<Ranked>,
}

struct Ranked {
    name: String,
    title: Option<String>,
    href: String,
    clicks: u64,
    /// Of the first in its list.
    percent: f64,
}

pub(crate) async fn show(State(service): App, page: PageContext, query: Form) -> PageResult {
    let period = period(&page, &query);
    let report = report(&service, &page, &period, &query).await?;
    let status = report.as_ref().map_or_else(|problem| status_of_problem(problem.kind), |_| StatusCode::OK);
    let (previous_total, tags, links) = report.as_ref().map_or(Default::default(), |report| {
        (report.previous_total, best_tags(&page, &query, report), top_links(&page, report))
    });
    let previous_so_far = report.as_ref().map_or(0, |report| report.previous_so_far);
    let clicks = report.map(|report| period.draw(&report.figures, &report.previous_buckets));
    let clicks = clicks.map_err(|problem| words::problem(&problem));
    let domains = DomainChoices::of(&service, &page).await;
    Ok(render(
        status,
        &Overview {
            page: &page,
            query,
            period,
            domains,
            clicks,
            previous_total,
            previous_so_far,
            tags,
            links,
        },
    ))
}

/// Every figure of the page, one to a row, and all tags.
pub(crate) async fn download(State(service): App, page: PageContext, query: Form) -> PageResult {
    let period = period(&page, &query);
    let report = report(&service, &page, &period, &query).await??;
    let mut rows = period.csv_rows(&report.figures);
    rows.push(("total", "previous".to_owned(), report.previous_total));
    rows.push(("total", "previous so far".to_owned(), report.previous_so_far));
    rows.extend(tags_by_clicks(&report).into_iter().map(|(tag, clicks)| ("tag", tag.to_owned(), clicks)));
    rows.extend(report.top_links.into_iter().map(|link| ("link", link.short_url, link.clicks)));
    clicks::csv_file("clicks.csv", rows)
}

fn period(page: &PageContext, query: &Form) -> Period {
    Period::chosen(&Form::default().with("range", "7d").overlaid_with(query), page.zone)
}

/// The outer failure is that nobody is signed in.
async fn report(
    service: &Service,
    page: &PageContext,
    period: &Period,
    query: &Form,
) -> PageResult<Result<ReportView, Problem>> {
    let filter = ReportFilter {
        tag: query.all_filled("tag"),
        domain: query.filled("domain"),
        owner: query.filled("owner"),
    };
    Ok(service.queries.report(page.caller()?, &period.query(), &filter).await)
}

fn tags_by_clicks(report: &ReportView) -> Vec<(&str, u64)> {
    let mut tags = Vec::from_iter(report.tags.iter().map(|(tag, clicks)| (tag.as_str(), *clicks)));
    tags.sort_by_key(|(_, clicks)| Reverse(*clicks));
    tags
}

fn best_tags(page: &PageContext, query: &Form, report: &ReportView) -> Vec<Ranked> {
    let tags = tags_by_clicks(report);
    let rank = |&(tag, clicks): &(&str, u64)| Ranked {
        name: tag.to_owned(),
        title: None,
        href: query.with("tag", tag).url(&format!("{}overview", page.root)),
        clicks,
        percent: 100.0 * clicks as f64 / tags[0].1 as f64,
    };
    tags.iter().take(SHOWN_TAGS).map(rank).collect()
}

fn top_links(page: &PageContext, report: &ReportView) -> Vec<Ranked> {
    let ranked = report.top_links.iter().map(|link| Ranked {
        name: words::bare(&link.short_url),
        title: link.title.clone(),
        href: format!("{}links/{}", page.root, link.id),
        clicks: link.clicks,
        percent: 100.0 * link.clicks as f64 / report.top_links[0].clicks as f64,
    });
    ranked.collect()
}

impl Overview<'_> {
    fn in_range(&self, range: &str) -> String {
        self.url(self.query.with("from", "").with("to", "").with("range", range))
    }

    fn unfiltered(&self) -> String {
        self.url(self.query.with("tag", "").with("domain", "").with("owner", ""))
    }

    fn url(&self, query: Form) -> String {
        query.url(&format!("{}overview", self.page.root))
    }

    /// Against as much of the period before as has passed of this one: a tone, and a percentage.
    fn change(&self) -> Option<(&'static str, String)> {
        let total = self.clicks.as_ref().ok().filter(|_| self.previous_so_far > 0)?.total;
        let percent = (100.0 * (total as f64 / self.previous_so_far as f64 - 1.0)).round() as i64;
        let tone = ["bad", "", "good"][(percent.signum() + 1) as usize];
        Some((tone, format!("{percent:+}%").replace('-', "−")))
    }
}
