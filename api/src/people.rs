//! Handlers for `/v1/people`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{InvitationDraft, InvitationView, PageQuery, PersonList, PersonView};
use linkstone_management::PersonChange;

use crate::{
    Service,
    extract::{Admin, Body, Named, Parameters},
    openapi::NOT_ADMIN,
    reply::Reply,
};

type ServiceState = State<Arc<Service>>;

const NOBODY: &str = "`not_found`: nobody has this address.";
const BAD_ADDRESS: &str = "`invalid_email`: it is no email address.";
const LAST_ADMIN: &str = "`conflict`: that would leave no admin.";

/// List the people
#[utoipa::path(
    get, path = "/v1/people", operation_id = "listPeople", tag = "People",
    params(PageQuery),
    responses(
        (status = 200, description = "One page.", body = PersonList),
        (status = 403, description = NOT_ADMIN),
    ),
)]
pub(super) async fn list(
    State(service): ServiceState,
    Admin(caller): Admin,
    Parameters(page): Parameters<PageQuery>,
) -> Reply<Json<PersonList>> {
    Ok(Json(service.management.people(&caller, &page).await?))
}

/// Show a person
#[utoipa::path(
    get, path = "/v1/people/{email}", operation_id = "getPerson", tag = "People",
    params(("email" = String, Path, description = "The person's address.", example = "mia@example.com")),
    responses(
        (status = 200, description = "The person, with their teams.", body = PersonView),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = NOBODY),
        (status = 422, description = BAD_ADDRESS),
    ),
)]
pub(super) async fn show(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(email): Named,
) -> Reply<Json<PersonView>> {
    Ok(Json(service.management.person(&caller, &email).await?))
}

/// Invite a person, or reset their password
///
/// No mail is sent. Each call makes a new URL, and ends the one before.
#[utoipa::path(
    post, path = "/v1/people/{email}/invite", operation_id = "invitePerson", tag = "People", request_body = Option<InvitationDraft>,
    params(("email" = String, Path, description = "The person's address.", example = "mia@example.com")),
    responses(
        (status = 201, description = "The URL to pass on.", body = InvitationView),
        (status = 403, description = NOT_ADMIN),
        (status = 409, description = "`conflict`: they are disabled, or the team has 1,000 open invitations."),
        (status = 422, description = "`invalid_email`, `invalid_owner`, `invalid_role`, `unknown_field`, `invalid_body`: that is wrong."),
    ),
)]
pub(super) async fn invite(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(email): Named,
    Body(draft): Body<InvitationDraft>,
) -> Reply<(StatusCode, Json<InvitationView>)> {
    let invitation = service.management.invite(&caller, &email, &draft, service.core.base_url()).await?;
    Ok((StatusCode::CREATED, Json(invitation)))
}

/// Disable a person
///
/// It ends their sign-ins, tokens and invitations, and pauses their webhooks. Their links stay with their teams.
#[utoipa::path(
    post, path = "/v1/people/{email}/disable", operation_id = "disablePerson", tag = "People",
    params(("email" = String, Path, description = "The person's address.", example = "mia@example.com")),
    responses(
        (status = 200, description = "The person as they are now, in every process.", body = PersonView),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = NOBODY),
        (status = 409, description = LAST_ADMIN),
        (status = 422, description = BAD_ADDRESS),
    ),
)]
pub(super) async fn disable(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(email): Named,
) -> Reply<Json<PersonView>> {
    Ok(Json(service.management.change_person(&caller, &email, PersonChange::Disable).await?))
}

/// Enable a person
///
/// They can sign in again. Their tokens stay revoked.
#[utoipa::path(
    post, path = "/v1/people/{email}/enable", operation_id = "enablePerson", tag = "People",
    params(("email" = String, Path, description = "The person's address.", example = "mia@example.com")),
    responses(
        (status = 200, description = "The person as they are now, in every process.", body = PersonView),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = NOBODY),
        (status = 422, description = BAD_ADDRESS),
    ),
)]
pub(super) async fn enable(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(email): Named,
) -> Reply<Json<PersonView>> {
    Ok(Json(service.management.change_person(&caller, &email, PersonChange::Enable).await?))
}

/// Forget a person, for good
///
/// It disables them and removes their address. Histories show their `id`.
#[utoipa::path(
    post, path = "/v1/people/{email}/forget", operation_id = "forgetPerson", tag = "People",
    params(("email" = String, Path, description = "The person's address.", example = "mia@example.com")),
    responses(
        (status = 200, description = "The person as they are now, in every process.", body = PersonView),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = NOBODY),
        (status = 409, description = LAST_ADMIN),
        (status = 422, description = BAD_ADDRESS),
    ),
)]
pub(super) async fn forget(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(email): Named,
) -> Reply<Json<PersonView>> {
    Ok(Json(service.management.change_person(&caller, &email, PersonChange::Forget).await?))
}

/// Remove a person's second factor
///
/// For someone who has lost their app and their recovery codes. It signs them out.
#[utoipa::path(
    post, path = "/v1/people/{email}/remove-second-factor", operation_id = "removeSecondFactor", tag = "People",
    params(("email" = String, Path, description = "The person's address.", example = "mia@example.com")),
    responses(
        (status = 200, description = "The person as they are now, in every process.", body = PersonView),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = NOBODY),
        (status = 422, description = BAD_ADDRESS),
    ),
)]
pub(super) async fn remove_second_factor(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(email): Named,
) -> Reply<Json<PersonView>> {
    Ok(Json(service.management.change_person(&caller, &email, PersonChange::RemoveSecondFactor).await?))
}
