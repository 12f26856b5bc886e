//! Feeds and their items as the API shows them, and as webhooks post them.

use std::collections::HashMap;

use chrono::{SubsecRound, Utc};
use linkstone_api_types::{DeliveryView, FeedItem, FeedMaker, FeedView, ItemLink};
use linkstone_domain::{Destination, click::Dimension};
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Result, event_view, within_deadline};
use serde_json::json;
use url::Url;
use uuid::Uuid;

use super::FeedService;
use crate::{BROKEN, Broken, CLICKED, Feed, Happened, Item};

impl FeedService {
    pub(super) async fn view(&self, caller: &Caller, feed: Feed) -> Result<FeedView> {
        let addresses = self.addresses_of_makers(caller, std::slice::from_ref(&feed)).await?;
        Ok(feed_view(feed, &addresses))
    }

    pub(super) async fn views(&self, caller: &Caller, feeds: Vec<Feed>) -> Result<Vec<FeedView>> {
        let addresses = self.addresses_of_makers(caller, &feeds).await?;
        Ok(feeds.into_iter().map(|feed| feed_view(feed, &addresses)).collect())
    }

    /// As in a link's history, a team does not learn the address of an admin who is not in it.
    async fn addresses_of_makers(&self, caller: &Caller, feeds: &[Feed]) -> Result<HashMap<String, String>> {
        let ids = Vec::from_iter(
            feeds.iter().flat_map(|feed| [&feed.made_by, &feed.kept_by]).flatten().map(String::as_str),
        );
        let directory = &self.core.directory;
        within_deadline(async {
            if caller.can(Action::ManagePeople) {
                return Ok(directory.addresses(ids).await?);
            }
            Ok(directory.addresses_known_to(caller.owner(), ids).await?)
        })
        .await
    }

    pub(super) fn item_view(&self, Item { id, at, link, happened }: Item) -> FeedItem {
        let (kind, data) = match happened {
            Happened::Event(recorded) => {
                let event = event_view(*recorded);
                (format!("link.{}", event.kind), event.data)
            }
            Happened::Broken(Broken { reason, rule, failing_since, .. }) => {
                (BROKEN.to_owned(), json!({"reason": reason, "rule": rule, "failing_since": failing_since}))
            }
            Happened::Click { is_bot, texts, destination } => {
                let mut data = json!({"bot": is_bot});
                for (dimension, text) in texts.iter() {
                    data[dimension.name()] = json!(text);
                }
                data[Dimension::Destination.name()] = json!(destination.as_ref().map(Destination::as_str));
                (CLICKED.to_owned(), data)
            }
        };
        let external_id = link.properties.external_id.as_ref().map(|id| id.as_str().to_owned());
        let link = ItemLink { id: link.id, short_url: self.core.short_url(&link), external_id };
        FeedItem { id, kind, at, link, data }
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

fn feed_view(feed: Feed, addresses: &HashMap<String, String>) -> FeedView {
    let maker = |token_id: String| FeedMaker { user: addresses.get(&token_id).cloned(), token_id };
    FeedView {
        id: feed.id,
        created_at: feed.created_at,
        paused: feed.pause.is_some(),
        kept_items: feed.kept_items(),
        delivery: feed.url.is_some().then(|| delivery_view(&feed)),
        kept_by: feed.kept_by.filter(|keeper| feed.made_by.as_ref() != Some(keeper)).map(maker),
        made_by: feed.made_by.map(maker),
        owner: feed.owner,
        types: feed.types,
        tag: feed.tag,
        url: feed.url,
        secret: None,
    }
}

fn delivery_view(feed: &Feed) -> DeliveryView {
    let now = Utc::now().trunc_subsecs(3);
    let lag = feed.waiting_since.and_then(|since| (now - since).to_std().ok());
    let will_retry = feed.failures > 0 && feed.pause.is_none();
    DeliveryView {
        pending_items: feed.undelivered_items(),
        lag_seconds: lag.unwrap_or_default().as_secs(),
        missed_items: feed.missed_items(),
        failures: feed.failures,
        last_error: feed.last_error.clone(),
        last_success_at: feed.delivered_at,
        retry_at: will_retry.then(|| feed.due_at.max(now)),
        paused_because: feed.pause.map(|pause| pause.as_str().to_owned()),
    }
}
