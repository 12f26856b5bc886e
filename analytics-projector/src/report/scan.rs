//! Finds the segments that may hold facts of some links in some time, and reads them a page at a time.

use std::{ops::Range, sync::Arc};

use linkstone_domain::Time;
use linkstone_sql::{Db, Tx};
use uuid::Uuid;

use crate::{
    Result,
    checkpoint::{ClickCheckpoint, SHARDS},
    conversion::Unconverted,
    facts::{
        fact::period_of,
        layers::{self, PAGE_SEGMENTS},
        segment::SegmentFile,
    },
};

pub struct Scan {
    /// One snapshot, because merges move facts from one segment to another.
    tx: Tx,
    pub fresh_as_of: Option<Time>,
    pub unconverted: Unconverted,
    /// Sorted and distinct.
    pub links: Arc<[Uuid]>,
    reach_ms: Range<i64>,
    /// Those still to be looked through. The last is the present one.
    layers: Vec<u64>,
    /// How far that has been looked through, if it has been begun.
    after: Option<(Uuid, u64)>,
    /// Segments that have been found and not yet read.
    found: Vec<u64>,
}

impl Scan {
    pub async fn start(db: &Db, links: &[Uuid], reach_ms: Range<i64>) -> Result<Self> {
        debug_assert!(links.is_sorted_by(|a, b| a < b));
        // On Citus the segments are on the coordinator, so a report needs the workers only for unconverted rows.
        let mut tx = db.snapshot().await?;
        let mut unconverted = Unconverted::start(&mut tx, reach_ms.clone()).await?;
        if !unconverted.read.is_done() {
            tx.commit().await?;
            tx = db.snapshot_of(SHARDS).await?;
            unconverted = Unconverted::start(&mut tx, reach_ms.clone()).await?;
        }
        let fresh_as_of = ClickCheckpoint::read_in(&mut tx).await?.fresh_as_of;
        let periods = period_of(reach_ms.start)..=period_of(reach_ms.end);
        let live = layers::live(&mut tx).await?;
        let layers =
            live.iter().filter(|layer| periods.contains(&layer.period)).map(|layer| layer.id).collect();
        Ok(Self {
            tx,
            fresh_as_of,
            unconverted,
            links: links.into(),
            reach_ms,
            layers,
            after: None,
            found: Vec::new(),
        })
    }

    pub async fn next_page(&mut self) -> Result<Option<Vec<SegmentFile>>> {
        while self.found.len() < PAGE_SEGMENTS
            && let Some(&layer) = self.layers.last()
        {
            self.after = self.look_further(layer).await?;
            if self.after.is_none() {
                self.layers.pop();
            }
        }
        if self.found.is_empty() {
            let segments = self.unconverted.next_page(&mut self.tx, &self.links).await?;
            return Ok(segments.map(|segments| segments.into_iter().map(|segment| segment.file).collect()));
        }
        let ids: Vec<u64> = self.found.drain(..self.found.len().min(PAGE_SEGMENTS)).collect();
        Ok(Some(layers::files(&mut self.tx, &ids).await?.into_iter().map(|(_, file)| file).collect()))
    }

    pub async fn end(self) -> Result<()> {
        Ok(self.tx.commit().await?)
    }

    /// Returns where to go on in this layer, which is past any stretch that has none of the links.
    async fn look_further(&mut self, layer: u64) -> Result<Option<(Uuid, u64)>> {
        let Some(&first_link) = self.links.first() else { return Ok(None) };
        let after = self.after.unwrap_or((first_link, 0));
        let entries = layers::entries(&mut self.tx, layer, after, PAGE_SEGMENTS).await?;
        let wanted_from =
            |from: Uuid| self.links.get(self.links.partition_point(|link| *link < from)).copied();
        for entry in &entries {
            let has_links = wanted_from(entry.first_link).is_some_and(|link| link <= entry.last_link);
            if has_links && entry.last_at_ms >= self.reach_ms.start && entry.first_at_ms < self.reach_ms.end {
                self.found.push(entry.id);
            }
        }
        let Some(last) = entries.get(PAGE_SEGMENTS - 1) else { return Ok(None) };
        Ok(wanted_from(last.last_link).map(|link| (link, if link == last.last_link { last.id } else { 0 })))
    }
}
