//! Handlers for `/v1/feeds`.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use linkstone_api_types::{FeedDraft, FeedEdit, FeedList, FeedPage, FeedTest, FeedView, ItemsQuery};
use utoipa::IntoParams;
use uuid::Uuid;

use super::extract::{Body, Named, Parameters};
use crate::{Service, extract::Bearer, reply::Reply};

const NOT_FOUND: &str = "`not_found`: there is no such feed, or it is someone else's.";

type ServiceState = State<Arc<Service>>;

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
struct FeedPath {
    /// The feed's `id`.
    id: Uuid,
}

/// A malformed id becomes the nil UUID, which no feed has, so the answer is 404.
impl From<Named> for FeedPath {
    fn from(Named(id): Named) -> Self {
        Self { id: id.parse().unwrap_or_default() }
    }
}

/// Create a feed
///
/// From the answer on, it gets each event and counted click of its owner's links once. With a `url`, the items are also
/// posted there as `{"items": […]}`, in order and at least once, signed as Standard Webhooks specifies.
#[utoipa::path(
    post, path = "/v1/feeds", operation_id = "createFeed", tag = "Feeds", request_body = FeedDraft,
    responses(
        (status = 201, description = "The new feed. With a `url` it has the `secret`, which is not shown again.", body = FeedView),
        (status = 409, description = "`too_many_feeds`: an owner may have 10."),
        (status = 422, description = "`invalid_types`, `invalid_tag`, `invalid_url`, `invalid_owner`, `unknown_field`, `invalid_body`: the body is wrong."),
    ),
)]
pub(super) async fn create(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    Body(draft): Body<FeedDraft>,
) -> Reply<(StatusCode, Json<FeedView>)> {
    Ok((StatusCode::CREATED, Json(service.feeds.create_feed(&caller, draft).await?)))
}

/// List feeds
#[utoipa::path(
    get, path = "/v1/feeds", operation_id = "listFeeds", tag = "Feeds",
    responses((status = 200, description = "The owner's feeds. An admin sees every owner's.", body = FeedList)),
)]
pub(super) async fn list(State(service): ServiceState, Bearer(caller): Bearer) -> Reply<Json<FeedList>> {
    Ok(Json(FeedList { feeds: service.feeds.list_feeds(&caller).await? }))
}

/// Show a feed
#[utoipa::path(
    get, path = "/v1/feeds/{id}", operation_id = "getFeed", tag = "Feeds", params(FeedPath),
    responses(
        (status = 200, description = "The feed, and how its delivery goes.", body = FeedView),
        (status = 404, description = NOT_FOUND),
    ),
)]
pub(super) async fn show(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: Named,
) -> Reply<Json<FeedView>> {
    Ok(Json(service.feeds.get_feed(&caller, FeedPath::from(id).id).await?))
}

/// Change, pause or resume a feed
///
/// A webhook also pauses by itself: when its receiver answers 410, and when the person or the token that made it loses the
/// team. Its items wait until it is resumed.
#[utoipa::path(
    patch, path = "/v1/feeds/{id}", operation_id = "changeFeed", tag = "Feeds", params(FeedPath), request_body = FeedEdit,
    responses(
        (status = 200, description = "The feed. If this gave it its first `url`, it has the `secret`.", body = FeedView),
        (status = 404, description = NOT_FOUND),
        (status = 409, description = "`no_webhook`: only a feed with a `url` can be paused. `too_many_feeds`: `*` has 10."),
        (status = 422, description = "`invalid_types`, `invalid_tag`, `invalid_url`, `invalid_owner`, `unknown_field`, `invalid_body`: the body is wrong."),
    ),
)]
pub(super) async fn change(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: Named,
    Body(edit): Body<FeedEdit>,
) -> Reply<Json<FeedView>> {
    Ok(Json(service.feeds.edit_feed(&caller, FeedPath::from(id).id, edit).await?))
}

/// Delete a feed, with its items
#[utoipa::path(
    delete, path = "/v1/feeds/{id}", operation_id = "deleteFeed", tag = "Feeds", params(FeedPath),
    responses((status = 204, description = "The feed is gone."), (status = 404, description = NOT_FOUND)),
)]
pub(super) async fn delete(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: Named,
) -> Reply<StatusCode> {
    service.feeds.delete_feed(&caller, FeedPath::from(id).id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read a feed
///
/// Keep each page's `next_cursor`, and ask with it again. Items are kept for 7 days, and up to 10,000,000 in a feed.
#[utoipa::path(
    get, path = "/v1/feeds/{id}/items", operation_id = "readFeed", tag = "Feeds", params(FeedPath, ItemsQuery),
    responses(
        (status = 200, description = "One page.", body = FeedPage),
        (status = 404, description = NOT_FOUND),
        (status = 410, description = "`cursor_expired`: items after the cursor are no longer kept."),
        (status = 422, description = "`invalid_cursor`: it is not one of this feed."),
    ),
)]
pub(super) async fn items(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: Named,
    Parameters(query): Parameters<ItemsQuery>,
) -> Reply<Json<FeedPage>> {
    Ok(Json(service.feeds.feed_items(&caller, FeedPath::from(id).id, &query).await?))
}

/// Post a test item
///
/// Posts one signed item of the type `feed.test` to the feed's `url`, and waits up to 15 s for the receiver. The item is
/// not in the feed. If it is accepted, a delivery that was waiting after a failure goes on at once.
#[utoipa::path(
    post, path = "/v1/feeds/{id}/test", operation_id = "testFeed", tag = "Feeds", params(FeedPath),
    responses(
        (status = 200, description = "Whether the receiver accepted it.", body = FeedTest),
        (status = 404, description = NOT_FOUND),
        (status = 409, description = "`no_webhook`: the feed has no `url`."),
    ),
)]
pub(super) async fn test(
    State(service): ServiceState,
    Bearer(caller): Bearer,
    id: Named,
) -> Reply<Json<FeedTest>> {
    Ok(Json(service.feeds.test_feed(&caller, FeedPath::from(id).id).await?))
}
