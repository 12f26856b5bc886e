//! Handlers for `/v1/blocks`, and for suspending owners.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{BlockList, BlockView, NewBlock, OwnerStanding, Suspension};

use super::extract::{Body, Named};
use crate::{Service, extract::Bearer, openapi::NOT_ADMIN, reply::Reply};

const TOO_MANY: &str = "`too_many_blocks`: there are 10,000 blocks and takedowns.";

type ServiceState = State<Arc<Service>>;

/// Block a host
///
/// For admins. After the answer, no process accepts the host or its subdomains in a destination. A job that survives
/// crashes gives every link to them an admin's disable. The answer waits up to 2 s for it; `remaining` is 0 once it is done.
#[utoipa::path(
    post, path = "/v1/blocks", operation_id = "blockHost", tag = "Abuse", request_body = NewBlock,
    responses(
        (status = 201, description = "The new block.", body = BlockView),
        (status = 200, description = "The host was blocked already. The block has the new reason.", body = BlockView),
        (status = 403, description = NOT_ADMIN),
        (status = 409, description = TOO_MANY),
        (status = 422, description = "`invalid_host`, `invalid_reason`, `unknown_field`, `invalid_body`: the body is wrong."),
    ),
)]
pub(super) async fn block(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Body(new): Body<NewBlock>,
) -> Reply<(StatusCode, Json<BlockView>)> {
    let (block, is_new) = service.abuse.block_host(&caller, &new.host, new.reason.as_deref()).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(block)))
}

/// List the blocked hosts
#[utoipa::path(
    get, path = "/v1/blocks", operation_id = "listBlocks", tag = "Abuse",
    responses(
        (status = 200, description = "Every block, with the progress of its takedown.", body = BlockList),
        (status = 403, description = NOT_ADMIN),
    ),
)]
pub(super) async fn blocks(State(service): ServiceState, Bearer(caller): Bearer) -> Reply<Json<BlockList>> {
    Ok(Json(BlockList { blocks: service.abuse.blocked_hosts(&caller).await? }))
}

/// Remove a block
///
/// It stops the takedown, and enables nothing.
#[utoipa::path(
    delete, path = "/v1/blocks/{host}", operation_id = "unblockHost", tag = "Abuse",
    params(("host" = String, Path, description = "The block's `host`.", example = "phishing.example")),
    responses(
        (status = 204, description = "Every process accepts the host again, unless another block covers it."),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = "`not_found`: the host has no block of its own."),
    ),
)]
pub(super) async fn unblock(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Named(host): Named,
) -> Reply<StatusCode> {
    service.abuse.unblock_host(&caller, &host).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Suspend an owner
///
/// For admins. After the answer, the owner's tokens and people can read, and get 403 `owner_suspended` for commands.
#[utoipa::path(
    post, path = "/v1/owners/{name}/suspend", operation_id = "suspendOwner", tag = "Abuse",
    params(("name" = String, Path, description = "The owner's name.", example = "marketing")),
    request_body = Option<Suspension>,
    responses(
        (status = 200, description = "The owner is suspended.", body = OwnerStanding),
        (status = 403, description = NOT_ADMIN),
        (status = 409, description = TOO_MANY),
        (status = 422, description = "`invalid_owner`: the name is not valid, or is the caller's own. \
            `invalid_reason`, `invalid_parameter`, `unknown_field`, `invalid_body`: the body is wrong."),
    ),
)]
pub(super) async fn suspend(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Named(owner): Named,
    Body(terms): Body<Suspension>,
) -> Reply<Json<OwnerStanding>> {
    Ok(Json(
        service
            .abuse
            .suspend_owner(&caller, &owner, terms.take_down.unwrap_or(false), terms.reason.as_deref())
            .await?,
    ))
}

/// End an owner's suspension
///
/// For admins. It stops a takedown of the owner's links, and enables nothing.
#[utoipa::path(
    post, path = "/v1/owners/{name}/resume", operation_id = "resumeOwner", tag = "Abuse",
    params(("name" = String, Path, description = "The owner's name.", example = "marketing")),
    responses(
        (status = 200, description = "The owner is not suspended.", body = OwnerStanding),
        (status = 403, description = NOT_ADMIN),
        (status = 422, description = "`invalid_owner`: the name is not valid."),
    ),
)]
pub(super) async fn resume(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Named(owner): Named,
) -> Reply<Json<OwnerStanding>> {
    Ok(Json(service.abuse.resume_owner(&caller, &owner).await?))
}
