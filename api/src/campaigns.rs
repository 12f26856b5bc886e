//! Handlers for split tests, and for the UTM values in use.

use std::sync::Arc;

use axum::{Json, extract::State};
use linkstone_api_types::{LinkDetails, SplitView, UtmQuery, UtmValues, WinnerBody};

use crate::{
    Service,
    extract::{Bearer, Body, LinkId, Parameters, Precondition},
    links::{ENFORCED, PENDING},
    reply::{LinkReply, Reply},
};

/// Compare the shares of a split test
///
/// A split test is the link's rules that have `percent`.
#[utoipa::path(
    get, path = "/v1/links/{id}/split", operation_id = "getSplit", tag = "Reports",
    responses((status = 200, description = "Each share, with its clicks and visitors.", body = SplitView)),
)]
pub(super) async fn split(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    LinkId(id): LinkId,
) -> Reply<Json<SplitView>> {
    Ok(Json(service.queries.split(&caller, id).await?))
}

/// End a split test with a winner
///
/// The rules that have `percent` go, and the winner becomes the link's destination. If its rule has other conditions, that
/// rule stays instead, without `percent`. A repeat changes nothing.
#[utoipa::path(
    post, path = "/v1/links/{id}/winner", operation_id = "chooseWinner", tag = "Links", request_body = WinnerBody,
    responses(
        (status = 200, description = ENFORCED, body = LinkDetails),
        (status = 202, description = PENDING, body = LinkDetails),
        (status = 409, description = "`link_fixed`: the link is not editable, so its split can never end. \
            `not_in_split`: the link has no share with that destination. `link_expired`, `link_erased`: it has ended."),
        (status = 422, description = "`invalid_destination`, `unknown_field`, `invalid_body`: the body is wrong."),
    ),
)]
pub(super) async fn choose_winner(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    LinkId(id): LinkId,
    Precondition(if_match): Precondition,
    Body(winner): Body<WinnerBody>,
) -> Reply<LinkReply> {
    Ok(LinkReply(service.commands.choose_winner(&caller, id, &winner.destination, &if_match).await?))
}

/// List the UTM values in use
///
/// Offer them where a link is made, so that a campaign keeps one spelling.
#[utoipa::path(
    get, path = "/v1/utm", operation_id = "listUtmValues", tag = "Links", params(UtmQuery),
    responses((status = 200, description = "The values of each parameter.", body = UtmValues)),
)]
pub(super) async fn utm(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    Parameters(query): Parameters<UtmQuery>,
) -> Reply<Json<UtmValues>> {
    Ok(Json(service.queries.utm_values(&caller, query.owner.as_deref()).await?))
}
