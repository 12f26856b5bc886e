//! How all links did, or those of a tag, a domain or an owner.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_api::status_of_problem;
use linkstone_api_types::{ReportView, TopLink};
use linkstone_queries::ListLengths;

use crate::{
    App,
    breakdown::{Breakdown, by_clicks},
    clicks::{self, Clicks},
    drill::Drill,
    failure::PageResult,
    form::Form,
    links::DomainChoices,
    page::{PageContext, render},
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
const USUAL_TOP_LINKS: &str = "100";
const MOST_TOP_LINKS: &str = "1000";

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    page: &'a PageContext,
    drill: Drill,
    domains: DomainChoices,
    clicks: Result<Clicks, String>,
    rankings: Option<Rankings>,
}

struct Rankings {
    tags: Breakdown,
    links: Breakdown,
    /// Where more links are listed, if there may be more.
    more_links: Option<String>,
}

pub(crate) async fn show(State(service): App, page: PageContext, query: Form) -> PageResult {
    let caller = page.caller()?;
    let drill = Drill::of_overview(format!("{}overview", page.root), &query, page.zone);
    let lengths = ListLengths::parse(&drill.query.filled("top").or(Some(USUAL_TOP_LINKS.into())))?;
    let report = service.queries.report(caller, &drill.asked(), &drill.links(), lengths).await;
    let status = report.as_ref().map_or_else(|problem| status_of_problem(problem.kind), |_| StatusCode::OK);
    let with_clicks = report.as_ref().ok().filter(|report| report.figures.total > 0);
    let overview = Overview {
        page: &page,
        domains: DomainChoices::of(&service, &page).await,
        rankings: with_clicks.map(|report| rankings(&page, &drill, report, lengths)),
        clicks: report.as_ref().map(|report| Clicks::compared(report, &drill)).map_err(words::problem),
        drill,
    };
    Ok(render(status, &overview))
}

/// Every figure of the page, one to a row, with as many tags and links as a report can have.
pub(crate) async fn download(State(service): App, page: PageContext, query: Form) -> PageResult {
    let drill = Drill::of_overview(String::new(), &query, page.zone);
    let lengths = ListLengths::parse(&Some(MOST_TOP_LINKS.into()))?;
    let report = service.queries.report(page.caller()?, &drill.asked(), &drill.links(), lengths).await?;
    let mut rows = drill.period.csv_rows(&report.figures);
    rows.push(("total", "previous".to_owned(), report.previous_total));
    rows.push(("total", "previous so far".to_owned(), report.previous_so_far));
    rows.extend(by_clicks(&report.tags).into_iter().map(|(tag, clicks)| ("tag", tag.to_owned(), clicks)));
    rows.extend(report.top_links.into_iter().map(|link| ("link", link.short_url, link.clicks)));
    clicks::csv_file("clicks.csv", rows)
}

fn rankings(page: &PageContext, drill: &Drill, report: &ReportView, lengths: ListLengths) -> Rankings {
    // A link's page opens on the same period and the same clicks.
    let mut carried = Form::default().with("range", drill.period.range);
    for (name, value) in drill.fields_beside("range tag domain owner top") {
        carried = carried.and(name, value);
    }
    let href = |link: &TopLink| carried.url(&format!("{}links/{}", page.root, link.id));
    let may_have_more = report.top_links.len() == lengths.links && !drill.query.is("top", MOST_TOP_LINKS);
    Rankings {
        tags: Breakdown::of_tags(&report.tags, report.figures.total, drill),
        links: Breakdown::of_links(&report.top_links, report.figures.total, href),
        more_links: may_have_more.then(|| drill.with("top", MOST_TOP_LINKS)),
    }
}

impl Overview<'_> {
    /// The form for sharing, filled in as far as this page's filters go.
    fn share(&self) -> String {
        let form = Form::default().with("tag", self.drill.query.get("tag"));
        form.with("owner", self.drill.query.get("owner")).url(&format!("{}shares", self.page.root))
    }
}
