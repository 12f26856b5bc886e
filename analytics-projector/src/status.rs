use linkstone_domain::Time;
use linkstone_event_store::click_log::ClickLog;
use linkstone_sql::sql;
use serde::Serialize;

use crate::{Analytics, Result, checkpoint::ClickCheckpoint, rebuild};

/// The state of the clicks projection, read from the stores, so it is the same from any process.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClicksStatus {
    /// The last batch counted. Positions rise, in steps of any size.
    pub position: u64,
    pub lag_batches: u64,
    pub lag_clicks: u64,
    /// How long the oldest batch not yet counted has been waiting.
    pub lag_seconds: f64,
    pub generation: u64,
    pub rebuilding: bool,
    pub fresh_as_of: Option<Time>,
    /// A rebuild replaces the hours from here on.
    pub horizon: Time,
    /// Large flushes that reports include, but the SQL views and the lifetime totals do not yet.
    pub unsettled_flushes: u64,
    pub dead_letters: u64,
    /// Clicks that redirect nodes have reported as lost, ever.
    pub dropped_clicks: u64,
    pub last_error: Option<String>,
}

impl Analytics {
    pub async fn status(&self, log: &ClickLog) -> Result<ClicksStatus> {
        let checkpoint = ClickCheckpoint::read(&self.db).await?;
        let backlog = log.backlog(checkpoint.position).await?;
        let counts = "SELECT (SELECT count(*) FROM click_layers WHERE state = 'unsettled') AS unsettled,
            (SELECT count(*) FROM click_dead_letters WHERE discarded = 0) AS dead_letters";
        let counts = self.db.fetch_one(sql(counts)).await?;
        Ok(ClicksStatus {
            position: checkpoint.position,
            lag_batches: backlog.batches,
            lag_clicks: backlog.clicks,
            lag_seconds: backlog.age.as_secs_f64(),
            generation: checkpoint.generation,
            rebuilding: rebuild::is_running(&self.db, &checkpoint).await?,
            fresh_as_of: checkpoint.fresh_as_of,
            horizon: Time::from_timestamp_millis(checkpoint.horizon_ms).unwrap_or_default(),
            unsettled_flushes: counts.count("unsettled")?,
            dead_letters: counts.count("dead_letters")?,
            dropped_clicks: log.dropped().await?,
            last_error: checkpoint.last_error,
        })
    }
}
