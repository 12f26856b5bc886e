//! Making and revoking tokens: every owner's for an admin, and their team's for a manager.

use askama::Template;
use axum::extract::State;
use chrono::Utc;
use linkstone_api::Service;
use linkstone_identity::{Action, NewToken, TokenDetails};
use linkstone_service_core::{Caller, Problem};

use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    paging::Paging,
    team_name, words,
};

const PAGE_TOKENS: usize = 100;

#[derive(Template)]
#[template(path = "tokens.html")]
struct TokensTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    caller: &'a Caller,
    may_manage: bool,
    created: Option<Created>,
    tokens: Vec<TokenDetails>,
    paging: Paging,
}

struct Created {
    details: TokenDetails,
    secret: String,
    remark: String,
}

pub(super) async fn list(State(service): App, page: PageContext, query: Form) -> PageResult {
    show(&service, &page, &query, None).await
}

/// Answers with the page itself, since a redirect would have to carry the secret.
pub(super) async fn create(State(service): App, page: PageContext, Posted(mut form): Posted) -> PageResult {
    let caller = page.caller()?;
    let created = async {
        let mut new = NewToken::parse(form.get("owner"), form.get("scope"))?;
        new.name = form.filled("name");
        new.as_uuid = form.has("as_uuid");
        new.expires_at = form.time("expires_at", page.zone)?.and_then(|time| time.parse().ok());
        let new_team = team_name::check(&service, caller, &mut form, "owner").await?;
        let (details, secret) = service.core.directory.create_token(caller, new).await?;
        Ok::<_, Problem>(Created { details, secret, remark: team_name::remark(new_team) })
    };
    match created.await {
        Ok(created) => show(&service, &page, &Form::default(), Some(created)).await,
        Err(problem) => {
            let shown = ["name", "expires_at", if page.may_manage_tokens() { "owner" } else { "" }];
            show(&service, &page, &form.failed_among(&shown, super::about_team(problem)), None).await
        }
    }
}

pub(super) async fn ask_to_revoke(State(service): App, page: PageContext, Id(id): Id<String>) -> PageResult {
    let caller = page.caller()?;
    let details = service.core.directory.token(caller, &id).await?;
    let consequence = if id == caller.id() {
        "You are signed in with this token, and will be signed out."
    } else {
        "Programs that use it stop working, and anyone signed in with it is signed out. Webhooks that it made \
         are paused until they are resumed. The owner's links go on redirecting."
    };
    let question = format!("Revoke the token {} of {}?", details.name.unwrap_or(id), details.token.owner);
    Ok(Confirm { page: &page, question, consequence, button: "Revoke token", back: "tokens".to_owned() }
        .show())
}

pub(super) async fn revoke(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    _: Posted,
) -> PageResult {
    service.core.directory.revoke_token(page.caller()?, &id).await?;
    Ok(page.tell("tokens", "The token is revoked."))
}

fn has_expired(details: &TokenDetails) -> bool {
    details.expires_at.is_some_and(|time| time <= details.token.revoked_at.unwrap_or_else(Utc::now))
}

async fn show(service: &Service, page: &PageContext, form: &Form, created: Option<Created>) -> PageResult {
    let caller = page.caller()?;
    let mut all = service.core.directory.tokens(caller).await?;
    all.reverse();
    all.sort_by_key(|details| details.token.revoked_at.is_some() || has_expired(details));
    let skip: usize = form.get("skip").parse().unwrap_or(0);
    let next = Some(skip.saturating_add(PAGE_TOKENS)).filter(|next| *next < all.len());
    let paging = Paging::new(&page.query(), "skip", next.map(|next| next.to_string()));
    let tokens = all.into_iter().skip(skip).take(PAGE_TOKENS).collect();
    let may_manage = caller.can(Action::ManageTeam(caller.owner()));
    Ok(render(form.status(), &TokensTemplate { page, form, caller, may_manage, created, tokens, paging }))
}
