//! Removes what erased links leave behind, once their rows have been replaced.

use linkstone_event_store::Position;
use linkstone_sql::{Dialect, sql};

use crate::{Links, Result};

impl Links {
    pub(crate) async fn purge_erased(&self, mut seqs: Vec<Position>) -> Result<()> {
        let (has_next, has_next_search) =
            (self.db.has_table("links_next").await?, self.db.has_table("link_search_next").await?);
        let mut tx = self.db.with_long_timeout().begin().await?;
        // An interrupted rebuild leaves its rows. A running one writes these anew when it comes to their erasure, and
        // takes the tables in this same order, or the two would deadlock.
        if has_next {
            let delete = sql("DELETE FROM links_next WHERE seq IN ($1) AND destination <> '' RETURNING seq");
            let deleted = tx.fetch(delete.bind_list(seqs)).await?;
            seqs = deleted.iter().map(|row| row.count("seq")).collect::<Result<_, _>>()?;
        }
        for (table, exists) in [("link_tags_next", has_next), ("link_search_next", has_next_search)] {
            if exists && !seqs.is_empty() {
                tx.execute(sql(format!("DELETE FROM {table} WHERE seq IN ($1)")).bind_list(seqs.clone()))
                    .await?;
            }
        }
        // SQLite's index only marks a text as deleted, until its segments are merged.
        if tx.dialect() == Dialect::Sqlite {
            tx.script("INSERT INTO link_search (link_search) VALUES ('optimize')").await?;
        }
        tx.commit().await?;
        Ok(self.db.purge_deleted(u64::MAX).await?)
    }
}
