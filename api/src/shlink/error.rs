//! Problems in the form and with the names that Shlink's clients expect.

use axum::response::{IntoResponse, Response};
use linkstone_service_core::{Problem, ProblemKind};
use serde_json::{Value, json};

use crate::{
    Refused,
    reply::{problem_response, status_of_problem},
};

/// Linkstone's names of fields, and Shlink's.
const FIELDS: [(&str, &str); 7] = [
    ("destination", "longUrl"),
    ("alias", "customSlug"),
    ("starts_at", "validSince"),
    ("expires_at", "validUntil"),
    ("max_visits", "maxVisits"),
    ("forward_query", "forwardQuery"),
    ("tag", "tags"),
];

#[derive(Debug)]
pub(super) struct ShlinkError(Box<(Problem, Value)>);

impl ShlinkError {
    fn new(problem: Problem, kind: &str, title: &str, mut more: Value) -> Self {
        more["type"] = json!(format!("https://shlink.io/api/error/{kind}"));
        (more["title"], more["status"]) = (json!(title), json!(status_of_problem(problem.kind).as_u16()));
        more["detail"] = json!(problem.detail);
        Self(Box::new((problem, more)))
    }

    pub fn invalid(field: &str, detail: String) -> Self {
        let problem = Problem::new(ProblemKind::Malformed, "invalid_parameter", detail);
        Self::new(problem, "invalid-data", "Invalid data", json!({"invalidElements": [field]}))
    }

    pub fn no_short_url(code: &str, domain: Option<&str>) -> Self {
        let problem = Problem::not_found("there is no short URL with this code");
        Self::new(
            problem,
            "short-url-not-found",
            "Short URL not found",
            json!({"shortCode": code, "domain": domain}),
        )
    }

    pub fn of_create(problem: Problem, slug: Option<&str>) -> Self {
        if problem.code != "alias_taken" {
            return problem.into();
        }
        let problem = Problem { kind: ProblemKind::Malformed, ..problem };
        Self::new(problem, "non-unique-slug", "Invalid custom slug", json!({"customSlug": slug}))
    }

    pub fn of_key(problem: Problem, was_sent: bool) -> Self {
        match problem.kind {
            ProblemKind::Unauthenticated if was_sent => {
                Self::new(problem, "invalid-api-key", "Invalid API key", json!({}))
            }
            ProblemKind::Unauthenticated => {
                let problem = Problem { detail: "send a token in the header X-Api-Key".into(), ..problem };
                let expected = json!({"expectedHeaders": ["X-Api-Key"]});
                Self::new(problem, "missing-authentication", "Invalid authorization", expected)
            }
            _ => problem.into(),
        }
    }
}

impl From<Problem> for ShlinkError {
    fn from(problem: Problem) -> Self {
        if !matches!(problem.kind, ProblemKind::Malformed | ProblemKind::Conflict | ProblemKind::Invalid) {
            let (kind, title) = (
                problem.code.replace('_', "-"),
                status_of_problem(problem.kind).canonical_reason().unwrap_or("Error"),
            );
            return Self::new(problem, &kind, title, json!({}));
        }
        if problem.field.is_none() && problem.code != "invalid_parameter" {
            let problem = Problem { kind: ProblemKind::Malformed, ..problem };
            return Self::new(problem, "invalid-data", "Invalid data", json!({"invalidElements": []}));
        }
        // The detail of a wrong field or parameter begins with its name.
        let (own, cause) = problem.detail.split_once(' ').unwrap_or_default();
        let theirs = FIELDS.iter().find(|(name, _)| *name == own).map_or(own, |(_, theirs)| theirs);
        Self::invalid(theirs, format!("{theirs} {cause}"))
    }
}

impl From<Refused> for ShlinkError {
    fn from(Refused(problem): Refused) -> Self {
        problem.into()
    }
}

impl IntoResponse for ShlinkError {
    fn into_response(self) -> Response {
        let (problem, body) = *self.0;
        problem_response(status_of_problem(problem.kind), problem.retry_after, body)
    }
}
