//! Handlers for `/v1/analytics`, its export, and `/v1/tags`.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use linkstone_api_types::{
    AnalyticsQuery, ClickExportQuery, ClickFilter, ClickFilterOfMany, ReportFilter, ReportView, TagList,
    TopQuery,
};
use linkstone_queries::{ClickFile, ListLengths};

use super::extract::{Asked, Parameters};
use crate::{Service, extract::Bearer, reply::Reply};

/// Report on many links
///
/// The clicks of all links that the token can see, erased ones aside. Filters go by a link's present tags, domain and
/// owner, so its earlier clicks move with it.
#[utoipa::path(
    get, path = "/v1/analytics", operation_id = "getReport", tag = "Reports",
    params(AnalyticsQuery, ReportFilter, ClickFilterOfMany, TopQuery),
    responses(
        (status = 200, description = "Every figure is for the range.", body = ReportView),
        (status = 422, description = "`invalid_range`: the range ends before it starts, or has too many buckets. \
            `invalid_domain`: the domain has not been added. `too_many_tags`: the links have over 200,000 tags, or 8 MiB of them."),
    ),
)]
pub(super) async fn report(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    Asked(query): Asked,
    Parameters(filter): Parameters<ReportFilter>,
    Parameters(TopQuery { top }): Parameters<TopQuery>,
) -> Reply<Json<ReportView>> {
    Ok(Json(service.queries.report(&caller, &query, &filter, ListLengths::parse(&top)?).await?))
}

/// Export clicks
///
/// What a report with the same parameters counts in `total`, in no order. A row has `link_id`, `at`, `clicks` and a
/// column for each filter. `at` is the start of a quarter of an hour in UTC, or of a day for old clicks.
#[utoipa::path(
    get, path = "/v1/analytics/clicks", operation_id = "exportClicks", tag = "Reports",
    params(ClickExportQuery, AnalyticsQuery, ReportFilter, ClickFilter),
    responses(
        (status = 200, description = "The whole file.",
            headers(("Content-Disposition" = String, description = "A name to save the file under.")),
            content((String = "text/csv"), ("application/vnd.apache.parquet"))),
        (status = 404, description = "`not_found`: there is no link with this `link_id`, or it is someone else's."),
        (status = 422, description = "`export_too_large`: the file would be larger than 2 GiB. \
            `invalid_range`, `invalid_domain`, `too_many_tags`: as for a report."),
    ),
)]
pub(super) async fn clicks(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    Parameters(export): Parameters<ClickExportQuery>,
    Asked(query): Asked,
    Parameters(filter): Parameters<ReportFilter>,
) -> Reply<Response> {
    Ok(download_of_clicks(service.queries.export_clicks(&caller, &export, &query, &filter).await?))
}

pub fn download_of_clicks(file: ClickFile) -> Response {
    let headers = [
        (header::CONTENT_TYPE, file.format.media_type().to_owned()),
        (header::CONTENT_LENGTH, file.bytes.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}\"", file.name())),
    ];
    (headers, Body::from_stream(file.into_stream())).into_response()
}

/// List tags
///
/// The tags of all links that the token can see. Tags that differ only in case are one.
#[utoipa::path(
    get, path = "/v1/tags", operation_id = "listTags", tag = "Reports", params(ReportFilter),
    responses(
        (status = 200, description = "Each tag, with the number of its links.", body = TagList),
        (status = 422, description = "`invalid_domain`: the domain has not been added. \
            `too_many_tags`: the links have over 200,000 tags, or 8 MiB of them."),
    ),
)]
pub(super) async fn tags(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    Parameters(filter): Parameters<ReportFilter>,
) -> Reply<Json<TagList>> {
    Ok(Json(service.queries.list_tags(&caller, &filter).await?))
}
