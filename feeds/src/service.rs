//! Owners' feeds: who may make and read them, and how they and their items are shown.

mod views;

use std::{sync::Arc, time::Duration};

use linkstone_api_types::{FeedDraft, FeedPage, FeedTest, FeedView, ItemsQuery};
use linkstone_domain::{Destination, Tags};
use linkstone_identity::Action;
use linkstone_service_core::{
    Caller, Core, Problem, ProblemKind, Result,
    input::{self, parameter},
    within_deadline,
};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{ANY_TYPE, CLICKED, Error, Feed, Feeds, FeedsStatus, NewFeed, WebhookSettings, Webhooks};

/// Every type that a feed can ask for by name.
pub const ITEM_TYPES: [&str; 15] = [
    CLICKED,
    "link.created",
    "link.disabled",
    "link.enabled",
    "link.expired",
    "link.expiry_changed",
    "link.title_changed",
    "link.tags_changed",
    "link.destination_changed",
    "link.rules_changed",
    "link.frozen",
    "link.start_changed",
    "link.password_changed",
    "link.transferred",
    "link.erased",
];
const MAX_URL_BYTES: usize = 2048;
const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

/// Every method that takes a caller authorizes them.
pub struct FeedService {
    core: Arc<Core>,
    feeds: Feeds,
    allows_private_webhooks: bool,
    pub webhooks: Arc<Webhooks>,
}

impl FeedService {
    pub fn new(core: Arc<Core>, webhook_settings: WebhookSettings) -> Self {
        let feeds = Feeds::new(core.stores.store.clone(), core.stores.click_log.clone());
        let webhooks = Arc::new(Webhooks::new(feeds.clone(), webhook_settings));
        Self { core, feeds, allows_private_webhooks: webhook_settings.allow_private, webhooks }
    }

    /// The answer alone has the secret.
    pub async fn create_feed(&self, caller: &Caller, draft: FeedDraft) -> Result<FeedView> {
        caller.authorize(Action::ManageFeedsOf(caller.owner()))?;
        let tag = draft.tag.filter(|tag| !tag.trim().is_empty());
        let tag = Tags::parse(tag)
            .map_err(|_| Problem::invalid("tag", "must be one line of up to 64 characters"))?;
        let new = NewFeed {
            owner: caller.owner().to_owned(),
            types: item_types(&draft.types)?,
            tag: tag.as_slice().first().cloned(),
            url: draft.url.map(|url| self.webhook_url(&url)).transpose()?,
        };
        let feed = within_deadline(async { Ok(self.feeds.create(new).await?) }).await?;
        Ok(FeedView { secret: feed.secret.clone(), ..feed.into() })
    }

    /// Newest first. An admin sees every owner's.
    pub async fn list_feeds(&self, caller: &Caller) -> Result<Vec<FeedView>> {
        caller.authorize(Action::ReadFeedsOf(caller.owner()))?;
        let owner = (!caller.can(Action::ReadAllLinks)).then(|| caller.owner());
        let feeds = within_deadline(async { Ok(self.feeds.list(owner).await?) }).await?;
        Ok(feeds.into_iter().map(FeedView::from).collect())
    }

    pub async fn get_feed(&self, caller: &Caller, id: Uuid) -> Result<FeedView> {
        Ok(self.load_feed(caller, id).await?.into())
    }

    pub async fn delete_feed(&self, caller: &Caller, id: Uuid) -> Result<()> {
        self.load_feed_to_manage(caller, id).await?;
        within_deadline(async { Ok(self.feeds.delete(id).await?) }).await
    }

    pub async fn feed_items(&self, caller: &Caller, id: Uuid, query: &ItemsQuery) -> Result<FeedPage> {
        let feed = self.load_feed(caller, id).await?;
        let limit = input::number("limit", parameter("limit", &query.limit)?, DEFAULT_LIMIT, 1..=MAX_LIMIT)?;
        let cursor = |text| {
            feed.cursor(text).ok_or_else(|| Problem::invalid("cursor", "is not a next_cursor of this feed"))
        };
        let cursor = parameter("cursor", &query.cursor)?.map(cursor).transpose()?;
        let read = async { Ok(self.feeds.items(&feed, cursor, limit).await?) };
        let page = self.core.query_limit.run(caller, Box::pin(read)).await?;
        Ok(FeedPage { items: self.feed_item_views(page.items), next_cursor: page.next.to_string() })
    }

    /// Posts one made-up item to the feed's URL, and waits for the answer.
    pub async fn test_feed(&self, caller: &Caller, id: Uuid) -> Result<FeedTest> {
        let feed = self.load_feed_to_manage(caller, id).await?;
        if feed.url.is_none() {
            return Err(Problem::conflict("no_webhook", "the feed has no url to post to"));
        }
        let body = json!({"items": [views::test_item(self.core.base_url())]}).to_string();
        let busy = || {
            Problem::over_limit("rate_limited", "too many test items are under way", Duration::from_secs(1))
        };
        let outcome = self.webhooks.test(&feed, body.into_bytes()).await.ok_or_else(busy)?;
        Ok(FeedTest { delivered: outcome.is_ok(), error: outcome.err() })
    }

    /// How far the collector trails. It is the same for every feed.
    pub async fn feeds_lag(&self, caller: &Caller) -> Result<Duration> {
        caller.authorize(Action::ReadFeedsOf(caller.owner()))?;
        within_deadline(async { Ok(self.feeds.status().await.map(|FeedsStatus { lag, .. }| lag)?) }).await
    }

    /// Posts the items of every feed that has a URL, until `shutdown`. Any number of processes may.
    pub async fn deliver_webhooks(self: Arc<Self>, shutdown: CancellationToken) {
        let webhooks = self.webhooks.clone();
        webhooks
            .run(
                move |items| json!({"items": self.feed_item_views(items)}).to_string().into_bytes(),
                shutdown,
            )
            .await;
    }

    /// Someone else's feed answers as a missing one.
    async fn load_feed(&self, caller: &Caller, id: Uuid) -> Result<Feed> {
        let feed = within_deadline(async { Ok(self.feeds.get(id).await?) }).await?;
        feed.filter(|feed| caller.can(Action::ReadFeedsOf(&feed.owner)))
            .ok_or_else(|| Problem::not_found("there is no feed with this id"))
    }

    async fn load_feed_to_manage(&self, caller: &Caller, id: Uuid) -> Result<Feed> {
        caller.authorize(Action::ManageFeedsOf(caller.owner()))?;
        let feed = self.load_feed(caller, id).await?;
        caller.authorize(Action::ManageFeedsOf(&feed.owner))?;
        Ok(feed)
    }

    /// A name that only resolves to a private address passes here, and is refused at each connection.
    fn webhook_url(&self, text: &str) -> Result<String> {
        let url = Destination::parse(text).map_err(|cause| Problem::invalid("url", cause))?;
        if url.as_str().len() > MAX_URL_BYTES {
            Err(Problem::invalid("url", format_args!("is longer than {MAX_URL_BYTES} characters")))
        } else if url.host().is_private() && !self.allows_private_webhooks {
            let cause = "has a loopback, private or link-local host; the operator can accept these with --allow-private-webhooks";
            Err(Problem::invalid("url", cause))
        } else {
            Ok(url.as_str().split('#').next().unwrap_or_default().to_owned())
        }
    }
}

fn item_types(given: &[String]) -> Result<Vec<String>> {
    let is_known = |kind: &&String| ITEM_TYPES.contains(&kind.as_str()) || *kind == ANY_TYPE;
    if given.is_empty() || !given.iter().all(|kind| is_known(&kind)) {
        return Err(Problem::invalid(
            "types",
            format_args!("must be one or more of {}, or {ANY_TYPE} for all", ITEM_TYPES.join(", ")),
        ));
    }
    let mut types = Vec::new();
    given.iter().for_each(|kind| types.extend((!types.contains(kind)).then(|| kind.clone())));
    Ok(types)
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::TooManyFeeds(..) => Self::conflict("too_many_feeds", error.to_string()),
            Error::ItemsGone => Self::new(ProblemKind::Gone, "cursor_expired", error.to_string()),
            error => Self::unavailable(error),
        }
    }
}
