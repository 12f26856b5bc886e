//! Handlers for `/v1/tokens`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{PageQuery, TokenDraft, TokenFilter, TokenList, TokenView};

use crate::{
    Service,
    extract::{Admin, Body, Named, Parameters},
    openapi::NOT_ADMIN,
    reply::Reply,
};

type ServiceState = State<Arc<Service>>;

/// Make a token
///
/// Each call makes another. Only its hash is stored.
#[utoipa::path(
    post, path = "/v1/tokens", operation_id = "createToken", tag = "Tokens", request_body = TokenDraft,
    responses(
        (status = 201, description = "The token, with its secret in `token`.", body = TokenView),
        (status = 403, description = NOT_ADMIN),
        (status = 422, description = "`invalid_owner`, `invalid_scope`, `invalid_name`, `invalid_expiry`: that field is wrong. \
            `unknown_field`, `invalid_body`: the body has another shape."),
    ),
)]
pub(super) async fn create(
    State(service): ServiceState,
    Admin(caller): Admin,
    Body(draft): Body<TokenDraft>,
) -> Reply<(StatusCode, Json<TokenView>)> {
    Ok((StatusCode::CREATED, Json(service.management.create_token(&caller, &draft).await?)))
}

/// List the tokens
#[utoipa::path(
    get, path = "/v1/tokens", operation_id = "listTokens", tag = "Tokens",
    params(TokenFilter, PageQuery),
    responses(
        (status = 200, description = "One page, without secrets.", body = TokenList),
        (status = 403, description = NOT_ADMIN),
    ),
)]
pub(super) async fn list(
    State(service): ServiceState,
    Admin(caller): Admin,
    Parameters(filter): Parameters<TokenFilter>,
    Parameters(page): Parameters<PageQuery>,
) -> Reply<Json<TokenList>> {
    Ok(Json(service.management.tokens(&caller, &filter, &page).await?))
}

/// Revoke a token
///
/// It also pauses the webhooks that the token made. It is safe to repeat.
#[utoipa::path(
    delete, path = "/v1/tokens/{id}", operation_id = "revokeToken", tag = "Tokens",
    params(("id" = String, Path, description = "The token's `id`.", example = "5f3a9c01b7e2")),
    responses(
        (status = 204, description = "No process accepts the token."),
        (status = 403, description = NOT_ADMIN),
        (status = 404, description = "`not_found`: there is no token with this id."),
        (status = 409, description = "`conflict`: that would leave no admin."),
    ),
)]
pub(super) async fn revoke(
    State(service): ServiceState,
    Admin(caller): Admin,
    Named(id): Named,
) -> Reply<StatusCode> {
    service.management.revoke_token(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
