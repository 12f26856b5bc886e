//! The continuous backup: a chain of numbered segments in a bucket, with a base copy now and then.
//!
//! Each segment names the checksum of the one before, and is written only if its number is free. So the chain has one
//! order, shows any tampering, and lets only one store write to it. docs/backup.md has the whole argument.

mod bucket;
mod chain;
mod error;
mod journal;
mod keeper;
mod location;
mod operator;
mod ownership;
mod promote;
mod replay;
mod restore;
mod segment;
mod shipper;
mod state;
mod upkeep;
mod verify;

use std::{path::PathBuf, time::Duration};

pub use bucket::{Bucket, Traffic};
pub use error::{Error, Result};
pub use keeper::Keeper;
use linkstone_event_store::{EventStore, click_log::ClickLog};
use linkstone_operations::{Key, Sources};
use linkstone_sql::Db;
pub use location::{InvalidLocation, Location};
pub use operator::OperatorWrite;
pub use promote::{Loss, Promotion, promote};
pub use restore::{Download, Origin, download, restore};
#[cfg(feature = "fuzzing")]
pub use segment::rewrite_segment;
pub use verify::{Verified, verify};

/// The `--backup-*` flags.
#[derive(Clone, Debug, PartialEq)]
pub struct BackupSettings {
    pub target: Target,
    pub key: Option<Key>,
    pub wait: Duration,
    pub retention: Duration,
}

/// What `--backup-url` says.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Unset,
    /// `none`: the backup is turned off, even if it cannot be told.
    Off,
    At(Location),
}

/// The store that is backed up, or restored into. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    pub events: EventStore,
    pub clicks: ClickLog,
    pub analytics: Db,
    /// Whether clicks and feeds are on another server than the primary.
    pub has_click_server: bool,
    /// Where a base copy is kept on its way to or from the bucket.
    pub scratch_dir: PathBuf,
}

impl Default for BackupSettings {
    fn default() -> Self {
        Self {
            target: Target::Unset,
            key: None,
            wait: Duration::from_secs(5),
            retention: Duration::from_secs(30 * 24 * 3600),
        }
    }
}

impl Store {
    pub fn sources(&self) -> Sources {
        Sources {
            log: self.events.log.clone(),
            primary: self.primary().clone(),
            clicks: self.clicks.db().clone(),
            analytics: self.analytics.clone(),
        }
    }

    fn primary(&self) -> &Db {
        self.events.db()
    }
}
