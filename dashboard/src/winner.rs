//! Ending a split test. It asks first, and acts only on the version that it showed.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_api_types::LinkDetails;
use linkstone_domain::RuleSpec;
use linkstone_identity::Action;
use linkstone_service_core::ProblemKind;
use uuid::Uuid;

use crate::{
    App, details,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    rules, words,
};

const CHANGED: &str = "The link has changed since that page was shown, so no winner was chosen.";

#[derive(Template)]
#[template(path = "winner.html")]
struct Question<'a> {
    page: &'a PageContext,
    link: LinkDetails,
    share: RuleSpec,
    /// Its other conditions in words.
    audience: String,
}

/// The query counts the shares from 1, since a destination may be too long for it. After the last comes the link's own.
pub(crate) async fn ask(State(service): App, page: PageContext, Id(id): Id<Uuid>, query: Form) -> PageResult {
    let caller = page.caller()?;
    caller.authorize(Action::WriteLinks)?;
    let link = service.queries.get_link(caller, id).await?;
    let own = RuleSpec { destination: link.destination.clone(), ..RuleSpec::default() };
    let shares = link.properties.rules.iter().filter(|rule| rule.conditions.percent.is_some()).chain([&own]);
    let chosen = (1..).zip(shares).find(|(number, _): &(u32, _)| query.is("share", &number.to_string()));
    let share = match chosen {
        Some((_, share)) if query.is("version", &link.version.to_string()) => share.clone(),
        _ => return Ok(page.warn(&format!("links/{id}"), CHANGED)),
    };
    let audience = rules::describe_lists(&share.conditions);
    Ok(render(StatusCode::OK, &Question { page: &page, link, share, audience }))
}

pub(crate) async fn choose(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let path = format!("links/{id}");
    let winner = form.get("destination");
    match service.commands.choose_winner(page.caller()?, id, winner, &details::shown_version(&form)).await {
        Ok(_) => Ok(page.tell(&path, &format!("The split test has ended, and {winner:.200} has won."))),
        Err(problem) if problem.kind == ProblemKind::OutOfDate => Ok(page.warn(&path, CHANGED)),
        Err(problem) => Err(problem.into()),
    }
}
