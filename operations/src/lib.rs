//! What operators do to a store: audit a link, verify the read models, back up and restore.
//!
//! All of it streams, in memory that does not grow with the store, and all but the restore works beside a running
//! server.

pub mod archive;
mod audit;
mod backup;
mod encryption;
mod restore;
pub mod tables;
mod verify;

pub use archive::ArchiveError;
pub use audit::{Audit, AuditStep, audit};
pub use backup::{Contents, backup};
pub use encryption::{InvalidKey, Key, Sealed, unseal};
use linkstone_event_store::{LinkLog, shards};
use linkstone_migrations::Schema;
use linkstone_sql::Db;
pub use restore::{Restore, check_archive, ensure_whole, events_in};
pub use verify::{Difference, Model, Observer, VerifiedLinks, verify_clicks, verify_links, verify_redis};

/// Where the things that cannot be derived are kept.
#[derive(Clone)]
pub struct Sources {
    pub log: LinkLog,
    /// Tokens, idempotency records and settings.
    pub primary: Db,
    pub clicks: Db,
    pub analytics: Db,
}

impl Sources {
    fn db(&self, schema: Schema) -> Db {
        match schema {
            Schema::Log | Schema::Links => &self.primary,
            Schema::Clicks => &self.clicks,
            Schema::Analytics => &self.analytics,
        }
        .with_long_timeout()
    }

    /// The tables that have these rows. On Citus a log has two, of which the second takes new rows.
    async fn relations(&self, table: &tables::ArchivedTable) -> Result<Vec<&'static str>> {
        for staged in [shards::IDEMPOTENCY_RECORDS, shards::CLICK_BATCHES] {
            if staged.group.name == table.name && self.db(table.schema).check_sharded(staged.group).await? {
                return Ok(vec![staged.sharded, staged.recent]);
            }
        }
        Ok(vec![table.relation()])
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the domain {0} was never added; see `linkstone domain list`")]
    UnknownDomain(linkstone_domain::Host),
    #[error(
        "the store is not empty (it has {0}), and was left untouched; restore into a new data directory or database"
    )]
    NotEmpty(&'static str),
    #[error("another restore into this store is running")]
    RestoreRunning,
    #[error(
        "a restore into this store has not finished; run `linkstone restore` with the same archive to finish it, or \
         start again in a new data directory or database"
    )]
    RestoreUnfinished,
    #[error("cannot write the archive: {0}")]
    Write(std::io::Error),
    #[error("cannot make a scratch directory (--data-dir chooses where): {0}")]
    Scratch(std::io::Error),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Log(#[from] linkstone_event_store::Error),
    #[error(transparent)]
    Links(#[from] linkstone_projector::Error),
    #[error(transparent)]
    Clicks(#[from] linkstone_analytics_projector::Error),
    #[error(transparent)]
    Migration(#[from] linkstone_migrations::Error),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
}
