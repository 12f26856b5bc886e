//! The sources of truth: the link log, the click log, idempotency records and leases.
//!
//! Everything else in Linkstone is derived from what is kept here, and can be thrown away.

pub mod backup;
pub mod click_log;
mod clock;
mod coalesced;
pub mod consumer;
mod enforcement;
mod findings;
mod leases;
mod link_log;
mod settings;
pub mod shards;
mod signing_keys;

pub use clock::Clock;
pub use coalesced::Coalesced;
pub use enforcement::Enforcement;
pub use findings::{Finding, Findings};
pub use leases::{Eviction, Lease, Leases};
#[cfg(feature = "fuzzing")]
pub use link_log::rewrite_event;
pub use link_log::{
    Append, Appended, Change, Changes, Claim, DOMAINS_STREAM, DomainChange, Histories, HistoriesById,
    History, LinkLog, LocalCommits, Mark, OpenError, OtherHosts, Page, Position, Recorded, StoredEvent,
};
pub use link_log::{VisitOutcome, VisitRequest, file_ref};
use linkstone_sql::Db;
pub use settings::{AliasLocks, Epoch, Settings};
pub use signing_keys::{PublicKey, SigningKeys};

/// Held by every change to people, teams, owners' settings and signing keys.
pub const DIRECTORY_LOCK: &str = "directory";

/// The link side of the store, on the primary. Cheap to clone.
#[derive(Clone)]
pub struct EventStore {
    pub log: LinkLog,
    pub leases: Leases,
    pub settings: Settings,
    pub findings: Findings,
    pub signing_keys: SigningKeys,
    pub clock: Clock,
    pub backup: backup::BackupGate,
    db: Db,
}

impl EventStore {
    /// A store on a database that has the `Log` schema, with its streams there too or in EventStoreDB.
    pub async fn open(db: Db, event_store_url: Option<&str>) -> Result<Self, OpenError> {
        let clock = Clock::new(db.clone());
        let backup = backup::BackupGate::default();
        Ok(Self {
            log: LinkLog::open(db.clone(), event_store_url).await?,
            leases: Leases::new(db.clone(), clock.clone()),
            settings: Settings::new(db.clone()),
            findings: Findings::new(db.clone()),
            signing_keys: SigningKeys::new(db.clone(), clock.clone(), backup.clone()),
            clock,
            backup,
            db,
        })
    }

    /// The primary, for other sources of truth that live beside the log.
    pub fn db(&self) -> &Db {
        &self.db
    }

    /// [`Clock::settled`], resumed from the time that [`Settings::set_settled_time`] last stored.
    pub async fn settled_time(&self) -> Result<linkstone_domain::Time> {
        let last_seen = if self.clock.has_resumed() { None } else { self.settings.settled_time().await? };
        self.clock.settled(last_seen).await
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A write that ends in this error may have committed.
    #[error("{0}")]
    Unavailable(std::sync::Arc<dyn std::error::Error + Send + Sync>),
    #[error("the log no longer has the event at position {0}: it was restored, or failed over with loss")]
    Rewound(Position),
    #[error("event {position} of stream {stream} cannot be applied: {cause}")]
    BadEvent { position: Position, stream: String, cause: String },
    /// Nothing was written.
    #[error(
        "the redirect node {0} runs an older release, which does not understand this; upgrade or stop it, or if it is \
         dead, run `linkstone node evict`"
    )]
    OldNode(String),
    /// Nothing was written.
    #[error(transparent)]
    HostConflict(#[from] linkstone_domain::HostConflict),
    #[error(transparent)]
    Backup(#[from] backup::Unacknowledged),
}

/// A back end that may answer later, as opposed to one that refuses.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Away(String);

impl Error {
    /// Whether a store could not be reached, so that waiting may help.
    pub fn is_outage(&self) -> bool {
        let Self::Unavailable(cause) = self else { return false };
        cause.is::<Away>() || cause.downcast_ref().is_some_and(linkstone_sql::Error::is_outage)
    }

    fn unavailable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Unavailable(cause.into().into())
    }
}

impl From<linkstone_sql::Error> for Error {
    fn from(error: linkstone_sql::Error) -> Self {
        Self::unavailable(error)
    }
}
