//! Handlers for `/v1/links`.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use linkstone_api_types::{
    AnalyticsQuery, ClickFigures, ClickFilter, HistoryQuery, LinkDetails, LinkDraft, LinkEdit, LinkHistory,
    LinkList, ListFilter, ReasonBody, TransferBody,
};
use linkstone_command_service::Transition;

use super::extract::{Asked, Body, IdempotencyKey, LinkId, Parameters};
use crate::{Service, extract::Bearer, extract::Precondition, reply::LinkReply, reply::Reply};

pub(super) const ENFORCED: &str = "The link. The change is in force on every redirect node.";
pub(super) const PENDING: &str =
    "The link. The change is committed, and in force by `enforcement.enforced_by`.";
const BAD_REASON: &str = "`invalid_reason`, `unknown_field`, `invalid_body`: the body is wrong.";

type ServiceState = State<Arc<Service>>;

/// Create a link
///
/// The link redirects as soon as this answers. Send an `Idempotency-Key`, and repeat the request whenever its outcome
/// is unknown.
#[utoipa::path(
    post, path = "/v1/links", operation_id = "createLink", tag = "Links", request_body = LinkDraft,
    params((
        "Idempotency-Key" = Option<String>, Header, nullable = false, min_length = 1, max_length = 128,
        example = "order-1042",
        description = "For 24 hours, the same request under this key gets the first answer and makes no second link.",
    )),
    responses(
        (status = 201, description = "The new link.", body = LinkDetails,
            headers(("Location" = String, description = "The link's path in this API."))),
        (status = 200, description = "The link that an earlier request under this key made, or with `reuse` one that you have.", body = LinkDetails),
        (status = 403, description = "`domain_not_allowed`: the domain is kept for other teams."),
        (status = 409, description = "`alias_taken`: the alias is, or once was, another link's. \
            `alias_shadows`: it would take a URL from another link. \
            `old_node`: the link has a split or is the first of the default domain, and a redirect node runs the previous release."),
        (status = 422, description = "`invalid_destination`, `invalid_alias`, `invalid_expiry` and the like: \
            that field is wrong, or cannot go with another. `unknown_field`, `invalid_body`: the body has another shape. \
            `idempotency_key_reused`: the key belongs to another request."),
    ),
)]
pub(super) async fn create(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    key: IdempotencyKey,
    Body(link): Body<LinkDraft>,
) -> Reply<impl IntoResponse> {
    let creation =
        service.commands.create_link(&caller, link, key.0.as_deref()).await.map_err(|mut problem| {
            if problem.is_outage() {
                problem.detail += "; only an Idempotency-Key keeps a repeat from making a second link";
            }
            problem
        })?;
    let status = if creation.existed { StatusCode::OK } else { StatusCode::CREATED };
    let location =
        format!("{}/v1/links/{}", service.core.base_url().path().trim_end_matches('/'), creation.link.id);
    Ok((status, [(header::LOCATION, location)], LinkReply(creation.link)))
}

/// List and search links
///
/// Filters combine. A page also ends at about 2 MiB, so go by `next_cursor`. Links made while you page neither shift nor repeat the rest.
#[utoipa::path(
    get, path = "/v1/links", operation_id = "listLinks", tag = "Links", params(ListFilter),
    responses(
        (status = 200, description = "One page.", body = LinkList),
        (status = 422, description = "`invalid_cursor`, `invalid_alias`, `invalid_domain`: that parameter is wrong."),
    ),
)]
pub(super) async fn list(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Parameters(query): Parameters<ListFilter>,
) -> Reply<Json<LinkList>> {
    Ok(Json(service.queries.list_links(&caller, &query).await?))
}

/// Show a link
#[utoipa::path(
    get, path = "/v1/links/{id}", operation_id = "getLink", tag = "Links",
    responses((status = 200, description = "The link.", body = LinkDetails)),
)]
pub(super) async fn show(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    LinkId(id): LinkId,
) -> Reply<LinkReply> {
    Ok(LinkReply(service.queries.get_link(&caller, id).await?))
}

/// Change a link
///
/// Naming any field but `title` and `tags` waits for the redirect nodes, as a disable does. The `destination` and
/// `rules` of a fixed link never change.
#[utoipa::path(
    patch, path = "/v1/links/{id}", operation_id = "changeLink", tag = "Links", request_body = LinkEdit,
    responses(
        (status = 200, description = "The link. What concerns visitors is in force.", body = LinkDetails),
        (status = 202, description = PENDING, body = LinkDetails),
        (status = 409, description = "`link_expired`: only the title and tags of an expired link can change. \
            `link_started`: the start time has passed. `link_erased`: the link has been erased."),
        (status = 422, description = "`invalid_destination`, `invalid_rules`: that field is wrong, or the link is fixed. \
            `invalid_expiry`, `invalid_title`, `invalid_tags`, `invalid_starts_at`, `invalid_password`: that field is wrong. \
            `unknown_field`, `invalid_body`: no other field can be changed."),
    ),
)]
pub(super) async fn change(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    LinkId(id): LinkId,
    Precondition(if_match): Precondition,
    Body(change): Body<LinkEdit>,
) -> Reply<LinkReply> {
    Ok(LinkReply(service.commands.edit_link(&caller, id, change, &if_match).await?))
}

/// Disable a link
///
/// Visitors get the same 404 as for an unknown alias. A repeat changes nothing, and reports enforcement afresh.
#[utoipa::path(
    post, path = "/v1/links/{id}/disable", operation_id = "disableLink", tag = "States",
    request_body = Option<ReasonBody>,
    responses(
        (status = 200, description = ENFORCED, body = LinkDetails),
        (status = 202, description = PENDING, body = LinkDetails),
        (status = 422, description = BAD_REASON),
    ),
)]
pub(super) async fn disable(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: LinkId,
    Precondition(if_match): Precondition,
    Body(why): Body<ReasonBody>,
) -> Reply<LinkReply> {
    Ok(LinkReply(
        service
            .commands
            .switch_link(&caller, id.0, Transition::Disable, why.reason.as_deref(), &if_match)
            .await?,
    ))
}

/// Enable a disabled link
///
/// Its destinations must pass today's destination policy.
#[utoipa::path(
    post, path = "/v1/links/{id}/enable", operation_id = "enableLink", tag = "States",
    request_body = Option<ReasonBody>,
    responses(
        (status = 200, description = ENFORCED, body = LinkDetails),
        (status = 202, description = PENDING, body = LinkDetails),
        (status = 403, description = "`disabled_by_admin`: only an admin undoes an admin's disable."),
        (status = 409, description = "`link_expired`, `link_erased`: both are final."),
        (status = 422, description = "`invalid_destination`, `invalid_rules`: a destination is no longer allowed. \
            `invalid_reason`, `unknown_field`, `invalid_body`: the body is wrong."),
    ),
)]
pub(super) async fn enable(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: LinkId,
    Precondition(if_match): Precondition,
    Body(why): Body<ReasonBody>,
) -> Reply<LinkReply> {
    Ok(LinkReply(
        service
            .commands
            .switch_link(&caller, id.0, Transition::Enable, why.reason.as_deref(), &if_match)
            .await?,
    ))
}

/// Expire a link, for good
///
/// It never redirects again, and its alias stays taken.
#[utoipa::path(
    post, path = "/v1/links/{id}/expire", operation_id = "expireLink", tag = "States",
    request_body = Option<ReasonBody>,
    responses(
        (status = 200, description = ENFORCED, body = LinkDetails),
        (status = 202, description = PENDING, body = LinkDetails),
        (status = 422, description = BAD_REASON),
    ),
)]
pub(super) async fn expire(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: LinkId,
    Precondition(if_match): Precondition,
    Body(why): Body<ReasonBody>,
) -> Reply<LinkReply> {
    Ok(LinkReply(
        service
            .commands
            .switch_link(&caller, id.0, Transition::Expire, why.reason.as_deref(), &if_match)
            .await?,
    ))
}

/// Make an editable link fixed, for good
///
/// Its destination and rules can never change again. On a fixed link it changes nothing.
#[utoipa::path(
    post, path = "/v1/links/{id}/freeze", operation_id = "freezeLink", tag = "States",
    responses(
        (status = 200, description = ENFORCED, body = LinkDetails),
        (status = 202, description = PENDING, body = LinkDetails),
        (status = 409, description = "`link_erased`: the link has been erased."),
    ),
)]
pub(super) async fn freeze(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: LinkId,
    Precondition(if_match): Precondition,
) -> Reply<LinkReply> {
    Ok(LinkReply(service.commands.freeze_link(&caller, id.0, &if_match).await?))
}

/// Erase a link, for good
///
/// For admins, and for an owner with `may_erase`. The link ends, and its destinations, title, tags, reasons, password and
/// `external_id` are gone from every answer at once. Its alias stays taken, and its history still says who did what and when.
#[utoipa::path(
    post, path = "/v1/links/{id}/erase", operation_id = "eraseLink", tag = "States",
    responses(
        (status = 200, description = ENFORCED, body = LinkDetails),
        (status = 202, description = PENDING, body = LinkDetails),
        (status = 403, description = "`insufficient_scope`: the token is not an admin's, and its owner lacks `may_erase`. \
            `disabled_by_admin`: only an admin erases a link that an admin has disabled."),
    ),
)]
pub(super) async fn erase(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: LinkId,
    Precondition(if_match): Precondition,
) -> Reply<LinkReply> {
    Ok(LinkReply(service.commands.erase_link(&caller, id.0, &if_match).await?))
}

/// Give a link to another owner
///
/// For admins. The link moves with its clicks and its history, and visitors notice nothing. To its previous owner it
/// answers as a missing one.
#[utoipa::path(
    post, path = "/v1/links/{id}/transfer", operation_id = "transferLink", tag = "Links", request_body = TransferBody,
    responses(
        (status = 200, description = "The link.", body = LinkDetails),
        (status = 403, description = "`insufficient_scope`: the token is not an admin's."),
        (status = 409, description = "`link_erased`: the link has been erased."),
        (status = 422, description = "`invalid_owner`, `unknown_field`, `invalid_body`: the body is wrong."),
    ),
)]
pub(super) async fn transfer(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    LinkId(id): LinkId,
    Precondition(if_match): Precondition,
    Body(to): Body<TransferBody>,
) -> Reply<LinkReply> {
    Ok(LinkReply(service.commands.transfer_link(&caller, id, &to.owner, &if_match).await?))
}

/// Replay a link's history
#[utoipa::path(
    get, path = "/v1/links/{id}/history", operation_id = "getHistory", tag = "Reports", params(HistoryQuery),
    responses((status = 200, description = "One page of the events, and the link that all of them add up to.", body = LinkHistory),
        (status = 422, description = "`invalid_cursor`: it is not the `next_cursor` of a page.")),
)]
pub(super) async fn history(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    LinkId(id): LinkId,
    Parameters(query): Parameters<HistoryQuery>,
) -> Reply<Json<LinkHistory>> {
    Ok(Json(service.queries.link_history(&caller, id, &query).await?))
}

/// Count a link's clicks
///
/// The range is half-open and widened to whole buckets. Empty buckets are present, and future ones are not.
#[utoipa::path(
    get, path = "/v1/links/{id}/analytics", operation_id = "getAnalytics", tag = "Reports",
    params(AnalyticsQuery, ClickFilter),
    responses(
        (status = 200, description = "Every figure is for the range.", body = ClickFigures),
        (status = 422, description = "`invalid_range`: the range ends before it starts, or has too many buckets."),
    ),
)]
pub(super) async fn analytics(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    LinkId(id): LinkId,
    Asked(query): Asked,
) -> Reply<Json<ClickFigures>> {
    Ok(Json(service.queries.link_clicks(&caller, id, &query).await?))
}
