//! One process checks at a time, since only then is the pace of requests to a host kept across a fleet.

use std::time::Duration;

use linkstone_event_store::consumer::{Election, Lead};
use linkstone_sql::{Db, sql};
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::Result;

const BEAT_EVERY: Duration = Duration::from_secs(3);
/// A leader that cannot beat stops within twice [`BEAT_EVERY`], which is well before this.
const TAKEOVER_AFTER: Duration = Duration::from_secs(10);

pub struct Leader {
    db: Db,
    process: String,
    election: Election,
}

impl Leader {
    pub fn new(db: Db) -> Self {
        Self { db, process: Uuid::new_v4().to_string(), election: Election::new(TAKEOVER_AFTER) }
    }

    pub async fn try_to_lead(&mut self) -> Result<bool> {
        let row = self.db.fetch_one(sql("SELECT process, beats FROM check_leader")).await?;
        let process: &str = row.get("process")?;
        let beats = row.count("beats")?;
        let is_vacant = process.is_empty() || process == self.process;
        if !self.election.may_take_over(Lead { progress: beats, is_vacant }) {
            return Ok(false);
        }
        let take = sql("UPDATE check_leader SET process = $1, beats = beats + 1 WHERE beats = $2");
        Ok(self.db.execute(take.bind(self.process.as_str()).bind(beats)).await? > 0)
    }

    /// Returns as soon as this process may have lost the lead.
    pub async fn keep_leading(&self) -> Result<()> {
        loop {
            sleep(BEAT_EVERY).await;
            let beat = sql("UPDATE check_leader SET beats = beats + 1 WHERE process = $1");
            let Ok(changed) = timeout(BEAT_EVERY, self.db.execute(beat.bind(self.process.as_str()))).await
            else {
                return Ok(());
            };
            if changed? == 0 {
                return Ok(());
            }
        }
    }
}
