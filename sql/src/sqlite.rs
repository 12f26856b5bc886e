//! The connections to a SQLite file.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tokio::sync::{Mutex, Notify};

use crate::{Result, files};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
/// Opened on demand. Owners' queries may use half of them.
pub(crate) const READERS: u32 = 8;

/// An update or upsert of many rows keeps a copy of each page that it changes. Short transactions keep those in memory,
/// which saves a write for each; long ones, whose copies and sorts grow with the store, use files.
pub(crate) const SCRATCH_IN_MEMORY: &str = "PRAGMA temp_store = MEMORY";
pub(crate) const SCRATCH_IN_FILES: &str = "PRAGMA temp_store = FILE";

/// What a power cut may do to a SQLite file. Neither choice lets it be corrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Nothing: each commit is synced.
    Full,
    /// Undo the last commits. For data that is derived.
    Relaxed,
}

/// How a SQLite file is written. None of it changes what the file means.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// Counts only for a new file.
    pub page_bytes: u32,
    /// The writer's cache, which should hold the pages that one transaction changes.
    pub cache_mb: u32,
    /// The write-ahead log is folded into the file at this size. A page that many commits touch is folded once.
    pub checkpoint_mb: u32,
}

impl Tuning {
    pub const USUAL: Self = Self { page_bytes: 4096, cache_mb: 4, checkpoint_mb: 32 };
}

pub(crate) struct SqlitePools {
    pub path: PathBuf,
    /// One connection, so that transactions of this process queue fairly instead of spinning on SQLite's lock.
    pub writer: SqlitePool,
    pub readers: SqlitePool,
    /// Signalled whenever the writer is taken.
    pub written: Notify,
    pub checkpoint_bytes: u64,
    /// SQLite refuses a second checkpoint at once, without waiting for the first. Take this before the writer.
    pub checkpointing: Mutex<()>,
}

impl SqlitePools {
    /// SQLite shares the index of a write-ahead log through a file, which a full disk has no room for. With this VFS the
    /// index stays in memory, and in return no other process can open the database.
    pub async fn open_without_room(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .vfs("unix-excl")
            .busy_timeout(TIMEOUT)
            .pragma("query_only", "true")
            .disable_statement_logging();
        let pool = |size| SqlitePoolOptions::new().max_connections(size).acquire_timeout(TIMEOUT);
        Ok(Self {
            path: path.to_owned(),
            writer: pool(1).idle_timeout(None).max_lifetime(None).connect_with(options.clone()).await?,
            readers: pool(READERS).connect_lazy_with(options),
            written: Notify::new(),
            checkpoint_bytes: u64::MAX,
            checkpointing: Mutex::new(()),
        })
    }

    pub async fn open(path: &Path, durability: Durability, tuning: Tuning) -> Result<Self> {
        let Tuning { page_bytes, cache_mb, checkpoint_mb } = tuning;
        files::create_if_missing(path).map_err(sqlx::Error::Io)?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(match durability {
                Durability::Full => SqliteSynchronous::Full,
                Durability::Relaxed => SqliteSynchronous::Normal,
            })
            .busy_timeout(TIMEOUT)
            .statement_cache_capacity(200)
            // The driver's thread reads this far ahead, whatever the rows' size.
            .row_buffer_size(256)
            .disable_statement_logging();
        let writing = options
            .clone()
            .create_if_missing(true)
            .page_size(page_bytes)
            .journal_mode(SqliteJournalMode::Wal)
            .pragma("cache_size", format!("-{}", cache_mb * 1024))
            // Deleted rows are zeroed wherever that costs no extra write, for the sake of erasure.
            .pragma("secure_delete", "FAST")
            // A second thread for the sort behind a new index.
            .pragma("threads", "1")
            .pragma("journal_size_limit", ((2 * checkpoint_mb) << 20).to_string());
        let pool = |size| {
            SqlitePoolOptions::new().max_connections(size).acquire_timeout(TIMEOUT).test_before_acquire(false)
        };
        let writer = pool(1).idle_timeout(None).max_lifetime(None).after_connect(move |connection, _| {
            Box::pin(async move {
                let page_bytes: u32 =
                    sqlx::query_scalar("PRAGMA page_size").fetch_one(&mut *connection).await?;
                let pragma = format!("PRAGMA wal_autocheckpoint = {}", (checkpoint_mb << 20) / page_bytes);
                sqlx::raw_sql(AssertSqlSafe(pragma)).execute(connection).await.map(drop)
            })
        });
        let writer = writer.connect_with(writing).await?;
        // Large sorts spill to files, and with a read-only root the data directory is the only place for them. The
        // setting is the whole process's.
        if let Some(dir) = path.parent().and_then(Path::to_str) {
            let pragma = format!("PRAGMA temp_store_directory = '{}'", dir.replace('\'', "''"));
            sqlx::raw_sql(AssertSqlSafe(pragma)).execute(&writer).await?;
        }
        Ok(Self {
            path: path.to_owned(),
            writer,
            readers: pool(READERS).connect_lazy_with(options.pragma("query_only", "true")),
            written: Notify::new(),
            checkpoint_bytes: u64::from(checkpoint_mb) << 20,
            checkpointing: Mutex::new(()),
        })
    }
}
