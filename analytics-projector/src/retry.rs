//! Counts a dead letter that can be read again.

use linkstone_event_store::click_log::{ClickBatch, ClickLog};
use linkstone_sql::sql;

use crate::{
    Analytics, Error, Result,
    checkpoint::ClickCheckpoint,
    conversion,
    counts::CountTable,
    dead_letters,
    facts::layers::State,
    intake::Intake,
    rebuild::{self, Revived},
};

impl Analytics {
    /// Applies a dead letter, from the log if that still has the batch. Returns how many of its clicks the aggregates had lacked.
    ///
    /// A rebuild leaves out a dead letter's clicks even if they were counted before, and cannot read their ids to mark
    /// them as uncounted. So after a rebuild an applied id proves nothing, and such a batch takes another rebuild.
    pub async fn retry_dead_letter(&self, log: &ClickLog, position: u64) -> Result<u64> {
        conversion::finish(&self.db).await?;
        let in_log = log.get(position).await?;
        let (mut tx, mut checkpoint) = ClickCheckpoint::lock(&self.db).await?;
        // A rebuild that has passed this position would leave the clicks out.
        if rebuild::is_running(&self.db, &checkpoint).await? {
            return Err(Error::Rebuilding);
        }
        let select = sql("SELECT data FROM click_dead_letters WHERE position = $1 AND discarded = 0");
        let letter = tx.fetch_optional(select.bind(position)).await?.ok_or(Error::NoDeadLetter(position))?;
        let batch = match ClickBatch::decode(
            in_log.as_ref().map_or(letter.get("data")?, |stored| &stored.bytes),
        ) {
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
        let counted = intake.clicks() as u64;
        intake.take(usize::MAX).await?.store(&mut tx, State::Settled, CountTable::Hours).await?;
        intake.store_applied(&mut tx).await?;
        let is_in_doubt = intake.duplicates > 0 && checkpoint.generation > 1;
        if !is_in_doubt {
            dead_letters::remove(&mut tx, position).await?;
        }
        checkpoint.commit(tx).await?;
        if !is_in_doubt {
            Ok(counted)
        } else if batch.clicks.iter().all(|click| click.at_ms < checkpoint.horizon_ms) {
            Err(Error::TooOldToRecount { position, clicks: intake.duplicates })
        } else {
            Ok(counted + self.recount_with(log, Revived { position, batch: &batch }).await?)
        }
    }
}
