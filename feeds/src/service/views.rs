//! Feeds and their items as the API shows them, and as webhooks post them.

use chrono::{SubsecRound, Utc};
use linkstone_api_types::{DeliveryView, FeedItem, FeedView, ItemLink};
use linkstone_domain::click::{Device, Visitor};
use linkstone_service_core::event_view;
use serde_json::json;
use url::Url;
use uuid::Uuid;

use super::FeedService;
use crate::{CLICKED, Feed, Happened, Item};

impl FeedService {
    pub(super) fn feed_item_views(&self, items: Vec<Item>) -> Vec<FeedItem> {
        let view = |Item { id, at, link, happened }| {
            let (kind, data) = match happened {
                Happened::Event(recorded) => {
                    let event = event_view(*recorded);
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
            let external_id = link.properties.external_id.as_ref().map(|id| id.as_str().to_owned());
            FeedItem {
                id,
                kind,
                at,
                link: ItemLink { id: link.id, short_url: self.core.short_url(&link), external_id },
                data,
            }
        };
        items.into_iter().map(view).collect()
    }
}

/// It has the shape of every other item, and its link is none that exists.
pub(super) fn test_item(base_url: &Url) -> FeedItem {
    let link = ItemLink { id: Uuid::nil(), short_url: base_url.to_string(), external_id: None };
    FeedItem {
        id: Uuid::now_v7(),
        kind: "feed.test".to_owned(),
        at: Utc::now().trunc_subsecs(3),
        link,
        data: json!({}),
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
