//! Handlers for `/v1/domains`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{DomainEdit, DomainList, DomainView, MissingList, MissingQuery, PageQuery};
use serde_json::{Map, Value};

use crate::{
    Service,
    extract::{Admin, Bearer, Body, Named, Parameters, fields},
    openapi::NOT_ADMIN,
    reply::{PutReply, Reply},
};

/// Room for the largest logo in base64, beside the largest well-known files with every character escaped as two.
const MAX_DOMAIN_KIB: usize = 1024;

type ServiceState = State<Arc<Service>>;

/// List the domains
///
/// Any token gets those on which its owner may make links.
#[utoipa::path(
    get, path = "/v1/domains", operation_id = "listDomains", tag = "Domains",
    params(PageQuery),
    responses(
        (status = 200, description = "One page.", body = DomainList),
    ),
)]
pub(super) async fn list(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Parameters(page): Parameters<PageQuery>,
) -> Reply<Json<DomainList>> {
    Ok(Json(service.management.domains(&caller, &page).await?))
}

/// Show a domain
///
/// For admins.
#[utoipa::path(
    get, path = "/v1/domains/{host}", operation_id = "getDomain", tag = "Domains",
    params(("host" = String, Path, description = "The domain's own host, or `default`.", example = "go.example")),
    responses(
        (status = 200, description = "The domain, with its certificates.", body = DomainView),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = "`not_found`: no such domain has been added."),
        (status = 422, description = "`invalid_host`: it is no host name."),
    ),
)]
pub(super) async fn show(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(host): Named,
) -> Reply<Json<DomainView>> {
    Ok(Json(service.management.domain(&caller, &host).await?))
}

/// Add or change a domain
///
/// For admins. A repeat changes nothing. A change is refused if it would give a published URL another meaning. The
/// body may have 1 MiB.
#[utoipa::path(
    put, path = "/v1/domains/{host}", operation_id = "putDomain", tag = "Domains", request_body = DomainEdit,
    params(("host" = String, Path, description = "The domain's own host, or `default`.", example = "go.example")),
    responses(
        (status = 201, description = "The new domain.", body = DomainView),
        (status = 200, description = "The domain as it is now.", body = DomainView),
        (status = 403, description = NOT_ADMIN),
        (status = 409, description = "`conflict`: a host serves a domain that has links, a URL would be a short URL, the case rule is \
            another, or all domains' files would pass 32 MiB. `host_may_be_in_use`: only `*` has covered a host, so it needs `unused`."),
        (status = 422, description = "`invalid_host`, `invalid_alias_case`, `invalid_also`, `invalid_root_url`, `invalid_not_found_url`, \
            `invalid_owners`, `invalid_brand`, `invalid_well_known`: that field is wrong. `unknown_field`, `invalid_body`: the body has \
            another shape."),
    ),
)]
pub(super) async fn put(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(host): Named,
    Body(mut body): Body<Map<String, Value>, MAX_DOMAIN_KIB>,
) -> Reply<PutReply<DomainView>> {
    body.retain(|name, _| !DomainEdit::READ_ONLY.contains(&name.as_str()));
    let edit = fields(Value::Object(body))?;
    Ok(PutReply(service.put_domain(&caller, &host, &edit).await?))
}

/// Remove a domain
///
/// For admins, and only while it has no links. It is safe to repeat.
#[utoipa::path(
    delete, path = "/v1/domains/{host}", operation_id = "removeDomain", tag = "Domains",
    params(("host" = String, Path, description = "The domain's own host, or `default`.", example = "go.example")),
    responses(
        (status = 204, description = "The domain is gone."),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = "`not_found`: no such domain has been added."),
        (status = 409, description = "`domain_has_links`: an alias on it is taken. `conflict`: it is the default domain."),
        (status = 422, description = "`invalid_host`: it is no host name."),
    ),
)]
pub(super) async fn remove(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(host): Named,
) -> Reply<StatusCode> {
    service.management.remove_domain(&caller, &host).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List the aliases that people asked for in vain
///
/// For admins. Bots are left out, and so is an alias that a link has by now, in any state. One that nobody has asked for in
/// 30 days is forgotten.
#[utoipa::path(
    get, path = "/v1/domains/{host}/missing", operation_id = "listMissingAliases", tag = "Domains",
    params(("host" = String, Path, description = "The domain's own host, or `default`.", example = "go.example"), MissingQuery),
    responses(
        (status = 200, description = "The most requested aliases that do not exist.", body = MissingList),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = "`not_found`: no such domain has been added."),
        (status = 422, description = "`invalid_host`: it is no host name. `invalid_parameter`: `limit` is out of range."),
    ),
)]
pub(super) async fn missing(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(host): Named,
    Parameters(query): Parameters<MissingQuery>,
) -> Reply<Json<MissingList>> {
    Ok(Json(service.missing_aliases(&caller, &host, &query).await?))
}
