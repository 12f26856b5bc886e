//! Clicks into facts, and the reports on those.
//!
//! The [`ClickProjector`] reads the click log. It commits the facts together with its position and the ids it has
//! applied, so a click counts once however often it is delivered. [`Analytics`] reads the result, and is the
//! operator's handle on it.

mod checkpoint;
mod conversion;
mod counts;
mod dead_letters;
mod distribute;
mod facts;
mod intake;
mod leader;
mod merging;
mod projector;
mod rebuild;
mod report;
mod retention;
mod retry;
mod stats;
mod status;
mod verify;

pub use checkpoint::SHARDS as AGGREGATE_SHARDS;
pub use dead_letters::DeadLetter;
pub use facts::fact::{Fact, Facts};
use linkstone_event_store::{Clock, click_log::UnreadableBatch};
use linkstone_sql::{Db, Tx};
use parquet::errors::ParquetError;
pub use projector::ClickProjector;
pub use rebuild::RecountProgress;
pub use report::{
    buckets::{Bound, Bucket, InvalidRange, Range},
    filter::{Condition, Filter},
    reporting::{FactReader, Question, Reporting},
    sums::{BucketCount, Report},
    zone::{UnknownZone, Zone, ZoneOffset},
};
pub use retention::Retention;
pub use stats::ProjectorStats;
pub use status::ClicksStatus;
pub use verify::Miscount;
#[cfg(feature = "fuzzing")]
pub use {
    conversion::run_page::tallies,
    facts::segment::{SegmentFile, SegmentReader, encode_all},
};

const HOUR_MS: i64 = 3_600_000;
const DAY_MS: i64 = 24 * HOUR_MS;

/// The counted clicks. Cheap to clone.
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
        "a segment of clicks cannot be read ({0}); `linkstone projection rebuild clicks` replaces it, as far as its raw clicks are still kept"
    )]
    DamagedSegment(#[from] ParquetError),
    #[error("a segment of clicks has a dimension that this release does not know; upgrade this process")]
    NewerSegment,
    #[error(transparent)]
    Clock(#[from] linkstone_event_store::Error),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn floor(time_ms: i64, unit_ms: i64) -> i64 {
    time_ms - time_ms.rem_euclid(unit_ms)
}

/// Starts work on segments at once. It can take tens of milliseconds, so it leaves the runtime's threads to requests.
fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> {
    let task = tokio::task::spawn_blocking(work);
    async {
        match task.await {
            Ok(result) => result,
            // The Parquet reader panics on some files that are wrong under a right checksum.
            Err(error) if error.is_panic() => Err(ParquetError::General(error.to_string()).into()),
            // The runtime is shutting down, and will drop this task.
            Err(_) => std::future::pending().await,
        }
    }
}
