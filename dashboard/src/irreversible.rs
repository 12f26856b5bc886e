//! The commands on a link that cannot be undone. Each asks first, and acts only on the version that it showed.

use askama::Template;
use axum::extract::State;
use linkstone_api::Service;
use linkstone_api_types::LinkDetails;
use linkstone_command_service::Transition;
use linkstone_identity::Action;
use linkstone_service_core::{Problem, ProblemKind};
use uuid::Uuid;

use crate::{
    App, details,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    rules, words,
};

struct Irreversible {
    action: Action<'static>,
    verb: &'static str,
    consequence: &'static str,
    takes_reason: bool,
}

const EXPIRE: Irreversible = Irreversible {
    action: Action::WriteLinks,
    verb: "Expire",
    consequence: "It will never redirect again, and its alias cannot be used for another link. \
                  Its clicks and history stay. To stop it for a while, disable it instead.",
    takes_reason: true,
};
const FREEZE: Irreversible = Irreversible {
    action: Action::WriteLinks,
    verb: "Freeze",
    consequence: "It becomes a fixed link: nobody can change this destination or these rules again, not even an admin. \
                  It can still be disabled or expired.",
    takes_reason: false,
};
const ERASE: Irreversible = Irreversible {
    action: Action::EraseLink,
    verb: "Erase",
    consequence: "It will never redirect again. Its destinations, title, tags, reasons, password and external ID are \
                  removed, from its history too. Its alias stays taken, and who did what and when remains.",
    takes_reason: false,
};

#[derive(Template)]
#[template(path = "irreversible.html")]
struct Question<'a> {
    page: &'a PageContext,
    command: &'a Irreversible,
    link: LinkDetails,
    form: &'a Form,
}

/// The query may bring a reason that was typed on the link's page.
pub(crate) async fn ask_to_expire(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    query: Form,
) -> PageResult {
    EXPIRE.ask(&service, &page, id, &query).await
}

pub(crate) async fn expire(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let shown = details::shown_version(&form);
    let reason = Some(form.get("reason"));
    let result = service.commands.switch_link(page.caller()?, id, Transition::Expire, reason, &shown).await;
    EXPIRE.answer(&service, &page, id, form, result, "has expired for good").await
}

pub(crate) async fn ask_to_freeze(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    FREEZE.ask(&service, &page, id, &Form::default()).await
}

pub(crate) async fn freeze(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let result = service.commands.freeze_link(page.caller()?, id, &details::shown_version(&form)).await;
    let destination = result.as_ref().map_or("", |link| &link.destination);
    let outcome = format!("is fixed for good, and leads to {destination:.200}");
    FREEZE.answer(&service, &page, id, form, result, &outcome).await
}

pub(crate) async fn ask_to_erase(State(service): App, page: PageContext, Id(id): Id<Uuid>) -> PageResult {
    ERASE.ask(&service, &page, id, &Form::default()).await
}

pub(crate) async fn erase(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    Posted(form): Posted,
) -> PageResult {
    let result = service.commands.erase_link(page.caller()?, id, &details::shown_version(&form)).await;
    ERASE.answer(&service, &page, id, form, result, "is erased").await
}

impl Irreversible {
    async fn ask(&self, service: &Service, page: &PageContext, id: Uuid, form: &Form) -> PageResult {
        let caller = page.caller()?;
        caller.authorize(self.action)?;
        let link = service.queries.get_link(caller, id).await?;
        Ok(render(form.status(), &Question { page, command: self, link, form }))
    }

    /// `outcome` continues a sentence that starts with the link.
    async fn answer(
        &self,
        service: &Service,
        page: &PageContext,
        id: Uuid,
        form: Form,
        result: Result<LinkDetails, Problem>,
        outcome: &str,
    ) -> PageResult {
        let problem = match result {
            Ok(_) => return Ok(page.tell(&format!("links/{id}"), &format!("This link {outcome}."))),
            Err(problem) if problem.kind == ProblemKind::OutOfDate => {
                let detail = "the link was changed while this question was open, so nothing was done; this is how it is now";
                Problem::new(problem.kind, "changed_since", detail)
            }
            Err(problem) => problem,
        };
        self.ask(service, page, id, &form.failed_among(&["reason"], problem)).await
    }
}
