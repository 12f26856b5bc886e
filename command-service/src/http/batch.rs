//! Handlers for `/v1/links/batch` and `/v1/links/bulk`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use utoipa::ToSchema;
use uuid::Uuid;

use super::{
    extract::{Body, fields},
    reply::{ProblemBody, status_of},
};
use crate::{
    BatchItem, BulkChange, Caller, CreatedLink, LinkDetails, LinkDraft, Problem, Result, Service, Transition,
};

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

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = BulkChange)]
pub(super) struct BulkBody {
    #[schema(max_items = 1000)]
    ids: Vec<Uuid>,
    /// `tag`, `disable`, `enable` or `expire`.
    #[schema(example = "tag")]
    action: String,
    /// For `tag`. A link keeps its other tags.
    #[schema(example = json!(["spring"]))]
    add_tags: Option<Vec<String>>,
    /// For `tag`, in any case.
    remove_tags: Option<Vec<String>>,
    /// For the other actions. It is kept in each link's history.
    #[schema(max_length = 1000)]
    reason: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct BatchResults {
    /// One for each link of the request, in its order.
    results: Vec<BatchResult>,
}

/// What a request for this link alone would have answered.
#[derive(Serialize, ToSchema)]
struct BatchResult {
    /// Below 300 with `link`, and else that of `problem`.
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
    Service::check_batch_size("links", batch.links.len())?;
    let items = batch.links.iter().map(|item| read_item(item)).collect();
    let results = service.create_links(&caller, items).await?;
    let answer =
        |CreatedLink { link, replayed }| (if replayed { StatusCode::OK } else { StatusCode::CREATED }, link);
    Ok(Json(results.into_iter().map(|result| result.map(answer)).collect()))
}

/// Change many links
///
/// Tags, disables, enables or expires each link as a request of its own would. Each stands or falls alone, so look at
/// every result. It is safe to repeat, and counts against the rate limit as one request for every 100 links.
#[utoipa::path(
    post, path = "/v1/links/bulk", operation_id = "changeLinks", tag = "Links", request_body = BulkBody,
    responses(
        (status = 200, description = "What became of each link. Some may have failed.", body = BatchResults),
        (status = 422, description = "`invalid_ids`, `invalid_action`, `invalid_tags`, `invalid_reason`: that field is \
            wrong, or does not go with the action. `unknown_field`, `invalid_body`: the body has another shape."),
    ),
)]
pub(super) async fn change(
    State(service): State<Arc<Service>>,
    caller: Caller,
    Body(BulkBody { ids, action, add_tags, remove_tags, reason }): Body<BulkBody>,
) -> Result<Json<BatchResults>> {
    let transition = match action.as_str() {
        "tag" => None,
        "disable" => Some(Transition::Disable),
        "enable" => Some(Transition::Enable),
        "expire" => Some(Transition::Expire),
        _ => return Err(Problem::invalid("action", "must be tag, disable, enable or expire")),
    };
    let (add, remove) = (add_tags.unwrap_or_default(), remove_tags.unwrap_or_default());
    let change = match transition {
        None if reason.is_none() => BulkChange::Tag { add, remove },
        None => return Err(Problem::invalid("reason", "does not go with the action tag")),
        Some(transition) if add.is_empty() && remove.is_empty() => BulkChange::Switch { transition, reason },
        Some(_) => return Err(Problem::invalid("tags", "go only with the action tag")),
    };
    let results = service.change_links(&caller, &ids, &change).await?;
    Ok(Json(results.into_iter().map(|result| result.map(|link| (status_of(&link), link))).collect()))
}

fn read_item(item: &RawValue) -> Result<BatchItem> {
    let mut object: Map<String, Value> = serde_json::from_str(item.get())
        .map_err(|_| Problem::unprocessable("invalid_body", "each link must be a JSON object"))?;
    let idempotency_key = serde_json::from_value(object.remove("idempotency_key").unwrap_or_default())
        .map_err(|_| Problem::invalid("idempotency_key", "must be a string"))?;
    Ok(BatchItem { link: fields(Value::Object(object))?, idempotency_key })
}

impl FromIterator<Result<(StatusCode, LinkDetails)>> for BatchResults {
    fn from_iter<T: IntoIterator<Item = Result<(StatusCode, LinkDetails)>>>(results: T) -> Self {
        let results = results.into_iter().map(|result| match result {
            Ok((status, link)) => BatchResult { status: status.as_u16(), link: Some(link), problem: None },
            Err(problem) => {
                BatchResult { status: problem.status.as_u16(), link: None, problem: Some(problem.into()) }
            }
        });
        Self { results: results.collect() }
    }
}
