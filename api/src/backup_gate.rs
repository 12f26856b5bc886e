//! No request is answered by a store that is in recovery or behind its backup, and no change before the backup has it.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::{Refused, Service};

/// A route that writes on `GET`, or while its answer is under way, waits for the backup by itself.
pub(crate) async fn await_backup(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    let backup = &service.core.stores.store.backup;
    let pass = match backup.admit() {
        Ok(pass) => pass,
        Err(cause) => return Refused(cause.into()).into_response(),
    };
    let may_write = !request.method().is_safe();
    let response = next.run(request).await;
    if may_write
        && response.status().is_success()
        && let Err(cause) = backup.acknowledge(pass).await
    {
        return Refused(cause.into()).into_response();
    }
    response
}
