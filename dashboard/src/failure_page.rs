//! The page that takes the place of one that has failed.

use askama::Template;
use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use linkstone_api::{retry_after, status_of_problem};
use linkstone_service_core::Problem;

use crate::{
    form::Form,
    page::{PageContext, render},
    words,
};

/// The fields that people type into, as their forms label them.
const TYPED: [(&str, &str); 7] = [
    ("destination", "Destination"),
    ("alias", "Alias"),
    ("title", "Title"),
    ("tags", "Tags"),
    ("reason", "Reason"),
    ("email", "Email address"),
    ("name", "Name"),
];

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    page: &'a PageContext,
    heading: &'a str,
    detail: String,
    is_passing: bool,
    /// The form to send again, with the proof of its origin that it came with.
    again: Option<&'a Form>,
}

pub(crate) fn show(page: &PageContext, problem: &Problem, sent: Option<&Form>) -> Response {
    let is_passing = matches!(
        status_of_problem(problem.kind),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    );
    let heading = match status_of_problem(problem.kind) {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not allowed",
        _ if is_passing => "Please try again",
        _ => "That did not work",
    };
    let detail = words::problem(problem);
    let again = sent.filter(|form| is_passing && !form.has_secret());
    let response =
        render(status_of_problem(problem.kind), &FailurePage { page, heading, detail, is_passing, again });
    (retry_after(problem.retry_after), response).into_response()
}
