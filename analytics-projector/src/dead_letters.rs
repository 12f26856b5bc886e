//! Batches that could not be applied. They are set aside with a copy of their bytes, so the rest can go on.

use linkstone_domain::Time;
use linkstone_event_store::click_log::{StoredBatch, UnreadableBatch};
use linkstone_sql::{Db, Row, Tx, sql};
use serde::Serialize;

use crate::{Analytics, Error, Result, intake::ATTEMPTS};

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
                position: row.count("position")?,
                set_aside_at: row.time("set_aside_at")?,
                clicks: row.count("clicks")?,
                attempts: row.count("attempts")?,
                error: row.get("error")?,
            })
        };
        self.db.fetch(select.bind(after).bind(PAGE_LETTERS)).await?.iter().map(letter).collect()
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

pub async fn set_aside(tx: &mut Tx, stored: StoredBatch, cause: &UnreadableBatch, now: Time) -> Result<()> {
    let StoredBatch { position, clicks, bytes, .. } = stored;
    tracing::error!(position, clicks, %cause, "setting a click batch aside; see `linkstone dead-letter list`");
    let insert = sql(
        "INSERT INTO click_dead_letters (position, set_aside_at, clicks, attempts, error, discarded, data)
        VALUES ($1, $2, $3, $4, $5, 0, $6) ON CONFLICT (position) DO NOTHING",
    );
    let letter = insert.bind(position).bind(now).bind(clicks).bind(ATTEMPTS).bind(cause.to_string());
    tx.execute(letter.bind(bytes)).await?;
    Ok(())
}

pub async fn remove(tx: &mut Tx, position: u64) -> Result<()> {
    tx.execute(sql("DELETE FROM click_dead_letters WHERE position = $1").bind(position)).await?;
    Ok(())
}

/// The positions set aside after `after` and up to `through`, discarded ones included.
pub async fn positions(db: &Db, after: u64, through: u64) -> Result<Vec<u64>> {
    let select = sql("SELECT position FROM click_dead_letters WHERE position > $1 AND position <= $2");
    db.fetch(select.bind(after).bind(through)).await?.iter().map(|row| Ok(row.count("position")?)).collect()
}
