//! Signing in and out.

use askama::Template;
use axum::{
    extract::{FromRequest, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_command_service::{Problem, Service, http::ClientAddress};

use crate::{
    App,
    extract::Posted,
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    session::COOKIE,
};

const LASTS_SECONDS: u32 = 30 * 24 * 60 * 60;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    page: &'a PageContext,
    form: &'a Form,
}

pub(crate) async fn ask(page: PageContext, form: Form) -> Response {
    render(StatusCode::OK, &SignIn { page: &page, form: &form })
}

pub(crate) async fn sign_in(State(service): App, page: PageContext, request: Request) -> PageResult {
    let (request, body) = request.into_parts();
    let address = ClientAddress::of(&request);
    let form = Form::from_body(Request::from_parts(request, body)).await?;
    let secret = form.get("token").trim();
    if let Err(problem) = service.authenticate(Some(secret), address).await {
        let form = form.failed(Problem { field: Some("token"), ..problem });
        // A 401 would have to offer HTTP authentication.
        let status = Some(form.status()).filter(|status| *status != StatusCode::UNAUTHORIZED);
        return Ok(render(status.unwrap_or(StatusCode::FORBIDDEN), &SignIn { page: &page, form: &form }));
    }
    let next = Some(form.get("next")).filter(|next| stays_inside(next)).unwrap_or_default();
    Ok(set_cookie(&service, &page, &BASE64_URL_SAFE_NO_PAD.encode(secret), LASTS_SECONDS, next))
}

pub(crate) async fn sign_out(State(service): App, page: PageContext, request: Request) -> PageResult {
    Posted::from_request(request, &service).await?;
    Ok(set_cookie(&service, &page, "", 0, "sign-in"))
}

fn set_cookie(service: &Service, page: &PageContext, value: &str, seconds: u32, then: &str) -> Response {
    let secure = if service.base_url().scheme() == "https" { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={value}; Path={}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", page.root);
    ([(header::SET_COOKIE, cookie)], page.redirect(then)).into_response()
}

/// Dot segments could climb out of the root to a short link, and from there to anywhere.
fn stays_inside(next: &str) -> bool {
    let (path, query) = next.split_once('?').unwrap_or((next, ""));
    path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte))
        && query.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_leads_only_to_the_dashboard() {
        for next in ["", "links/01-ab?range=7d", "?q=a.b%2F.."] {
            assert!(stays_inside(next), "{next}");
        }
        for next in ["../promo", "%2e%2e/promo", "a\\..\\..\\promo", "?q=\r\nX: y", "https://example.com"] {
            assert!(!stays_inside(next), "{next}");
        }
    }
}
