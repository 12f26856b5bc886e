//! The dashboard is under the base URL alone. An added domain belongs to a team, and its visitors must not be shown a
//! form there that asks for the service's passwords.

use axum::{
    extract::{Request, State},
    http::{HeaderValue, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use linkstone_api::Service;
use linkstone_domain::Host;

use crate::App;

pub(crate) async fn send_to_base_url(State(service): App, request: Request, next: Next) -> Response {
    let authority = request
        .headers()
        .get(header::HOST)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    if !is_added(&service, &authority).await {
        return next.run(request).await;
    }
    // A form is not sent on, and so leads to the first page.
    let page = match request.uri().path_and_query() {
        Some(target) if request.method().is_safe() => target.as_str(),
        _ => "/-/",
    };
    let url = format!("{}{page}", service.core.base_url().as_str().trim_end_matches('/'));
    ([(header::CACHE_CONTROL, HeaderValue::from_static("private, no-store"))], Redirect::to(&url))
        .into_response()
}

/// While the store is away this cannot be told, and the page itself says what is wrong.
async fn is_added(service: &Service, authority: &str) -> bool {
    let host: Option<Host> = authority.rsplit_once(':').map_or(authority, |(name, _)| name).parse().ok();
    // An earlier release let the base URL's host be added, which must not lead in a circle.
    if host == Host::of(service.core.base_url()) {
        return false;
    }
    service.core.domains().await.is_ok_and(|domains| domains.pick(authority).is_some())
}
