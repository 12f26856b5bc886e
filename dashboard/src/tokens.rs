//! For admins: making and revoking tokens.

use askama::Template;
use axum::extract::State;
use linkstone_command_service::{Service, Token};

use crate::{
    App,
    confirm::Confirm,
    extract::{Id, Posted},
    failure::{Failure, PageResult},
    form::Form,
    page::{PageContext, render},
};

const PAGE_TOKENS: usize = 100;

#[derive(Template)]
#[template(path = "tokens.html")]
struct TokensTemplate<'a> {
    page: &'a PageContext,
    form: &'a Form,
    /// With its secret.
    created: Option<(Token, String)>,
    tokens: Vec<Token>,
    /// How many to skip for the next page, if there is one.
    next: Option<usize>,
    own_id: &'a str,
}

pub(crate) async fn list(State(service): App, page: PageContext, query: Form) -> PageResult {
    show(&service, &page, &query, None).await
}

/// Answers with the page itself, since a redirect would have to carry the secret.
pub(crate) async fn create(State(service): App, page: PageContext, Posted(form): Posted) -> PageResult {
    match service.create_token(page.caller()?, form.get("owner"), form.get("scope")).await {
        Ok(created) => show(&service, &page, &Form::default(), Some(created)).await,
        Err(problem) => show(&service, &page, &form.failed(problem), None).await,
    }
}

pub(crate) async fn ask_to_revoke(State(service): App, page: PageContext, Id(id): Id<String>) -> PageResult {
    let caller = page.caller()?;
    let token = service
        .tokens(caller)
        .await?
        .into_iter()
        .find(|token| token.id == id)
        .ok_or_else(Failure::not_found)?;
    let consequence = if id == caller.token_id() {
        "You are signed in with this token, and will be signed out. \
         Without another admin token, only `linkstone token create` on the server can let you back in."
    } else {
        "Programs that use it stop working, and anyone signed in with it is signed out. The owner's links go on redirecting."
    };
    let question = format!("Revoke the token {id} of {}?", token.owner);
    Ok(Confirm {
        page: &page,
        question,
        consequence,
        button: "Revoke token",
        back: "tokens".to_owned(),
        reason: None,
    }
    .show())
}

pub(crate) async fn revoke(
    State(service): App,
    page: PageContext,
    Id(id): Id<String>,
    _: Posted,
) -> PageResult {
    service.revoke_token(page.caller()?, &id).await?;
    Ok(page.redirect("tokens?done=revoked"))
}

async fn show(
    service: &Service,
    page: &PageContext,
    form: &Form,
    created: Option<(Token, String)>,
) -> PageResult {
    let caller = page.caller()?;
    let mut all = service.tokens(caller).await?;
    all.reverse();
    all.sort_by_key(|token| token.revoked_at.is_some());
    let skip: usize = form.get("skip").parse().unwrap_or(0);
    let next = Some(skip.saturating_add(PAGE_TOKENS)).filter(|next| *next < all.len());
    let tokens = all.into_iter().skip(skip).take(PAGE_TOKENS).collect();
    Ok(render(
        form.status(),
        &TokensTemplate { page, form, created, tokens, next, own_id: caller.token_id() },
    ))
}
