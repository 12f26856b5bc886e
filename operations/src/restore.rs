//! From an archive into an empty store.
//!
//! A mark in the settings, written first and deleted last, keeps every other command off a store that is half
//! restored. It names the archive, and each write passes over what is there already, so the same restore run again
//! finishes the job.

use std::io::Read;

use linkstone_analytics_projector::AGGREGATE_SHARDS;
use linkstone_domain::Event;
use linkstone_event_store::{
    Mark, StoredEvent,
    shards::{Log, Mover},
};
use linkstone_migrations::Schema;
use linkstone_sql::{Db, Hold, Value, sql};

use crate::{
    ArchiveError, Contents, Error, Result, Sources,
    archive::{ArchiveReader, RowPage},
    tables::{self, ArchivedTable, EVENTS, SETTINGS, TABLES, VISIT_COUNTS},
};

/// The name of the mark. Its value says what is being restored.
const RESTORING: &str = "restoring";
/// On Citus, so many pages of the archive wait on the coordinator at most.
const PAGES_BETWEEN_MOVES: usize = 16;

/// Reads a whole archive and checks every row of it.
pub fn check_archive(file: impl Read) -> Result<Contents, ArchiveError> {
    let mut reader = ArchiveReader::open(file)?;
    if reader.segment.is_some() {
        return Err(ArchiveError::Segment);
    }
    let mut contents = Contents { created_at: reader.created_at, ..Contents::default() };
    while let Some(RowPage { table, rows, .. }) = reader.page()? {
        rows.iter().for_each(|row| contents.count(table, row));
        if *table == EVENTS {
            events_in(rows)?;
        }
    }
    Ok(Contents { checksum: reader.finish()?, ..contents })
}

/// A restore that is under way. Until [`Restore::finish`], every other command refuses the store.
pub struct Restore<'s> {
    sources: &'s Sources,
    movers: [Mover; 2],
    pages: usize,
    _only_one: Hold,
}

impl<'s> Restore<'s> {
    /// Takes an empty store, or one that a restore of the same `origin` has left unfinished.
    pub async fn begin(sources: &'s Sources, origin: &str) -> Result<Self> {
        let primary = &sources.primary;
        let only_one = primary.try_hold("restore").await?.ok_or(Error::RestoreRunning)?;
        match unfinished(primary).await? {
            Some(begun) if begun == origin => {}
            Some(_) => return Err(Error::RestoreUnfinished),
            None => {
                ensure_empty(sources).await?;
                let mark = sql("INSERT INTO settings (name, value) VALUES ($1, $2)");
                primary.execute(mark.bind(RESTORING).bind(origin)).await?;
            }
        }
        let movers = [Mover::new(primary, Log::Links), Mover::new(&sources.clicks, Log::Clicks)];
        Ok(Self { sources, movers, pages: 0, _only_one: only_one })
    }

    /// Writes the archive that [`check_archive`] gave `checked` for. The calling thread blocks on `file`.
    pub async fn archive(&mut self, file: impl Read, checked: &Contents) -> Result<()> {
        let sources = self.sources;
        let mut reader = ArchiveReader::open(file)?;
        while let Some(RowPage { table, rows, .. }) = reader.page()? {
            self.count_page().await?;
            if *table == EVENTS {
                let events = events_in(rows)?;
                sources.log.restore(&events).await?;
                if !reader.has(&VISIT_COUNTS) {
                    sources
                        .insert(&VISIT_COUNTS, events.iter().filter_map(all_visits_used).collect())
                        .await?;
                }
            } else {
                sources.insert(table, rows).await?;
            }
        }
        if reader.finish()? != checked.checksum {
            return Err(ArchiveError::Damaged("it changed while it was being restored".into()).into());
        }
        Ok(())
    }

    /// Call it for each page of rows that is written.
    pub async fn count_page(&mut self) -> Result<()> {
        self.pages += 1;
        if self.pages.is_multiple_of(PAGES_BETWEEN_MOVES) {
            move_to_shards(&self.movers).await?;
        }
        Ok(())
    }

    /// `derive` is the caller's chance to build the links read model while an interruption can still be mended.
    pub async fn finish<T>(self, derive: impl Future<Output = T>) -> Result<T> {
        move_to_shards(&self.movers).await?;
        // Without this, a power cut could lose the last aggregates after the store was marked as whole.
        self.sources.analytics.sync().await?;
        let derived = derive.await;
        self.sources.primary.execute(sql("DELETE FROM settings WHERE name = $1").bind(RESTORING)).await?;
        Ok(derived)
    }
}

/// Refuses a store that a restore is filling, or has left half filled.
pub async fn ensure_whole(primary: &Db) -> Result<()> {
    unfinished(primary).await?.map_or(Ok(()), |_| Err(Error::RestoreUnfinished))
}

async fn unfinished(primary: &Db) -> Result<Option<String>> {
    let mark =
        primary.fetch_optional(sql("SELECT value FROM settings WHERE name = $1").bind(RESTORING)).await?;
    Ok(mark.map(|row| row.get(0)).transpose()?)
}

async fn ensure_empty(sources: &Sources) -> Result<()> {
    if !sources.log.read(Mark::START, 1).await?.events.is_empty() {
        return Err(Error::NotEmpty(EVENTS.name));
    }
    for table in TABLES.iter().rev().filter(|table| ![EVENTS, SETTINGS].contains(table)) {
        for relation in sources.relations(table).await? {
            let any_row = sql(format!("SELECT 1 FROM {relation} LIMIT 1"));
            if sources.db(table.schema).fetch_optional(any_row).await?.is_some() {
                return Err(Error::NotEmpty(table.name));
            }
        }
    }
    Ok(())
}

async fn move_to_shards(movers: &[Mover]) -> Result<()> {
    for mover in movers {
        Box::pin(mover.catch_up(|_, _| {})).await?;
    }
    Ok(())
}

impl Sources {
    /// Writes rows of any table but the events, and passes over those that are there already.
    pub async fn insert(&self, table: &ArchivedTable, rows: Vec<Vec<Value>>) -> Result<()> {
        let relation = self.relations(table).await?.pop().unwrap_or(table.relation());
        let mut tx = self.db(table.schema).begin().await?;
        if table.schema == Schema::Analytics {
            tx.write_to(AGGREGATE_SHARDS).await?;
        }
        table.insert(&mut tx, relation, rows).await?;
        Ok(tx.commit().await?)
    }
}

/// The first release's `backup` copies a link with a visit limit, but not its count. In doubt, a visit has been used.
fn all_visits_used(event: &StoredEvent) -> Option<Vec<Value>> {
    let Event::Created(link) = (event.schema_version > 1).then(|| event.event().ok())?? else { return None };
    let allowed = Value::from(i64::from(link.properties.max_visits?));
    Some(vec![event.stream.as_str().into(), allowed.clone(), allowed])
}

/// The events in rows of [`EVENTS`].
pub fn events_in(rows: Vec<Vec<Value>>) -> Result<Vec<StoredEvent>, ArchiveError> {
    let events: Option<_> = rows.into_iter().map(tables::row_event).collect();
    events.ok_or_else(|| ArchiveError::Damaged("an event has a number that is out of range".into()))
}
