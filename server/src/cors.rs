//! Which pages on other origins may call the API. The dashboard's pages are never among what they can call.

use std::time::Duration;

use axum::{Router, http::HeaderValue};
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, Any, CorsLayer};

const PREFLIGHT_LASTS: Duration = Duration::from_secs(3600);

/// No cookie is allowed, so a page can do only what a token that it holds can.
pub fn allow(api: Router, origins: &[HeaderValue]) -> Router {
    let origins = match origins {
        [] => return api,
        _ if origins.iter().any(|origin| origin == "*") => AllowOrigin::any(),
        _ => AllowOrigin::list(origins.to_vec()),
    };
    let cors = CorsLayer::new().allow_origin(origins).expose_headers(Any).max_age(PREFLIGHT_LASTS);
    api.layer(
        cors.allow_methods(AllowMethods::mirror_request()).allow_headers(AllowHeaders::mirror_request()),
    )
}
