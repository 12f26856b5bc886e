//! Server-rendered pages under `/-/`. They call the same [`Service`] methods as the API, which also decide who may do what.
//!
//! A form that changes something is answered with a redirect, or shown again with what was typed and the problem
//! beside its field. No page needs the script.

mod access;
mod added_domain;
mod assets;
mod brand;
mod breakdown;
mod bulk;
mod channels;
mod chart;
mod clicks;
mod confirm;
mod details;
mod domains;
mod drill;
mod extract;
mod failure;
mod failure_page;
mod feeds;
mod form;
mod frame;
mod hint;
mod irreversible;
mod labels;
mod link;
mod links;
mod news;
mod overview;
mod page;
mod paging;
mod period;
mod properties;
mod qr;
mod receipt;
mod reference;
mod rules;
mod session;
mod shared_report;
mod shares;
mod system;
mod takedown;
mod team_name;
mod team_path;
mod timeline;
mod transfer;
mod trial;
mod winner;
mod words;
mod world;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, State},
    middleware::{from_fn_with_state, map_request, map_response},
    routing::{any, get, post},
};
use linkstone_api::Service;
use linkstone_identity::Provider;
use url::Url;

use crate::{failure::Failure, page::PageContext};

/// Where the single sign-on provider sends a browser back to, for [`url_of`].
pub const CALLBACK_PATH: &str = "oidc/callback";

type App = State<Arc<Service>>;

/// The whole URL of a page, whose `path` is given from after `/-/`.
pub fn url_of(base_url: &Url, path: &str) -> String {
    format!("{}/-/{path}", base_url.as_str().trim_end_matches('/'))
}

/// Like [`router`], with single sign-on.
pub fn router_with_provider(service: Arc<Service>, provider: Provider) -> Router {
    router(service).layer(Extension(provider))
}

/// The pages. A request must arrive without the base URL's path, and carry a `ClientAddress` extension.
pub fn router(service: Arc<Service>) -> Router {
    Router::new()
        .fallback_service(pages(service.clone()))
        .layer(map_request(team_path::take_from_url))
        .layer(from_fn_with_state(service, added_domain::send_to_base_url))
}

fn pages(service: Arc<Service>) -> Router {
    Router::new()
        .route("/-", get(async |page: PageContext| page.redirect("")))
        .route("/-/", get(links::list).post(links::create))
        .route("/-/existing", get(links::existing))
        .route("/-/links/{id}", get(link::show).post(link::edit))
        .route("/-/links/{id}/state", post(link::switch))
        .route("/-/links/{id}/expire", get(irreversible::ask_to_expire).post(irreversible::expire))
        .route("/-/links/{id}/freeze", get(irreversible::ask_to_freeze).post(irreversible::freeze))
        .route("/-/links/{id}/erase", get(irreversible::ask_to_erase).post(irreversible::erase))
        .route("/-/links/{id}/transfer", post(link::transfer))
        .route("/-/links/{id}/rules", post(link::edit_rules))
        .route("/-/links/{id}/winner", get(winner::ask).post(winner::choose))
        .route("/-/links/{id}/clicks.csv", get(clicks::download))
        .route("/-/links/{id}/qr.svg", get(qr::download))
        .route("/-/links/{id}/qr.png", get(qr::download))
        .route(
            "/-/import",
            get(transfer::show).post(transfer::upload).layer(DefaultBodyLimit::max(transfer::MAX_BODY_BYTES)),
        )
        .route("/-/bulk", get(bulk::ask).post(bulk::step))
        .route("/-/overview", get(overview::show))
        .route("/-/overview/clicks.csv", get(overview::download))
        .route("/-/clicks", get(clicks::export))
        .route("/-/shares", get(shares::list).post(shares::create))
        .route("/-/shares/{id}/revoke", get(shares::ask_to_revoke).post(shares::revoke))
        .route("/-/import/confirm", post(transfer::confirm))
        .route("/-/export", get(transfer::export))
        .route("/-/feeds", get(feeds::list).post(feeds::create))
        .route("/-/feeds/{id}", get(feeds::ask_to_edit).post(feeds::edit))
        .route("/-/feeds/{id}/pause", post(feeds::pause))
        .route("/-/feeds/{id}/test", post(feeds::test))
        .route("/-/feeds/{id}/delete", get(feeds::ask_to_delete).post(feeds::delete))
        .route("/-/takedown", get(takedown::find).post(takedown::take_down))
        .route("/-/takedown/find", post(takedown::find_in_report))
        .route("/-/takedown/unblock", post(takedown::unblock))
        .route("/-/takedown/resume", post(takedown::resume))
        .route("/-/domains", get(domains::list).post(domains::add))
        .route("/-/domains/{host}", get(domains::show).post(domains::change))
        .route("/-/domains/{host}/brand", post(brand::change))
        .route("/-/domains/{host}/logo.png", get(brand::logo))
        .route("/-/domains/{host}/well-known", post(brand::change_file))
        .route("/-/domains/{host}/remove", get(domains::ask_to_remove).post(domains::remove))
        .merge(access::routes())
        .route("/-/system", get(system::show))
        .route("/-/system/key", post(system::rotate_key))
        .route("/-/dead-letters/{id}/retry", post(system::retry))
        .route("/-/dead-letters/{id}/discard", get(system::ask_to_discard).post(system::discard))
        .route("/-/api", get(reference::show))
        .route("/-/{*unknown}", any(async || Failure::not_found()))
        .route_layer(Extension(transfer::Previews::default()))
        .route_layer(from_fn_with_state(service.clone(), frame::frame))
        .route("/-/shared/{secret}", get(shared_report::show))
        .route("/-/assets/{name}", get(assets::serve))
        .route_layer(map_response(frame::harden))
        .with_state(service)
}
