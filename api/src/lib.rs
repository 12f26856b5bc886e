//! The `/v1` API: one route table over short handlers. Beside it are translations for other shorteners' clients.

mod abuse;
mod audit_log;
mod backup_gate;
mod batch;
mod campaigns;
mod domains;
mod extract;
mod feeds;
mod foreign;
mod ignored;
mod keys;
mod links;
mod meter;
mod openapi;
mod owners;
mod people;
mod qr;
mod reply;
mod reports;
mod service;
mod shares;
mod shlink;
mod tokens;
mod transfer;
mod untrusted_proxy;
mod yourls;

use std::sync::Arc;

use axum::{Router, middleware};
pub use extract::ClientAddress;
pub use foreign::fitted_title;
use linkstone_service_core::{Problem, ProblemKind};
pub use meter::Meter;
pub use openapi::document as openapi;
pub use reply::{Refused, retry_after, status_of_problem};
pub use reports::download_of_clicks;
pub use service::Service;
pub use untrusted_proxy::{UntrustedProxies, UntrustedProxy};
use utoipa::OpenApi;
use utoipa_axum::{router::OpenApiRouter, routes};

/// The API. Each request must carry a [`ClientAddress`] and a [`Meter`] as extensions, and whoever serves it must keep caches from storing the
/// answers.
pub fn router(service: Arc<Service>) -> Router {
    Router::from(routes())
        .route_layer(middleware::from_fn(ignored::name_ignored_parameters))
        .fallback(async || {
            Refused(Problem::new(
                ProblemKind::NotFound,
                "not_found",
                "there is no such route; see /v1/openapi.json",
            ))
        })
        .method_not_allowed_fallback(async || {
            Refused(Problem::new(
                ProblemKind::WrongMethod,
                "method_not_allowed",
                "this route does not take this method",
            ))
        })
        .merge(shlink::routes())
        .merge(yourls::routes())
        .route_layer(middleware::from_fn_with_state(service.clone(), backup_gate::await_backup))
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
        .routes(routes!(campaigns::split))
        .routes(routes!(campaigns::choose_winner))
        .routes(routes!(campaigns::utm))
        .routes(routes!(reports::report))
        .routes(routes!(reports::clicks))
        .routes(routes!(reports::tags))
        .routes(routes!(shares::create, shares::list))
        .routes(routes!(shares::revoke))
        .routes(routes!(qr::svg))
        .routes(routes!(qr::png))
        .routes(routes!(feeds::create, feeds::list))
        .routes(routes!(feeds::show, feeds::change, feeds::delete))
        .routes(routes!(feeds::items))
        .routes(routes!(feeds::test))
        .routes(routes!(abuse::block, abuse::blocks))
        .routes(routes!(abuse::unblock))
        .routes(routes!(domains::list))
        .routes(routes!(domains::show, domains::put, domains::remove))
        .routes(routes!(domains::missing))
        .routes(routes!(owners::list))
        .routes(routes!(owners::show, owners::put))
        .routes(routes!(owners::members))
        .routes(routes!(owners::put_member, owners::remove_member))
        .routes(routes!(people::list))
        .routes(routes!(people::show))
        .routes(routes!(people::invite))
        .routes(routes!(people::disable))
        .routes(routes!(people::enable))
        .routes(routes!(people::forget))
        .routes(routes!(people::remove_second_factor))
        .routes(routes!(tokens::create, tokens::list))
        .routes(routes!(tokens::revoke))
        .routes(routes!(audit_log::list))
        .routes(routes!(keys::rotate))
        .routes(routes!(abuse::suspend))
        .routes(routes!(abuse::resume))
        .routes(routes!(openapi::serve))
        .routes(routes!(transfer::import))
        .routes(routes!(transfer::export))
}
