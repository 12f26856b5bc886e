//! Links and problems as HTTP responses.

use std::time::Duration;

use axum::{
    Json,
    body::Body,
    http::{HeaderName, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{LinkDetails, Problem};

const TYPICAL_LINK_BYTES: usize = 1024;

/// An error, as RFC 9457 describes it.
#[derive(Serialize, ToSchema)]
#[schema(as = Problem)]
pub(super) struct ProblemBody {
    /// Always `about:blank`: `code` tells problems apart.
    #[serde(rename = "type")]
    kind: &'static str,
    /// The name of the HTTP status.
    title: &'static str,
    status: u16,
    /// Stable, for programs. More may come.
    #[schema(example = "invalid_alias")]
    code: &'static str,
    /// Names the field and the cause.
    #[schema(example = "alias is empty")]
    detail: String,
    /// The field of the request that is wrong, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "alias")]
    field: Option<&'static str>,
}

impl IntoResponse for LinkDetails {
    fn into_response(self) -> Response {
        // `Json` would grow its buffer three times, which shows in the cost of a create.
        let mut body = Vec::with_capacity(TYPICAL_LINK_BYTES);
        serde_json::to_writer(&mut body, &self).expect("plain data serialises");
        let json = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
        let version = [(header::ETAG, format!("W/\"{}\"", self.version))];
        (status_of(&self), json, version, Body::from(body)).into_response()
    }
}

pub(super) fn status_of(link: &LinkDetails) -> StatusCode {
    let pending = link.enforcement.as_ref().is_some_and(|enforcement| enforcement.enforced_by.is_some());
    if pending { StatusCode::ACCEPTED } else { StatusCode::OK }
}

impl From<Problem> for ProblemBody {
    fn from(Problem { status, code, detail, field, .. }: Problem) -> Self {
        let title = status.canonical_reason().unwrap_or("Error");
        Self { kind: "about:blank", title, status: status.as_u16(), code, detail, field }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        problem_response(self.status, self.retry_after, ProblemBody::from(self))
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
