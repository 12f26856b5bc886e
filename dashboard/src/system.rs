//! For admins: the projections, the redirect nodes and the dead letters.

use askama::Template;
use axum::extract::State;
use linkstone_command_service::{Action, ClicksStatus, DeadLetter, Lease, LinksStatus, Problem, Service};

use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    words,
};

/// A projection whose oldest waiting work is younger than this is keeping up.
const BEHIND_AFTER_SECONDS: u64 = 10;

/// Each part fails alone: this page is needed most when a store is away.
#[derive(Template)]
#[template(path = "system.html")]
struct System<'a> {
    page: &'a PageContext,
    form: &'a Form,
    links: Result<LinksStatus, Problem>,
    clicks: Result<ClicksStatus, Problem>,
    nodes: Result<Vec<Lease>, Problem>,
    dead_letters: Result<Vec<DeadLetter>, Problem>,
}

pub(crate) async fn show(State(service): App, page: PageContext, query: Form) -> PageResult {
    draw(&service, &page, &query).await
}

pub(crate) async fn retry(
    State(service): App,
    page: PageContext,
    Id(position): Id<u64>,
    Posted(form): Posted,
) -> PageResult {
    match service.retry_dead_letter(page.caller()?, position).await {
        Ok(()) => Ok(page.redirect("system?done=retried")),
        Err(problem) => draw(&service, &page, &form.failed(problem)).await,
    }
}

pub(crate) async fn ask_to_discard(page: PageContext, Id(position): Id<u64>) -> PageResult {
    page.caller()?.authorize(Action::Operate)?;
    let confirm = Confirm {
        page: &page,
        question: format!("Discard the dead letter {position}?"),
        consequence: "Its clicks will never be counted, not even by a rebuild.",
        button: "Discard its clicks",
        back: "system".to_owned(),
        reason: None,
    };
    Ok(confirm.show())
}

pub(crate) async fn discard(
    State(service): App,
    page: PageContext,
    Id(position): Id<u64>,
    _: Posted,
) -> PageResult {
    service.discard_dead_letter(page.caller()?, position).await?;
    Ok(page.redirect("system?done=discarded"))
}

async fn draw(service: &Service, page: &PageContext, form: &Form) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::Operate)?;
    let (links, clicks, nodes, dead_letters) = tokio::join!(
        service.links_status(caller),
        service.clicks_status(caller),
        service.nodes(caller),
        service.dead_letters(caller)
    );
    Ok(render(form.status(), &System { page, form, links, clicks, nodes, dead_letters }))
}

/// The class and the words of a projection's badge.
fn health(is_failing: bool, lag_seconds: f64) -> (&'static str, String) {
    match (is_failing, lag_seconds as u64) {
        (true, _) => ("bad", "Failing".to_owned()),
        (false, ..BEHIND_AFTER_SECONDS) => ("good", "Up to date".to_owned()),
        (false, lag) => ("warning", format!("{} behind", words::span(lag))),
    }
}
