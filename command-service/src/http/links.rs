//! Handlers for `/v1/links`.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::extract::{Body, IdempotencyKey, LinkId, Parameters};
use crate::{
    AnalyticsQuery, AnalyticsView, Caller, HistoryView, IfMatch, LinkChange, LinkPage, LinkView, ListQuery,
    NewLink, Result, Service, Transition, input,
};

type Api = State<Arc<Service>>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Why {
    /// Kept in the link's history.
    reason: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct HistoryQuery {
    /// Replay up to this time.
    #[param(format = DateTime)]
    at: Option<String>,
}

/// Create a link
#[utoipa::path(post, path = "/v1/links", request_body = NewLink, responses((status = 201, body = LinkView), (status = 200, body = LinkView)))]
pub(super) async fn create(
    State(service): Api,
    caller: Caller,
    key: IdempotencyKey,
    Body(link): Body<NewLink>,
) -> Result<impl IntoResponse> {
    let creation = service.create(&caller, link, key.0.as_deref()).await?;
    let status = if creation.replayed { StatusCode::OK } else { StatusCode::CREATED };
    let location =
        format!("{}/v1/links/{}", service.base_url().path().trim_end_matches('/'), creation.link.id);
    Ok((status, [(header::LOCATION, location)], creation.link))
}

/// List and search links
#[utoipa::path(get, path = "/v1/links", params(ListQuery), responses((status = 200, body = LinkPage)))]
pub(super) async fn list(
    State(service): Api,
    caller: Caller,
    Parameters(query): Parameters<ListQuery>,
) -> Result<Json<LinkPage>> {
    service.list(&caller, &query).await.map(Json)
}

/// Show a link
#[utoipa::path(get, path = "/v1/links/{id}", responses((status = 200, body = LinkView)))]
pub(super) async fn show(State(service): Api, caller: Caller, LinkId(id): LinkId) -> Result<LinkView> {
    service.link(&caller, id).await
}

/// Change a link's expiry, title or tags
#[utoipa::path(patch, path = "/v1/links/{id}", request_body = LinkChange, responses((status = 200, body = LinkView)))]
pub(super) async fn change(
    State(service): Api,
    caller: Caller,
    LinkId(id): LinkId,
    if_match: IfMatch,
    Body(change): Body<LinkChange>,
) -> Result<LinkView> {
    service.change(&caller, id, change, &if_match).await
}

/// Disable a link
#[utoipa::path(post, path = "/v1/links/{id}/disable", request_body = Option<Why>, responses((status = 200, body = LinkView)))]
pub(super) async fn disable(
    State(service): Api,
    caller: Caller,
    id: LinkId,
    if_match: IfMatch,
    Body(why): Body<Why>,
) -> Result<LinkView> {
    service.transition(&caller, id.0, Transition::Disable, why.reason.as_deref(), &if_match).await
}

/// Enable a disabled link
#[utoipa::path(post, path = "/v1/links/{id}/enable", request_body = Option<Why>, responses((status = 200, body = LinkView)))]
pub(super) async fn enable(
    State(service): Api,
    caller: Caller,
    id: LinkId,
    if_match: IfMatch,
    Body(why): Body<Why>,
) -> Result<LinkView> {
    service.transition(&caller, id.0, Transition::Enable, why.reason.as_deref(), &if_match).await
}

/// Expire a link, for good
#[utoipa::path(post, path = "/v1/links/{id}/expire", request_body = Option<Why>, responses((status = 200, body = LinkView)))]
pub(super) async fn expire(
    State(service): Api,
    caller: Caller,
    id: LinkId,
    if_match: IfMatch,
    Body(why): Body<Why>,
) -> Result<LinkView> {
    service.transition(&caller, id.0, Transition::Expire, why.reason.as_deref(), &if_match).await
}

/// Replay a link's history
#[utoipa::path(get, path = "/v1/links/{id}/history", params(HistoryQuery), responses((status = 200, body = HistoryView)))]
pub(super) async fn history(
    State(service): Api,
    caller: Caller,
    LinkId(id): LinkId,
    Parameters(query): Parameters<HistoryQuery>,
) -> Result<Json<HistoryView>> {
    service.history(&caller, id, input::parameter("at", &query.at)?).await.map(Json)
}

/// Count a link's clicks
#[utoipa::path(get, path = "/v1/links/{id}/analytics", params(AnalyticsQuery), responses((status = 200, body = AnalyticsView)))]
pub(super) async fn analytics(
    State(service): Api,
    caller: Caller,
    LinkId(id): LinkId,
    Parameters(query): Parameters<AnalyticsQuery>,
) -> Result<Json<AnalyticsView>> {
    service.analytics(&caller, id, &query).await.map(Json)
}
