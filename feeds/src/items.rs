//! Reading a feed.

use std::{fmt, sync::Arc};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use foldhash::HashMap;
use linkstone_domain::{
    Destination, Link, Time,
    click::{ByDimension, Dimension, Route},
};
use linkstone_event_store::{History, Recorded};
use linkstone_identity::EVERY_OWNER;
use linkstone_sql::sql;
use uuid::Uuid;

use crate::{
    Error, Feed, Feeds, Result,
    segment::{self, Broken, Entry},
};

/// A page ends early once its events and destinations have this much data.
const PAGE_BYTES: usize = 512 * 1024;
/// Or once the histories of its links have.
const HISTORY_BYTES: usize = 4 << 20;

#[derive(Clone, Debug)]
pub struct Item {
    /// That of the event or the click, and so the same in every feed and after any recovery.
    pub id: Uuid,
    pub at: Time,
    /// As it is now.
    pub link: Arc<Link>,
    pub happened: Happened,
}

#[derive(Clone, Debug)]
pub enum Happened {
    Event(Box<Recorded>),
    Broken(Broken),
    Click {
        is_bot: bool,
        texts: Box<ByDimension<String>>,
        /// `None` once the link is erased, or no longer belongs to the owner of the feed.
        destination: Option<Destination>,
    },
}

#[derive(Clone, Debug)]
pub struct ItemPage {
    /// Oldest first. Those of events that the log has lost are left out.
    pub items: Vec<Item>,
    pub next: Cursor,
    /// How many stored items lie before `next`, in this page.
    pub(crate) passed: u64,
    /// For each of the items, its number and what `passed` was with it.
    places: Vec<(u64, u64)>,
}

impl ItemPage {
    /// Makes it end after so many items, if it has more.
    pub(crate) fn truncate(&mut self, items: usize) {
        if (1..self.items.len()).contains(&items) {
            (self.next.item, self.passed) = self.places[items - 1];
            self.items.truncate(items);
            self.places.truncate(items);
        }
    }
}

/// The place after an item of one feed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    feed: Uuid,
    pub(crate) item: u64,
}

impl Feed {
    /// `None` if the text is not a cursor of this feed.
    pub fn cursor(&self, text: &str) -> Option<Cursor> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let item = u64::from_be_bytes(bytes.strip_prefix(self.id.as_bytes())?.try_into().ok()?);
        Some(Cursor { feed: self.id, item })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &BASE64_URL_SAFE_NO_PAD.encode([&self.feed.as_bytes()[..], &self.item.to_be_bytes()].concat()),
        )
    }
}

impl Feeds {
    /// Up to `limit` items after a cursor, or from the oldest that is kept.
    pub async fn items(&self, feed: &Feed, after: Option<Cursor>, limit: usize) -> Result<ItemPage> {
        self.items_between(feed.id, after.map(|cursor| cursor.item), u64::MAX, limit).await
    }

    pub(crate) async fn items_between(
        &self,
        feed: Uuid,
        mut after: Option<u64>,
        through: u64,
        limit: usize,
    ) -> Result<ItemPage> {
        loop {
            let (owner, start, entries) = self.entries(feed, after, through, limit).await?;
            let page = self.resolve(&owner, Cursor { feed, item: start }, entries).await?;
            // An empty page says that the feed has no more, so one of lost events only is passed over.
            if !page.items.is_empty() || page.passed == 0 || through != u64::MAX {
                return Ok(page);
            }
            after = Some(page.next.item);
        }
    }

    /// The feed's owner, where the read begins, and each entry with its number.
    async fn entries(
        &self,
        feed: Uuid,
        after: Option<u64>,
        through: u64,
        limit: usize,
    ) -> Result<(String, u64, Vec<(u64, Entry)>)> {
        // One snapshot, so that no item can be trimmed unnoticed.
        let mut tx = self.db.snapshot().await?;
        let select = sql("SELECT owner, trimmed_item FROM feeds WHERE id = $1 AND deleted = 0").bind(feed);
        let row = tx.fetch_optional(select).await?.ok_or(Error::ItemsGone)?;
        let owner = row.get("owner")?;
        let trimmed = row.count("trimmed_item")?;
        let after =
            Some(after.unwrap_or(trimmed)).filter(|after| *after >= trimmed).ok_or(Error::ItemsGone)?;

        let sizes = sql(
            "SELECT last_item, items FROM feed_segments WHERE feed = $1 AND last_item > $2 ORDER BY last_item LIMIT $3",
        );
        let (mut end, mut found) = (after, 0);
        for segment in tx.fetch(sizes.bind(feed).bind(after).bind(limit)).await? {
            if found < limit as u64 && end < through {
                end = segment.count("last_item")?;
                found += segment.count("items")?.min(end - after);
            }
        }
        let segments = sql(
            "SELECT last_item, data FROM feed_segments WHERE feed = $1 AND last_item > $2 AND last_item <= $3 ORDER BY last_item",
        );
        let segments =
            if found == 0 { Vec::new() } else { tx.fetch(segments.bind(feed).bind(after).bind(end)).await? };
        tx.commit().await?;

        let mut numbered = Vec::new();
        for row in segments {
            let entries = segment::decode(row.get("data")?).ok_or(Error::UnreadableSegment)?;
            let first = (row.count("last_item")? + 1).saturating_sub(entries.len() as u64);
            numbered
                .extend((first..).zip(entries).filter(|(number, _)| *number > after && *number <= through));
        }
        numbered.truncate(limit);
        Ok((owner, after, numbered))
    }

    async fn resolve(&self, owner: &str, start: Cursor, entries: Vec<(u64, Entry)>) -> Result<ItemPage> {
        let ids: Vec<Uuid> = entries.iter().map(|(_, entry)| entry.link()).collect();
        let mut histories = self.store.log.histories_by_id(&ids).await?;
        let mut links = HashMap::default();
        let mut held_bytes = 0;
        let (mut page, mut bytes) =
            (ItemPage { items: Vec::new(), next: start, passed: 0, places: Vec::new() }, 0);
        for (number, entry) in entries {
            if bytes >= PAGE_BYTES || held_bytes >= HISTORY_BYTES {
                break;
            }
            (page.next.item, page.passed) = (number, page.passed + 1);
            if let Some((link, history)) = histories.take(entry.link()).await? {
                held_bytes += history.bytes();
                links.insert(link.id, (Arc::new(link), history));
            }
            let Some((link, history)) = links.get(&entry.link()) else { continue };
            let (id, at, happened) = match entry {
                Entry::Event { id, .. } => {
                    let Some(recorded) = history.events.iter().rfind(|recorded| recorded.stored.id == id)
                    else {
                        continue;
                    };
                    bytes += recorded.stored.data.len();
                    (id, recorded.stored.at, Happened::Event(Box::new(recorded.clone())))
                }
                Entry::Broken(broken) => (broken.id(), broken.at, Happened::Broken(broken)),
                Entry::Click { id, click, texts } => {
                    let at = Time::from_timestamp_millis(click.at_ms).unwrap_or_default();
                    let may_see = owner == link.owner || owner == EVERY_OWNER;
                    let destination = if may_see { destination_of(&texts, history) } else { None };
                    bytes += destination.as_ref().map_or(0, |it| it.as_str().len());
                    (id, at, Happened::Click { is_bot: click.is_bot, texts, destination })
                }
            };
            page.items.push(Item { id, at, link: link.clone(), happened });
            page.places.push((number, page.passed));
        }
        Ok(page)
    }
}

fn destination_of(texts: &ByDimension<String>, history: &History) -> Option<Destination> {
    let route = Route::parse(&texts[Dimension::Destination])?;
    route.destination(history.events.iter().map(|recorded| &recorded.event)).cloned()
}
