//! Clicks into aggregates, and the readers of those.
//!
//! The [`ClickProjector`] folds the click log in memory. It commits the counts together with its position and the ids it has
//! applied, so a click counts once however often it is delivered. [`Analytics`] reads the result, and is the
//! operator's handle on it.

mod aggregates;
mod buckets;
mod checkpoint;
mod dead_letters;
mod distribute;
mod fold;
mod index_fill;
mod index_page;
mod index_read;
mod index_write;
mod intake;
mod leader;
mod projector;
mod rebuild;
mod report;
mod retention;
mod retry;
mod run_page;
mod runs;
mod span;
mod stats;
mod status;
mod sums;
mod tally;
mod verify;
mod zone;

pub use buckets::{Bound, Bucket, InvalidRange, Range};
pub use checkpoint::SHARDS as AGGREGATE_SHARDS;
pub use dead_letters::DeadLetter;
use linkstone_event_store::{Clock, click_log::UnreadableBatch};
use linkstone_sql::{Db, Tx};
pub use projector::ClickProjector;
pub use rebuild::RecountProgress;
pub use report::Reporting;
pub use retention::Retention;
pub use stats::ProjectorStats;
pub use status::ClicksStatus;
pub use sums::{BucketCount, Report, Summary};
pub use verify::Miscount;
pub use zone::{UnknownZone, Zone, ZoneOffset};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;

/// The click aggregates. Cheap to clone.
#[derive(Clone)]
pub struct Analytics {
    db: Db,
    clock: Clock,
}

impl Analytics {
    pub fn new(db: Db) -> Self {
        Self { clock: Clock::new(db.clone()), db }
    }

    /// Puts the hours that end by `time` beyond the reach of a rebuild, for when their raw clicks are gone.
    pub async fn keep_hours_before(&self, time: linkstone_domain::Time) -> Result<()> {
        let (tx, mut checkpoint) = checkpoint::ClickCheckpoint::lock(&self.db).await?;
        checkpoint.horizon_ms = checkpoint.horizon_ms.max(floor(time.timestamp_millis(), HOUR_MS));
        checkpoint.commit(tx).await
    }

    /// Keeps the aggregates, their checkpoint and the horizon as they are until the result is dropped.
    pub async fn hold_still(&self) -> Result<Tx> {
        Ok(checkpoint::ClickCheckpoint::lock(&self.db.with_long_timeout()).await?.0)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The caller's mistake, from the start of a report only.
    #[error(transparent)]
    Range(#[from] InvalidRange),
    #[error("a rebuild of the clicks projection is running; try again when it has finished")]
    Rebuilding,
    #[error("another process has taken over the clicks projection")]
    Deposed,
    #[error("there is no dead letter at position {0}")]
    NoDeadLetter(u64),
    #[error("the click batch at position {position} still cannot be applied: {cause}")]
    StillUnreadable { position: u64, cause: UnreadableBatch },
    #[error(
        "the click batch at position {position} was counted before but cannot be read now ({cause}); it is now a dead \
         letter, and a second rebuild will go on without its {clicks} clicks"
    )]
    WouldLoseClicks { position: u64, clicks: u64, cause: UnreadableBatch },
    #[error(
        "the click batch at position {position} is readable again, but {clicks} of its clicks were counted once and are \
         older than the raw clicks that are kept, so nothing can tell whether a rebuild has left them out since; they \
         were not added, and `linkstone dead-letter discard {position}` removes the letter"
    )]
    TooOldToRecount { position: u64, clicks: u64 },
    #[error(
        "some click counts are stored in format {0}, which this release does not know; upgrade this process"
    )]
    RunPageFormat(u8),
    #[error(
        "a page of the report index is damaged or from a newer release; run `linkstone projection rebuild clicks`"
    )]
    DamagedIndex,
    #[error(transparent)]
    Clock(#[from] linkstone_event_store::Error),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn floor(time_ms: i64, unit_ms: i64) -> i64 {
    time_ms - time_ms.rem_euclid(unit_ms)
}
