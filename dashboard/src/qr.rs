//! A link's QR code, to show and to download.

use axum::{
    extract::State,
    http::{HeaderValue, header},
};
use linkstone_api_types::QrQuery;
use linkstone_queries::QrFormat;
use uuid::Uuid;

use crate::{
    App,
    extract::Id,
    failure::PageResult,
    form::Form,
    page::{PageContext, attachment},
};

/// Enough for print.
const PIXELS: &str = "1024";
/// The logo in an SVG file is a `data:` URL.
const CONTENT_POLICY: HeaderValue =
    HeaderValue::from_static("default-src 'none'; img-src data:; frame-ancestors 'none'");

pub(crate) async fn download(
    State(service): App,
    page: PageContext,
    Id(id): Id<Uuid>,
    asked: Form,
) -> PageResult {
    let (format, extension) =
        if page.path.ends_with("png") { (QrFormat::Png, "png") } else { (QrFormat::Svg, "svg") };
    let query = QrQuery {
        size: asked.filled("size").or(Some(PIXELS.to_owned())),
        source: asked.filled("source"),
        color: asked.filled("color"),
        logo: asked.filled("logo"),
    };
    let caller = page.caller()?;
    let (link, picture) = tokio::try_join!(
        service.queries.get_link(caller, id),
        service.queries.qr(caller, id, format, &query)
    )?;
    let source = query.source.map(|source| format!("-{source}")).unwrap_or_default();
    let name = format!("{}{source}-qr.{extension}", link.alias);
    let mut response = attachment(&name, format.content_type(), picture);
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    Ok(response)
}
