//! The trigram index behind search.
//!
//! It holds the links up to `searchable_through`, and trails the table on purpose. It is far cheaper to fill in
//! blocks, and it never holds up the projection.
//!
//! PostgreSQL builds a whole index much faster than it extends one, so there a rebuild brings its own. On SQLite, where
//! that would gain nothing and keep the one writer busy, a new generation starts with an empty one.

use linkstone_event_store::Position;
use linkstone_sql::{Dialect, Query, Tx, sql};

use super::{LIVE, NEXT, SHARDS, checkpoint};
use crate::{Links, Result};

/// The index leaves out this many of the newest links, and is extended when it lacks twice as many.
const TRAILING_LINKS: usize = 1024;
/// A block ends at either bound. Large ones cost less for each link.
const BLOCK_LINKS: usize = 8192;
const BLOCK_CHARS: usize = 1 << 20;
pub(super) const TEXT: &str = "folded_names || '\n' || lower(destination)";

impl Links {
    /// Indexes the next block if it is due, and says whether it did.
    pub(crate) async fn extend_search_index(&self) -> Result<bool> {
        let is_due = sql(
            "SELECT 1 FROM links WHERE seq > (SELECT searchable_through FROM links_checkpoint) ORDER BY seq LIMIT 1 OFFSET $1",
        );
        if self.db.fetch_optional(is_due.bind(2 * TRAILING_LINKS - 1)).await?.is_none() {
            return Ok(false);
        }
        let mut tx = self.db.begin().await?;
        // No title may change while the block is read.
        let after = checkpoint::lock(&mut tx).await?;
        tx.write_to(SHARDS).await?;
        let last @ 1.. = end_of_block(&mut tx, after).await? else { return Ok(false) };

        let is_postgres = tx.dialect() == Dialect::Postgres;
        // PostgreSQL gathers new entries in a list. Merging that once for the block is far cheaper than whenever it fills.
        if is_postgres {
            tx.script("SET LOCAL gin_pending_list_limit = '64MB'").await?;
        }
        tx.execute(index(tx.dialect(), LIVE, "seq > $1 AND seq <= $2").bind(after).bind(last)).await?;
        if is_postgres {
            tx.script("SELECT gin_clean_pending_list('link_search_text_idx')").await?;
        }
        tx.execute(sql("UPDATE links_checkpoint SET searchable_through = $1").bind(last)).await?;
        tx.commit().await?;
        Ok(true)
    }
}

/// The `seq` of the last link of the block after `after`, or 0 if there is none.
async fn end_of_block(tx: &mut Tx, after: Position) -> Result<Position> {
    let select = sql("SELECT max(seq) FROM (
            SELECT seq, sum(chars) OVER (ORDER BY seq) AS so_far FROM (
                SELECT seq, length(folded_names) + length(destination) AS chars FROM links
                WHERE seq > $1 AND seq <= (SELECT seq FROM links ORDER BY seq DESC LIMIT 1 OFFSET $2)
                ORDER BY seq LIMIT $3
            ) AS upcoming
        ) AS counted WHERE so_far <= $4");
    let select = select.bind(after).bind(TRAILING_LINKS).bind(BLOCK_LINKS).bind(BLOCK_CHARS);
    Ok(tx.fetch_one(select).await?.count(0)?)
}

/// Indexes links anew whose rows have changed.
pub(super) async fn update(tx: &mut Tx, seqs: Vec<Position>) -> Result<()> {
    if !seqs.is_empty() {
        tx.execute(index(tx.dialect(), LIVE, "seq IN ($1)").bind_list(seqs)).await?;
    }
    Ok(())
}

pub(super) async fn create_next(tx: &mut Tx) -> Result<()> {
    if tx.dialect() == Dialect::Postgres {
        tx.script("DROP TABLE IF EXISTS link_search_next").await?;
        tx.script("CREATE TABLE link_search_next (seq BIGINT PRIMARY KEY, text TEXT NOT NULL)").await?;
    }
    Ok(())
}

/// Adds the texts of rows that this transaction has written to the next generation.
pub(super) async fn load_next(tx: &mut Tx, seqs: Vec<Position>) -> Result<()> {
    if tx.dialect() == Dialect::Postgres && !seqs.is_empty() {
        // A plan that was made while the table was small would go on scanning it.
        tx.execute(index(Dialect::Postgres, NEXT, "seq IN ($1)").bind_list(seqs).unprepared()).await?;
    }
    Ok(())
}

pub(super) async fn build_next(tx: &mut Tx) -> Result<()> {
    if tx.dialect() == Dialect::Postgres {
        // Managed services keep extensions in a schema of their own, which need not be on the search path.
        let select =
            "SELECT extnamespace::regnamespace::text AS quoted FROM pg_extension WHERE extname = 'pg_trgm'";
        let schema: String = tx.fetch_one(sql(select)).await?.get("quoted")?;
        let on = format!("link_search_next USING gin (text {schema}.gin_trgm_ops)");
        tx.script(&format!("CREATE INDEX link_search_next_text_idx ON {on}")).await?;
    }
    Ok(())
}

/// Replaces the live index, in the transaction that has just made the next generation's links the live ones.
pub(super) async fn switch(tx: &mut Tx) -> Result<()> {
    tx.script("DROP TABLE IF EXISTS link_search").await?;
    if tx.dialect() == Dialect::Sqlite {
        let create = "CREATE VIRTUAL TABLE link_search USING fts5(
             text, tokenize = 'trigram case_sensitive 1', content = '', contentless_delete = 1, detail = none)";
        return Ok(tx.script(create).await?);
    }
    tx.script("ALTER TABLE link_search_next RENAME TO link_search").await?;
    tx.script("ALTER INDEX link_search_next_text_idx RENAME TO link_search_text_idx").await?;
    let last_indexed = sql("SELECT seq FROM links ORDER BY seq DESC LIMIT 1 OFFSET $1").bind(TRAILING_LINKS);
    let searchable = tx.fetch_optional(last_indexed).await?.map_or(Ok(0), |row| row.count(0))?;
    // Nothing would keep the texts beyond it up to date, or erase them.
    tx.execute(sql("DELETE FROM link_search WHERE seq > $1").bind(searchable)).await?;
    tx.execute(sql("UPDATE links_checkpoint SET searchable_through = $1").bind(searchable)).await?;
    Ok(())
}

fn index(dialect: Dialect, suffix: &str, selection: &str) -> Query {
    let rows = format!("SELECT seq, {TEXT} FROM links{suffix} WHERE {selection}");
    sql(match dialect {
        Dialect::Sqlite => format!("INSERT OR REPLACE INTO link_search{suffix} (rowid, text) {rows}"),
        Dialect::Postgres => format!(
            "INSERT INTO link_search{suffix} {rows} ON CONFLICT (seq) DO UPDATE SET text = excluded.text"
        ),
    })
}
