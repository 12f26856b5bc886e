//! Creating, changing and deleting a feed. The caller has been authorized, and each act goes into the audit log.

use std::time::Duration;

use linkstone_identity::{EVERY_OWNER, FeedAct, Principal};
use linkstone_sql::{Tx, sql};
use ureq::http::Uri;
use uuid::Uuid;

use crate::{Error, Feed, Feeds, LOCK, Pause, Result, checkpoint, item_number_at, sender};

const MAX_FEEDS_PER_OWNER: u64 = 10;
/// The collector keeps them all in memory.
const MAX_FEEDS: u64 = 10_000;
/// A healthy node has sent its clicks by then, so a new feed does not begin with those from just before it.
const CLICKS_ARRIVE_WITHIN: Duration = Duration::from_millis(250);

#[derive(Clone, Debug)]
pub struct NewFeed {
    /// A team, or [`EVERY_OWNER`].
    pub owner: String,
    /// Such as `link.created`, without white space.
    pub types: Vec<String>,
    pub tag: Option<String>,
    pub url: Option<String>,
}

/// What is `None` stays as it is. Items that have been collected stay too.
#[derive(Clone, Debug, Default)]
pub struct FeedChange {
    pub types: Option<Vec<String>>,
    pub tag: Option<Option<String>>,
    pub url: Option<Option<String>>,
    pub paused: Option<bool>,
    /// A feed can widen to every owner, but go to no other one, who would then read the items that it has.
    pub to_every_owner: bool,
}

impl Feeds {
    /// The feed has all that happens from when this returns.
    pub async fn create(&self, caller: &Principal, new: NewFeed) -> Result<Feed> {
        let id = Uuid::now_v7();
        self.directory.note_feed_maker(caller, id, &new.owner, new.url.is_some()).await?;
        let inserted = self.insert(id, new).await;
        // After any other error the feed may exist all the same.
        if let Err(Error::TooManyFeeds(..)) = inserted {
            self.directory.drop_feed_keeper(id).await?;
        }
        inserted?;
        let feed = self.get(id).await?.ok_or(Error::NoSuchFeed)?;
        self.directory.record_feed_act(caller.actor(), id, FeedAct::Created, &describe(&feed)).await?;
        Ok(feed)
    }

    /// A feed that gains a URL gets a secret, and posts the items that come from then on.
    pub async fn change(&self, caller: &Principal, before: &Feed, change: FeedChange) -> Result<Feed> {
        let mut wanted = before.clone();
        wanted.types = change.types.unwrap_or(wanted.types);
        wanted.tag = change.tag.unwrap_or(wanted.tag);
        wanted.url = change.url.unwrap_or(wanted.url);
        if change.to_every_owner {
            wanted.owner = EVERY_OWNER.to_owned();
        }
        if change.paused == Some(true) && wanted.url.is_none() {
            return Err(Error::NoWebhook);
        }
        let id = before.id;
        let has_new_url = wanted.url != before.url;
        let has_new_owner = wanted.owner != before.owner;
        if wanted.url.is_some() && (has_new_url || has_new_owner) {
            self.directory.take_over_feed(caller, id, &wanted.owner, false).await?;
        }
        // The pause comes first and its end last, so that nothing is posted that neither state would post.
        if change.paused == Some(true) && before.pause.is_none() {
            self.pause(id, Pause::Requested).await?;
            self.directory.record_feed_act(caller.actor(), id, FeedAct::Paused, &describe(&wanted)).await?;
        }
        if has_new_url || has_new_owner || wanted.types != before.types || wanted.tag != before.tag {
            self.redefine(before, &wanted).await?;
            self.directory.record_feed_act(caller.actor(), id, FeedAct::Changed, &describe(&wanted)).await?;
        }
        if has_new_url && wanted.url.is_none() {
            self.directory.note_end_of_webhook(id).await?;
            self.end_pause(id).await?;
        } else if change.paused == Some(false) && before.pause.is_some() {
            if before.pause == Some(Pause::MakerLeft) || before.kept_by.is_none() {
                self.directory.take_over_feed(caller, id, &wanted.owner, true).await?;
            }
            self.end_pause(id).await?;
            self.directory.record_feed_act(caller.actor(), id, FeedAct::Resumed, &describe(&wanted)).await?;
        }
        self.get(id).await?.ok_or(Error::NoSuchFeed)
    }

    /// Its items are removed in the background. A message that is being posted still arrives.
    pub async fn delete(&self, caller: &Principal, feed: &Feed) -> Result<()> {
        let mut tx = self.db.begin_locked(LOCK).await?;
        let delete = "UPDATE feeds SET deleted = 1, tag = NULL, url = NULL, secret = NULL, last_error = NULL WHERE id = $1";
        tx.execute(sql(delete).bind(feed.id)).await?;
        tx.execute(sql("DELETE FROM feed_pauses WHERE feed = $1").bind(feed.id)).await?;
        checkpoint::note_new_roster(&mut tx).await?;
        tx.commit().await?;
        self.directory.record_feed_act(caller.actor(), feed.id, FeedAct::Deleted, &describe(feed)).await?;
        Ok(self.directory.drop_feed_keeper(feed.id).await?)
    }

    async fn insert(&self, id: Uuid, new: NewFeed) -> Result<()> {
        tokio::time::sleep(CLICKS_ARRIVE_WITHIN).await;
        let event_head = self.store.log.head().await?;
        let click_head = self.clicks.head().await?.position;
        let now = self.clicks.now().await?;

        let mut tx = self.db.begin_locked(LOCK).await?;
        check_room_of(&mut tx, &new.owner).await?;
        match tx.fetch_one(sql("SELECT count(*) FROM feeds WHERE deleted = 0")).await?.count(0)? {
            MAX_FEEDS.. => return Err(Error::TooManyFeeds("the service", MAX_FEEDS)),
            0 => checkpoint::start(&mut tx, event_head, click_head, now).await?,
            _ => checkpoint::note_new_roster(&mut tx).await?,
        }
        let secret = new.url.as_ref().map(|_| sender::new_secret());
        let insert = sql(
            "INSERT INTO feeds (id, owner, types, tag, url, secret, created_at, after_event, after_click, last_item,
                 trimmed_item, delivered_item, last_count, trimmed_count, delivered_count, sending_item, attempts, failures,
                 missed, due_at, deleted)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $10, $10, 0, 0, 0, 0, 0, 0, 0, 0, 0)",
        );
        let insert = insert.bind(id).bind(new.owner).bind(new.types.join(" ")).bind(new.tag).bind(new.url);
        let insert = insert.bind(secret).bind(now).bind(event_head.position).bind(click_head);
        tx.execute(insert.bind(item_number_at(now))).await?;
        Ok(tx.commit().await?)
    }

    /// Writes only what differs, so that two changes of different fields both hold.
    async fn redefine(&self, before: &Feed, wanted: &Feed) -> Result<()> {
        let mut tx = self.db.begin_locked(LOCK).await?;
        let update = |columns: &str| {
            sql(format!("UPDATE feeds SET {columns} WHERE id = $1 AND deleted = 0")).bind(before.id)
        };
        if wanted.owner != before.owner {
            check_room_of(&mut tx, &wanted.owner).await?;
            tx.execute(update("owner = $2").bind(wanted.owner.as_str())).await?;
        }
        if wanted.types != before.types {
            tx.execute(update("types = $2").bind(wanted.types.join(" "))).await?;
        }
        if wanted.tag != before.tag {
            tx.execute(update("tag = $2").bind(wanted.tag.clone())).await?;
        }
        if wanted.url != before.url {
            if before.url.is_none() {
                tx.execute(update("delivered_item = last_item, delivered_count = last_count, missed = 0"))
                    .await?;
            }
            let secret =
                wanted.url.as_ref().map(|_| before.secret.clone().unwrap_or_else(sender::new_secret));
            let columns = format!("url = $2, secret = $3, refused_bytes = 0, {FRESH_START}");
            tx.execute(update(&columns).bind(wanted.url.clone()).bind(secret)).await?;
        }
        checkpoint::note_new_roster(&mut tx).await?;
        Ok(tx.commit().await?)
    }

    async fn pause(&self, id: Uuid, pause: Pause) -> Result<()> {
        let insert = sql("INSERT INTO feed_pauses (feed, cause) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        self.db.execute(insert.bind(id).bind(pause.as_str())).await?;
        Ok(())
    }

    async fn end_pause(&self, id: Uuid) -> Result<()> {
        let mut tx = self.db.begin().await?;
        tx.execute(sql(format!("UPDATE feeds SET {FRESH_START} WHERE id = $1")).bind(id)).await?;
        tx.execute(sql("DELETE FROM feed_pauses WHERE feed = $1").bind(id)).await?;
        Ok(tx.commit().await?)
    }
}

/// Forgets the failures so far. The count of attempts moves on, so that none that was prepared earlier can begin, or store
/// its outcome. One that is under way keeps its lease.
const FRESH_START: &str = "failures = 0, last_error = NULL, attempts = attempts + 2,
    due_at = CASE WHEN attempts % 2 = 0 THEN 0 ELSE due_at END";

async fn check_room_of(tx: &mut Tx, owner: &str) -> Result<()> {
    let count = sql("SELECT count(*) FROM feeds WHERE deleted = 0 AND owner = $1").bind(owner);
    if tx.fetch_one(count).await?.count(0)? >= MAX_FEEDS_PER_OWNER {
        return Err(Error::TooManyFeeds("an owner", MAX_FEEDS_PER_OWNER));
    }
    Ok(())
}

/// For the audit log. Of the URL it has only the host, since the rest is often the receiver's secret.
fn describe(feed: &Feed) -> String {
    let owner = if feed.owner == EVERY_OWNER { "every owner" } else { &feed.owner };
    let mut text = format!("of {owner}: {}", feed.types.join(", "));
    if let Some(url) = &feed.url {
        let url = url.parse::<Uri>().unwrap_or_default();
        text += &format!("; posted to {}", url.host().unwrap_or("a URL"));
    }
    text
}
