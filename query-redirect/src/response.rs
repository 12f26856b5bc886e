//! What visitors are sent.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use linkstone_domain::{
    Destination, RedirectStatus,
    cache_tag::{UNMATCHED_TAG, link_tag},
};
use uuid::Uuid;

/// How long an edge may keep a 404, which is how long it can hide a new link.
const MAX_EDGE_404_SECONDS: u64 = 5;
/// Some CDNs store an answer that says only `no-store`.
const NO_STORE: HeaderValue = HeaderValue::from_static("private, no-store");

pub type Response = http::Response<Bytes>;

/// How long others may keep a redirect.
#[derive(Clone, Copy, Debug)]
pub struct CachePolicy {
    /// Browsers, for a permanent redirect.
    pub permanent_max_age: Duration,
    /// A CDN, for any redirect.
    pub edge_max_age: Duration,
}

/// The header in which a CDN expects an answer's tags.
#[derive(Clone, Debug)]
pub struct TagHeader {
    pub name: HeaderName,
    pub separator: char,
}

/// Builds responses from header values that are made once.
pub(crate) struct Responses {
    policy: CachePolicy,
    permanent: HeaderValue,
    temporary: HeaderValue,
    not_found: HeaderValue,
    pub(crate) tag_header: Option<TagHeader>,
}

impl CachePolicy {
    /// How long a copy of a redirect may outlive the link. A browser's time starts when it leaves the edge.
    pub fn longest_copy(&self, status: RedirectStatus) -> Duration {
        self.edge_max_age
            + if status == RedirectStatus::Permanent { self.permanent_max_age } else { Duration::ZERO }
    }

    fn header(&self, status: RedirectStatus, seconds_left: u64) -> HeaderValue {
        let edge = self.edge_max_age.as_secs().min(seconds_left);
        let browser = self.longest_copy(status).as_secs().min(seconds_left) - edge;
        let text = match (edge, status) {
            (0, RedirectStatus::Temporary) => return NO_STORE,
            (0, RedirectStatus::Permanent) => format!("private, max-age={browser}"),
            _ => format!("public, max-age={browser}, s-maxage={edge}"),
        };
        HeaderValue::try_from(text).unwrap_or(NO_STORE)
    }
}

impl Responses {
    pub(crate) fn new(policy: CachePolicy) -> Self {
        Self {
            policy,
            permanent: policy.header(RedirectStatus::Permanent, u64::MAX),
            temporary: policy.header(RedirectStatus::Temporary, u64::MAX),
            not_found: policy.header(RedirectStatus::Temporary, MAX_EDGE_404_SECONDS),
            tag_header: None,
        }
    }

    /// `headers` is the request's map, whose memory is used again.
    pub(crate) fn redirect(
        &self,
        location: &str,
        status: RedirectStatus,
        seconds_left: u64,
        is_shared: bool,
        mut headers: HeaderMap,
    ) -> Response {
        // Only a damaged store has a destination that cannot stand in a header.
        let Ok(location) = HeaderValue::from_str(location) else { return unavailable_page() };
        let (code, usual) = match status {
            RedirectStatus::Permanent => (StatusCode::MOVED_PERMANENTLY, &self.permanent),
            RedirectStatus::Temporary => (StatusCode::FOUND, &self.temporary),
        };
        let cache_control = if !is_shared {
            CachePolicy { edge_max_age: Duration::ZERO, ..self.policy }.header(status, seconds_left)
        } else if seconds_left < self.policy.longest_copy(status).as_secs() {
            self.policy.header(status, seconds_left)
        } else {
            usual.clone()
        };
        headers.clear();
        headers.insert(header::LOCATION, location);
        headers.insert(header::CACHE_CONTROL, cache_control);

        let mut response = Response::default();
        (*response.status_mut(), *response.headers_mut()) = (code, headers);
        response
    }

    /// The same bytes for an alias that is unknown, disabled, expired or malformed, so that none gives itself away.
    /// A domain may send all of them to a URL instead.
    pub(crate) fn not_found(
        &self,
        instead: Option<&Destination>,
        page: impl FnOnce() -> Response,
    ) -> Response {
        self.mark_unmatched(match instead {
            Some(url) => self.redirect(url.as_str(), RedirectStatus::Temporary, 0, false, HeaderMap::new()),
            None => page(),
        })
    }

    pub(crate) fn unknown_host(&self) -> Response {
        self.mark_unmatched(unknown_host_page())
    }

    fn mark_unmatched(&self, mut response: Response) -> Response {
        response.headers_mut().insert(header::CACHE_CONTROL, self.not_found.clone());
        self.tag(&mut response, None, true);
        response
    }

    /// Tags an answer that a CDN may keep. `is_unmatched` says that no link has the request's exact path.
    pub(crate) fn tag(&self, response: &mut Response, link: Option<Uuid>, is_unmatched: bool) {
        let Some(TagHeader { name, separator }) = &self.tag_header else { return };
        let headers = response.headers_mut();
        if !headers.get(header::CACHE_CONTROL).is_some_and(|value| value.as_bytes().starts_with(b"public")) {
            return;
        }
        let tags = match link.map(link_tag) {
            Some(tag) if is_unmatched => format!("{tag}{separator}{UNMATCHED_TAG}"),
            Some(tag) => tag,
            None => UNMATCHED_TAG.to_owned(),
        };
        headers.extend(HeaderValue::try_from(tags).map(|tags| (name.clone(), tags)));
    }
}

/// A browser follows a 303 with a `GET`, and so does not post the password to the destination.
pub(crate) fn answer_a_post(response: &mut Response) {
    if response.status().is_redirection() {
        *response.status_mut() = StatusCode::SEE_OTHER;
    }
    response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
}

macro_rules! page {
    ($title:literal, $text:literal) => {
        Bytes::from_static(concat!(
            "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">",
            "<meta name=color-scheme content=\"light dark\"><title>", $title, "</title>",
            "<body style=\"font:1rem/1.5 system-ui;margin:30vh 1.5rem 0;text-align:center\">",
            "<h1 style=font-size:1.5rem>", $title, "</h1><p style=opacity:.7>", $text, "</p>\n"
        ).as_bytes())
    };
}

fn unknown_host_page() -> Response {
    let page = page!(
        "This host is not set up",
        "It has no short links. If it is yours, add it with <code>linkstone domain add</code>, or name it with <code>linkstone domain set --also</code>."
    );
    html(StatusCode::NOT_FOUND, page)
}

pub fn unavailable_page() -> Response {
    let page = page!("Please try again", "This link cannot be looked up right now.");
    let mut response = html(StatusCode::SERVICE_UNAVAILABLE, page);
    response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
    response
}

pub(crate) fn method_not_allowed() -> Response {
    let mut response = html(
        StatusCode::METHOD_NOT_ALLOWED,
        page!(
            "Method not allowed",
            "A short link answers GET and HEAD, and the form that it shows. The link may also have changed or ended. Please open it again."
        ),
    );
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}

pub(crate) fn html(status: StatusCode, page: Bytes) -> Response {
    let mut response = Response::new(page);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    response
}

#[cfg(test)]
mod tests {
    use RedirectStatus::{Permanent, Temporary};

    use super::*;

    #[test]
    fn no_copy_outlives_the_expiry() {
        let policy = |edge| CachePolicy {
            permanent_max_age: Duration::from_secs(90),
            edge_max_age: Duration::from_secs(edge),
        };
        for (edge, status, seconds_left, expected) in [
            (0, Temporary, u64::MAX, "private, no-store"),
            (0, Permanent, u64::MAX, "private, max-age=90"),
            (0, Permanent, 7, "private, max-age=7"),
            (30, Temporary, u64::MAX, "public, max-age=0, s-maxage=30"),
            (30, Temporary, 0, "private, no-store"),
            (30, Permanent, u64::MAX, "public, max-age=90, s-maxage=30"),
            (30, Permanent, 40, "public, max-age=10, s-maxage=30"),
        ] {
            assert_eq!(policy(edge).header(status, seconds_left), expected);
        }
    }
}
