//! A feed's definition and progress, as they are stored.

use linkstone_domain::Time;
use linkstone_event_store::Position;
use linkstone_sql::{Query, Row, sql};
use uuid::Uuid;

use crate::{Error, Feeds, Result};

pub const CLICKED: &str = "link.clicked";
/// Stands for every type, also those of later releases.
pub const ANY_TYPE: &str = "*";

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
    /// The id of a person or a token. `None` for a feed from before makers were recorded.
    pub made_by: Option<String>,
    /// The maker, or whoever has since set the URL or taken the webhook over.
    pub kept_by: Option<String>,
    pub pause: Option<Pause>,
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
    /// The size of the smallest message that the receiver has refused as too large since it was last up to date.
    pub(crate) refused_bytes: Option<u64>,
    missed: u64,
}

/// Why a webhook posts nothing. Its items wait until it is resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    Requested,
    /// The receiver answered 410.
    ReceiverGone,
    /// Whoever chose its URL has lost the team.
    MakerLeft,
}

impl Pause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Requested => "requested",
            Self::ReceiverGone => "receiver_gone",
            Self::MakerLeft => "maker_left",
        }
    }

    fn from_stored(text: &str) -> Self {
        let known = [Self::ReceiverGone, Self::MakerLeft].into_iter().find(|pause| pause.as_str() == text);
        known.unwrap_or(Self::Requested)
    }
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
    pub async fn get(&self, id: Uuid) -> Result<Option<Feed>> {
        let feeds = self.fetch(select("AND id = $1").bind(id)).await?;
        Ok(self.with_keepers(feeds).await?.pop())
    }

    /// Those of one owner or of all, newest first.
    pub async fn list(&self, owner: Option<&str>) -> Result<Vec<Feed>> {
        let select = match owner {
            Some(owner) => select("AND owner = $1 ORDER BY id DESC").bind(owner),
            None => select("ORDER BY id DESC"),
        };
        self.with_keepers(self.fetch(select).await?).await
    }

    /// Adds what the directory knows. A keeper's loss shows from there at once, before any delivery has met it.
    async fn with_keepers(&self, mut feeds: Vec<Feed>) -> Result<Vec<Feed>> {
        let ids = Vec::from_iter(feeds.iter().map(|feed| feed.id));
        let mut keepers = self.directory.feed_keepers(&ids).await?;
        for feed in &mut feeds {
            let Some(keeper) = keepers.remove(&feed.id) else { continue };
            feed.made_by = keeper.made_by;
            feed.kept_by = Some(keeper.kept_by);
            if keeper.lost_at.is_some() && feed.url.is_some() {
                feed.pause = Some(Pause::MakerLeft);
            }
        }
        Ok(feeds)
    }

    /// Without what the directory knows.
    pub(crate) async fn fetch(&self, select: Query) -> Result<Vec<Feed>> {
        self.db.fetch(select).await?.iter().map(decode).collect()
    }
}

/// Selects the feeds that are not deleted. `rest` continues the `WHERE` clause.
pub(crate) fn select(rest: &str) -> Query {
    sql(format!(
        "SELECT id, owner, types, tag, url, secret, created_at, after_event, after_click, last_item, last_count, trimmed_item,
            trimmed_count, delivered_item, delivered_count, sending_item, attempts, failures, missed, due_at, delivered_at,
            last_error, refused_bytes, (SELECT cause FROM feed_pauses WHERE feed = feeds.id) AS pause,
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
        made_by: None,
        kept_by: None,
        pause: row.get::<Option<&str>>("pause")?.map(Pause::from_stored),
        refused_bytes: Some(row.count("refused_bytes")?).filter(|bytes| *bytes > 0),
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
