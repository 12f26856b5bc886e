//! Lets each click in once, and holds it in memory until the next flush.

use std::{collections::hash_map::Entry, time::Duration};

use foldhash::HashMap;
use linkstone_domain::click::Applied;
use linkstone_event_store::click_log::{ClickBatch, ClickLog, StoredBatch, UnreadableBatch};
use linkstone_sql::{Db, Rows, Tx, row, sql};
use uuid::Uuid;

use crate::{
    Result,
    counts::{self, CountTable, Tally},
    facts::{
        fact::Facts,
        layers::{LayerWriter, State},
        segment::{self, Segment},
    },
    off_thread,
};

/// 24 MB of facts, and 13 MB of texts at most.
const MAX_CLICKS: usize = 300_000;
const MAX_TEXTS: usize = 25_000;

/// About 1.3 MB of batches.
pub const READ_CLICKS: u64 = 40_000;
/// A batch that cannot be decoded is read this many times in all, in case the fault lay in the reading.
pub const ATTEMPTS: u64 = 3;
const ATTEMPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Intake {
    facts: Facts,
    pub duplicates: u64,
    applied: HashMap<Uuid, Applied>,
}

/// Clicks that are ready to be stored.
#[derive(Default)]
pub struct Flush {
    pub segments: Vec<Segment>,
    /// What they add to the hours, unless that is more rows than were asked for.
    pub tallies: Option<Vec<Tally>>,
}

impl Intake {
    pub fn clicks(&self) -> usize {
        self.facts.list.len()
    }

    pub fn is_full(&self) -> bool {
        self.clicks() >= MAX_CLICKS || self.facts.texts.count_texts() >= MAX_TEXTS
    }

    /// Takes the clicks out. The ids that have been seen stay.
    pub async fn take(&mut self, max_rows: usize) -> Result<Flush> {
        let mut facts = std::mem::take(&mut self.facts);
        if facts.list.is_empty() {
            return Ok(Flush::default());
        }
        off_thread(move || {
            facts.tidy();
            let has_few_rows = counts::by_row(&facts).nth(max_rows).is_none();
            Ok(Flush {
                segments: segment::encode_all(&facts)?,
                tallies: has_few_rows.then(|| counts::tally(&facts)),
            })
        })
        .await
    }

    /// Takes in the clicks from `from_ms` on that this intake has not seen.
    pub fn add(&mut self, batch: &ClickBatch, from_ms: i64) {
        let new = self.applied.entry(batch.producer).or_default().claim(batch.sequences());
        let index = |sequence| (sequence - batch.first_sequence) as usize;
        let clicks = new.iter().flat_map(|range| &batch.clicks[index(range.start)..index(range.end)]);
        self.facts.add_clicks(clicks.filter(|click| click.at_ms >= from_ms), &batch.texts);
        self.duplicates +=
            batch.clicks.len() as u64 - new.iter().map(|range| range.end - range.start).sum::<u64>();
    }

    /// Takes in the clicks that neither this intake nor the stored aggregates have seen.
    pub async fn add_uncounted(&mut self, db: &Db, batch: &ClickBatch) -> Result<()> {
        if let Entry::Vacant(unknown) = self.applied.entry(batch.producer) {
            let select = sql("SELECT first_sequence, end_sequence FROM click_applied WHERE producer = $1");
            let mut applied = Applied::default();
            for range in db.fetch(select.bind(batch.producer)).await? {
                applied.claim(range.count("first_sequence")?..range.count("end_sequence")?);
            }
            unknown.insert(applied);
        }
        self.add(batch, i64::MIN);
        Ok(())
    }

    /// Records the ids taken by [`Intake::add_uncounted`]. It belongs in the transaction that stores their counts.
    pub async fn store_applied(&self, tx: &mut Tx) -> Result<()> {
        if self.applied.is_empty() {
            return Ok(());
        }
        let delete = sql("DELETE FROM click_applied WHERE producer IN ($1)");
        tx.execute(delete.bind_list(self.applied.keys().copied())).await?;
        let mut rows = Rows::default();
        for (&producer, applied) in &self.applied {
            applied.ranges().iter().for_each(|range| rows.push(row![producer, range.start, range.end]));
        }
        tx.with_rows("INSERT INTO click_applied (producer, first_sequence, end_sequence) {rows}", rows)
            .await?;
        Ok(())
    }
}

impl Flush {
    /// Stores new layers in this state, and adds to these rows. Returns the layers.
    pub async fn store(self, tx: &mut Tx, state: State, table: CountTable) -> Result<Vec<u64>> {
        let mut writer = LayerWriter::new(state);
        writer.append(tx, self.segments).await?;
        if let Some(tallies) = self.tallies {
            counts::add(tx, table, tallies).await?;
        }
        Ok(writer.layers().collect())
    }
}

/// Decodes a batch, reading it again if need be. The outer error is the database's, the inner one the batch's.
pub async fn decode(log: &ClickLog, stored: &StoredBatch) -> Result<Result<ClickBatch, UnreadableBatch>> {
    let mut decoded = ClickBatch::decode(&stored.bytes);
    for _ in 1..ATTEMPTS {
        // Only a checksum can come right. Pausing for each batch of a newer release would hold up all the others.
        match decoded {
            Ok(_) => break,
            Err(UnreadableBatch::Checksum) => tokio::time::sleep(ATTEMPT_PAUSE).await,
            Err(_) => {}
        }
        if let Some(again) = log.get(stored.position).await? {
            decoded = ClickBatch::decode(&again.bytes);
        }
    }
    Ok(decoded)
}
