//! What owners read: the clicks of one link, or of many together.

use std::collections::HashMap;

use linkstone_domain::Time;
use linkstone_sql::{Db, Query, Tx, sql};
use uuid::Uuid;

use crate::{
    Analytics, Bucket, Range, Result, Summary, Zone,
    aggregates::{self, COLUMNS, KEPT_TABLES},
    buckets,
    checkpoint::{ClickCheckpoint, IndexState, SHARDS},
    index_read,
    runs::{self, Unsettled},
    span::Span,
    sums::Sums,
};

/// Bounds the pages of unsettled runs that are in memory at once.
const TOTALS_CHUNK_LINKS: usize = 256;
/// Up to so many links, with up to so many rows, are read from their own rows. That costs the same whatever other links
/// there are, while the index's pages are shared with those.
const FEW_LINKS: usize = 20_000;
const FEW_ROWS: u64 = 30_000;
/// While the index is not complete, more rows than that are read for so many links at a time.
const UNINDEXED_CHUNK_LINKS: usize = 16;

/// A report under way. Links are added in any number of parts, so that none has to hold them all.
pub struct Reporting {
    db: Db,
    sums: Sums,
    /// That of the first part, which is the oldest.
    fresh_as_of: Option<Option<Time>>,
}

impl Reporting {
    /// Returns the clicks that each has in the range. `links` are sorted and distinct, and none was added before.
    pub async fn add_links(&mut self, links: &[Uuid]) -> Result<Vec<u64>> {
        debug_assert!(links.is_sorted_by(|a, b| a < b));
        let mut by_link = vec![0; links.len()];
        // One snapshot, because counts move from runs to hours to days.
        let mut tx =
            if links.len() > 1 { self.db.snapshot_of(SHARDS) } else { self.db.brief_snapshot_of(SHARDS) }
                .await?;
        let checkpoint = ClickCheckpoint::read_in(&mut tx).await?;
        self.fresh_as_of.get_or_insert(checkpoint.fresh_as_of);
        runs::read(&mut tx, links, |link, tally| {
            by_link[link] += self.sums.add(tally, Span::dated(tally.starts_at_ms));
        })
        .await?;
        if self.have_few_rows(&mut tx, links).await? {
            self.add_rows(&mut tx, links, &mut by_link).await?;
        } else if checkpoint.index == IndexState::Complete {
            index_read::add(&mut tx, links, &mut self.sums, &mut by_link).await?;
        } else {
            for (links, by_link) in
                links.chunks(UNINDEXED_CHUNK_LINKS).zip(by_link.chunks_mut(UNINDEXED_CHUNK_LINKS))
            {
                self.add_rows(&mut tx, links, by_link).await?;
            }
        }
        tx.commit().await?;
        Ok(by_link)
    }

    pub fn finish(self) -> Summary {
        self.sums.finish(self.fresh_as_of.flatten())
    }

    async fn have_few_rows(&self, tx: &mut Tx, links: &[Uuid]) -> Result<bool> {
        if !(2..=FEW_LINKS).contains(&links.len()) {
            return Ok(links.len() < 2);
        }
        let [hours, days] = KEPT_TABLES.map(|(table, _)| select("1", table));
        let count = format!("SELECT count(*) FROM ({hours} UNION ALL {days} LIMIT $4) AS found");
        Ok(tx.fetch_one(self.bind(count, links).bind(FEW_ROWS)).await?.count(0)? < FEW_ROWS)
    }

    async fn add_rows(&mut self, tx: &mut Tx, links: &[Uuid], by_link: &mut [u64]) -> Result<()> {
        for (table, span) in KEPT_TABLES {
            let rows = tx.fetch(self.bind(select(COLUMNS, table), links)).await?;
            for tally in aggregates::read(&rows)? {
                if let Ok(link) = links.binary_search(&tally.link) {
                    by_link[link] += self.sums.add(&tally, span(tally.starts_at_ms));
                }
            }
        }
        Ok(())
    }

    fn bind(&self, select: String, links: &[Uuid]) -> Query {
        let reach_ms = self.sums.reach_ms();
        sql(select).bind_list(links.iter().copied()).bind(reach_ms.start).bind(reach_ms.end)
    }
}

fn select(columns: &str, table: &str) -> String {
    format!("SELECT {columns} FROM {table} WHERE link_id IN ($1) AND starts_at >= $2 AND starts_at < $3")
}

impl Analytics {
    /// `with_previous` also counts as many buckets before the range as it has.
    pub async fn start_report(
        &self,
        range: Range,
        bucket: Bucket,
        zone: Zone,
        with_previous: bool,
    ) -> Result<Reporting> {
        let now = self.clock.agreed().await?;
        let edges = buckets::edges(range, bucket, zone, now)?;
        let previous =
            buckets::starts_before(edges[0], if with_previous { edges.len() - 1 } else { 0 }, bucket, zone);
        Ok(Reporting {
            db: self.db.clone(),
            sums: Sums::new(&previous, &edges, zone, now),
            fresh_as_of: None,
        })
    }

    /// Lifetime clicks without bots. A link that has had no visit may be absent.
    pub async fn totals(&self, links: &[Uuid]) -> Result<HashMap<Uuid, u64>> {
        let mut links = links.to_vec();
        links.sort_unstable();
        links.dedup();
        let mut tx = self.db.brief_snapshot_of(SHARDS).await?;
        let select = sql("SELECT link_id, clicks FROM click_totals WHERE link_id IN ($1)");
        let mut totals = HashMap::new();
        for row in tx.fetch(select.bind_list(links.iter().copied())).await? {
            totals.insert(row.get("link_id")?, row.count("clicks")?);
        }
        for links in links.chunks(TOTALS_CHUNK_LINKS) {
            for tally in Unsettled::fetch(&mut tx, links).await?.tallies()? {
                *totals.entry(tally.link).or_default() += tally.clicks;
            }
        }
        tx.commit().await?;
        Ok(totals)
    }
}
