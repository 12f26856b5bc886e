//! The handler for `/v1/keys`.

use std::sync::Arc;

use axum::{Json, extract::State};
use linkstone_api_types::KeySet;

use crate::{Service, extract::Admin, openapi::NOT_ADMIN, reply::Reply};

/// Rotate the signing key
///
/// A new key signs statements from now on. The secrets of the earlier ones are destroyed, and their public halves stay listed
/// at `/-/keys`, which anyone may read.
#[utoipa::path(
    post, path = "/v1/keys", operation_id = "rotateKey", tag = "Audit",
    responses(
        (status = 200, description = "All keys, the new one first.", body = KeySet),
        (status = 403, description = NOT_ADMIN),
        (status = 409, description = "`conflict`: there are 1,000 keys."),
    ),
)]
pub(super) async fn rotate(State(service): State<Arc<Service>>, Admin(caller): Admin) -> Reply<Json<KeySet>> {
    Ok(Json(service.management.rotate_key(&caller).await?))
}
