//! Links and problems as HTTP responses.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use linkstone_api_types::{LinkDetails, ProblemBody};
use linkstone_management::Put;
use linkstone_service_core::{Problem, ProblemKind};
use serde::Serialize;

const TYPICAL_LINK_BYTES: usize = 1024;

/// What a handler returns.
pub(crate) type Reply<T> = Result<T, Refused>;

pub struct Refused(pub Problem);

/// A link, with its version as the `ETag`.
pub(crate) struct LinkReply(pub LinkDetails);

/// 201 for something new, and else 200.
pub(crate) struct PutReply<T>(pub Put<T>);

impl<T: Serialize> IntoResponse for PutReply<T> {
    fn into_response(self) -> Response {
        let status = if self.0.is_new { StatusCode::CREATED } else { StatusCode::OK };
        (status, Json(self.0.view)).into_response()
    }
}

impl From<Problem> for Refused {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for LinkReply {
    fn into_response(self) -> Response {
        let Self(link) = self;
        // `Json` would grow its buffer three times, which shows in the cost of a create.
        let mut body = Vec::with_capacity(TYPICAL_LINK_BYTES);
        serde_json::to_writer(&mut body, &link).expect("plain data serialises");
        let json = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
        let version = [(header::ETAG, format!("W/\"{}\"", link.version))];
        (status_of(&link), json, version, Body::from(body)).into_response()
    }
}

pub(super) fn status_of(link: &LinkDetails) -> StatusCode {
    let pending = link.enforcement.as_ref().is_some_and(|enforcement| enforcement.enforced_by.is_some());
    if pending { StatusCode::ACCEPTED } else { StatusCode::OK }
}

pub(crate) fn problem_body(Problem { kind, code, detail, field, .. }: Problem) -> ProblemBody {
    let status = status_of_problem(kind);
    ProblemBody {
        kind: "about:blank".to_owned(),
        title: status.canonical_reason().unwrap_or("Error").to_owned(),
        status: status.as_u16(),
        code: code.to_owned(),
        detail,
        field: field.map(str::to_owned),
    }
}

pub fn status_of_problem(kind: ProblemKind) -> StatusCode {
    match kind {
        ProblemKind::Malformed => StatusCode::BAD_REQUEST,
        ProblemKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ProblemKind::Forbidden => StatusCode::FORBIDDEN,
        ProblemKind::NotFound => StatusCode::NOT_FOUND,
        ProblemKind::WrongMethod => StatusCode::METHOD_NOT_ALLOWED,
        ProblemKind::TooSlow => StatusCode::REQUEST_TIMEOUT,
        ProblemKind::Conflict => StatusCode::CONFLICT,
        ProblemKind::Gone => StatusCode::GONE,
        ProblemKind::OutOfDate => StatusCode::PRECONDITION_FAILED,
        ProblemKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ProblemKind::WrongFormat => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        ProblemKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
        ProblemKind::OverLimit => StatusCode::TOO_MANY_REQUESTS,
        ProblemKind::ProviderFailed => StatusCode::BAD_GATEWAY,
        ProblemKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let Self(problem) = self;
        problem_response(status_of_problem(problem.kind), problem.retry_after, problem_body(problem))
    }
}

pub(super) fn problem_response(status: StatusCode, wait: Option<Duration>, body: impl Serialize) -> Response {
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, retry_after(wait), challenge, [(header::CONTENT_TYPE, "application/problem+json")], Json(body))
        .into_response()
}

/// Rounded up to whole seconds, so that a client which obeys it does not come back too early.
pub fn retry_after(wait: Option<Duration>) -> Option<[(HeaderName, u64); 1]> {
    wait.map(|wait| [(header::RETRY_AFTER, wait.as_secs_f64().ceil().max(1.0) as u64)])
}
