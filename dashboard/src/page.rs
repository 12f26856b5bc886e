//! What every page has in common: who is looking, where the dashboard is mounted, and how to answer.

use askama::Template;
use axum::{
    extract::FromRequestParts,
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Redirect, Response},
};
use chrono::TimeDelta;
use linkstone_analytics_projector::Zone;
use linkstone_api::Service;
use linkstone_domain::Time;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, ProblemKind};
use url::{Position, Url};
use uuid::Uuid;

use crate::{
    assets,
    failure::{Failure, PageResult},
    form::{Form, digest},
    session::{self, BrowserSession},
    team_path::{self, TeamInUrl},
};

/// Set by the script.
const ZONE_COOKIE: &str = "linkstone_zone";

#[derive(Clone)]
pub(crate) struct PageContext {
    /// Where the dashboard is. It ends in `/-/`.
    pub mount: String,
    /// The path that every URL of this page starts with: `mount`, and then the team unless the viewer has only one.
    pub root: String,
    pub team_in_url: Option<String>,
    pub session: Option<BrowserSession>,
    /// Whether it could not be found out who is signed in.
    pub is_viewer_unknown: bool,
    pub zone: Zone,
    /// The path of this page after `root`.
    pub path: String,
    /// The same with the query.
    pub here: String,
    /// Whether asking for this page again changes nothing.
    pub reloadable: bool,
    /// Where to come back to: this page, or the one that sent the form.
    pub back: String,
    /// What the form that led here has done.
    pub news: Form,
    /// Tells this page's forms from those of the same page drawn at another time.
    pub once: Uuid,
    /// Whether the base URL is HTTPS, so that no cookie need ever travel without it.
    is_secure: bool,
}

impl PageContext {
    /// With nobody signed in and no news yet.
    pub fn of(service: &Service, request: &Parts) -> Self {
        let mount = format!("{}/-/", service.core.base_url().path().trim_end_matches('/'));
        let team_in_url = request.extensions.get::<TeamInUrl>().map(|team| team.0.clone());
        let root = mount.clone() + &team_in_url.as_deref().map(team_path::prefix).unwrap_or_default();
        let path = request.uri.path().strip_prefix("/-/").unwrap_or_default().to_owned();
        let here = request.uri.query().map_or(path.clone(), |query| format!("{path}?{query}"));
        let reloadable = request.method == Method::GET;
        let sender = || {
            let url = Url::parse(request.headers.get(header::REFERER)?.to_str().ok()?).ok()?;
            let page = url[Position::BeforePath..Position::AfterQuery].strip_prefix(&mount)?;
            Some(team_path::split(page).map_or(page, |(_, rest)| rest).to_owned())
        };
        Self {
            session: None,
            is_viewer_unknown: false,
            zone: session::cookie(&request.headers, ZONE_COOKIE)
                .and_then(|zone| zone.parse().ok())
                .unwrap_or(Zone::UTC),
            back: if reloadable { here.clone() } else { sender().unwrap_or_default() },
            news: Form::default(),
            once: Uuid::new_v4(),
            is_secure: service.core.base_url().scheme() == "https",
            mount,
            root,
            team_in_url,
            path,
            here,
            reloadable,
        }
    }

    /// From here on its URLs name the viewer's team, if they have several.
    pub fn sign_in(&mut self, session: BrowserSession) {
        if session.caller.teams().len() > 1 || self.team_in_url.is_some() {
            self.root = self.mount.clone() + &team_path::prefix(session.caller.owner());
        }
        self.session = Some(session);
    }

    /// The team that the page acts for.
    pub fn team(&self) -> &str {
        self.caller().map_or("", |caller| caller.owner())
    }

    pub fn query(&self) -> Form {
        Form::parse(self.here.split_once('?').map_or("", |(_, query)| query).as_bytes())
    }

    /// Whoever is signed in. Without anyone, the failure leads to the sign-in page.
    pub fn caller(&self) -> PageResult<&Caller> {
        let stranger = || Failure::new(ProblemKind::Unauthenticated, "sign in first");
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

    pub fn may_manage_domains(&self) -> bool {
        self.can(Action::ManageDomains)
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

    /// Stands for this person or token in this team, so that the script shows nobody another's drafts.
    pub fn viewer(&self) -> String {
        self.caller().map(|caller| digest([caller.id(), caller.owner()])).unwrap_or_default()
    }

    /// For a form that concerns the sign-in and no team, and so works in whichever tab.
    pub fn check_csrf_of_sign_in(&self, sent: &str) -> PageResult<()> {
        let team_part = self.csrf().split_once('.').unwrap_or_default().1;
        self.check_csrf(&format!("{}.{team_part}", sent.split('.').next().unwrap_or_default()))
    }

    pub fn check_csrf(&self, sent: &str) -> PageResult<()> {
        self.caller()?;
        // Compared as hashes, so that the time taken says nothing of the expected value.
        if digest([sent]) == digest([self.csrf()]) {
            return Ok(());
        }
        Err(Failure::new(
            ProblemKind::Forbidden,
            "this form was opened under another sign-in, or for another team; go back to it, and send it again",
        ))
    }

    /// Whether this page belongs to that entry of the navigation.
    pub fn is_in(&self, section: &str) -> bool {
        match self.path.split('/').next().unwrap_or_default() {
            "links" | "bulk" => section.is_empty(),
            "team" | "audit-log" if self.may_manage_people() => section == "people",
            "shares" => section == "overview",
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

    /// To a path from after `mount`, which may name a team of its own.
    pub fn redirect_from_mount(&self, path: &str) -> Response {
        Redirect::to(&format!("{}{path}", self.mount)).into_response()
    }

    /// Adds a cookie that only the dashboard gets, and no script sees. One that lasts no time is removed.
    pub fn with_cookie(&self, response: Response, name: &str, value: &str, lasts: TimeDelta) -> Response {
        self.with_script_cookie(response, name, &format!("{value}; HttpOnly"), lasts)
    }

    /// The same, but for the script to read.
    pub fn with_script_cookie(
        &self,
        mut response: Response,
        name: &str,
        value: &str,
        lasts: TimeDelta,
    ) -> Response {
        let seconds = lasts.num_seconds();
        let secure = if self.is_secure { "; Secure" } else { "" };
        let cookie = format!("{name}={value}; Path={}; Max-Age={seconds}; SameSite=Lax{secure}", self.mount);
        response
            .headers_mut()
            .extend(HeaderValue::try_from(cookie).map(|cookie| (header::SET_COOKIE, cookie)));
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
