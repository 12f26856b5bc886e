//! The pages that a link can show in place of a redirect. They need no script, and no cache may keep them.

use std::time::Duration;

use askama::Template;
use http::{HeaderValue, StatusCode, header, request::Parts};
use linkstone_domain::{Event, Link, RuleSpec, Time};
use linkstone_event_store::History;

use crate::{
    form::HiddenFields,
    response::{self, Response},
};

/// It has no `form-action`, which browsers also apply to the redirect that follows the form.
const CONTENT_POLICY: HeaderValue = HeaderValue::from_static(
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
);

/// In the extensions of a response that asks the visitor to send a form.
#[derive(Clone, Copy)]
pub struct IsForm;

#[derive(Template)]
#[template(path = "password.html")]
struct PasswordForm<'a> {
    hidden: HiddenFields<'a>,
    complaint: Option<String>,
}

#[derive(Template)]
#[template(path = "continue.html")]
struct ContinueForm<'a> {
    hidden: HiddenFields<'a>,
}

#[derive(Template)]
#[template(path = "about.html")]
struct AboutPage<'a> {
    link: &'a Link,
    rules: Vec<RuleSpec>,
    changed_at: Time,
    was_edited: bool,
}

pub(crate) fn continue_form(request: &Parts) -> Response {
    form(ContinueForm { hidden: HiddenFields::new(request) })
}

pub(crate) fn password_form(request: &Parts) -> Response {
    form(PasswordForm { hidden: HiddenFields::new(request), complaint: None })
}

pub(crate) fn wrong_password(request: &Parts) -> Response {
    let complaint = Some("That is not the password. Please try again.".into());
    render(StatusCode::FORBIDDEN, PasswordForm { hidden: HiddenFields::new(request), complaint })
}

pub(crate) fn too_many_guesses(request: &Parts, wait: Duration) -> Response {
    let seconds = wait.as_secs() + 1;
    let complaint =
        Some(format!("There have been too many attempts. Please wait {seconds} s and try again."));
    let page = PasswordForm { hidden: HiddenFields::new(request), complaint };
    let mut response = render(StatusCode::TOO_MANY_REQUESTS, page);
    response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
    response
}

pub(crate) fn about(link: &Link, history: &History) -> Response {
    let moves =
        |event: &Event| matches!(event, Event::DestinationChanged { .. } | Event::RulesChanged { .. });
    let edited_at =
        history.events.iter().rfind(|recorded| moves(&recorded.event)).map(|recorded| recorded.stored.at);
    let changed_at = edited_at.unwrap_or(link.created_at);
    let rules = link.properties.rules.to_specs();
    render(StatusCode::OK, AboutPage { link, rules, changed_at, was_edited: edited_at.is_some() })
}

impl AboutPage<'_> {
    fn describe(rule: &RuleSpec) -> String {
        let lists = rule
            .conditions
            .lists()
            .map(|(name, values)| (if name == "os" { "system" } else { name }, values));
        let named = lists.iter().filter(|(_, values)| !values.is_empty());
        named.map(|(name, values)| format!("{name} {}", values.join(" or "))).collect::<Vec<_>>().join(", ")
    }
}

fn form(page: impl Template) -> Response {
    let mut response = render(StatusCode::OK, page);
    response.extensions_mut().insert(IsForm);
    response
}

fn render(status: StatusCode, page: impl Template) -> Response {
    let Ok(html) = page.render() else { return response::unavailable_page() };
    let mut response = response::html(status, html.into());
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    response
}
