//! How far both logs have been collected, and the commit that moves that together with the new items.

use foldhash::HashMap;
use linkstone_domain::{Time, click::Applied};
use linkstone_event_store::Mark;
use linkstone_sql::{Db, Row, Rows, Tx, row, sql};
use uuid::Uuid;

use crate::{LOCK, Result, item_number_at, segment::Segments};

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub revision: u64,
    /// Changes with the set of feeds.
    pub roster: u64,
    pub event_mark: Mark,
    pub click_position: u64,
}

/// What one step of the collector has found.
#[derive(Default)]
pub struct Collected {
    /// By the feed's id.
    pub items: HashMap<Uuid, Segments>,
    pub page_end: Option<PageEnd>,
    /// After a rewind: the marks from this position on no longer hold.
    pub lost_from: Option<u64>,
    pub click_position: u64,
    /// All clicks so far of each producer that had new ones.
    pub clicks: HashMap<Uuid, Applied>,
}

/// The end of a page of the link log.
pub struct PageEnd {
    pub mark: Mark,
    /// The time of its last event.
    pub at: Time,
    /// Its events that are in some feed.
    pub events: Vec<Uuid>,
}

impl Checkpoint {
    /// `None` while there are no feeds.
    pub async fn read(db: &Db) -> Result<Option<Self>> {
        let select = "SELECT revision, roster, click_position, position, event_id FROM feed_checkpoint, feed_marks
            WHERE position = (SELECT max(position) FROM feed_marks) AND EXISTS (SELECT 1 FROM feeds WHERE deleted = 0)";
        let Some(row) = db.fetch_optional(sql(select)).await? else { return Ok(None) };
        Ok(Some(Self {
            revision: row.count("revision")?,
            roster: row.count("roster")?,
            event_mark: mark(&row)?,
            click_position: row.count("click_position")?,
        }))
    }

    /// Stores all or nothing. It stores nothing, and returns false, if another collector has committed since this was
    /// read, or if a feed has been created, which would lack these items.
    pub async fn commit(&self, db: &Db, collected: Collected, now: Time) -> Result<bool> {
        let mut tx = db.begin_locked(LOCK).await?;
        let advance = sql("UPDATE feed_checkpoint SET revision = revision + 1, click_position = $3
            WHERE revision = $1 AND roster = $2");
        if tx.execute(advance.bind(self.revision).bind(self.roster).bind(collected.click_position)).await?
            == 0
        {
            return Ok(false);
        }
        if let Some(position) = collected.lost_from {
            tx.execute(sql("DELETE FROM feed_marks WHERE position >= $1").bind(position)).await?;
            // The positions at which the feeds began may now be those of later events.
            tx.execute(sql("UPDATE feeds SET after_event = 0")).await?;
        }
        if let Some(end) = collected.page_end {
            add_mark(&mut tx, end).await?;
        }
        store_clicks(&mut tx, collected.clicks).await?;
        store_items(&mut tx, collected.items, now).await?;
        tx.commit().await?;
        Ok(true)
    }
}

/// For the first feed: nothing before these heads is of interest.
pub async fn start(tx: &mut Tx, event_head: Mark, click_head: u64, now: Time) -> Result<()> {
    tx.script("DELETE FROM feed_marks; DELETE FROM feed_clicks").await?;
    let upsert = sql("INSERT INTO feed_checkpoint VALUES (1, 0, 0, $1) ON CONFLICT (id) DO UPDATE
        SET roster = feed_checkpoint.roster + 1, click_position = excluded.click_position");
    tx.execute(upsert.bind(click_head)).await?;
    add_mark(tx, PageEnd { mark: event_head, at: now, events: Vec::new() }).await
}

pub async fn note_new_roster(tx: &mut Tx) -> Result<()> {
    Ok(tx.execute(sql("UPDATE feed_checkpoint SET roster = roster + 1")).await.map(drop)?)
}

pub async fn collected_clicks(db: &Db, producer: Uuid) -> Result<Applied> {
    let select = sql("SELECT first_sequence, end_sequence FROM feed_clicks WHERE producer = $1");
    let mut applied = Applied::default();
    for range in db.fetch(select.bind(producer)).await? {
        applied.claim(range.count("first_sequence")?..range.count("end_sequence")?);
    }
    Ok(applied)
}

pub fn mark(row: &Row) -> Result<Mark> {
    Ok(Mark { position: row.count("position")?, event_id: row.get("event_id")? })
}

async fn add_mark(tx: &mut Tx, PageEnd { mark, at, events }: PageEnd) -> Result<()> {
    let events: Vec<u8> = events.into_iter().flat_map(Uuid::into_bytes).collect();
    let insert = sql("INSERT INTO feed_marks VALUES ($1, $2, $3, $4) ON CONFLICT (position) DO NOTHING");
    Ok(tx.execute(insert.bind(mark.position).bind(mark.event_id).bind(at).bind(events)).await.map(drop)?)
}

async fn store_clicks(tx: &mut Tx, clicks: HashMap<Uuid, Applied>) -> Result<()> {
    if clicks.is_empty() {
        return Ok(());
    }
    tx.execute(sql("DELETE FROM feed_clicks WHERE producer IN ($1)").bind_list(clicks.keys().copied()))
        .await?;
    let mut rows = Rows::default();
    for (&producer, applied) in &clicks {
        applied.ranges().iter().for_each(|range| rows.push(row![producer, range.start, range.end]));
    }
    Ok(tx.with_rows("INSERT INTO feed_clicks {rows}", rows).await.map(drop)?)
}

pub async fn store_items(tx: &mut Tx, mut items: HashMap<Uuid, Segments>, now: Time) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    let ends =
        sql("SELECT id, last_item, last_count FROM feeds WHERE id IN ($1)").bind_list(items.keys().copied());
    let mut segments = Rows::default();
    let mut new_ends = Rows::default();
    for feed in tx.fetch(ends).await? {
        let (id, mut count): (Uuid, _) = (feed.get("id")?, feed.count("last_count")?);
        let mut item = feed.count("last_item")?.max(item_number_at(now));
        for segment in items.remove(&id).unwrap_or_default().0 {
            (item, count) = (item + segment.items, count + segment.items);
            segments.push(row![id, item, count, segment.items, segment.bytes]);
        }
        new_ends.push(row![id, item, count]);
    }
    tx.with_rows("INSERT INTO feed_segments {rows}", segments).await?;
    let update =
        "UPDATE feeds SET last_item = column2, last_count = column3 FROM ({rows}) AS ends WHERE id = column1";
    Ok(tx.with_rows(update, new_ends).await.map(drop)?)
}
