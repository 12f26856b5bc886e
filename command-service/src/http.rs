//! The `/v1` API: one route table over short handlers. Beside it are translations for other shorteners' clients.

mod abuse;
mod batch;
mod extract;
mod feeds;
mod ignored;
mod links;
mod openapi;
mod qr;
mod reply;
mod reports;
mod shlink;
mod transfer;
mod yourls;

use std::sync::Arc;

use axum::{Router, http::StatusCode};
pub use extract::ClientAddress;
pub use ignored::ignored_parameters;
pub use openapi::document as openapi;
pub use reply::retry_after;
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

use crate::{Problem, Service};

/// The API. Each request must carry a [`ClientAddress`] extension, and whoever serves it must keep caches from storing the
/// answers, and add the header of [`ignored_parameters`].
pub fn router(service: Arc<Service>) -> Router {
    Router::from(routes())
        .fallback(async || {
            Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such route; see /v1/openapi.json")
        })
        .method_not_allowed_fallback(async || {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "method_not_allowed",
                "this route does not take this method",
            )
        })
        .merge(shlink::routes())
        .merge(yourls::routes())
        .with_state(service)
}

/// Whether a path under `/-/` is one of the [`router`]'s, and not the dashboard's.
pub fn is_for_other_clients(path: &str) -> bool {
    path.starts_with(shlink::PREFIX) || path.starts_with(yourls::PREFIX)
}

fn routes() -> OpenApiRouter<Arc<Service>> {
    OpenApiRouter::with_openapi(openapi::Outline::openapi())
        .routes(routes!(links::create, links::list))
        .routes(routes!(batch::create))
        .routes(routes!(batch::change))
        .routes(routes!(links::show, links::change))
        .routes(routes!(links::disable))
        .routes(routes!(links::enable))
        .routes(routes!(links::expire))
        .routes(routes!(links::freeze))
        .routes(routes!(links::erase))
        .routes(routes!(links::transfer))
        .routes(routes!(links::history))
        .routes(routes!(links::analytics))
        .routes(routes!(reports::report))
        .routes(routes!(reports::tags))
        .routes(routes!(qr::svg))
        .routes(routes!(qr::png))
        .routes(routes!(feeds::create, feeds::list))
        .routes(routes!(feeds::show, feeds::delete))
        .routes(routes!(feeds::items))
        .routes(routes!(feeds::test))
        .routes(routes!(abuse::block, abuse::blocks))
        .routes(routes!(abuse::unblock))
        .routes(routes!(abuse::owner))
        .routes(routes!(abuse::suspend))
        .routes(routes!(abuse::resume))
        .routes(routes!(openapi::serve))
        .routes(routes!(transfer::import))
        .routes(routes!(transfer::export))
}
