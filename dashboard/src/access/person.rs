//! For admins: one person, and what can be done to them.

use askama::Template;
use axum::{extract::State, http::StatusCode};
use linkstone_api::Service;
use linkstone_identity::{Action, Invite, Offer, Person, SignIn};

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

#[derive(Template)]
#[template(path = "person.html")]
struct PersonPage<'a> {
    page: &'a PageContext,
    person: Person,
    sign_ins: Vec<SignIn>,
    offers: Vec<Offer>,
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
    let caller = page.caller()?;
    let directory = &service.core.directory;
    let person = load(&service, &page, &id).await?;
    let name = person.name();
    let news = match form.get("to") {
        "enable" => {
            directory.enable(caller, &id).await?;
            format!("{name} is enabled. Their tokens stay revoked, and their webhooks paused.")
        }
        "withdraw" => {
            directory.withdraw_invitations(caller, &id).await?;
            if !person.has_joined() {
                return Ok(page.tell("people", &format!("{name} is no longer invited.")));
            }
            format!("{name} has no open invitation now.")
        }
        "sign-out" => {
            directory.end_sign_ins(caller, &id, form.filled("id").as_deref()).await?;
            "That sign-in has ended.".to_owned()
        }
        "reset" => {
            let invited = invitation::send(&service, caller, Invite::parse(name, "", "", false)).await?;
            return draw(&service, &page, &id, Some(invited)).await;
        }
        _ => return Err(Failure::not_found()),
    };
    Ok(page.tell(&format!("people/{}", person.id), &news))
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
        "promote" if !person.is_vouched_for() => (
            format!("Invite {name} as an admin?"),
            "Invite as admin",
            "You get an address to pass on. Once they have set a new password there, or used single sign-on, they can see \
             and change every team's links, people and tokens. Until then, a manager could be signed in under their name.",
        ),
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
        "remove-second-factor" => (
            format!("Remove the second factor of {name}?"),
            "Remove second factor",
            "They are signed out, and their password alone then lets them in to add a new one. First make sure that it is \
             they who ask.",
        ),
        "disable" => (
            format!("Disable {name}?"),
            "Disable",
            "They are signed out everywhere, and every token that they made is revoked for good. Their webhooks are \
             paused until a manager resumes them. Links stay with their teams.",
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
    Ok(Confirm { page: &page, question, consequence, button, back }.show())
}

pub(super) async fn confirm(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    query: Form,
    _: Posted,
) -> PageResult {
    let caller = page.caller()?;
    let directory = &service.core.directory;
    let person = load(&service, &page, &id).await?;
    let name = person.name();
    let news = match query.get("to") {
        "promote" if !person.is_vouched_for() => {
            let invited = invitation::send(&service, caller, Invite::parse(name, "", "", true)).await?;
            return draw(&service, &page, &id, Some(invited)).await;
        }
        "promote" => {
            directory.set_admin(caller, &id, true).await?;
            format!("{name} is an admin.")
        }
        "demote" => {
            directory.set_admin(caller, &id, false).await?;
            format!("{name} is no longer an admin.")
        }
        "remove-second-factor" => {
            directory.remove_second_factor(caller, &id).await?;
            format!("{name} has no second factor now.")
        }
        "disable" => {
            directory.disable(caller, &id).await?;
            format!("{name} is disabled.")
        }
        "forget" => {
            directory.forget(caller, &id).await?;
            return Ok(page.tell("people", "The address is removed."));
        }
        _ => return Err(Failure::not_found()),
    };
    // An admin who has stepped down can no longer see this page.
    let next = if id == caller.id() { String::new() } else { format!("people/{}", person.id) };
    Ok(page.tell(&next, &news))
}

async fn load(service: &Service, page: &PageContext, id: &str) -> PageResult<Person> {
    page.caller()?.authorize(Action::ManagePeople)?;
    Ok(service.core.directory.person(page.caller()?, id).await?)
}

async fn draw(service: &Service, page: &PageContext, id: &str, invited: Option<Invited>) -> PageResult {
    let person = load(service, page, id).await?;
    let sign_ins = service.core.directory.sign_ins(page.caller()?, id).await?;
    let offers = service.core.directory.offers_to(page.caller()?, std::slice::from_ref(&person)).await?;
    Ok(render(StatusCode::OK, &PersonPage { page, person, sign_ins, offers, invited }))
}
