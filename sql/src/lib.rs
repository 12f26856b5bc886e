//! One small interface over SQLite and PostgreSQL, so that logic is written once and only SQL text differs.
//!
//! Both schemas use four column types: 64-bit integers (also for flags, and for times as Unix milliseconds), text,
//! bytes and UUIDs. Statements number their parameters `$1`, `$2`. Every call crosses a thread or a network,
//! so lists ([`Query::bind_list`]) and many rows ([`Rows`]) travel in one statement.
//!
//! Whatever calls a driver returns a boxed future. An `async fn` is compiled anew in each crate that awaits it, and the
//! drivers' are large enough to double the binary and its build time.

mod byte_limit;
mod connection;
mod db;
mod dialect;
mod files;
mod hold;
mod outage;
mod postgres;
mod query;
mod row;
mod rows;
mod shards;
mod sqlite;
mod table_locks;
mod transaction;
mod upkeep;
mod value;

pub use byte_limit::ByteLimit;
pub use db::Db;
pub use dialect::Dialect;
pub use hold::Hold;
pub use query::{Query, sql};
pub use row::{Column, Row};
pub use rows::Rows;
use rusqlite::ffi;
pub use shards::{ShardGroup, ShardKey, ShardRows};
pub use sqlite::{Durability, Tuning};
pub use table_locks::{LOCK_ATTEMPTS, LOCK_PAUSE, LOCK_TIMEOUT};
pub use transaction::Tx;
pub use value::Value;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Driver(sqlx::Error),
    #[error("SQLite: {0}")]
    Sqlite(rusqlite::Error),
    #[error("the database cannot be reached, or all its connections are busy")]
    Unreachable,
    #[error("the database did not answer within {0:?}")]
    TimedOut(std::time::Duration),
    /// Never quotes the URL, which may hold a password.
    #[error("the database URL is not valid: {0}")]
    Url(String),
    #[error("cannot lock {0}: {1}")]
    LockFile(std::path::PathBuf, std::io::Error),
    #[error("some shards are unavailable: {0}")]
    Shards(&'static str),
}

impl Error {
    /// For the keys in [`ShardRows::unreachable`].
    pub const DEAD_WORKER: Self = Self::Shards("their worker does not answer");

    /// Whether PostgreSQL knows no table of a name in the statement. The transaction has then not committed.
    pub fn is_missing_table(&self) -> bool {
        matches!(self, Self::Driver(sqlx::Error::Database(cause)) if cause.code().as_deref() == Some("42P01"))
    }

    /// Whether a unique index refused a row. The transaction is then certain not to have committed.
    pub fn is_duplicate(&self) -> bool {
        match self {
            Self::Driver(sqlx::Error::Database(cause)) => cause.is_unique_violation(),
            Self::Sqlite(cause) => matches!(
                cause.sqlite_extended_error_code(),
                Some(ffi::SQLITE_CONSTRAINT_UNIQUE | ffi::SQLITE_CONSTRAINT_PRIMARYKEY)
            ),
            _ => false,
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => Self::Unreachable,
            other => Self::Driver(other),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

#[cfg(test)]
mod tests;
