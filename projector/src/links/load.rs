//! Fills the generation that a rebuild has started.

use futures_util::future::try_join_all;
use linkstone_sql::Hold;
use tokio::sync::Mutex;

use super::{LinkRow, NEXT, SHARDS, row::Replacement, tables, tallies::Tallies};
use crate::{Links, Result};

/// So many positions in a row go to one lane, so that neighbours stay neighbours on disk.
const LANE_STRETCH: u64 = 1024;

/// Rows in groups that can be written at the same time. A link's lane follows from its `seq`, so its rows stay in order.
pub(crate) struct Lanes(Vec<Vec<Replacement>>);

impl Lanes {
    pub fn new(pages: Vec<Vec<LinkRow>>, count: usize) -> Self {
        let mut lanes = Vec::from_iter((0..count).map(|_| Vec::new()));
        for page in pages {
            for (lane, replacements) in lanes.iter_mut().enumerate() {
                let is_own = |row: &&LinkRow| (row.seq / LANE_STRETCH) as usize % count == lane;
                replacements.push(Replacement::new(page.iter().filter(is_own)));
            }
        }
        Self(lanes)
    }
}

impl Links {
    /// How many lanes a rebuild writes. On Citus each write waits for the one before.
    pub(crate) fn lane_count(&self) -> usize {
        if self.is_sharded() { 1 } else { self.rebuild_connections() }
    }

    /// Each lane commits by itself. If one fails, so does the rebuild, and the next one starts anew.
    pub(crate) async fn load(&self, hold: &mut Hold, lanes: Lanes) -> Result<()> {
        let hold = Mutex::new(hold);
        try_join_all(lanes.0.into_iter().map(|pages| self.load_lane(&hold, pages))).await.map(drop)
    }

    async fn load_lane(&self, hold: &Mutex<&mut Hold>, pages: Vec<Replacement>) -> Result<()> {
        let mut tx = self.db.with_long_timeout().begin().await?;
        tx.write_to(SHARDS).await?;
        let mut tallies = Tallies::default();
        for rows in pages {
            tallies.merge(rows.write(&mut tx, NEXT).await?);
        }
        tallies.write(&mut tx, NEXT).await?;
        tables::commit_if_held(tx, *hold.lock().await).await
    }
}
