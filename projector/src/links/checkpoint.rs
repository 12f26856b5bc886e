//! How far the links table has come.

use linkstone_event_store::{Epoch, Mark, Position};
use linkstone_sql::{Row, Tx, sql};
use uuid::Uuid;

use crate::{Links, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// Counts rebuilds, from 1.
    pub generation: u64,
    pub epoch: Epoch,
    /// The table is the log replayed through this event.
    pub mark: Mark,
    /// Why the projection has stopped, if it has.
    pub last_error: Option<String>,
}

impl Links {
    pub async fn checkpoint(&self) -> Result<Checkpoint> {
        let query = sql("SELECT epoch, position, event_id, generation, last_error FROM links_checkpoint");
        let row = self.db.fetch_one(query).await?;
        Ok(Checkpoint {
            epoch: row.count("epoch")?,
            mark: mark(&row)?,
            generation: row.count("generation")?,
            last_error: row.get("last_error")?,
        })
    }

    pub(crate) async fn record_error(&self, error: &str) -> Result<()> {
        self.db.execute(sql("UPDATE links_checkpoint SET last_error = $1").bind(error)).await?;
        Ok(())
    }
}

/// Moves the checkpoint by compare-and-set, and locks it for the rest of the transaction. Returns how far the search
/// index reaches, or `None` if the checkpoint had moved.
pub(super) async fn advance(
    tx: &mut Tx,
    from: &Checkpoint,
    epoch: Epoch,
    to: Mark,
) -> Result<Option<Position>> {
    let update =
        sql("UPDATE links_checkpoint SET epoch = $1, position = $2, event_id = $3, last_error = NULL
         WHERE generation = $4 AND epoch = $5 AND position = $6 RETURNING searchable_through")
        .bind(epoch)
        .bind(to.position)
        .bind(to.event_id)
        .bind(from.generation)
        .bind(from.epoch)
        .bind(from.mark.position);
    Ok(tx.fetch_optional(update).await?.map(|row| row.count("searchable_through")).transpose()?)
}

/// Keeps projectors and a rebuild's switch out for the rest of the transaction. Returns how far the search index reaches.
pub(super) async fn lock(tx: &mut Tx) -> Result<Position> {
    let update = sql(
        "UPDATE links_checkpoint SET searchable_through = searchable_through RETURNING searchable_through",
    );
    Ok(tx.fetch_one(update).await?.count("searchable_through")?)
}

/// The mark in a row that has `position` and `event_id`.
pub(super) fn mark(row: &Row) -> Result<Mark> {
    Ok(Mark {
        position: row.count("position")?,
        event_id: row.get::<Option<Uuid>>("event_id")?.unwrap_or_default(),
    })
}
