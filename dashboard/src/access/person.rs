//! For admins: one person, and what can be done to them.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_api::Service;
use linkstone_identity::{Action, Invite, Person, SignIn};

use super::invitation::{self, Invited};
use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::{Failure, PageResult},
    form::Form,
    page::{PageContext, render},
    words,
};

const IN_FORCE: &str = "The change is in force.";

#[derive(Template)]
#[template(path = "person.html")]
struct PersonPage<'a> {
    page: &'a PageContext,
    person: Person,
    sign_ins: Vec<SignIn>,
    offers: Vec<String>,
    invited: Option<Invited>,
}

pub(super) async fn show(State(service): App, page: PageContext, Id(id): Id<String>) -> PageResult {
    draw(&service, &page, &id, None).await
}

/// What needs no confirmation.
pub(super) async fn change(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    Posted(form): Posted,
) -> PageResult {
    let (caller, directory, person) =
        (page.caller()?, &service.core.directory, load(&service, &page, &id).await?);
    let changed = match form.get("to") {
        "enable" => directory.enable(caller, &id).await,
        "withdraw" => directory.withdraw_invitations(caller, &id).await,
        "sign-out" => directory.end_sign_ins(caller, &id, form.filled("id").as_deref()).await,
        "reset" => {
            let invited =
                invitation::send(&service, caller, Invite::parse(person.name(), "", "", false)).await?;
            return draw(&service, &page, &id, Some(invited)).await;
        }
        _ => return Err(Failure::not_found()),
    };
    changed?;
    Ok(page.tell(&format!("people/{}", person.id), IN_FORCE))
}

pub(super) async fn ask(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    query: Form,
) -> PageResult {
    let person = load(&service, &page, &id).await?;
    let name = person.name();
    let (question, button, consequence) = match query.get("to") {
        "promote" => (
            format!("Make {name} an admin?"),
            "Make admin",
            "They can then see and change every team's links, people and tokens.",
        ),
        "demote" => (
            format!("Take admin rights from {name}?"),
            "Remove admin",
            "They keep their roles in teams. Tokens that they made are revoked if those roles do not cover them.",
        ),
        "disable" => (
            format!("Disable {name}?"),
            "Disable",
            "They are signed out everywhere, and every token that they made is revoked for good. Links stay with their teams. \
             So do webhooks: under Feeds, delete any that post to this person.",
        ),
        "forget" => (
            format!("Forget {name} for good?"),
            "Forget",
            "Their address is removed, and they leave every team. Histories and the audit log show an id in its place. \
             If they are still in a mapped group, single sign-on lets them in as someone new.",
        ),
        _ => return Err(Failure::not_found()),
    };
    let back = format!("people/{}", person.id);
    Ok(Confirm { page: &page, question, consequence, button, back, reason: None }.show())
}

pub(super) async fn confirm(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    query: Form,
    _: Posted,
) -> PageResult {
    let (caller, directory, person) =
        (page.caller()?, &service.core.directory, load(&service, &page, &id).await?);
    match query.get("to") {
        "promote" => directory.set_admin(caller, &id, true).await?,
        "demote" => directory.set_admin(caller, &id, false).await?,
        "disable" => directory.disable(caller, &id).await?,
        "forget" => {
            directory.forget(caller, &id).await?;
            return Ok(page.tell("people", "The address is removed."));
        }
        _ => return Err(Failure::not_found()),
    }
    // An admin who has stepped down can no longer see this page.
    let next = if id == caller.id() { String::new() } else { format!("people/{}", person.id) };
    Ok(page.tell(&next, IN_FORCE))
}

async fn load(service: &Service, page: &PageContext, id: &str) -> PageResult<Person> {
    page.caller()?.authorize(Action::ManagePeople)?;
    Ok(service.core.directory.person(page.caller()?, id).await?)
}

async fn draw(service: &Service, page: &PageContext, id: &str, invited: Option<Invited>) -> PageResult {
    let person = load(service, page, id).await?;
    let sign_ins = service.core.directory.sign_ins(page.caller()?, id).await?;
    let offers = service.core.directory.offers_to(page.caller()?, id).await?;
    Ok(render(StatusCode::OK, &PersonPage { page, person, sign_ins, offers, invited }))
}
