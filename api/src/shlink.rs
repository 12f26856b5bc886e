//! Shlink's REST API, translated onto the same commands and queries as `/v1`. docs/migrating.md lists what differs.

mod body;
mod error;
mod lists;
mod query;
mod short_urls;
mod visits;

use std::sync::Arc;

use axum::{Json, Router, extract::FromRequestParts, http::request::Parts, routing::get};
use error::ShlinkError;
use linkstone_service_core::{Caller, Problem, ProblemKind};
use serde_json::{Value, json};

use super::extract::ClientAddress;
use crate::{Meter, Service};

pub(super) const PREFIX: &str = "/-/shlink/";
/// Clients choose by it which features they use.
const SHLINK_VERSION: &str = "4.0.0";

type Answer<T = Json<Value>> = Result<T, ShlinkError>;

/// The caller whose token is in `X-Api-Key`.
struct ApiKey(Caller);

pub(super) fn routes() -> Router<Arc<Service>> {
    let routes = Router::new()
        .route("/health", get(health))
        .route("/short-urls", get(lists::short_urls).post(short_urls::create))
        .route("/short-urls/shorten", get(short_urls::shorten))
        .route(
            "/short-urls/{*code}",
            get(visits::below_short_url).patch(short_urls::edit).delete(short_urls::delete),
        )
        .route("/tags", get(lists::tags))
        .route("/tags/stats", get(lists::tag_stats))
        .route("/tags/{tag}/visits", get(visits::of_tag))
        .route("/domains", get(lists::domains))
        .route("/domains/{domain}/visits", get(visits::of_domain))
        .route("/visits", get(visits::totals))
        .route("/visits/non-orphan", get(visits::of_all))
        .route("/visits/orphan", get(visits::orphans))
        .method_not_allowed_fallback(async || unsupported())
        .fallback(async || unsupported());
    let unversioned = Router::new().route(&format!("{PREFIX}rest/health"), get(health));
    (1..=3).fold(unversioned, |all, version| all.nest(&format!("{PREFIX}rest/v{version}"), routes.clone()))
}

async fn health() -> Json<Value> {
    Json(json!({"status": "pass", "version": SHLINK_VERSION, "links": {}}))
}

fn unsupported() -> ShlinkError {
    let detail =
        "Linkstone does not have this part of Shlink's API; its own is described at /v1/openapi.json";
    Problem::new(ProblemKind::NotFound, "not_found", detail).into()
}

impl FromRequestParts<Arc<Service>> for ApiKey {
    type Rejection = ShlinkError;

    async fn from_request_parts(request: &mut Parts, service: &Arc<Service>) -> Answer<Self> {
        let key = request.headers.get("x-api-key").and_then(|key| key.to_str().ok());
        let caller = service.core.authenticate(key, ClientAddress::of(request)).await;
        let caller = caller.map_err(|problem| ShlinkError::of_key(problem, key.is_some()))?;
        Meter::charge_to(&request.extensions, &caller);
        // With this, `Body` checks that the token was not revoked while the body was being read.
        request.extensions.insert(caller.clone());
        Ok(Self(caller))
    }
}
