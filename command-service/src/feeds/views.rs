//! Feeds and their items as the API shows them, and as webhooks post them.

use chrono::{DateTime, SubsecRound, Utc};
use linkstone_domain::click::{Device, Visitor};
use linkstone_feeds::{CLICKED, Feed, Happened, Item};
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{LinkEvent, Service};

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Feed)]
#[non_exhaustive]
pub struct FeedView {
    #[schema(example = "01a2f3c4-5d6e-7f80-9a1b-2c3d4e5f6a7b")]
    pub id: Uuid,
    #[schema(example = "marketing")]
    pub owner: String,
    #[schema(example = json!(["link.clicked"]))]
    pub types: Vec<String>,
    #[schema(required)]
    pub tag: Option<String>,
    #[schema(required)]
    pub url: Option<String>,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub created_at: DateTime<Utc>,
    /// How many items can be read.
    pub kept_items: u64,
    /// Only for a feed with a `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub delivery: Option<DeliveryView>,
    /// Only in the answer that creates a feed with a `url`. It verifies what is posted there.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub secret: Option<String>,
}

/// How the posting of a feed's items goes.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Delivery)]
#[non_exhaustive]
pub struct DeliveryView {
    /// Items that the receiver has yet to accept.
    pub pending_items: u64,
    /// How long the oldest of them has waited.
    pub lag_seconds: u64,
    /// Items that were no longer kept when their turn came.
    pub missed_items: u64,
    /// Attempts that have failed since the last success.
    pub failures: u64,
    /// Why the last attempt failed, unless it succeeded.
    #[schema(required)]
    pub last_error: Option<String>,
    #[schema(required)]
    pub last_success_at: Option<DateTime<Utc>>,
    /// After a failure: no attempt begins before this.
    #[schema(required)]
    pub retry_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct FeedPage {
    /// Oldest first. Empty if there are no more for now.
    pub items: Vec<FeedItem>,
    /// Where the next page starts, also if this one is empty.
    pub next_cursor: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct FeedItem {
    /// The same whenever this event or click is shown or posted.
    #[schema(example = "7c9e6679-7425-40de-944b-e07fc1f90ae7")]
    pub id: Uuid,
    /// `link.clicked`, or `link.` and the type of an event. More may come.
    #[serde(rename = "type")]
    #[schema(example = "link.clicked")]
    pub kind: String,
    #[schema(example = "2027-01-05T10:00:00Z")]
    pub at: DateTime<Utc>,
    pub link: ItemLink,
    /// For a click its `country`, `device`, `referrer` and `bot`. For an event, what the link's history shows.
    #[schema(value_type = Object, example = json!({"country": "DE", "device": "mobile", "referrer": "direct", "bot": false}))]
    pub data: Value,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct ItemLink {
    #[schema(example = "01a2f3c4-5d6e-7f80-9a1b-2c3d4e5f6a7b")]
    pub id: Uuid,
    #[schema(example = "https://s.example/spring")]
    pub short_url: String,
    /// `null` if the link has none, or has been erased.
    #[schema(required, example = "customer-1042")]
    pub external_id: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct FeedTest {
    /// Whether the receiver answered with a 2xx status.
    pub delivered: bool,
    #[schema(required)]
    pub error: Option<String>,
}

impl Service {
    pub(super) fn feed_item_views(&self, items: Vec<Item>) -> Vec<FeedItem> {
        let view = |Item { id, at, link, happened }| {
            let (kind, data) = match happened {
                Happened::Event(recorded) => {
                    let event = LinkEvent::from(*recorded);
                    (format!("link.{}", event.kind), event.data)
                }
                Happened::Click { country, visitor, referrer } => {
                    let device = if let Visitor::Person(device) = visitor { device } else { Device::Other };
                    let bot = visitor == Visitor::Bot;
                    (
                        CLICKED.to_owned(),
                        json!({"country": country, "device": device, "referrer": referrer.as_str(), "bot": bot}),
                    )
                }
            };
            let external_id = link.properties().external_id.as_ref().map(|id| id.as_str().to_owned());
            FeedItem {
                id,
                kind,
                at,
                link: ItemLink { id: link.id, short_url: self.short_url(&link), external_id },
                data,
            }
        };
        items.into_iter().map(view).collect()
    }
}

impl FeedItem {
    /// It has the shape of every other item, and its link is none that exists.
    pub(super) fn for_test(base_url: &Url) -> Self {
        let link = ItemLink { id: Uuid::nil(), short_url: base_url.to_string(), external_id: None };
        Self {
            id: Uuid::now_v7(),
            kind: "feed.test".to_owned(),
            at: Utc::now().trunc_subsecs(3),
            link,
            data: json!({}),
        }
    }
}

impl From<Feed> for FeedView {
    fn from(feed: Feed) -> Self {
        let delivery = feed.url.is_some().then(|| DeliveryView {
            pending_items: feed.undelivered_items(),
            lag_seconds: feed
                .waiting_since
                .and_then(|since| (Utc::now() - since).to_std().ok())
                .map_or(0, |lag| lag.as_secs()),
            missed_items: feed.missed_items(),
            failures: feed.failures,
            last_error: feed.last_error.clone(),
            last_success_at: feed.delivered_at,
            retry_at: (feed.failures > 0).then(|| feed.due_at.max(Utc::now().trunc_subsecs(3))),
        });
        let kept_items = feed.kept_items();
        let Feed { id, owner, types, tag, url, created_at, .. } = feed;
        Self { id, owner, types, tag, url, created_at, kept_items, delivery, secret: None }
    }
}
