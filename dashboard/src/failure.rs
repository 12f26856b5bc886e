//! How a handler gives up.

use axum::response::{IntoResponse, Response};
use linkstone_api::status_of_problem;
use linkstone_service_core::{Problem, ProblemKind};

pub(crate) type PageResult<T = Response> = Result<T, Failure>;

/// A problem that takes the place of the page.
#[derive(Clone)]
pub(crate) struct Failure(pub Problem);

impl Failure {
    pub fn new(kind: ProblemKind, detail: &str) -> Self {
        Self(Problem::new(kind, "refused", detail))
    }

    pub fn not_found() -> Self {
        Self::new(ProblemKind::NotFound, "there is no page at this address")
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
        (status_of_problem(self.0.kind), axum::Extension(self)).into_response()
    }
}

impl From<linkstone_identity::Error> for Failure {
    fn from(error: linkstone_identity::Error) -> Self {
        Self(error.into())
    }
}
