//! The handler for `/v1/links/batch`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use utoipa::ToSchema;

use super::{
    extract::{Body, fields},
    reply::ProblemBody,
};
use crate::{BatchItem, Caller, CreatedLink, LinkDetails, LinkDraft, Problem, Result, Service};

const MAX_BODY_KIB: usize = 8192;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Batch)]
pub(super) struct BatchBody {
    /// Up to 1,000, of which 50 may have a password.
    // Each is read by itself, so that one of the wrong shape fails alone.
    #[schema(value_type = Vec<ItemSchema>, max_items = 1000)]
    links: Vec<Box<RawValue>>,
}

#[derive(ToSchema)]
#[schema(as = BatchLink)]
#[expect(dead_code, reason = "it only describes an item in the OpenAPI document")]
struct ItemSchema {
    #[serde(flatten)]
    #[schema(inline)]
    link: LinkDraft,
    /// As the `Idempotency-Key` of a single create, and interchangeable with it.
    #[schema(min_length = 1, max_length = 128, example = "order-1042")]
    idempotency_key: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct BatchResults {
    /// One for each link of the request, in its order.
    results: Vec<BatchResult>,
}

/// What a single create would have answered.
#[derive(Serialize, ToSchema)]
struct BatchResult {
    /// 201, 200 for a link that an earlier request under its key made, or the status of `problem`.
    #[schema(example = 201)]
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    link: Option<LinkDetails>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    problem: Option<ProblemBody>,
}

/// Create many links
///
/// Each stands or falls alone, so look at every result. Give each an `idempotency_key`, and repeat the batch whenever
/// an outcome is unknown. A batch counts against the rate limit as one request for every 100 links.
#[utoipa::path(
    post, path = "/v1/links/batch", operation_id = "createLinks", tag = "Links", request_body = BatchBody,
    responses(
        (status = 200, description = "What became of each link. Some may have failed.", body = BatchResults),
        (status = 422, description = "`invalid_links`: there are too many, or they are no list. \
            `unknown_field`, `invalid_body`: the body has another shape."),
    ),
)]
pub(super) async fn create(
    State(service): State<Arc<Service>>,
    caller: Caller,
    Body(batch): Body<BatchBody, MAX_BODY_KIB>,
) -> Result<Json<BatchResults>> {
    Service::check_batch_size(batch.links.len())?;
    let items = batch.links.iter().map(|item| read_item(item)).collect();
    let results = service.create_links(&caller, items).await?;
    Ok(Json(BatchResults { results: results.into_iter().map(BatchResult::from).collect() }))
}

fn read_item(item: &RawValue) -> Result<BatchItem> {
    let mut object: Map<String, Value> = serde_json::from_str(item.get())
        .map_err(|_| Problem::unprocessable("invalid_body", "each link must be a JSON object"))?;
    let idempotency_key = serde_json::from_value(object.remove("idempotency_key").unwrap_or_default())
        .map_err(|_| Problem::invalid("idempotency_key", "must be a string"))?;
    Ok(BatchItem { link: fields(Value::Object(object))?, idempotency_key })
}

impl From<Result<CreatedLink>> for BatchResult {
    fn from(result: Result<CreatedLink>) -> Self {
        match result {
            Ok(CreatedLink { link, replayed }) => {
                let status = if replayed { StatusCode::OK } else { StatusCode::CREATED };
                Self { status: status.as_u16(), link: Some(link), problem: None }
            }
            Err(problem) => {
                Self { status: problem.status.as_u16(), link: None, problem: Some(problem.into()) }
            }
        }
    }
}
