//! Handlers for `/v1/analytics` and `/v1/tags`.

use std::sync::Arc;

use axum::{Json, extract::State};
use linkstone_api_types::{AnalyticsQuery, ReportFilter, ReportView, TagList};

use super::extract::Parameters;
use crate::{Service, extract::Bearer, reply::Reply};

/// Report on many links
///
/// The clicks of all links that the token can see, erased ones aside. Filters go by a link's present tags, domain and
/// owner, so its earlier clicks move with it.
#[utoipa::path(
    get, path = "/v1/analytics", operation_id = "getReport", tag = "Reports", params(AnalyticsQuery, ReportFilter),
    responses(
        (status = 200, description = "Every figure is for the range.", body = ReportView),
        (status = 422, description = "`invalid_range`: the range ends before it starts, or has too many buckets. \
            `invalid_domain`: the domain has not been added. `too_many_tags`: the links have over 200,000 tags, or 8 MiB of them."),
    ),
)]
pub(super) async fn report(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    Parameters(query): Parameters<AnalyticsQuery>,
    Parameters(filter): Parameters<ReportFilter>,
) -> Reply<Json<ReportView>> {
    Ok(Json(service.queries.report(&caller, &query, &filter).await?))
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
