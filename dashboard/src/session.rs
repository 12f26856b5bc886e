//! Signing in, and telling the dashboard's own forms from forged ones.
//!
//! The cookie holds the token itself. So any node can serve any request, and revoking the token ends the session.

use askama::Template;
use axum::{
    extract::{FromRequest, Request, State},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_command_service::{Caller, Problem, Service, http::ClientAddress};
use url::Url;

use crate::{
    App,
    form::{Form, Posted, digest},
    page::{Failure, Page, Reply, render},
};

const COOKIE: &str = "linkstone_session";
const LASTS_SECONDS: u32 = 30 * 24 * 60 * 60;

#[derive(Clone)]
pub(crate) struct Session {
    pub caller: Caller,
    /// Every form carries it. Only someone who has the token can work it out.
    pub csrf: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    page: &'a Page,
    form: &'a Form,
}

/// The session of a request, if it has one that still holds. Refuses a change that another site has asked for.
pub(crate) async fn resume(service: &Service, request: &Parts) -> Result<Option<Session>, Problem> {
    if !request.method.is_safe() && is_foreign(&request.headers, service.base_url()) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "refused", "this form was sent from another site"));
    }
    let decode = |value| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(value).ok()?).ok();
    let Some(secret) = cookie(&request.headers, COOKIE).and_then(decode) else { return Ok(None) };
    match service.authenticate(Some(&secret), ClientAddress::of(request)).await {
        Ok(caller) => Ok(Some(Session { caller, csrf: digest(["csrf", &secret]) })),
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => Ok(None),
        Err(problem) => Err(problem),
    }
}

pub(crate) fn check_csrf(page: &Page, sent: &str) -> Reply<()> {
    page.caller()?;
    // Compared as hashes, so that the time taken says nothing of the expected value.
    if digest([sent]) == digest([page.csrf()]) {
        return Ok(());
    }
    Err(Failure::new(
        StatusCode::FORBIDDEN,
        "this form belongs to another session; reload the page and send it again",
    ))
}

pub(crate) async fn ask(page: Page, form: Form) -> Response {
    render(StatusCode::OK, &SignIn { page: &page, form: &form })
}

pub(crate) async fn sign_in(State(service): App, page: Page, request: Request) -> Reply {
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

pub(crate) async fn sign_out(State(service): App, page: Page, request: Request) -> Reply {
    Posted::from_request(request, &service).await?;
    Ok(set_cookie(&service, &page, "", 0, "sign-in"))
}

pub(crate) fn cookie<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    // Split as bytes: another application's cookie on this host need not be text.
    let pairs =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok())
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

fn set_cookie(service: &Service, page: &Page, value: &str, seconds: u32, then: &str) -> Response {
    let secure = if service.base_url().scheme() == "https" { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={value}; Path={}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", page.root);
    ([(header::SET_COOKIE, cookie)], page.redirect(then)).into_response()
}

/// Whether a browser says that another origin made the request. This alone guards the sign-in form, which has no
/// session to take a secret from. Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback.
fn is_foreign(headers: &HeaderMap, base_url: &Url) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let is_this_host = origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"));
            !is_this_host && origin != base_url.origin().ascii_serialization()
        }
        (None, None) => false,
    }
}

/// Dot segments could climb out of the root to a short link, and from there to anywhere.
fn stays_inside(next: &str) -> bool {
    let (path, query) = next.split_once('?').unwrap_or((next, ""));
    path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte))
        && query.bytes().all(|byte| byte.is_ascii_graphic())
}

#[cfg(test)]
mod tests {
    use axum::http::{HeaderName, HeaderValue};

    use super::*;

    fn headers(lines: &[(&'static str, &str)]) -> HeaderMap {
        let parse = |&(name, value): &(_, &str)| {
            (HeaderName::from_static(name), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        };
        lines.iter().map(parse).collect()
    }

    #[test]
    fn a_form_is_foreign_when_the_browser_says_so() {
        let foreign = |lines| is_foreign(&headers(lines), &"https://s.example/go".parse().unwrap());
        assert!(foreign(&[("sec-fetch-site", "same-site"), ("origin", "https://s.example")]));
        assert!(foreign(&[("origin", "http://other.example"), ("host", "inside:8080")]));
        assert!(foreign(&[("origin", "null")]));
        assert!(!foreign(&[("sec-fetch-site", "same-origin")]));
        assert!(!foreign(&[("origin", "http://inside:8080"), ("host", "inside:8080")]));
        assert!(!foreign(&[("origin", "https://s.example"), ("host", "inside:8080")]));
    }

    #[test]
    fn signing_in_leads_only_to_the_dashboard() {
        for next in ["", "links/01-ab?range=7d", "?q=a.b%2F.."] {
            assert!(stays_inside(next), "{next}");
        }
        for next in ["../promo", "%2e%2e/promo", "a\\..\\..\\promo", "?q=\r\nX: y", "https://example.com"] {
            assert!(!stays_inside(next), "{next}");
        }
    }

    #[test]
    fn a_cookie_is_found_among_others() {
        let headers = headers(&[("cookie", "zone_2=no; name=é"), ("cookie", "a=b; zone=Europe/Berlin")]);
        assert_eq!(cookie(&headers, "zone"), Some("Europe/Berlin"));
        assert_eq!(cookie(&headers, "one"), None);
    }
}
