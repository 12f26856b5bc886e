//! The handler for `/v1/audit-log`.

use std::sync::Arc;

use axum::{Json, extract::State};
use linkstone_api_types::{AuditLogPage, PageQuery};

use crate::{
    Service,
    extract::{Admin, Parameters},
    openapi::NOT_ADMIN,
    reply::Reply,
};

type ServiceState = State<Arc<Service>>;

/// Read the audit log
///
/// Nobody can change or delete an entry. A link's own changes are in its history.
#[utoipa::path(
    get, path = "/v1/audit-log", operation_id = "readAuditLog", tag = "Audit",
    params(PageQuery),
    responses(
        (status = 200, description = "One page.", body = AuditLogPage),
        (status = 403, description = NOT_ADMIN),
    ),
)]
pub(super) async fn list(
    State(service): ServiceState,
    Admin(caller): Admin,
    Parameters(page): Parameters<PageQuery>,
) -> Reply<Json<AuditLogPage>> {
    Ok(Json(service.management.audit_log(&caller, &page).await?))
}
