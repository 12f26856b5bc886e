//! How a handler gives up.

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use linkstone_command_service::Problem;

pub(crate) type PageResult<T = Response> = Result<T, Failure>;

/// A problem that takes the place of the page.
#[derive(Clone)]
pub(crate) struct Failure(pub Problem);

impl Failure {
    pub fn new(status: StatusCode, detail: &str) -> Self {
        Self(Problem::new(status, "refused", detail))
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no page at this address")
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for Failure {
    /// Only a carrier: `frame` draws the page.
    fn into_response(self) -> Response {
        (self.0.status, axum::Extension(self)).into_response()
    }
}

impl From<linkstone_identity::Error> for Failure {
    fn from(error: linkstone_identity::Error) -> Self {
        Self(error.into())
    }
}
