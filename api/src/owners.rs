//! Handlers for `/v1/owners` and their members.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{
    MemberEdit, MemberList, MemberView, OwnerList, OwnerSettingsEdit, OwnerView, PageQuery,
};
use linkstone_management::Put;

use crate::{
    Service,
    extract::{Admin, Body, Named, NamedPair, Parameters},
    openapi::NOT_ADMIN,
    reply::{PutReply, Reply},
};

type ServiceState = State<Arc<Service>>;

/// List the owners
///
/// Every owner that has a member, an invitation, a token, a group, a domain or a setting.
#[utoipa::path(
    get, path = "/v1/owners", operation_id = "listOwners", tag = "Teams",
    params(PageQuery),
    responses(
        (status = 200, description = "One page.", body = OwnerList),
        (status = 403, description = NOT_ADMIN),
    ),
)]
pub(super) async fn list(
    State(service): ServiceState,
    Admin(caller): Admin,
    Parameters(page): Parameters<PageQuery>,
) -> Reply<Json<OwnerList>> {
    let suspended = service.abuse.suspended_owners(&caller).await?;
    Ok(Json(service.management.owners(&caller, &page, &suspended).await?))
}

/// Show an owner
#[utoipa::path(
    get, path = "/v1/owners/{name}", operation_id = "getOwner", tag = "Abuse",
    params(("name" = String, Path, description = "The owner's name.", example = "marketing")),
    responses(
        (status = 200, description = "The owner's settings, whether it is suspended, and the progress of a takedown.", body = OwnerView),
        (status = 403, description = NOT_ADMIN),
        (status = 422, description = "`invalid_owner`: the name is not valid."),
    ),
)]
pub(super) async fn show(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(owner): Named,
) -> Reply<Json<OwnerView>> {
    let standing = service.abuse.owner_standing(&caller, &owner).await?;
    let settings = service.management.owner_settings(&caller, &standing.owner).await?;
    Ok(Json(OwnerView { standing, settings }))
}

/// Add an owner, or change its settings
///
/// A repeat changes nothing. `erase_expired_after` also applies to links that have expired already, and cannot be undone.
#[utoipa::path(
    put, path = "/v1/owners/{name}", operation_id = "putOwner", tag = "Teams", request_body = OwnerSettingsEdit,
    params(("name" = String, Path, description = "The owner's name.", example = "marketing")),
    responses(
        (status = 201, description = "The new owner.", body = OwnerView),
        (status = 200, description = "The owner as it is now.", body = OwnerView),
        (status = 403, description = NOT_ADMIN),
        (status = 422, description = "`invalid_owner`, `invalid_erase_expired_after`, `unknown_field`, `invalid_body`: that is wrong."),
    ),
)]
pub(super) async fn put(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(owner): Named,
    Body(edit): Body<OwnerSettingsEdit>,
) -> Reply<PutReply<OwnerView>> {
    let Put { view: settings, is_new } = service.management.put_owner(&caller, &owner, &edit).await?;
    let standing = service.abuse.owner_standing(&caller, &owner).await?;
    Ok(PutReply(Put { view: OwnerView { standing, settings }, is_new }))
}

/// List a team's members
#[utoipa::path(
    get, path = "/v1/owners/{name}/members", operation_id = "listMembers", tag = "Teams",
    params(("name" = String, Path, description = "The owner's name.", example = "marketing"), PageQuery),
    responses(
        (status = 200, description = "One page.", body = MemberList),
        (status = 403, description = NOT_ADMIN),
        (status = 422, description = "`invalid_owner`: the name is not valid."),
    ),
)]
pub(super) async fn members(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(owner): Named,
    Parameters(page): Parameters<PageQuery>,
) -> Reply<Json<MemberList>> {
    Ok(Json(service.management.members(&caller, &owner, &page).await?))
}

/// Add a member, or change their role
///
/// Someone who must accept first gets an `invitation_url`, in this answer only. A repeat changes nothing, so that URL stays
/// valid. To replace a lost one, invite the person.
#[utoipa::path(
    put, path = "/v1/owners/{name}/members/{email}", operation_id = "putMember", tag = "Teams", request_body = MemberEdit,
    params(
        ("name" = String, Path, description = "The owner's name.", example = "marketing"),
        ("email" = String, Path, description = "The person's address.", example = "mia@example.com"),
    ),
    responses(
        (status = 201, description = "They have joined, or are invited.", body = MemberView),
        (status = 200, description = "They were a member or invited already.", body = MemberView),
        (status = 403, description = NOT_ADMIN),
        (status = 409, description = "`conflict`: they are disabled, their role comes from a group, or 1,000 invitations are open."),
        (status = 422, description = "`invalid_owner`, `invalid_email`, `invalid_role`, `unknown_field`, `invalid_body`: that is wrong."),
    ),
)]
pub(super) async fn put_member(
    State(service): ServiceState,
    Admin(caller): Admin,
    NamedPair(owner, email): NamedPair,
    Body(edit): Body<MemberEdit>,
) -> Reply<PutReply<MemberView>> {
    Ok(PutReply(
        service.management.put_member(&caller, &owner, &email, &edit, service.core.base_url()).await?,
    ))
}

/// Remove a member
///
/// It revokes the tokens that they made for the team, and pauses their webhooks. It also withdraws an invitation.
#[utoipa::path(
    delete, path = "/v1/owners/{name}/members/{email}", operation_id = "removeMember", tag = "Teams",
    params(
        ("name" = String, Path, description = "The owner's name.", example = "marketing"),
        ("email" = String, Path, description = "The person's address.", example = "mia@example.com"),
    ),
    responses(
        (status = 204, description = "No process lets them act for the team."),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = "`not_found`: they are neither in the team nor invited to it."),
        (status = 422, description = "`invalid_owner`, `invalid_email`: that is wrong."),
    ),
)]
pub(super) async fn remove_member(
    State(service): ServiceState,
    Admin(caller): Admin,
    NamedPair(owner, email): NamedPair,
) -> Reply<StatusCode> {
    service.management.remove_member(&caller, &owner, &email).await?;
    Ok(StatusCode::NO_CONTENT)
}
