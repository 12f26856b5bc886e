//! The code that follows a password, and adding or removing one's authenticator app.

use askama::Template;
use axum::{
    Extension,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::Response,
};
use chrono::TimeDelta;
use linkstone_api::Service;
use linkstone_identity::{Enrolment, Error, Person, TotpSecret};
use linkstone_service_core::{Problem, ProblemKind};

use super::sign_in::{self, MaybeProvider};
use crate::{
    App,
    extract::{Posted, Sent, Visitor},
    failure::PageResult,
    form::Form,
    page::{PageContext, render},
    session::{self, CHALLENGE_COOKIE},
};

const QR_PIXELS: usize = 200;
const APP_CODE_DIGITS: usize = 6;

#[derive(Template)]
#[template(path = "second_factor.html")]
struct SecondFactor<'a> {
    page: &'a PageContext,
    form: &'a Form,
    is_signing_in: bool,
    /// For someone who has no second factor yet.
    setup: Option<Setup>,
}

struct Setup {
    secret: String,
    qr: String,
}

#[derive(Template)]
#[template(path = "recovery_codes.html")]
struct RecoveryCodes<'a> {
    page: &'a PageContext,
    codes: Vec<String>,
    next: String,
}

pub(super) async fn ask_for_code(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    headers: HeaderMap,
    _: Visitor,
    query: Form,
) -> PageResult {
    match service.core.directory.challenged(challenge(&headers)).await {
        Ok(person) => draw(&service, &page, &person, &Form::default().with("next", query.get("next")), true),
        Err(error) => start_again(&service, &page, &provider, &query, error.into()),
    }
}

pub(super) async fn take_code(
    State(service): App,
    page: PageContext,
    provider: MaybeProvider,
    headers: HeaderMap,
    Visitor(device): Visitor,
    Extension(Sent(form)): Extension<Sent>,
) -> PageResult {
    let directory = &service.core.directory;
    let challenge = challenge(&headers);
    let person = match directory.challenged(challenge).await {
        Ok(person) => person,
        Err(error) => return start_again(&service, &page, &provider, &form, error.into()),
    };
    let code = form.get("code");
    let next = form.get("next");
    let sign_in = async {
        if person.recovery_codes_left.is_some() {
            return Ok(sign_in::enter(
                &page,
                &directory.sign_in_with_code(challenge, code, &device).await?,
                next,
            ));
        }
        let enrolment =
            directory.enrol_at_sign_in(challenge, &form.get("secret").parse()?, code, &device).await?;
        Ok(show_recovery_codes(&page, enrolment, next))
    };
    // An app's code is worthless within a minute, so that it was used need not reach the backup. An admin can then sign in
    // while the backup is away.
    let is_app_code = code.chars().filter(char::is_ascii_alphanumeric).count() == APP_CODE_DIGITS;
    let is_lasting = person.recovery_codes_left.is_none() || !is_app_code;
    let signed_in = if is_lasting { service.core.acknowledged(sign_in).await } else { sign_in.await };
    match signed_in {
        Ok(response) => Ok(page.with_cookie(response, CHALLENGE_COOKIE, "", TimeDelta::zero())),
        Err(problem) => draw(&service, &page, &person, &form.failed_among(&["code"], problem), true),
    }
}

pub(super) async fn show(State(service): App, page: PageContext) -> PageResult {
    let caller = page.caller()?;
    draw(&service, &page, &service.core.directory.person(caller, caller.id()).await?, &Form::default(), false)
}

/// Adds a second factor if the form has a secret, and else removes it.
pub(super) async fn change(
    State(service): App,
    page: PageContext,
    Visitor(device): Visitor,
    Posted(form): Posted,
) -> PageResult {
    let caller = page.caller()?;
    let directory = &service.core.directory;
    let person = directory.person(caller, caller.id()).await?;
    let code = form.get("code");
    let change = async {
        if !form.has("secret") {
            directory.remove_own_second_factor(caller, code).await?;
            return Ok(page.tell("account", "Your second factor is removed."));
        }
        let password = form.get("current_password");
        let enrolment =
            directory.enrol(caller, password, &form.get("secret").parse()?, code, &device).await?;
        Ok(show_recovery_codes(&page, enrolment, &format!("{}account", &page.root[page.mount.len()..])))
    };
    let problem = match change.await {
        Ok(response) => return Ok(response),
        Err(Error::WrongPassword) => super::not_the_current_password(),
        Err(error) => error.into(),
    };
    draw(&service, &page, &person, &form.failed_among(&["code", "current_password"], problem), false)
}

fn challenge(headers: &HeaderMap) -> &str {
    session::cookie(headers, CHALLENGE_COOKIE).unwrap_or_default()
}

fn start_again(
    service: &Service,
    page: &PageContext,
    provider: &MaybeProvider,
    form: &Form,
    problem: Problem,
) -> PageResult {
    if problem.kind != ProblemKind::NotFound {
        return Err(problem.into());
    }
    let form =
        Form::default().with("next", form.get("next")).failed(Problem { kind: ProblemKind::Gone, ..problem });
    Ok(sign_in::show(service, page, provider, &form))
}

/// They are shown in the answer to their form, since a redirect would have to carry them.
fn show_recovery_codes(page: &PageContext, enrolment: Enrolment, next: &str) -> Response {
    let next = format!("{}{}", page.mount, sign_in::inside_or_home(next));
    let shown = render(StatusCode::OK, &RecoveryCodes { page, codes: enrolment.recovery_codes, next });
    sign_in::with_cookies(page, shown, &enrolment.sign_in)
}

fn draw(
    service: &Service,
    page: &PageContext,
    person: &Person,
    form: &Form,
    is_signing_in: bool,
) -> PageResult {
    let mut setup = None;
    if person.recovery_codes_left.is_none() {
        // After a wrong code it is the same again, since the app has it already.
        let secret = form.get("secret").parse().unwrap_or_else(|_| TotpSecret::generate());
        let url = secret.url(service.core.base_url().host_str().unwrap_or("Linkstone"), person.name());
        setup =
            Some(Setup { secret: secret.to_base32(), qr: linkstone_queries::qr_element(&url, QR_PIXELS)? });
    }
    Ok(render(form.status(), &SecondFactor { page, form, is_signing_in, setup }))
}
