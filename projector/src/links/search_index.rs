//! Keeps the search index, which is a row of [`Piece`]s, the same on every database.
//!
//! It holds the links up to `searchable_through`, and trails the table on purpose: a piece is written once, in one go,
//! so a create costs no scattered writes. New links get small pieces, which a full one replaces once they are enough.
//! A new generation starts with an empty index.

use std::{collections::BTreeMap, sync::Arc};

use linkstone_domain::search;
use linkstone_event_store::{Error as LogError, Position};
use linkstone_sql::{ByteLimit, Query, Row, Tx, sql};

use super::{
    LinkRow, SHARDS, checkpoint, layout,
    search_piece::{self, Piece, Rewording},
};
use crate::{Links, Result};

/// The index is extended once it lacks this many links.
const MIN_PIECE_LINKS: usize = 2048;
/// A piece is full at this much text, or at [`search_piece::MAX_LINKS`].
const PIECE_BYTES: usize = 8 << 20;
const READ_LINKS: usize = 8192;
const READ_BYTES: ByteLimit = ByteLimit { columns: &["folded_names", "destination"], bytes: 2 << 20 };
/// What a search compares. [`text`] gives the same.
pub(super) const TEXT: &str = "folded_names || '\n' || lower(destination)";

/// The texts of a stretch of links, in order.
#[derive(Default)]
struct Texts {
    links: Vec<(Position, String)>,
    bytes: usize,
}

impl Links {
    /// Writes the next piece if it is due, and says whether it did.
    pub(crate) async fn extend_search_index(&self) -> Result<bool> {
        let searchable = self.db.fetch_one(sql("SELECT searchable_through FROM links_checkpoint")).await?;
        let is_due =
            self.db.fetch_optional(nth_after(searchable.count(0)?, MIN_PIECE_LINKS)).await?.is_some();
        if !is_due || self.layout().await? < layout::CURRENT {
            return Ok(false);
        }
        let mut tx = self.db.with_long_timeout().begin().await?;
        // No title may change while the piece is built.
        let searchable = checkpoint::lock(&mut tx).await?;
        tx.write_to(SHARDS).await?;
        let first = start_of_next_piece(&mut tx, searchable).await?;
        let texts = read_texts(&mut tx, first).await?;
        let Some(&(last, _)) = texts.links.last() else { return Ok(false) };

        let insert =
            sql("INSERT INTO link_search_pieces (bytes, is_full, seq, buckets) VALUES ($1, $2, $3, $4)");
        let insert = insert.bind(texts.bytes).bind(texts.is_full());
        let built = tokio::task::spawn_blocking(move || Piece::build(first, &texts.links)).await;
        let (piece, rows) = built.map_err(|ended| LogError::Unavailable(Arc::new(ended)))?;
        for table in ["link_search_pieces", "link_search"] {
            tx.execute(sql(format!("DELETE FROM {table} WHERE seq >= $1")).bind(first)).await?;
        }
        tx.execute(insert.bind(piece.first).bind(u64::from(piece.buckets))).await?;
        tx.with_rows("INSERT INTO link_search {rows}", rows).await?;
        tx.execute(sql("UPDATE links_checkpoint SET searchable_through = $1").bind(last)).await?;
        tx.commit().await?;
        Ok(true)
    }
}

impl Texts {
    fn is_full(&self) -> bool {
        self.links.len() >= search_piece::MAX_LINKS || self.bytes >= PIECE_BYTES
    }
}

/// Where the small pieces begin, if they and the links after them fill a piece. Otherwise where the index ends.
async fn start_of_next_piece(tx: &mut Tx, searchable: Position) -> Result<Position> {
    let select = sql(
        "SELECT min(seq) AS first, CAST(sum(bytes) AS BIGINT) AS bytes FROM link_search_pieces WHERE is_full = 0",
    );
    let small = tx.fetch_one(select).await?;
    let first @ 1.. = small.count("first")? else { return Ok(searchable + 1) };
    let fills_a_piece = small.count("bytes")? >= PIECE_BYTES as u64
        || tx.fetch_optional(nth_after(first - 1, search_piece::MAX_LINKS)).await?.is_some();
    Ok(if fills_a_piece { first } else { searchable + 1 })
}

/// Answers a row if at least `n` links come after a `seq`.
fn nth_after(seq: Position, n: usize) -> Query {
    sql("SELECT seq FROM links WHERE seq > $1 ORDER BY seq LIMIT 1 OFFSET $2").bind(seq).bind(n - 1)
}

async fn read_texts(tx: &mut Tx, mut first: Position) -> Result<Texts> {
    let mut texts = Texts::default();
    loop {
        let select =
            sql("SELECT seq, folded_names, destination FROM links WHERE seq >= $1 ORDER BY seq LIMIT $2");
        let rows = tx.fetch(select.bind(first).bind(READ_LINKS).up_to(READ_BYTES)).await?;
        if rows.is_empty() {
            return Ok(texts);
        }
        for row in &rows {
            let (seq, text) = stored_text(row)?;
            first = seq + 1;
            texts.bytes += text.len();
            texts.links.push((seq, text));
            if texts.is_full() {
                return Ok(texts);
            }
        }
    }
}

/// Follows changes to links that the index has. It compares with their rows, so it comes before those are replaced.
pub(super) async fn update(tx: &mut Tx, rows: impl Iterator<Item = &LinkRow>) -> Result<()> {
    let mut unread = BTreeMap::from_iter(rows.map(|row| (row.seq, &row.link)));
    while !unread.is_empty() {
        let select = sql("SELECT seq, folded_names, destination FROM links WHERE seq IN ($1) ORDER BY seq");
        let stored = tx.fetch(select.bind_list(unread.keys().copied()).up_to(READ_BYTES)).await?;
        let mut old_texts: Vec<_> = stored.iter().map(stored_text).collect::<Result<_>>()?;
        if old_texts.is_empty() {
            // On EventStoreDB an erased link may get its first row late.
            old_texts.extend(unread.keys().map(|seq| (*seq, String::new())));
        }
        let mut reworded = Vec::new();
        for (seq, old) in old_texts {
            let Some(link) = unread.remove(&seq) else { continue };
            let new = text(&search::text(link), link.destination.as_str());
            if new != old {
                reworded.push(Rewording { seq, old, new });
            }
        }
        reword(tx, &reworded).await?;
    }
    Ok(())
}

/// `links` are in the order of their `seq`.
async fn reword(tx: &mut Tx, mut links: &[Rewording]) -> Result<()> {
    while let Some(last) = links.last() {
        let select =
            sql("SELECT seq, buckets FROM link_search_pieces WHERE seq <= $1 ORDER BY seq DESC LIMIT 1");
        let Some(row) = tx.fetch_optional(select.bind(last.seq)).await? else { break };
        let piece = Piece::of(&row)?;
        let (earlier, own) = links.split_at(links.partition_point(|link| link.seq < piece.first));
        piece.reword(tx, own).await?;
        links = earlier;
    }
    Ok(())
}

fn stored_text(row: &Row) -> Result<(Position, String)> {
    Ok((row.count("seq")?, text(row.get("folded_names")?, row.get("destination")?)))
}

/// A destination is all ASCII.
fn text(folded_names: &str, destination: &str) -> String {
    let mut text = [folded_names, "\n", destination].concat();
    text[folded_names.len()..].make_ascii_lowercase();
    text
}
