//! Handlers for `/v1/links/batch` and `/v1/links/bulk`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{BatchBody, BatchResult, BatchResults, BulkBody, LinkDetails};
use linkstone_command_service::{BatchItem, BulkChange, CreatedLink, Erasures, Transition};
use linkstone_service_core::{Problem, ProblemKind, Result};
use serde_json::{Map, Value, value::RawValue};

use super::{
    extract::{Body, MAX_JSON_KIB, fields},
    reply::{problem_body, status_of},
};
use crate::{Service, extract::Bearer, reply::Reply};

const MAX_BODY_KIB: usize = 8192;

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
    Bearer(caller): Bearer,
    Body(batch): Body<BatchBody, MAX_BODY_KIB>,
) -> Reply<Json<BatchResults>> {
    let items = batch.links.into_iter().map(|item| read_item(&item)).collect();
    let results = service.commands.create_links(&caller, items).await?;
    let answer =
        |CreatedLink { link, existed }| (if existed { StatusCode::OK } else { StatusCode::CREATED }, link);
    Ok(Json(batch_results(results.into_iter().map(|result| result.map(answer)))))
}

/// Change many links
///
/// Tags, disables, enables, expires or erases each link as a request of its own would. Each stands or falls alone, so
/// look at every result. It is safe to repeat, and counts against the rate limit as one request for every 100 links.
/// `erase` also takes an `external_id` in place of `ids`, and then misses no link that was made before the request.
#[utoipa::path(
    post, path = "/v1/links/bulk", operation_id = "changeLinks", tag = "Links", request_body = BulkBody,
    responses(
        (status = 200, description = "What became of each link. Some may have failed.", body = BatchResults),
        (status = 422, description = "`invalid_ids`, `invalid_external_id`, `invalid_owner`, `invalid_action`, \
            `invalid_tags`, `invalid_reason`: that field is \
            wrong, or does not go with the action. `unknown_field`, `invalid_body`: the body has another shape."),
    ),
)]
pub(super) async fn change(
    State(service): State<Arc<Service>>,
    Bearer(caller): Bearer,
    Body(BulkBody { ids, external_id, owner, action, add_tags, remove_tags, reason }): Body<BulkBody>,
) -> Reply<Json<BatchResults>> {
    let transition = match action.as_str() {
        "tag" => None,
        "disable" => Some(Transition::Disable),
        "enable" => Some(Transition::Enable),
        "expire" => Some(Transition::Expire),
        "erase" => Some(Transition::Erase),
        _ => return Err(Problem::invalid("action", "must be tag, disable, enable, expire or erase").into()),
    };
    let (add, remove) = (add_tags.unwrap_or_default(), remove_tags.unwrap_or_default());
    let change = match transition {
        None if reason.is_none() => BulkChange::Tag { add, remove },
        None => return Err(Problem::invalid("reason", "does not go with the action tag").into()),
        Some(transition) if add.is_empty() && remove.is_empty() => BulkChange::Switch { transition, reason },
        Some(_) => return Err(Problem::invalid("tags", "go only with the action tag").into()),
    };
    let ids = match (ids, external_id) {
        (Some(_), Some(_)) => return Err(Problem::invalid("ids", "do not go with an external_id").into()),
        (None, None) => return Err(Problem::invalid("ids", "is required").into()),
        (Some(_), None) if owner.is_some() => {
            return Err(Problem::invalid("owner", "goes only with an external_id").into());
        }
        (Some(ids), None) => ids,
        (None, Some(external_id)) if transition == Some(Transition::Erase) => {
            change.check(&caller)?;
            let erasures =
                service.commands.erase_by_external_id(&caller, owner.as_deref(), &external_id).await?;
            return Ok(Json(erasure_results(erasures)));
        }
        (None, Some(_)) => {
            return Err(Problem::invalid("external_id", "goes only with the action erase").into());
        }
    };
    let results = service.commands.change_links(&caller, &ids, &change).await?;
    Ok(Json(batch_results(results.into_iter().map(|result| result.map(|link| (status_of(&link), link))))))
}

fn read_item(item: &RawValue) -> Result<BatchItem> {
    if item.get().len() > MAX_JSON_KIB * 1024 {
        let detail = format!("this link is larger than {MAX_JSON_KIB} KiB");
        return Err(Problem::new(ProblemKind::TooLarge, "body_too_large", detail));
    }
    let mut object: Map<String, Value> = serde_json::from_str(item.get())
        .map_err(|_| Problem::unprocessable("invalid_body", "each link must be a JSON object"))?;
    let idempotency_key = serde_json::from_value(object.remove("idempotency_key").unwrap_or_default())
        .map_err(|_| Problem::invalid("idempotency_key", "must be a string"))?;
    Ok(BatchItem { link: fields(Value::Object(object))?, idempotency_key })
}

fn erasure_results(Erasures { results, has_more }: Erasures) -> BatchResults {
    let mut answers = Vec::new();
    for (id, result) in results {
        answers
            .push(BatchResult { id: Some(id), ..batch_result(result.map(|link| (status_of(&link), link))) });
    }
    BatchResults { results: answers, has_more: Some(has_more) }
}

fn batch_results(results: impl Iterator<Item = Result<(StatusCode, LinkDetails)>>) -> BatchResults {
    BatchResults { results: results.map(batch_result).collect(), has_more: None }
}

fn batch_result(result: Result<(StatusCode, LinkDetails)>) -> BatchResult {
    match result {
        Ok((status, link)) => {
            BatchResult { status: status.as_u16(), id: None, link: Some(link), problem: None }
        }
        Err(problem) => {
            let problem = problem_body(problem);
            BatchResult { status: problem.status, id: None, link: None, problem: Some(problem) }
        }
    }
}
