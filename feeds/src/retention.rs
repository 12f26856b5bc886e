//! Removing old items, those beyond a feed's bound, and those of deleted feeds.

use std::time::Duration;

use linkstone_event_store::consumer::{self, Consumer, Next};
use linkstone_sql::{Row, sql};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::{Error, Feeds, LOCK, Result, item_number_at};

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
/// For each feed. So many clicks take about 300 MB.
const MAX_ITEMS: u64 = 10_000_000;
/// A rewind that goes back further than so many pages has the collector search the whole log.
const KEPT_MARKS: usize = 2000;
/// Bounds one transaction, behind which clicks may have to wait.
const STEP_SEGMENTS: usize = 200;
const STEP_FEEDS: usize = 50;
const TRIM_EVERY: Duration = Duration::from_secs(10);

struct Trimmer<'a>(&'a Feeds);

impl Feeds {
    /// Runs until `shutdown`. Any number of processes may run it at once.
    pub async fn trim(self, shutdown: CancellationToken) {
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut Trimmer(&self), None))).await;
    }
}

impl Consumer for Trimmer<'_> {
    const NAME: &'static str = "the trimming of feeds";
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        let Feeds { db, store, .. } = self.0;
        let old_mark = sql("SELECT position FROM feed_marks ORDER BY position DESC LIMIT 1 OFFSET $1");
        if let Some(old) = db.fetch_optional(old_mark.bind(KEPT_MARKS)).await? {
            // The newest stays, even if a rewind has lowered it since.
            let delete = sql(
                "DELETE FROM feed_marks WHERE position <= $1 AND position < (SELECT max(position) FROM feed_marks)",
            );
            db.execute(delete.bind(old.count(0)?)).await?;
        }
        // By the settled time, since this cannot be undone.
        let expired = item_number_at(store.settled_time().await? - KEPT_FOR);
        let due = sql(
            "SELECT id, last_count, deleted FROM feeds WHERE deleted = 1 OR last_count - trimmed_count > $1
            OR (SELECT min(last_item) FROM feed_segments WHERE feed = feeds.id) < $2 LIMIT $3",
        );
        let due = db.fetch(due.bind(MAX_ITEMS).bind(expired).bind(STEP_FEEDS)).await?;
        let mut has_more = due.len() == STEP_FEEDS;
        for feed in &due {
            has_more |= self.trim_some(feed, expired).await?;
        }
        Ok(if has_more { Next::Continue } else { Next::Pause(TRIM_EVERY) })
    }
}

impl Trimmer<'_> {
    /// Says whether more may be due.
    async fn trim_some(&self, feed: &Row, expired: u64) -> Result<bool> {
        let (id, is_deleted): (Uuid, _) = (feed.get("id")?, feed.flag("deleted")?);
        let surplus = if is_deleted { u64::MAX } else { feed.count("last_count")?.saturating_sub(MAX_ITEMS) };
        let mut tx = self.0.db.begin_locked(LOCK).await?;
        let delete = sql("DELETE FROM feed_segments WHERE feed = $1 AND last_item IN (
                SELECT last_item FROM (
                    SELECT last_item, last_count, items FROM feed_segments WHERE feed = $1 ORDER BY last_item LIMIT $2
                ) AS oldest WHERE last_item < $3 OR last_count - items < $4
            ) RETURNING last_item, last_count");
        let removed = tx.fetch(delete.bind(id).bind(STEP_SEGMENTS).bind(expired).bind(surplus)).await?;
        let places =
            removed.iter().map(|segment| Ok((segment.count("last_item")?, segment.count("last_count")?)));
        if let Some((item, count)) = places.collect::<Result<Vec<_>>>()?.into_iter().max() {
            let update = sql("UPDATE feeds SET trimmed_item = $2, trimmed_count = $3 WHERE id = $1");
            tx.execute(update.bind(id).bind(item).bind(count)).await?;
        }
        if is_deleted && removed.len() < STEP_SEGMENTS {
            tx.execute(sql("DELETE FROM feeds WHERE id = $1").bind(id)).await?;
        }
        tx.commit().await?;
        Ok(removed.len() == STEP_SEGMENTS)
    }
}
