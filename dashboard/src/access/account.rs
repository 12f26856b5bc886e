//! One's own account: teams, password and sign-ins.

use askama::Template;
use axum::{Extension, extract::State};
use chrono::TimeDelta;
use linkstone_api::Service;
use linkstone_identity::{Error, Person, SignIn};

use super::sign_in;
use crate::{
    App,
    extract::{Posted, Sent, Visitor},
    failure::{Failure, PageResult},
    form::Form,
    page::{PageContext, render},
    session::{self, TEAM_COOKIE},
    team_path, words,
};

const TEAM_REMEMBERED_FOR: TimeDelta = TimeDelta::days(365);

#[derive(Template)]
#[template(path = "account.html")]
struct Account<'a> {
    page: &'a PageContext,
    form: &'a Form,
    /// `None` for a token.
    person: Option<Person>,
    sign_ins: Vec<SignIn>,
    takes_passwords: bool,
    bookmarklet: String,
}

pub(super) async fn show(State(service): App, page: PageContext) -> PageResult {
    draw(&service, &page, &Form::default()).await
}

pub(super) async fn change_password(
    State(service): App,
    page: PageContext,
    Visitor(device): Visitor,
    Posted(form): Posted,
) -> PageResult {
    let current = form.get("current_password");
    let new = form.get("password");
    let problem = match service.core.directory.change_password(page.caller()?, current, new, &device).await {
        Ok(sign_in) => {
            let news =
                Form::default().with("text", "Your password is changed, and your other sign-ins have ended.");
            let next = format!("{}account", &page.root[page.mount.len()..]);
            return Ok(page.with_news(sign_in::enter(&page, &sign_in, &next), "account", &news));
        }
        Err(Error::WrongPassword) => super::not_the_current_password(),
        Err(error) => error.into(),
    };
    draw(&service, &page, &Form::default().failed(problem)).await
}

/// Only this tab goes to the team.
pub(super) async fn switch_team(page: PageContext, Extension(Sent(form)): Extension<Sent>) -> PageResult {
    page.check_csrf_of_sign_in(form.get("csrf"))?;
    let caller = page.caller()?.in_team(form.get("team")).ok_or_else(Failure::not_found)?;
    let redirect = page.redirect_from_mount(&team_path::prefix(caller.owner()));
    Ok(page.with_cookie(redirect, TEAM_COOKIE, &session::encode(caller.owner()), TEAM_REMEMBERED_FOR))
}

pub(super) async fn end_sign_in(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    let caller = page.caller()?;
    service.core.directory.end_sign_ins(caller, caller.id(), Some(form.get("id"))).await?;
    Ok(page.tell("account", "That sign-in has ended."))
}

async fn draw(service: &Service, page: &PageContext, form: &Form) -> PageResult {
    let caller = page.caller()?;
    let person = match caller.email() {
        Some(_) => Some(service.core.directory.person(caller, caller.id()).await?),
        None => None,
    };
    let sign_ins = service.core.directory.sign_ins(caller, caller.id()).await?;
    Ok(render(
        form.status(),
        &Account {
            page,
            form,
            person,
            sign_ins,
            takes_passwords: service.core.directory.rules.password,
            bookmarklet: bookmarklet(service, page),
        },
    ))
}

/// Opens the form in a new tab, for the team of this page. The page that it is run on gets no handle on that tab.
fn bookmarklet(service: &Service, page: &PageContext) -> String {
    let form_url = service.core.base_url().origin().ascii_serialization() + &page.root;
    // A browser decodes percent signs before it runs the script, and the URL of a team may have some.
    let literal = serde_json::Value::from(form_url).to_string().replace('%', "%25");
    let query = "new URLSearchParams({destination:location.href,title:document.title.slice(0,200)})";
    format!("javascript:void open({literal}+'?'+{query},'_blank','noopener')")
}
