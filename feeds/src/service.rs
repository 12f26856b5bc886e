//! Owners' feeds: who may make and read them, and how they and their items are shown.

mod views;

use std::{sync::Arc, time::Duration};

use linkstone_api_types::{FeedDraft, FeedEdit, FeedPage, FeedTest, FeedView, ItemsQuery};
use linkstone_domain::{Destination, Tags};
use linkstone_identity::{Action, EVERY_OWNER};
use linkstone_service_core::{
    Caller, Core, Problem, ProblemKind, Result,
    input::{self, parameter},
    within_deadline,
};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{
    ANY_TYPE, BROKEN, CLICKED, Error, Feed, FeedChange, Feeds, FeedsStatus, NewFeed, WebhookSettings,
    Webhooks,
};

/// Every type that a feed can ask for by name.
pub const ITEM_TYPES: [&str; 16] = [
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
    BROKEN,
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
        let owner = match draft.owner.as_deref() {
            None => caller.owner().to_owned(),
            Some(EVERY_OWNER) => EVERY_OWNER.to_owned(),
            Some(name) => input::owner(name)?.to_string(),
        };
        if owner != caller.owner() {
            caller.authorize(Action::ReadAllLinks)?;
        }
        let new = NewFeed {
            owner,
            types: item_types(&draft.types)?,
            tag: one_tag(draft.tag)?,
            url: self.webhook_url(draft.url)?,
        };
        let feed = within_deadline(async { Ok(self.feeds.create(caller, new).await?) }).await?;
        self.await_backup().await?;
        Ok(FeedView { secret: feed.secret.clone(), ..self.view(caller, feed).await? })
    }

    /// The answer has the secret if the feed had none.
    pub async fn edit_feed(&self, caller: &Caller, id: Uuid, edit: FeedEdit) -> Result<FeedView> {
        let before = self.load_feed_to_manage(caller, id).await?;
        let mut change = FeedChange { paused: edit.paused, ..FeedChange::default() };
        if let Some(owner) = edit.owner.filter(|owner| *owner != before.owner) {
            caller.authorize(Action::ReadAllLinks)?;
            if owner != EVERY_OWNER {
                let cause = "can only change to *, since another owner would read the items so far; create a feed for them";
                return Err(Problem::invalid("owner", cause));
            }
            change.to_every_owner = true;
        }
        if let Some(types) = edit.types {
            change.types = Some(item_types(&types)?);
        }
        if let Some(tag) = edit.tag {
            change.tag = Some(one_tag(tag)?);
        }
        if let Some(url) = edit.url {
            change.url = Some(self.webhook_url(url)?);
        }
        let feed = within_deadline(async { Ok(self.feeds.change(caller, &before, change).await?) }).await?;
        self.await_backup().await?;
        let secret = feed.secret.clone().filter(|_| before.secret.is_none());
        Ok(FeedView { secret, ..self.view(caller, feed).await? })
    }

    /// Newest first. An admin sees every owner's.
    pub async fn list_feeds(&self, caller: &Caller) -> Result<Vec<FeedView>> {
        caller.authorize(Action::ReadFeedsOf(caller.owner()))?;
        let owner = (!caller.can(Action::ReadAllLinks)).then(|| caller.owner());
        let feeds = within_deadline(async { Ok(self.feeds.list(owner).await?) }).await?;
        self.views(caller, feeds).await
    }

    pub async fn get_feed(&self, caller: &Caller, id: Uuid) -> Result<FeedView> {
        self.view(caller, self.load_feed(caller, id).await?).await
    }

    pub async fn delete_feed(&self, caller: &Caller, id: Uuid) -> Result<()> {
        let feed = self.load_feed_to_manage(caller, id).await?;
        within_deadline(async { Ok(self.feeds.delete(caller, &feed).await?) }).await?;
        self.await_backup().await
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
        let items = page.items.into_iter().map(|item| self.item_view(item)).collect();
        Ok(FeedPage { items, next_cursor: page.next.to_string() })
    }

    /// Posts one made-up item to the feed's URL, and waits for the answer.
    pub async fn test_feed(&self, caller: &Caller, id: Uuid) -> Result<FeedTest> {
        let feed = self.load_feed_to_manage(caller, id).await?;
        if feed.url.is_none() {
            return Err(Error::NoWebhook.into());
        }
        let item = json!(views::test_item(self.core.base_url()));
        let busy = || {
            Problem::over_limit("rate_limited", "too many test items are under way", Duration::from_secs(1))
        };
        let outcome = self.webhooks.test(&feed, item).await.ok_or_else(busy)?;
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
        webhooks.run(move |item| json!(self.item_view(item)), shutdown).await;
    }

    async fn await_backup(&self) -> Result<()> {
        let stores = &self.core.stores;
        Ok(stores.store.backup.acknowledge_feeds(stores.click_log.db()).await?)
    }

    /// Someone else's feed answers as a missing one.
    async fn load_feed(&self, caller: &Caller, id: Uuid) -> Result<Feed> {
        let feed = within_deadline(async { Ok(self.feeds.get(id).await?) }).await?;
        Ok(feed.filter(|feed| caller.can(Action::ReadFeedsOf(&feed.owner))).ok_or(Error::NoSuchFeed)?)
    }

    async fn load_feed_to_manage(&self, caller: &Caller, id: Uuid) -> Result<Feed> {
        caller.authorize(Action::ManageFeedsOf(caller.owner()))?;
        let feed = self.load_feed(caller, id).await?;
        caller.authorize(Action::ManageFeedsOf(&feed.owner))?;
        Ok(feed)
    }

    /// A name that only resolves to a private address passes here, and is refused at each connection.
    fn webhook_url(&self, text: Option<String>) -> Result<Option<String>> {
        let Some(text) = text else { return Ok(None) };
        let url = Destination::parse(&text).map_err(|cause| Problem::invalid("url", cause))?;
        if url.as_str().len() > MAX_URL_BYTES {
            Err(Problem::invalid("url", format_args!("is longer than {MAX_URL_BYTES} characters")))
        } else if url.host().is_private() && !self.allows_private_webhooks {
            let cause = "has a loopback, private or link-local host; the operator can accept these with --allow-private-webhooks";
            Err(Problem::invalid("url", cause))
        } else {
            Ok(url.as_str().split('#').next().map(str::to_owned))
        }
    }
}

fn one_tag(given: Option<String>) -> Result<Option<String>> {
    let tags = Tags::parse(given.filter(|tag| !tag.trim().is_empty()));
    let tags = tags.map_err(|_| Problem::invalid("tag", "must be one line of up to 64 characters"))?;
    Ok(tags.as_slice().first().cloned())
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
            Error::NoWebhook => Self::conflict("no_webhook", error.to_string()),
            Error::NoSuchFeed => Self::not_found(error.to_string()),
            Error::Identity(error) => error.into(),
            Error::ItemsGone => Self::new(ProblemKind::Gone, "cursor_expired", error.to_string()),
            error => Self::unavailable(error),
        }
    }
}
