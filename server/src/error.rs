//! Why a store could not be opened, or a server could not run.

use std::{io, net::SocketAddr, path::PathBuf};

use linkstone_domain::AliasCase;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Messages name settings by their flags, which is how operators know them.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no store in {0}; name it with --data-dir or --database-url, or make one with `linkstone serve`"
    )]
    NoStore(String),
    #[error("another Linkstone server is using {0}; stop it, or choose another --data-dir")]
    StoreInUse(PathBuf),
    /// The parts of the store do not belong together. Trying again will not help.
    #[error("{0}")]
    Mismatch(String),
    #[error("--replica-url and --analytics-url need --database-url")]
    NeedsPostgres,
    #[error("cannot create the data directory {0}")]
    DataDir(PathBuf, #[source] io::Error),
    /// The text names the flag or the file.
    #[error("{0}")]
    Database(String, #[source] linkstone_sql::Error),
    #[error("--redis-url is not valid")]
    RedisUrl(#[source] linkstone_projector::Error),
    #[error("cannot listen on {0}")]
    Listen(SocketAddr, #[source] io::Error),
    #[error("LINKSTONE_ADMIN_TOKEN must be printable ASCII without spaces")]
    AdminTokenCharacters,
    #[error("cannot make the admin's token in {0}")]
    AdminToken(PathBuf, #[source] linkstone_identity::Error),
    #[error(
        "--alias-case is {0}, but the default domain's first link fixed it as {1}, and a change would alter what aliases \
         mean; leave the flag out, or add a domain with `linkstone domain add HOST --alias-case {0}`",
        wanted.as_str(),
        fixed.as_str()
    )]
    AliasCaseFixed { wanted: AliasCase, fixed: AliasCase },
    #[error("the {0} stopped by itself")]
    TaskEnded(&'static str),
    #[error(transparent)]
    TaskPanicked(tokio::task::JoinError),
    #[error(transparent)]
    BaseHost(#[from] linkstone_domain::HostConflict),
    #[error(transparent)]
    Tls(#[from] linkstone_tls::Error),
    #[error(transparent)]
    Spool(#[from] linkstone_query_redirect::clicks::UnusableSpool),
    #[error(transparent)]
    GeoIp(#[from] linkstone_query_redirect::UnreadableGeoIp),
    #[error(transparent)]
    Languages(#[from] linkstone_query_redirect::UnusableLanguage),
    #[error(transparent)]
    Migration(#[from] linkstone_migrations::Error),
    #[error(transparent)]
    Restore(#[from] linkstone_operations::Error),
    #[error(transparent)]
    Backup(#[from] linkstone_backup::Error),
    #[error(transparent)]
    OpenLog(#[from] linkstone_event_store::OpenError),
    #[error(transparent)]
    Log(#[from] linkstone_event_store::Error),
    #[error(transparent)]
    Directory(#[from] linkstone_identity::Error),
    #[error(transparent)]
    Links(#[from] linkstone_projector::Error),
    #[error(transparent)]
    Analytics(#[from] linkstone_analytics_projector::Error),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Whether a store could not be reached, so that waiting may help. A wrong setting or a mismatch is no outage.
    pub(crate) fn is_outage(&self) -> bool {
        use linkstone_event_store::OpenError;
        match self {
            Self::Database(_, cause)
            | Self::Sql(cause)
            | Self::Migration(linkstone_migrations::Error::Sql(cause))
            | Self::Restore(linkstone_operations::Error::Sql(cause))
            | Self::Backup(linkstone_backup::Error::Sql(cause))
            | Self::Links(linkstone_projector::Error::Sql(cause)) => cause.is_outage(),
            Self::Log(cause)
            | Self::OpenLog(OpenError::Store(cause))
            | Self::Backup(linkstone_backup::Error::Log(cause)) => cause.is_outage(),
            Self::Directory(cause) | Self::AdminToken(_, cause) => cause.is_outage(),
            _ => false,
        }
    }

    /// Whether a database failed or refused, as opposed to being the wrong one.
    pub fn is_database_failure(&self) -> bool {
        matches!(
            self,
            Self::Database(..) | Self::Sql(_) | Self::Migration(linkstone_migrations::Error::Sql(_))
        )
    }

    /// The message with its cause, for a log line.
    pub fn with_cause(&self) -> String {
        std::error::Error::source(self).map_or_else(|| self.to_string(), |cause| format!("{self}: {cause}"))
    }
}
