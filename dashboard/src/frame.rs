//! What runs around every handler.

use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderValue, Method, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use linkstone_api::Meter;
use linkstone_service_core::{Problem, ProblemKind};

use crate::{
    App,
    extract::Sent,
    failure::{Failure, PageResult},
    failure_page,
    form::{Form, MAX_FORM_BYTES},
    news,
    page::PageContext,
    receipt::Receipt,
    session::{self, BrowserSession, TEAM_COOKIE},
    team_path,
};

const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                              connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Forms that change nothing which a backup has. So an admin can sign in and find a link while the backup is away.
const NOT_BACKED_UP: [&str; 6] =
    ["sign-in", "sign-in/code", "sign-out", "account/team", "account/sign-ins", "takedown/find"];

/// Gives the handler a [`PageContext`] and the form that was sent, and turns its [`Failure`] into a page.
pub(crate) async fn frame(State(service): App, request: Request, next: Next) -> Response {
    let (mut request, body) = request.into_parts();
    let mut page = PageContext::of(&service, &request);
    let backup = &service.core.stores.store.backup;
    let pass = match backup.admit() {
        Ok(pass) => pass,
        Err(cause) => {
            page.is_viewer_unknown = true;
            return failure_page::show(&page, &cause.into(), None);
        }
    };
    let may_write = request.method == Method::POST && !NOT_BACKED_UP.contains(&page.path.as_str());
    let news = news::read(&request.headers, &page.path).filter(|_| page.reloadable);
    let session = session::resume(&service, &request).await;
    page.is_viewer_unknown = session.is_err();
    let session = session.and_then(|session| enter(&mut page, session));
    if let Some(team) = team_to_open(&page, &request) {
        return page.redirect_from_mount(&team_path::prefix(&team));
    }
    if let Ok(caller) = page.caller() {
        Meter::charge_to(&request.extensions, caller);
    }
    // A form is read even if it is refused already, so that it can be given back.
    let (sent, body) = match read_form(&request, body).await {
        Ok(read) => read,
        Err(Failure(problem)) => return failure_page::show(&page, &problem, None),
    };
    // A form's times are read in the zone that its page named.
    if let Some(zone) = sent.as_ref().and_then(|form| form.get("zone").parse().ok()) {
        page.zone = zone;
    }
    let receipt = sent.as_ref().and_then(|form| Receipt::of(&page.here, form));
    let mut response = match session {
        Err(problem) => Failure(problem).into_response(),
        Ok(_) if receipt.as_ref().is_some_and(|receipt| receipt.was_given(&request.headers)) => {
            return page
                .tell(&page.back, "That form had been sent already, so it was not carried out again.");
        }
        Ok(_) => {
            request.extensions.insert(page.clone().telling(news.clone()));
            request.extensions.insert(Sent(sent.clone().unwrap_or_default()));
            next.run(Request::from_parts(request, body)).await
        }
    };
    let is_done = response.status().is_success() || response.status().is_redirection();
    if may_write
        && is_done
        && response.extensions().get::<Failure>().is_none()
        && let Err(cause) = backup.acknowledge(pass).await
    {
        // The form is not offered again, since it has probably been carried out.
        return failure_page::show(&page, &cause.into(), None);
    }
    match (response.extensions_mut().remove(), receipt) {
        (Some(Failure(problem)), _) if problem.kind == ProblemKind::Unauthenticated => ask_to_sign_in(&page),
        (Some(Failure(problem)), _) => failure_page::show(&page, &problem, sent.as_ref()),
        (None, Some(receipt)) => receipt.give(&page, response),
        (None, None) if news.is_some() => page.without_news(response),
        (None, None) => response,
    }
}

/// Refuses a URL that names a team which is not the viewer's. They can still sign out there, or switch.
fn enter(page: &mut PageContext, session: Option<BrowserSession>) -> Result<(), Problem> {
    let Some(session) = session else { return Ok(()) };
    let foreign_team = page.team_in_url.clone().filter(|team| team != session.caller.owner());
    page.sign_in(session);
    match foreign_team {
        Some(_) if ["sign-out", "account/team"].contains(&page.path.as_str()) => Ok(()),
        Some(team) => {
            page.back.clear();
            Err(Problem::not_found(format!("this address is for the team {team:.64}, and you are not in it")))
        }
        None => Ok(()),
    }
}

/// The bare address leads someone with several teams to the one that they chose last. So no tab's history holds a page
/// whose team could change.
fn team_to_open(page: &PageContext, request: &Parts) -> Option<String> {
    let caller = page.caller().ok()?;
    if !page.reloadable || !page.here.is_empty() || page.team_in_url.is_some() || caller.teams().len() < 2 {
        return None;
    }
    let chosen = session::cookie(&request.headers, TEAM_COOKIE).and_then(session::decode);
    Some(chosen.filter(|team| caller.in_team(team).is_some()).unwrap_or(caller.owner().to_owned()))
}

fn ask_to_sign_in(page: &PageContext) -> Response {
    let team = page.team_in_url.as_deref().map(team_path::prefix).unwrap_or_default();
    let redirect = page.redirect_from_mount(&Form::default().with("next", team + &page.back).url("sign-in"));
    if page.reloadable || page.path == "sign-out" {
        return redirect;
    }
    let text = "Your sign-in had ended, so nothing was saved. Sign in, and send the form again.";
    page.with_news(redirect, "sign-in", &Form::default().with("text", text).with("warning", "yes"))
}

pub(crate) async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(CONTENT_POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // With `no-referrer`, browsers would also blank the `Origin` of the dashboard's own forms.
    headers.entry(header::REFERRER_POLICY).or_insert(HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-store"));
    response
}

/// An upload stays in the body, for its handler to stream.
async fn read_form(request: &Parts, body: Body) -> PageResult<(Option<Form>, Body)> {
    let is_upload = request
        .headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"));
    if request.method != Method::POST || is_upload {
        return Ok((None, body));
    }
    Meter::admit_body(&request.extensions, &body, MAX_FORM_BYTES)?;
    Ok((Some(Form::from_body(body).await?), Body::empty()))
}
