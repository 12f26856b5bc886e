//! Removes what erased links leave behind, once their rows have been replaced.

use linkstone_event_store::Position;
use linkstone_sql::sql;

use super::{NEXT, row};
use crate::{Links, Result};

impl Links {
    pub(crate) async fn purge_erased(&self, seqs: Vec<Position>) -> Result<()> {
        // An interrupted rebuild leaves its rows. A running one writes these anew when it comes to their erasure, and
        // takes the tables in this same order, or the two would deadlock.
        if self.db.has_table("links_next").await? {
            let mut tx = self.db.with_long_timeout().begin().await?;
            // Rows that are erased already stay. Updating the others locks them, so that they cannot become so meanwhile.
            let lock = sql(
                "UPDATE links_next SET version = version WHERE seq IN ($1) AND destination <> '' RETURNING seq",
            );
            let rows = tx.fetch(lock.bind_list(seqs)).await?;
            let unerased = rows.iter().map(|row| row.count("seq")).collect::<Result<_, _>>()?;
            row::delete(&mut tx, NEXT, unerased).await?.write(&mut tx, NEXT).await?;
            tx.commit().await?;
        }
        Ok(self.db.purge_deleted(u64::MAX).await?)
    }
}
