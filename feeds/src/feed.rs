//! A feed's definition and progress, and creating and deleting one.

use std::time::Duration;

use linkstone_domain::Time;
use linkstone_event_store::Position;
use linkstone_sql::{Query, Row, sql};
use uuid::Uuid;

use crate::{Error, Feeds, LOCK, Result, checkpoint, item_number_at, sender};

pub const CLICKED: &str = "link.clicked";
/// Stands for every type, also those of later releases.
pub const ANY_TYPE: &str = "*";

const MAX_FEEDS_PER_OWNER: u64 = 10;
/// The collector keeps them all in memory.
const MAX_FEEDS: u64 = 10_000;
/// A healthy node has sent its clicks by then, so a new feed does not begin with those from just before it.
const CLICKS_ARRIVE_WITHIN: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct NewFeed {
    pub owner: String,
    /// Such as `link.created`, without white space.
    pub types: Vec<String>,
    pub tag: Option<String>,
    pub url: Option<String>,
}

#[derive(Clone)]
pub struct Feed {
    pub id: Uuid,
    pub owner: String,
    pub types: Vec<String>,
    pub tag: Option<String>,
    pub url: Option<String>,
    /// Signs what is posted to the URL.
    pub secret: Option<String>,
    pub created_at: Time,
    /// Since the last delivery that succeeded.
    pub failures: u64,
    pub last_error: Option<String>,
    pub delivered_at: Option<Time>,
    /// No attempt to deliver begins before this.
    pub due_at: Time,
    /// When the oldest item that waits for delivery was stored.
    pub waiting_since: Option<Time>,
    pub(crate) after_event: Position,
    pub(crate) after_click: u64,
    pub(crate) last: Place,
    pub(crate) trimmed: Place,
    pub(crate) delivered: Place,
    pub(crate) sending_item: u64,
    pub(crate) attempts: u64,
    missed: u64,
}

/// An item's number, and how many items the feed has had up to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub item: u64,
    pub count: u64,
}

impl Feed {
    pub fn kept_items(&self) -> u64 {
        self.last.count - self.trimmed.count
    }

    pub fn undelivered_items(&self) -> u64 {
        self.last.count.saturating_sub(self.delivered.max(self.trimmed).count)
    }

    /// Those that were trimmed before they could be delivered.
    pub fn missed_items(&self) -> u64 {
        self.missed + self.trimmed.count.saturating_sub(self.delivered.count)
    }

    pub(crate) fn wants(&self, kind: &str) -> bool {
        self.types.iter().any(|wanted| wanted == kind || wanted == ANY_TYPE)
    }
}

impl Feeds {
    /// The feed has all that happens from when this returns.
    pub async fn create(&self, new: NewFeed) -> Result<Feed> {
        tokio::time::sleep(CLICKS_ARRIVE_WITHIN).await;
        let (event_head, click_head) = (self.store.log.head().await?, self.clicks.head().await?.position);
        let (id, now) = (Uuid::now_v7(), self.clicks.now().await?);

        let mut tx = self.db.begin_locked(LOCK).await?;
        let count = sql(
            "SELECT count(*) AS feeds, count(*) FILTER (WHERE owner = $1) AS own FROM feeds WHERE deleted = 0",
        );
        let count = tx.fetch_one(count.bind(&*new.owner)).await?;
        match (count.count("feeds")?, count.count("own")?) {
            (_, MAX_FEEDS_PER_OWNER..) => return Err(Error::TooManyFeeds("an owner", MAX_FEEDS_PER_OWNER)),
            (MAX_FEEDS.., _) => return Err(Error::TooManyFeeds("the service", MAX_FEEDS)),
            (0, _) => checkpoint::start(&mut tx, event_head, click_head, now).await?,
            _ => checkpoint::note_new_roster(&mut tx).await?,
        }
        let secret = new.url.as_ref().map(|_| sender::new_secret());
        let insert = sql(
            "INSERT INTO feeds VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, 0, $10, 0, $10, 0, 0, 0, 0, 0, 0, NULL, NULL, 0)",
        );
        let definition = insert
            .bind(id)
            .bind(new.owner)
            .bind(new.types.join(" "))
            .bind(new.tag)
            .bind(new.url)
            .bind(secret);
        tx.execute(definition.bind(now).bind(event_head.position).bind(click_head).bind(item_number_at(now)))
            .await?;
        let feed = decode(&tx.fetch_one(select("AND id = $1").bind(id)).await?)?;
        tx.commit().await?;
        Ok(feed)
    }

    pub async fn get(&self, id: Uuid) -> Result<Option<Feed>> {
        Ok(self.fetch(select("AND id = $1").bind(id)).await?.pop())
    }

    /// Those of one owner or of all, newest first.
    pub async fn list(&self, owner: Option<&str>) -> Result<Vec<Feed>> {
        self.fetch(match owner {
            Some(owner) => select("AND owner = $1 ORDER BY id DESC").bind(owner),
            None => select("ORDER BY id DESC"),
        })
        .await
    }

    /// Its items are removed in the background. A message that is being posted still arrives.
    pub async fn delete(&self, id: Uuid) -> Result<()> {
        let mut tx = self.db.begin_locked(LOCK).await?;
        let delete = "UPDATE feeds SET deleted = 1, tag = NULL, url = NULL, secret = NULL, last_error = NULL WHERE id = $1";
        tx.execute(sql(delete).bind(id)).await?;
        checkpoint::note_new_roster(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    pub(crate) async fn fetch(&self, select: Query) -> Result<Vec<Feed>> {
        self.db.fetch(select).await?.iter().map(decode).collect()
    }
}

/// Selects the feeds that are not deleted. `rest` continues the `WHERE` clause.
pub(crate) fn select(rest: &str) -> Query {
    sql(format!(
        "SELECT id, owner, types, tag, url, secret, created_at, after_event, after_click, last_item, last_count, trimmed_item,
            trimmed_count, delivered_item, delivered_count, sending_item, attempts, failures, missed, due_at, delivered_at,
            last_error,
            (SELECT min(segment.last_item) / 1000 FROM feed_segments AS segment
             WHERE segment.feed = feeds.id AND segment.last_item > feeds.delivered_item) AS waiting_since
         FROM feeds WHERE deleted = 0 {rest}"
    ))
}

fn decode(row: &Row) -> Result<Feed> {
    let place = |item, count| Ok::<_, Error>(Place { item: row.count(item)?, count: row.count(count)? });
    Ok(Feed {
        id: row.get("id")?,
        owner: row.get("owner")?,
        types: row.get::<&str>("types")?.split(' ').map(str::to_owned).collect(),
        tag: row.get("tag")?,
        url: row.get("url")?,
        secret: row.get("secret")?,
        created_at: row.time("created_at")?,
        failures: row.count("failures")?,
        last_error: row.get("last_error")?,
        delivered_at: row.optional_time("delivered_at")?,
        due_at: row.time("due_at")?,
        waiting_since: row.optional_time("waiting_since")?,
        after_event: row.count("after_event")?,
        after_click: row.count("after_click")?,
        last: place("last_item", "last_count")?,
        trimmed: place("trimmed_item", "trimmed_count")?,
        delivered: place("delivered_item", "delivered_count")?,
        sending_item: row.count("sending_item")?,
        attempts: row.count("attempts")?,
        missed: row.count("missed")?,
    })
}
