//! Handlers for QR codes.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{HeaderMap, header},
    response::IntoResponse,
};
use linkstone_api_types::QrQuery;
use linkstone_queries::QrFormat;
use linkstone_service_core::Caller;

use super::extract::{LinkId, Parameters};
use crate::{Service, extract::Bearer, reply::Reply};

/// Offered beside each picture's own type, since some generators of clients leave out an answer of an image type.
const BYTES: &str = "application/octet-stream";

const REFUSED: &str =
    "`invalid_parameter`: a parameter is wrong, or the code could not be read, as in too light a colour.";

/// Draw a link's QR code as SVG
///
/// It encodes the short URL, on white and with the border that scanners need. It has the colour and the logo of the
/// domain's brand. Use this one for print.
#[utoipa::path(
    get, path = "/v1/links/{id}/qr.svg", operation_id = "getQrSvg", tag = "QR codes", params(QrQuery),
    responses(
        (status = 200, description = "The picture.", content(("image/svg+xml"), ("application/octet-stream"))),
        (status = 422, description = REFUSED),
    ),
)]
pub(super) async fn svg(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    id: LinkId,
    Parameters(query): Parameters<QrQuery>,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    picture(&service, &caller, id, QrFormat::Svg, &query, &headers).await
}

/// Draw a link's QR code as PNG
#[utoipa::path(
    get, path = "/v1/links/{id}/qr.png", operation_id = "getQrPng", tag = "QR codes", params(QrQuery),
    responses(
        (status = 200, description = "The picture.", content(("image/png"), ("application/octet-stream"))),
        (status = 422, description = REFUSED),
    ),
)]
pub(super) async fn png(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    id: LinkId,
    Parameters(query): Parameters<QrQuery>,
    headers: HeaderMap,
) -> Reply<impl IntoResponse> {
    picture(&service, &caller, id, QrFormat::Png, &query, &headers).await
}

async fn picture(
    service: &Service,
    caller: &Caller,
    LinkId(id): LinkId,
    format: QrFormat,
    query: &QrQuery,
    headers: &HeaderMap,
) -> Reply<impl IntoResponse + use<>> {
    let picture = service.queries.qr(caller, id, format, query).await?;
    let wants_bytes = headers.get(header::ACCEPT).is_some_and(|accepted| accepted == BYTES);
    Ok(([(header::CONTENT_TYPE, if wants_bytes { BYTES } else { format.content_type() })], picture))
}
