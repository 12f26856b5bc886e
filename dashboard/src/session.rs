//! Who is signed in, and whether a request comes from the dashboard's own pages.
//!
//! The cookie holds the secret of a stored sign-in, so any node can serve any request. The URL says which of
//! their teams a person is working in.

use axum::http::{HeaderMap, header, request::Parts};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_api::{ClientAddress, Service};
use linkstone_service_core::{Caller, Problem, ProblemKind};
use url::Url;

use crate::{form::digest, team_path::TeamInUrl};

pub(crate) const COOKIE: &str = "linkstone_session";
/// Held between the password and the code.
pub(crate) const CHALLENGE_COOKIE: &str = "linkstone_challenge";
/// It outlasts the sign-in, and tells a browser that has signed in before from a stranger's.
pub(crate) const BROWSER_COOKIE: &str = "linkstone_browser";
/// The team that was switched to last. It only chooses where the dashboard's bare address leads.
pub(crate) const TEAM_COOKIE: &str = "linkstone_team";

#[derive(Clone)]
pub(crate) struct BrowserSession {
    pub caller: Caller,
    /// Every form carries it. Only someone who has the cookie can work it out. After a dot it names the team, so that a
    /// form which was opened for one team never acts for another.
    pub csrf: String,
}

/// The session of a request, if it has one that still holds. Refuses a change that another site has asked for.
pub(crate) async fn resume(service: &Service, request: &Parts) -> Result<Option<BrowserSession>, Problem> {
    if !request.method.is_safe() && is_foreign(&request.headers, service.core.base_url()) {
        return Err(Problem::new(ProblemKind::Forbidden, "refused", "this form was sent from another site"));
    }
    let Some(secret) = cookie(&request.headers, COOKIE) else { return Ok(None) };
    let team = request.extensions.get::<TeamInUrl>().map(|team| team.0.as_str());
    let browser = cookie(&request.headers, BROWSER_COOKIE);
    match service.core.resume_sign_in(secret, team, ClientAddress::of(request), browser).await {
        Ok(caller) if !service.core.directory.rules.admit(&caller) => Ok(None),
        Ok(caller) => Ok(Some(BrowserSession {
            csrf: format!("{}.{}", digest(["csrf", secret]), encode(caller.owner())),
            caller,
        })),
        Err(problem) if problem.kind == ProblemKind::Unauthenticated => Ok(None),
        Err(problem) => Err(problem),
    }
}

/// Any text, as a cookie can hold it.
pub(crate) fn encode(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(text)
}

pub(crate) fn decode(value: &str) -> Option<String> {
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(value).ok()?).ok()
}

pub(crate) fn cookie<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    cookies(headers).find(|(own, _)| *own == name).map(|(_, value)| value)
}

/// Each one's name and value, the oldest first.
pub(crate) fn cookies(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    // Split as bytes: another application's cookie on this host need not be text.
    let pairs =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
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
