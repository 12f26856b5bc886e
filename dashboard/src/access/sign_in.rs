//! Signing in with a password or a token, and out.

use askama::Template;
use axum::{Extension, extract::State, http::StatusCode, response::Response};
use chrono::TimeDelta;
use linkstone_api::Service;
use linkstone_identity::{BROWSER_KNOWN_FOR, Device, NewSignIn, Provider, SignInRules};
use linkstone_service_core::Problem;

use crate::{
    App,
    extract::{Id, Sent, Visitor},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    session::{BROWSER_COOKIE, CHALLENGE_COOKIE, COOKIE},
    team_path, url_of,
};

/// Present if single sign-on is set up.
pub(super) type MaybeProvider = Option<Extension<Provider>>;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    page: &'a PageContext,
    form: &'a Form,
    rules: SignInRules,
    provider_url: Option<String>,
    /// After the provider has signed in someone who is refused here.
    other_account_url: Option<String>,
}

pub(super) async fn ask(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    form: Form,
) -> Response {
    show(&service, &page, &provider, &form)
}

pub(super) async fn sign_in(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    Visitor(device): Visitor,
    Extension(Sent(form)): Extension<Sent>,
) -> PageResult {
    let signed_in = if !form.has("token") {
        with_password(&service, &form, &device).await
    } else {
        with_token(&service, &form, &device).await
    };
    Ok(match signed_in {
        Ok(sign_in) => enter(&page, &sign_in, form.get("next")),
        Err(problem) => show(&service, &page, &provider, &form.failed(problem)),
    })
}

/// The URL in the greeting of a new server.
pub(super) async fn welcome(
    State(service): App,
    page: PageContext,
    Id(secret): Id<String>,
    Visitor(device): Visitor,
) -> PageResult {
    Ok(enter(&page, &service.core.directory.first_sign_in(&secret, &device).await?, "?welcome=yes"))
}

pub(super) async fn sign_out(
    State(service): App,
    page: PageContext,
    Extension(Sent(form)): Extension<Sent>,
) -> PageResult {
    page.check_csrf_of_sign_in(form.get("csrf"))?;
    let caller = page.caller()?;
    service.core.directory.end_sign_ins(caller, caller.id(), caller.sign_in_id()).await?;
    Ok(page.with_cookie(page.redirect_from_mount("sign-in"), COOKIE, "", TimeDelta::zero()))
}

/// Gives the browser its sign-in, and leads it to `next` if that is a page of the dashboard, from after its mount.
pub(super) fn enter(page: &PageContext, sign_in: &NewSignIn, next: &str) -> Response {
    let next = inside_or_home(next);
    if sign_in.awaits_code {
        let redirect = page.redirect_from_mount(&Form::default().with("next", next).url("sign-in/code"));
        return page.with_cookie(redirect, CHALLENGE_COOKIE, &sign_in.secret, sign_in.lasts);
    }
    with_cookies(page, page.redirect_from_mount(next), sign_in)
}

pub(super) fn with_cookies(page: &PageContext, response: Response, sign_in: &NewSignIn) -> Response {
    let response = page.with_cookie(response, COOKIE, &sign_in.secret, sign_in.lasts);
    match &sign_in.browser_secret {
        Some(secret) => page.with_cookie(response, BROWSER_COOKIE, secret, BROWSER_KNOWN_FOR),
        None => response,
    }
}

pub(super) fn inside_or_home(next: &str) -> &str {
    if stays_inside(next) { next } else { "" }
}

/// It is on the base URL's host, where the provider sends the browser back to, so that the cookie is found there.
pub(super) fn provider_url(service: &Service, provider: &MaybeProvider, next: &str) -> Option<String> {
    provider
        .as_ref()
        .map(|_| url_of(service.core.base_url(), &Form::default().with("next", next).url("oidc/start")))
}

pub(super) fn show(service: &Service, page: &PageContext, provider: &MaybeProvider, form: &Form) -> Response {
    // A 401 would have to offer HTTP authentication.
    let status =
        if form.status() == StatusCode::UNAUTHORIZED { StatusCode::FORBIDDEN } else { form.status() };
    let provider_url = provider_url(service, provider, form.get("next"));
    let mut other_account_url = None;
    if provider.is_some() && form.has("by_provider") {
        let query = Form::default().with("next", form.get("next")).with("other", "yes");
        other_account_url = Some(url_of(service.core.base_url(), &query.url("oidc/start")));
    }
    render(
        status,
        &SignIn { page, form, rules: service.core.directory.rules, provider_url, other_account_url },
    )
}

async fn with_password(service: &Service, form: &Form, device: &Device) -> Result<NewSignIn, Problem> {
    let email = form.get("email").parse()?;
    Ok(service.core.directory.sign_in_with_password(&email, form.get("password"), device).await?)
}

async fn with_token(service: &Service, form: &Form, device: &Device) -> Result<NewSignIn, Problem> {
    let token = service.core.authenticate(Some(form.get("token").trim()), device.address).await;
    let token = token.map_err(|problem| Problem { field: Some("token"), ..problem })?;
    Ok(service.core.directory.sign_in_with_token(&token, device).await?)
}

/// Dot segments could climb out of the root to a short link, and from there to anywhere.
fn stays_inside(next: &str) -> bool {
    let next = match team_path::split(next) {
        Some((team, rest)) if next == team_path::prefix(&team) + rest => rest,
        _ => next,
    };
    let (path, query) = next.split_once('?').unwrap_or((next, ""));
    path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte))
        && query.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_leads_only_to_the_dashboard() {
        for next in ["", "@B%C3%BCro/links", "links/01-ab?range=7d", "?q=a.b%2F.."] {
            assert!(stays_inside(next), "{next}");
        }
        for next in [
            "../promo",
            "@a/../../promo",
            "@\\..\\..\\promo/",
            "%2e%2e/promo",
            "a\\..\\..\\promo",
            "?q=\r\nX: y",
            "https://example.com",
        ] {
            assert!(!stays_inside(next), "{next}");
        }
    }
}
