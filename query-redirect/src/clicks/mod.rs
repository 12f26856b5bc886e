//! From a redirect to the click log, without making a visitor wait.
//!
//! ```text
//! Recorder ─► buffers ─► Sealer ─► queue ─► Shipper ─► click log
//!                                              └─► spool ─┘
//! ```
//!
//! Every stage is bounded. A click that finds its stage full is dropped and counted.

mod batcher;
mod keys;
mod missing;
mod recorder;
mod sealer;
mod shipper;
mod spool;
mod visits;

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

pub use batcher::Batcher;
use linkstone_event_store::click_log::ClickLog;
pub use recorder::Recorder;
use uuid::Uuid;

use crate::{clock::NodeClock, visitors::Visitors};

pub struct ClickSettings {
    /// New for each run of a process.
    pub producer: Uuid,
    /// Several nodes may share it.
    pub spool_dir: PathBuf,
    /// How long analytics waits for this producer once it has fallen silent.
    pub max_stale: Duration,
    /// Without it no key is made, and no click has a hash.
    pub count_visitors: bool,
}

/// Counts since the process started, but for `spooled_bytes`.
#[derive(Debug, Default)]
pub struct ClickStats {
    /// Clicks that the click log has taken, those from other runs' spools included.
    pub delivered: AtomicU64,
    /// Clicks lost to a full buffer, or to a spool that is full, damaged or cannot be written.
    pub dropped: AtomicU64,
    pub failed_appends: AtomicU64,
    /// The size of this run's spool now.
    pub spooled_bytes: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the click spool in {0}: {1}")]
pub struct UnusableSpool(PathBuf, std::io::Error);

#[cfg(feature = "fuzzing")]
pub fn read_spool_file(bytes: &[u8]) -> Vec<linkstone_event_store::click_log::EncodedBatch> {
    spool::parse(bytes).batches
}

/// Makes both ends of the pipeline. Clicks leave the recorder only while [`Batcher::run`] runs.
pub fn pipeline(
    settings: ClickSettings,
    log: ClickLog,
    visitors: Arc<Visitors>,
    clock: Arc<NodeClock>,
) -> Result<(Recorder, Batcher), UnusableSpool> {
    let ClickSettings { producer, spool_dir, max_stale, count_visitors } = settings;
    let spool =
        spool::Spool::create(&spool_dir, producer).map_err(|cause| UnusableSpool(spool_dir, cause))?;
    let stats = Arc::<ClickStats>::default();
    let geoip = visitors.geoip.clone();
    let recorder = Recorder::new(visitors, count_visitors, stats.clone());
    let keys = count_visitors.then(keys::Keys::default);
    let batcher = Batcher {
        sealer: sealer::Sealer::new(producer, recorder.clone(), geoip, keys.clone()),
        shipper: shipper::Shipper::new(log.clone(), spool, max_stale, stats),
        keys,
        log,
        clock,
    };
    Ok((recorder, batcher))
}
