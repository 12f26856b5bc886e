//! Batches that could not be applied. They are set aside with a copy of their bytes, so the rest can go on.

use linkstone_domain::Time;
use linkstone_event_store::click_log::{ClickBatch, ClickLog, StoredBatch, UnreadableBatch};
use linkstone_sql::{Db, Row, Tx, sql};
use serde::Serialize;

use crate::{
    Analytics, Error, Result,
    aggregates::{self, Table},
    checkpoint::Checkpoint,
    intake::{ATTEMPTS, Intake},
    rebuild,
};

const PAGE_LETTERS: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeadLetter {
    /// Its place in the click log, which also names it.
    pub position: u64,
    pub set_aside_at: Time,
    pub clicks: u64,
    pub attempts: u64,
    pub error: String,
}

impl Analytics {
    /// The next page of dead letters after a position, oldest first. The first page follows 0, and the last is empty.
    pub async fn dead_letters(&self, after: u64) -> Result<Vec<DeadLetter>> {
        let select = sql("SELECT position, set_aside_at, clicks, attempts, error FROM click_dead_letters
            WHERE discarded = 0 AND position > $1 ORDER BY position LIMIT $2");
        let letter = |row: &Row| {
            Ok(DeadLetter {
                position: row.count(0)?,
                set_aside_at: row.time(1)?,
                clicks: row.count(2)?,
                attempts: row.count(3)?,
                error: row.get(4)?,
            })
        };
        self.db.fetch(select.bind(after).bind(PAGE_LETTERS)).await?.iter().map(letter).collect()
    }

    /// Applies a dead letter, from the log if that still has the batch. Returns how many of its clicks were new.
    pub async fn retry_dead_letter(&self, log: &ClickLog, position: u64) -> Result<u64> {
        let in_log = log.get(position).await?;
        let (mut tx, mut checkpoint) = Checkpoint::lock(&self.db).await?;
        // A rebuild that has passed this position would leave the clicks out.
        if rebuild::is_running(&self.db, &checkpoint).await? {
            return Err(Error::Rebuilding);
        }
        let select = sql("SELECT data FROM click_dead_letters WHERE position = $1 AND discarded = 0");
        let letter = tx.fetch_optional(select.bind(position)).await?.ok_or(Error::NoDeadLetter(position))?;
        let batch = match ClickBatch::decode(in_log.as_ref().map_or(letter.get(0)?, |stored| &stored.bytes)) {
            Ok(batch) => batch,
            Err(cause) => {
                let note = sql(
                    "UPDATE click_dead_letters SET attempts = attempts + 1, error = $2 WHERE position = $1",
                );
                tx.execute(note.bind(position).bind(cause.to_string())).await?;
                tx.commit().await?;
                return Err(Error::StillUnreadable { position, cause });
            }
        };

        let mut intake = Intake::default();
        intake.add_uncounted(&self.db, &batch).await?;
        let counted = intake.fold.clicks() as u64;
        aggregates::add(&mut tx, Table::Hours, intake.fold.take_run().await.tallies()).await?;
        intake.store_applied(&mut tx).await?;
        tx.execute(sql("DELETE FROM click_dead_letters WHERE position = $1").bind(position)).await?;
        checkpoint.commit(tx).await?;
        Ok(counted)
    }

    /// Gives up on a dead letter's clicks. Its position is remembered, so that a rebuild leaves them out too.
    pub async fn discard_dead_letter(&self, position: u64) -> Result<()> {
        let discard = sql(
            "UPDATE click_dead_letters SET discarded = 1, data = $2 WHERE position = $1 AND discarded = 0",
        );
        match self.db.execute(discard.bind(position).bind(Vec::new())).await? {
            0 => Err(Error::NoDeadLetter(position)),
            _ => Ok(()),
        }
    }
}

pub async fn set_aside(tx: &mut Tx, stored: StoredBatch, cause: &UnreadableBatch) -> Result<()> {
    let StoredBatch { position, clicks, bytes } = stored;
    tracing::error!(position, clicks, %cause, "setting a click batch aside; see `linkstone dead-letter list`");
    let insert = sql(
        "INSERT INTO click_dead_letters (position, set_aside_at, clicks, attempts, error, discarded, data)
        VALUES ($1, $2, $3, $4, $5, 0, $6) ON CONFLICT (position) DO NOTHING",
    );
    let letter =
        insert.bind(position).bind(crate::now_ms()).bind(clicks).bind(ATTEMPTS).bind(cause.to_string());
    tx.execute(letter.bind(bytes)).await?;
    Ok(())
}

/// The positions set aside after `after` and up to `through`, discarded ones included.
pub async fn positions(db: &Db, after: u64, through: u64) -> Result<Vec<u64>> {
    let select = sql("SELECT position FROM click_dead_letters WHERE position > $1 AND position <= $2");
    db.fetch(select.bind(after).bind(through)).await?.iter().map(|row| Ok(row.count(0)?)).collect()
}
