//! Who is signed in, and whether a request comes from the dashboard's own pages.
//!
//! The cookie holds the token itself. So any node can serve any request, and revoking the token ends the session.

use axum::http::{HeaderMap, StatusCode, header, request::Parts};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_command_service::{Caller, Problem, Service, http::ClientAddress};
use url::Url;

use crate::form::digest;

pub(crate) const COOKIE: &str = "linkstone_session";

#[derive(Clone)]
pub(crate) struct BrowserSession {
    pub caller: Caller,
    /// Every form carries it. Only someone who has the token can work it out.
    pub csrf: String,
}

/// The session of a request, if it has one that still holds. Refuses a change that another site has asked for.
pub(crate) async fn resume(service: &Service, request: &Parts) -> Result<Option<BrowserSession>, Problem> {
    if !request.method.is_safe() && is_foreign(&request.headers, service.base_url()) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "refused", "this form was sent from another site"));
    }
    let decode = |value| String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(value).ok()?).ok();
    let Some(secret) = cookie(&request.headers, COOKIE).and_then(decode) else { return Ok(None) };
    match service.authenticate(Some(&secret), ClientAddress::of(request)).await {
        Ok(caller) => Ok(Some(BrowserSession { caller, csrf: digest(["csrf", &secret]) })),
        Err(problem) if problem.status == StatusCode::UNAUTHORIZED => Ok(None),
        Err(problem) => Err(problem),
    }
}

pub(crate) fn cookie<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    // Split as bytes: another application's cookie on this host need not be text.
    let pairs =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok())
        .find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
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
    fn a_cookie_is_found_among_others() {
        let headers = headers(&[("cookie", "zone_2=no; name=é"), ("cookie", "a=b; zone=Europe/Berlin")]);
        assert_eq!(cookie(&headers, "zone"), Some("Europe/Berlin"));
        assert_eq!(cookie(&headers, "one"), None);
    }
}
