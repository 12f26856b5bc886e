//! Why the backup cannot go on, or cannot be read.

use std::io;

use linkstone_domain::Time;
use linkstone_operations::ArchiveError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the backup's storage failed: {0}")]
    Bucket(#[from] object_store::Error),
    #[error("the backup cannot be kept there, since the storage {0}")]
    Unfit(&'static str),
    #[error(
        "a backup in a bucket must be encrypted; put a key from `linkstone keygen` in LINKSTONE_BACKUP_KEY"
    )]
    NeedsKey,
    #[error(
        "the backup's object {0} is not encrypted, though there is a key; to begin with encryption, name a new, empty place"
    )]
    NotEncrypted(String),
    #[error("cannot read the backup's object {0}: {1}")]
    Object(String, ArchiveError),
    #[error("the backup lacks {0}")]
    Missing(String),
    #[error(
        "the backup's segment {0} is not the one that belongs there: it was replaced, or moved from elsewhere"
    )]
    OutOfPlace(u64),
    #[error("{1}. It is sound up to {time}, and `--at {time}` restores that much", time = .0.to_rfc3339_opts(chrono::SecondsFormat::Millis, true))]
    DamagedAfter(Time, Box<Error>),
    #[error("there is no backup at {0}")]
    NoBackup(String),
    #[error("the backup is not whole: its base copy is missing, or was never finished")]
    NotWhole,
    #[error("the backup does not reach back to {0}")]
    TooEarly(Time),
    #[error(
        "{0} has the backup of another store. To get that store back, run `linkstone restore {0}` with a new data \
         directory or database. To back this one up, name an empty place"
    )]
    Foreign(String),
    #[error(
        "a restored store has been promoted and has taken the backup over, so this one is out of date and takes no \
         commands; stop its servers"
    )]
    TakenOver,
    #[error(
        "two servers write to one backup: a copy of this store has been started with the same --backup-url, so this \
         one takes no commands. Stop the one that is wrong, and restart the other"
    )]
    Rival,
    #[error(
        "the store and its backup disagree about {0}. To keep the backup's history, restore it into a new data \
         directory or database. To keep the store's, name an empty place for a new backup"
    )]
    Diverged(String),
    /// What one of the three before has left in the store.
    #[error("{0}")]
    Stopped(String),
    #[error("the store no longer has its backup at this --backup-url")]
    Detached,
    #[error("other processes keep writing the segment that this one was about to")]
    Contended,
    #[error(
        "this store has a backup at {0}, and no running server keeps it, so nothing was changed; start the server, or \
         give this command --backup-url"
    )]
    Unattended(String),
    #[error(
        "--backup-url is not set, but this store has a backup at {0}, which cannot be told that it will fall behind \
         ({1}). Set the flag again, or turn the backup off with --backup-url none"
    )]
    CannotLeave(String, Box<Error>),
    #[error("the store is not in recovery, so there is nothing to promote")]
    NotInRecovery,
    #[error(
        "the store cannot show that it has every write, because {0}. If the old store took none that this one lacks, \
         run `linkstone promote --nothing-lost`. If it may have, run `linkstone promote --after-loss`, which revokes \
         all tokens, uses up limited links and lets only admins choose aliases"
    )]
    MayHaveLost(&'static str),
    #[error(
        "the store was restored from {0}, and can take over only that backup; unset --backup-url, or name it"
    )]
    OtherOrigin(String),
    #[error("cannot use a scratch file (--data-dir chooses where): {0}")]
    Scratch(#[from] io::Error),
    #[error(transparent)]
    Location(#[from] crate::InvalidLocation),
    #[error(transparent)]
    Unacknowledged(#[from] linkstone_event_store::backup::Unacknowledged),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Operation(#[from] linkstone_operations::Error),
    #[error(transparent)]
    Identity(#[from] linkstone_identity::Error),
    #[error(transparent)]
    Log(#[from] linkstone_event_store::Error),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
    #[error(transparent)]
    Panicked(#[from] tokio::task::JoinError),
}

impl Error {
    /// Whether the store must take no more commands, since they could contradict what the backup has.
    pub(crate) fn stops_the_store(&self) -> bool {
        matches!(self, Self::TakenOver | Self::Rival | Self::Diverged(_))
    }

    /// Whether a server that meets it at its start has been set up wrongly. After any other error it redirects, and
    /// keeps trying.
    pub(crate) fn is_misconfiguration(&self) -> bool {
        let is_of_the_key = matches!(self, Self::Object(_, ArchiveError::NeedsKey | ArchiveError::WrongKey));
        is_of_the_key
            || self.stops_the_store()
            || matches!(self, Self::Unfit(_) | Self::NotEncrypted(_) | Self::Foreign(_))
    }

    /// Whether an object is gone or spoilt, as opposed to out of reach.
    pub(crate) fn is_damage(&self) -> bool {
        let is_spoilt = matches!(
            self,
            Self::Object(_, ArchiveError::Cut | ArchiveError::Damaged(_) | ArchiveError::Foreign)
        );
        is_spoilt || matches!(self, Self::Missing(_) | Self::OutOfPlace(_) | Self::NotEncrypted(_))
    }
}
