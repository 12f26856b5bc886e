//! A piece of the search index: for one stretch of links, a bitmap of those that have each term.
//!
//! Terms that share a bucket share its bitmap. So a piece names candidates, and their rows say whether they match.

use std::collections::{BTreeMap, BTreeSet};

use linkstone_event_store::Position;
use linkstone_sql::{Row, Rows, Tx, row, sql};
use roaring::RoaringTreemap;

use super::search_terms::{self, HASHES, Term};
use crate::{Error, Result};

/// While a piece is built, a link's place in it is a `u16`.
pub(super) const MAX_LINKS: usize = 1 << 16;
/// A piece with fewer links has fewer buckets, since each costs a row.
const ALL_BUCKETS_FROM_LINKS: usize = MAX_LINKS / 4;
const FEW_BUCKETS: u32 = 1024;
/// A short term that more links of a piece have is not listed. Reading the links themselves soon fills a page.
const MAX_LINKS_OF_SHORT_TERM: usize = 256;
/// What is stored in the place of its bitmap.
const EVERY_LINK: &[u8] = &[];

#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    /// Its stretch begins here, and ends where the next piece begins. Bitmaps count from this `seq`.
    pub first: Position,
    pub buckets: u32,
}

/// The links of a piece that may have some terms.
pub(super) enum Candidates {
    All,
    Some(RoaringTreemap),
}

/// A link whose text has changed.
pub(super) struct Rewording {
    pub seq: Position,
    pub old: String,
    pub new: String,
}

impl Piece {
    pub fn of(row: &Row) -> Result<Self> {
        let buckets = row.count("buckets")?.clamp(1, HASHES.into()) as u32;
        Ok(Self { first: row.count("seq")?, buckets })
    }

    /// The piece of these texts, which are in the order of their `seq`, and its rows for `link_search`.
    pub fn build(first: Position, texts: &[(Position, String)]) -> (Self, Rows) {
        let buckets = if texts.len() >= ALL_BUCKETS_FROM_LINKS { HASHES } else { FEW_BUCKETS };
        let is_unlisted =
            |bucket: u32, places: &[u16]| bucket >= buckets && places.len() > MAX_LINKS_OF_SHORT_TERM;
        let mut lists = vec![Vec::new(); 2 * buckets as usize];
        for (place, (_, text)) in (0..=u16::MAX).zip(texts) {
            search_terms::of_text(text, |term| {
                let bucket = term.bucket(buckets);
                let places = &mut lists[bucket as usize];
                if !is_unlisted(bucket, places) && places.last() != Some(&place) {
                    places.push(place);
                }
            });
        }

        let mut rows = Rows::default();
        for (bucket, places) in (0..).zip(lists) {
            if is_unlisted(bucket, &places) {
                rows.push(row![first, u64::from(bucket), EVERY_LINK.to_vec()]);
            } else if !places.is_empty() {
                let offsets = places.iter().map(|place| texts[usize::from(*place)].0 - first);
                let links = RoaringTreemap::from_sorted_iter(offsets).expect("the texts are in order");
                rows.push(row![first, u64::from(bucket), encode(links)]);
            }
        }
        (Self { first, buckets }, rows)
    }

    /// Takes links out of the buckets that only their old texts have, and puts them into those that only the new ones have.
    pub async fn reword(self, tx: &mut Tx, links: &[Rewording]) -> Result<()> {
        let mut changes = BTreeMap::<u64, Vec<(u64, bool)>>::new();
        for link in links {
            let old = self.buckets_of(&link.old);
            let new = self.buckets_of(&link.new);
            for bucket in old.symmetric_difference(&new) {
                changes.entry(*bucket).or_default().push((link.seq - self.first, new.contains(bucket)));
            }
        }
        let delete = sql("DELETE FROM link_search WHERE seq = $1 AND bucket IN ($2) RETURNING bucket, links");
        let mut stored = BTreeMap::new();
        for row in tx.fetch(delete.bind(self.first).bind_list(changes.keys().copied())).await? {
            stored.insert(row.count("bucket")?, decode(row.get("links")?)?);
        }

        let mut rows = Rows::default();
        for (bucket, changed) in changes {
            let Candidates::Some(mut links) = stored.remove(&bucket).unwrap_or_else(Candidates::none) else {
                rows.push(row![self.first, bucket, EVERY_LINK.to_vec()]);
                continue;
            };
            for (offset, has_term) in changed {
                if has_term {
                    links.insert(offset);
                } else {
                    links.remove(offset);
                }
            }
            if !links.is_empty() {
                rows.push(row![self.first, bucket, encode(links)]);
            }
        }
        tx.with_rows("INSERT INTO link_search {rows}", rows).await?;
        Ok(())
    }

    fn buckets_of(self, text: &str) -> BTreeSet<u64> {
        let mut buckets = BTreeSet::new();
        search_terms::of_text(text, |term| {
            buckets.insert(term.bucket(self.buckets).into());
        });
        buckets
    }
}

impl Candidates {
    fn none() -> Self {
        Self::Some(RoaringTreemap::new())
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Some(these), Self::Some(those)) => Self::Some(these & those),
            (Self::All, some) | (some, Self::All) => some,
        }
    }
}

/// The last `seq` that the pieces cover. While it is 0, their tables may not exist.
pub(super) async fn searchable_through(read: &mut Tx) -> Result<Position> {
    let rows = read.fetch(sql("SELECT searchable_through FROM links_checkpoint")).await?;
    Ok(rows.first().map_or(Ok(0), |row| row.count(0))?)
}

/// For each of the pieces in turn, the links that may have all these terms.
pub(super) async fn candidates(read: &mut Tx, pieces: &[Piece], terms: &[Term]) -> Result<Vec<Candidates>> {
    let mut found = Vec::new();
    for alike in pieces.chunk_by(|a, b| a.buckets == b.buckets) {
        let buckets = BTreeSet::from_iter(terms.iter().map(|term| u64::from(term.bucket(alike[0].buckets))));
        let select = sql("SELECT seq, links FROM link_search WHERE seq IN ($1) AND bucket IN ($2)")
            .bind_list(alike.iter().map(|piece| piece.first))
            .bind_list(buckets.iter().copied());
        let rows = read.fetch(select).await?;
        let mut bitmaps = BTreeMap::<Position, Vec<&[u8]>>::new();
        for row in &rows {
            bitmaps.entry(row.count("seq")?).or_default().push(row.get("links")?);
        }
        for piece in alike {
            let own = bitmaps.remove(&piece.first).unwrap_or_default();
            // A bucket without links has no row.
            found.push(if own.len() < buckets.len() { Candidates::none() } else { in_all(own)? });
        }
    }
    Ok(found)
}

fn in_all(mut bitmaps: Vec<&[u8]>) -> Result<Candidates> {
    bitmaps.sort_unstable_by_key(|bitmap| bitmap.len());
    let mut common = Candidates::All;
    for bitmap in bitmaps {
        common = common.and(decode(bitmap)?);
        if matches!(&common, Candidates::Some(links) if links.is_empty()) {
            break;
        }
    }
    Ok(common)
}

fn encode(mut links: RoaringTreemap) -> Vec<u8> {
    links.optimize();
    let mut bytes = Vec::with_capacity(links.serialized_size());
    links.serialize_into(&mut bytes).expect("a Vec takes any bytes");
    bytes
}

fn decode(bytes: &[u8]) -> Result<Candidates> {
    if bytes == EVERY_LINK {
        return Ok(Candidates::All);
    }
    let links = RoaringTreemap::deserialize_from(bytes);
    links.map(Candidates::Some).map_err(|_| Error::DamagedRow("the search index cannot be read"))
}
