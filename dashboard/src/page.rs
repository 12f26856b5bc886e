//! What every page has in common: who is looking, where the dashboard is mounted, and how a failure is shown.

use askama::Template;
use axum::{
    extract::{FromRequestParts, Request, State},
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use chrono::TimeDelta;
use linkstone_command_service::{Action, Caller, Problem, Zone};
use linkstone_domain::Time;

use crate::{
    App, assets,
    failure::{Failure, PageResult},
    form::{Form, digest},
    session::{self, BrowserSession},
    words,
};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                              form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
/// Set by the script.
const ZONE_COOKIE: &str = "linkstone_zone";

#[derive(Clone)]
pub(crate) struct PageContext {
    /// The path that every URL of the dashboard starts with. It ends in `/-/`.
    pub root: String,
    pub session: Option<BrowserSession>,
    pub zone: Zone,
    /// The path of this page after `root`.
    pub path: String,
    /// Whether asking for this page again changes nothing.
    pub reloadable: bool,
    /// Whether the base URL is HTTPS, so that no cookie need ever travel without it.
    is_secure: bool,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    page: &'a PageContext,
    heading: &'a str,
    detail: String,
}

/// Runs around every handler: gives it a [`PageContext`], and turns its [`Failure`] into one.
pub(crate) async fn frame(State(service): App, request: Request, next: Next) -> Response {
    let (mut request, body) = request.into_parts();
    let mut page = PageContext {
        root: format!("{}/-/", service.base_url().path().trim_end_matches('/')),
        session: None,
        zone: session::cookie(&request.headers, ZONE_COOKIE)
            .and_then(|zone| zone.parse().ok())
            .unwrap_or(Zone::UTC),
        path: request.uri.path().strip_prefix("/-/").unwrap_or_default().to_owned(),
        reloadable: request.method == Method::GET,
        is_secure: service.base_url().scheme() == "https",
    };
    let here = request.uri.query().map_or(page.path.clone(), |query| format!("{}?{query}", page.path));
    let mut response = match session::resume(&service, &request).await {
        Ok(session) => {
            page.session = session;
            request.extensions.insert(page.clone());
            next.run(Request::from_parts(request, body)).await
        }
        Err(problem) => Failure(problem).into_response(),
    };
    match response.extensions_mut().remove() {
        Some(Failure(problem)) if problem.status == StatusCode::UNAUTHORIZED => {
            let back = if page.reloadable { here } else { String::new() };
            page.redirect(&Form::default().with("next", back).url("sign-in"))
        }
        Some(Failure(problem)) => page.failure(&problem),
        None => response,
    }
}

pub(crate) async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // With `no-referrer`, browsers would also blank the `Origin` of the dashboard's own forms.
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-store"));
    response
}

impl PageContext {
    /// Whoever is signed in. Without anyone, the failure leads to the sign-in page.
    pub fn caller(&self) -> PageResult<&Caller> {
        let stranger = || Failure::new(StatusCode::UNAUTHORIZED, "sign in first");
        self.session.as_ref().map(|session| &session.caller).ok_or_else(stranger)
    }

    pub fn can(&self, action: Action) -> bool {
        self.caller().is_ok_and(|caller| caller.can(action))
    }

    pub fn may_write(&self) -> bool {
        self.can(Action::WriteLinks)
    }

    pub fn sees_all_owners(&self) -> bool {
        self.can(Action::ReadAllLinks)
    }

    pub fn may_take_down(&self) -> bool {
        self.can(Action::TakeDown)
    }

    pub fn may_erase(&self) -> bool {
        self.can(Action::EraseLink)
    }

    pub fn may_manage_tokens(&self) -> bool {
        self.can(Action::ManageTokens)
    }

    pub fn may_manage_people(&self) -> bool {
        self.can(Action::ManagePeople)
    }

    /// Whether they may see the members and tokens of the team that they are working in.
    pub fn sees_team(&self) -> bool {
        self.caller().is_ok_and(|caller| caller.can(Action::ReadTeam(caller.owner())))
    }

    pub fn may_operate(&self) -> bool {
        self.can(Action::Operate)
    }

    pub fn is_this_sign_in(&self, id: &str) -> bool {
        self.caller().is_ok_and(|caller| caller.sign_in_id() == Some(id))
    }

    pub fn csrf(&self) -> &str {
        self.session.as_ref().map_or("", |session| &session.csrf)
    }

    pub fn check_csrf(&self, sent: &str) -> PageResult<()> {
        self.caller()?;
        // Compared as hashes, so that the time taken says nothing of the expected value.
        if digest([sent]) == digest([self.csrf()]) {
            return Ok(());
        }
        Err(Failure::new(
            StatusCode::FORBIDDEN,
            "this form was opened under another sign-in, or for another team; reload the page and send it again",
        ))
    }

    /// Whether this page belongs to that entry of the navigation.
    pub fn is_in(&self, section: &str) -> bool {
        match self.path.split('/').next().unwrap_or_default() {
            "links" | "bulk" => section.is_empty(),
            "team" | "audit-log" if self.may_manage_people() => section == "people",
            "dead-letters" => section == "system",
            first => section == first,
        }
    }

    pub fn asset(&self, name: &str) -> String {
        format!("{}assets/{name}?{}", self.root, *assets::VERSION)
    }

    pub fn date(&self, time: &Time) -> String {
        time.with_timezone(&self.zone).format("%-d %b %Y").to_string()
    }

    pub fn time(&self, time: &Time) -> String {
        time.with_timezone(&self.zone).format("%-d %b %Y, %H:%M").to_string()
    }

    /// Whatever `path` is, the browser stays under the root.
    pub fn redirect(&self, path: &str) -> Response {
        Redirect::to(&format!("{}{path}", self.root)).into_response()
    }

    /// Adds a cookie that only the dashboard gets, and no script sees. One that lasts no time is removed.
    pub fn with_cookie(&self, mut response: Response, name: &str, value: &str, lasts: TimeDelta) -> Response {
        let (seconds, secure) = (lasts.num_seconds(), if self.is_secure { "; Secure" } else { "" });
        let cookie =
            format!("{name}={value}; Path={}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}", self.root);
        response
            .headers_mut()
            .extend(HeaderValue::try_from(cookie).map(|cookie| (header::SET_COOKIE, cookie)));
        response
    }

    fn failure(&self, problem: &Problem) -> Response {
        let heading = match problem.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => "Please try again",
            _ => "That did not work",
        };
        let mut detail = words::problem(problem);
        if *problem == Problem::no_such_link() && self.caller().is_ok_and(|caller| caller.teams().len() > 1) {
            detail += " If it belongs to another of your teams, switch to that team.";
        }
        let mut response = render(problem.status, &FailurePage { page: self, heading, detail });
        if let Some(wait) = problem.retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, wait.as_secs().max(1).into());
        }
        response
    }
}

pub(crate) fn render(status: StatusCode, template: &impl Template) -> Response {
    match template.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

/// Answers with a file to save. `name` may hold any text.
pub(crate) fn attachment(name: &str, media_type: &'static str, body: impl IntoResponse) -> Response {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
    let disposition = [(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))];
    ([(header::CONTENT_TYPE, media_type)], disposition, body).into_response()
}

impl<S: Sync> FromRequestParts<S> for PageContext {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        request.extensions.get().cloned().ok_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}
