//! Handlers for `/v1/shares`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{PageQuery, ShareDraft, ShareFilter, ShareList, ShareView};
use linkstone_service_core::Problem;

use crate::{
    Service,
    extract::{Bearer, Body, Named, Parameters},
    reply::Reply,
};

type ServiceState = State<Arc<Service>>;

/// Share a report
///
/// Anyone who has the `url` can read the report of that one tag or link, without destinations. Each call makes another.
/// It ends with the token that made it.
#[utoipa::path(
    post, path = "/v1/shares", operation_id = "createShare", tag = "Reports", request_body = ShareDraft,
    responses(
        (status = 201, description = "The share, with its `url`.", body = ShareView),
        (status = 404, description = "`not_found`: there is no such link, or it is someone else's."),
        (status = 409, description = "`conflict`: the owner has 1,000 shares. `link_erased`: the link has been erased."),
        (status = 422, description = "`invalid_tag`, `invalid_owner`, `invalid_expiry`: that field is wrong. \
            `unknown_field`, `invalid_body`: the body has another shape."),
    ),
)]
pub(super) async fn create(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Body(draft): Body<ShareDraft>,
) -> Reply<(StatusCode, Json<ShareView>)> {
    Ok((StatusCode::CREATED, Json(service.queries.create_share(&caller, &draft).await?)))
}

/// List the shares
#[utoipa::path(
    get, path = "/v1/shares", operation_id = "listShares", tag = "Reports", params(ShareFilter, PageQuery),
    responses((status = 200, description = "One page, without URLs.", body = ShareList)),
)]
pub(super) async fn list(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Parameters(filter): Parameters<ShareFilter>,
    Parameters(page): Parameters<PageQuery>,
) -> Reply<Json<ShareList>> {
    Ok(Json(service.queries.list_shares(&caller, &filter, &page).await?))
}

/// Revoke a share
#[utoipa::path(
    delete, path = "/v1/shares/{id}", operation_id = "revokeShare", tag = "Reports",
    params(("id" = String, Path, description = "The share's `id`.", format = "uuid")),
    responses(
        (status = 204, description = "Its URL no longer shows the report."),
        (status = 404, description = "`not_found`: there is no such share, or it is someone else's."),
    ),
)]
pub(super) async fn revoke(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Named(id): Named,
) -> Reply<StatusCode> {
    service.core.directory.revoke_share(&caller, &id).await.map_err(Problem::from)?;
    Ok(StatusCode::NO_CONTENT)
}
