//! How far the collector and the webhooks trail.

use std::time::Duration;

use linkstone_sql::sql;

use crate::{Feeds, Result, checkpoint::Checkpoint};

#[derive(Clone, Debug, Default)]
pub struct FeedsStatus {
    pub feeds: u64,
    /// Those whose last attempt to deliver failed.
    pub failing_webhooks: u64,
    /// The age of the oldest event or batch of clicks that has not been collected.
    pub lag: Duration,
}

impl Feeds {
    pub async fn status(&self) -> Result<FeedsStatus> {
        let Some(checkpoint) = Checkpoint::read(&self.db).await? else { return Ok(FeedsStatus::default()) };
        let counts = "SELECT count(*) AS feeds, count(*) FILTER (WHERE failures > 0) AS failing FROM feeds WHERE deleted = 0";
        let counts = self.db.fetch_one(sql(counts)).await?;
        let oldest_event = match self.store.log.read(checkpoint.event_mark, 1).await {
            // Until the collector has found its place again, all that can be said is when it last had one.
            Err(linkstone_event_store::Error::Rewound(_)) => {
                self.db.fetch_one(sql("SELECT max(at) FROM feed_marks")).await?.optional_time(0)?
            }
            page => page?.events.first().map(|event| event.at),
        };
        let now = self.store.clock.now().await?;
        let event_age = oldest_event.and_then(|at| (now - at).to_std().ok()).unwrap_or_default();
        Ok(FeedsStatus {
            feeds: counts.count("feeds")?,
            failing_webhooks: counts.count("failing")?,
            lag: event_age.max(self.clicks.backlog(checkpoint.click_position).await?.age),
        })
    }
}
