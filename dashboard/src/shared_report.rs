//! The page at a share's URL. It is outside the dashboard's frame, so it neither reads nor sets a cookie.

use askama::Template;
use axum::{
    extract::{Path, Request, State, rejection::PathRejection},
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use linkstone_analytics_projector::Zone;
use linkstone_api::{ClientAddress, retry_after, status_of_problem};
use linkstone_api_types::TopLink;
use linkstone_queries::SharedReport;
use linkstone_service_core::Problem;

use crate::{
    App,
    breakdown::Breakdown,
    clicks::Clicks,
    drill::{Chip, Drill},
    form::Form,
    page::{PageContext, render},
    words,
};

#[derive(Template)]
#[template(path = "shared_report.html")]
struct SharedPage<'a> {
    page: &'a PageContext,
    heading: String,
    title: Option<String>,
    /// `None` if there is no report to ask anything of.
    drill: Option<&'a Drill>,
    chips: Vec<Chip>,
    clicks: Result<Clicks, String>,
    links: Option<Breakdown>,
}

pub(crate) async fn show(
    State(service): App,
    secret: Result<Path<String>, PathRejection>,
    query: Form,
    request: Request,
) -> Response {
    let request = request.into_parts().0;
    let secret = secret.map(|Path(secret)| secret).unwrap_or_default();
    let mut page = PageContext::of(&service, &request);
    page.zone = query.get("tz").parse().unwrap_or(Zone::UTC);
    let drill = Drill::new(format!("{}{}", page.mount, page.path), &query, &["tz", "link"], "30d", page.zone);
    let only = drill.query.get("link").parse().ok();
    let shared = async {
        service.core.admit_stranger(ClientAddress::of(&request), None).await?;
        service.queries.shared_report(&secret, &drill.asked(), only).await
    };
    let mut response = match shared.await {
        Ok(shared) => draw(&page, &drill, shared, only.is_some()),
        Err(problem) => refuse(&page, &problem),
    };
    let headers = response.headers_mut();
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.insert(HeaderName::from_static("x-robots-tag"), HeaderValue::from_static("noindex, nofollow"));
    response
}

fn draw(page: &PageContext, drill: &Drill, shared: SharedReport, names_link: bool) -> Response {
    let SharedReport { name, is_of_tag, title, report } = shared;
    let status = report.as_ref().map_or_else(|problem| status_of_problem(problem.kind), |_| StatusCode::OK);
    let top_links = report.as_ref().map_or(&[][..], |report| &report.top_links);
    let total = report.as_ref().map_or(0, |report| report.figures.total);
    let mut chips = drill.chips();
    if is_of_tag && names_link {
        let value =
            top_links.first().map_or("one without clicks".to_owned(), |link| words::bare(&link.short_url));
        chips.insert(0, Chip { name: "Link".to_owned(), value, without: drill.with("link", "") });
    }
    let href = |link: &TopLink| drill.with("link", &link.id.to_string());
    let shared_page = SharedPage {
        page,
        heading: if is_of_tag { name } else { words::bare(&name) },
        title,
        drill: Some(drill),
        chips,
        links: (!top_links.is_empty()).then(|| Breakdown::of_links(top_links, total, href)),
        clicks: report.as_ref().map(|report| Clicks::compared(report, drill)).map_err(words::problem),
    };
    render(status, &shared_page)
}

fn refuse(page: &PageContext, problem: &Problem) -> Response {
    let refusal = SharedPage {
        page,
        heading: "This report cannot be shown".to_owned(),
        title: None,
        drill: None,
        chips: Vec::new(),
        clicks: Err(words::problem(problem)),
        links: None,
    };
    (retry_after(problem.retry_after), render(status_of_problem(problem.kind), &refusal)).into_response()
}
