//! Taking an erased link's texts out of the log. Who did what and when stays, and so does the alias.
//!
//! From its `erased` event on, a link's history is masked whenever it is read. What is stored follows a moment later.

use std::time::Duration;

use foldhash::HashSet;
use linkstone_domain::{Event, LinkKey};
use linkstone_sql::{Rows, row, sql};

use super::{
    Append, History, LinkLog, Position, Recorded, Streams,
    event::{key_of, stream_of},
};
use crate::{
    Clock, Error, Result,
    backup::BackupState,
    shards::{EVENTS, Log, Mover},
};

/// A request whose event has not come by then has failed, and is forgotten.
const REQUEST_LASTS: Duration = Duration::from_secs(3600);
/// SQLite holds up every command while it rewrites a file, which at this size takes about two seconds.
const MAX_REWRITTEN_BYTES: u64 = 256 << 20;
/// The histories that are scrubbed together have about this much at most.
const BATCH_BYTES: usize = 16 << 20;
/// So many links share a transaction, and a search through their owners' idempotency records.
const SCRUBBED_AT_ONCE: usize = 500;
/// The first events of a SQLite file were once in the table's root page, which may still hold a copy.
const EVENTS_IN_FIRST_PAGE: Position = 64;

/// The values of `erasures.progress`.
const REQUESTED: u64 = 0;
const LOG_SCRUBBED: u64 = 1;
const FINISHED: u64 = 2;

impl LinkLog {
    /// Notes the erasures among these appends before they commit, so that no crash leaves one that nobody finishes.
    pub(super) async fn request_erasures(&self, appends: &[Append]) -> Result<()> {
        for append in appends.iter().filter(|append| append.events.iter().any(|event| event.is_erasure())) {
            let insert = format!(
                "INSERT INTO erasures VALUES ($1, {}, {REQUESTED})
                 ON CONFLICT (stream) DO UPDATE SET requested_at = excluded.requested_at",
                Clock::now_in_sql(&self.db)
            );
            Box::pin(self.db.execute(sql(insert).bind(append.stream.as_str()))).await?;
        }
        Ok(())
    }

    /// Scrubs the events and idempotency records of up to `limit` links whose erasure is unfinished, and returns their
    /// histories. It may be repeated, also by several processes at once.
    pub async fn scrub_erased(&self, limit: usize) -> Result<Vec<(LinkKey, History)>> {
        let now = Clock::now_in_sql(&self.db);
        let select = sql(format!(
            "SELECT stream, progress, {now} - requested_at AS age FROM erasures WHERE progress < 2 ORDER BY requested_at LIMIT $1"
        ));
        let requests = self.db.fetch(select.bind(limit)).await?;
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        // A scrubbed event must not reach the backup before its link's erasure does. It would restore as a live link.
        let backup = BackupState::read(&self.db).await?.filter(BackupState::is_on);
        let shipped = backup.map_or(Position::MAX, |backup| backup.mark.position);
        let mut erased = Vec::new();
        let mut bytes = 0;
        let mut damage = None;
        for requests in requests.chunks(SCRUBBED_AT_ONCE) {
            let mut keyed = Vec::new();
            for row in requests {
                keyed.extend(key_of(row.get("stream")?).map(|key| (key, row)));
            }
            let mut histories = self.histories(Vec::from_iter(keyed.iter().map(|(key, _)| key))).await?;
            let mut unscrubbed = Vec::new();
            for (key, row) in keyed {
                let read = histories.take(&key).await.and_then(|history| Ok((history.link()?, history)));
                let (link, history) = match read {
                    Err(error @ Error::BadEvent { .. }) => {
                        damage = Some(error);
                        continue;
                    }
                    read => read?,
                };
                if !link.is_some_and(|link| link.is_erased()) {
                    if row.get::<i64>("age")? > REQUEST_LASTS.as_millis() as i64 {
                        let forget = sql("DELETE FROM erasures WHERE stream = $1 AND progress = 0");
                        self.db.execute(forget.bind(stream_of(&key))).await?;
                    }
                    continue;
                }
                if history.last_mark().position > shipped {
                    continue;
                }
                bytes += history.bytes();
                if row.count("progress")? == REQUESTED {
                    unscrubbed.push((key, history));
                } else {
                    erased.push((key, history));
                }
                if bytes >= BATCH_BYTES {
                    break;
                }
            }
            self.scrub(&unscrubbed).await?;
            erased.extend(unscrubbed);
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        // A damaged link holds up no other. Its request stays, and is reported once the others are finished.
        match damage {
            Some(error) if erased.is_empty() => Err(error),
            _ => Ok(erased),
        }
    }

    /// How many erased links have had their events scrubbed. While it stays the same, no stored event changes.
    pub async fn scrubbed_links(&self) -> Result<u64> {
        let select = sql(format!("SELECT count(*) FROM erasures WHERE progress >= {LOG_SCRUBBED}"));
        Ok(self.db.fetch_one(select).await?.count(0)?)
    }

    /// The streams that are erased, and whose stored events still have their texts.
    pub async fn unscrubbed_streams(&self) -> Result<HashSet<String>> {
        let mut streams = HashSet::default();
        for row in
            self.db.fetch(sql("SELECT stream FROM erasures WHERE progress < 2 AND progress = 0")).await?
        {
            let stream: String = row.get("stream")?;
            if let Some(key) = key_of(&stream)
                && self.history(&key).await?.is_erased()
            {
                streams.insert(stream);
            }
        }
        Ok(streams)
    }

    /// Clears what is left in EventStoreDB, and in SQLite's free space and write-ahead log. Notes that these erasures are finished.
    pub async fn finish_erasures(&self, erased: &[(LinkKey, History)]) -> Result<()> {
        // Only now: readers of the whole log had to know of the erasure before the first event could vanish.
        #[cfg(feature = "eventstore")]
        if let Streams::Esdb(esdb) = &self.streams {
            for (key, history) in erased {
                esdb.truncate_before_erasure(&stream_of(key), history).await?;
            }
        }
        let is_early =
            |(_, history): &(_, History)| history.events[0].stored.position <= EVENTS_IN_FIRST_PAGE;
        // A large file is not rewritten. Its events were overwritten in place, which leaves no copy.
        self.db
            .purge_deleted(if erased.iter().any(is_early) { u64::MAX } else { MAX_REWRITTEN_BYTES })
            .await?;
        let update = sql(format!("UPDATE erasures SET progress = {FINISHED} WHERE stream IN ($1)"));
        Ok(self.db.execute(update.bind_list(erased.iter().map(|(key, _)| stream_of(key)))).await.map(drop)?)
    }

    /// The histories are masked already.
    async fn scrub(&self, erased: &[(LinkKey, History)]) -> Result<()> {
        let Some(last_erasure) = erased.iter().map(|(_, history)| history.last_mark().position).max() else {
            return Ok(());
        };
        let is_sharded = EVENTS.is_sharded(&self.db);
        // Until its events have moved for good, a move could still bring an unmasked copy to a worker.
        if is_sharded && EVENTS.moved_through(&self.db).await? + 1 < last_erasure {
            Box::pin(Mover::new(&self.db, Log::Links).catch_up(|_, _| {})).await?;
        }
        let mut as_created = Vec::new();
        let mut by_position = Rows::default();
        let mut by_version = Rows::default();
        for (_, history) in erased {
            let erased_at = history.last_mark().position;
            for Recorded { event, stored } in &history.events {
                // An idempotency record belongs to the link's first owner.
                if let Event::Created(link) = event {
                    as_created.push((link.owner.as_str(), link.id));
                }
                if !stored.is_erasure() {
                    let data = stored.data.as_str();
                    by_position.push(row![stored.position, data]);
                    by_version.push(row![stored.stream.as_str(), stored.version, data, erased_at]);
                }
            }
        }
        self.scrub_claims(&as_created).await?;

        let mut tx = self.db.begin().await?;
        if matches!(self.streams, Streams::Sql(_)) {
            let events = EVENTS.name(is_sharded);
            let mask = format!(
                "UPDATE {events} SET data = column2 FROM ({{rows}}) AS masked WHERE position = column1"
            );
            tx.with_rows(&mask, by_position).await?;
        }
        if is_sharded {
            tx.write_to(EVENTS.group).await?;
            let mask =
                "UPDATE sharded_events SET data = column3, scrubbed_by = column4 FROM ({rows}) AS masked
                        WHERE stream = column1 AND version = column2";
            tx.with_rows(mask, by_version).await?;
        }
        let update = sql(format!(
            "UPDATE erasures SET progress = {LOG_SCRUBBED} WHERE stream IN ($1) AND progress = 0"
        ));
        tx.execute(update.bind_list(erased.iter().map(|(key, _)| stream_of(key)))).await?;
        Ok(tx.commit().await?)
    }
}
