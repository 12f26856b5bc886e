//! The connections to a SQLite file.

mod pool;
mod row;
pub(crate) mod statement;
mod worker;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub(crate) use pool::Lent;
use pool::Pool;
pub use row::{FromCell, SqliteRow};
use rusqlite::{Connection, OpenFlags};
use tokio::sync::{Mutex, Notify};

use crate::{Result, files};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
/// Opened on demand. Owners' queries may use half of them.
pub(crate) const READERS: usize = 8;
const CACHED_STATEMENTS: usize = 200;
/// A connection stays on one thread. No flag makes a file: `files` does, with the right owner.
const OPEN_FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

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
    pub writer: Arc<Pool>,
    pub readers: Arc<Pool>,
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
        let file = path.to_owned();
        let open = move || {
            let connection = Connection::open_with_flags_and_vfs(&file, OPEN_FLAGS, "unix-excl")?;
            set_up(connection, "PRAGMA query_only = true")
        };
        Self::start(path, u64::MAX, open.clone(), open).await
    }

    pub async fn open(path: &Path, durability: Durability, tuning: Tuning) -> Result<Self> {
        files::create_if_missing(path).map_err(sqlx::Error::Io)?;
        let synchronous = match durability {
            Durability::Full => "PRAGMA synchronous = FULL",
            Durability::Relaxed => "PRAGMA synchronous = NORMAL",
        };
        let file = path.to_owned();
        let open = move || set_up(Connection::open_with_flags(&file, OPEN_FLAGS)?, synchronous);
        let open_writer = {
            let open = open.clone();
            move || tune_writer(open()?, tuning)
        };
        let open_reader = move || set_up(open()?, "PRAGMA query_only = true");
        let pools =
            Self::start(path, u64::from(tuning.checkpoint_mb) << 20, open_writer, open_reader).await?;
        // Large sorts spill to files, and with a read-only root the data directory is the only place for them. The
        // setting is the whole process's.
        if let Some(dir) = path.parent().and_then(Path::to_str) {
            let pragma = format!("PRAGMA temp_store_directory = '{}'", dir.replace('\'', "''"));
            pools.writer.acquire().await?.call(move |connection| connection.execute_batch(&pragma)).await??;
        }
        Ok(pools)
    }

    /// The writer is opened at once, so that a file that cannot be used fails here.
    async fn start(
        path: &Path,
        checkpoint_bytes: u64,
        open_writer: impl Fn() -> rusqlite::Result<Connection> + Send + Sync + 'static,
        open_reader: impl Fn() -> rusqlite::Result<Connection> + Send + Sync + 'static,
    ) -> Result<Self> {
        let writer = Pool::new(1, false, TIMEOUT, open_writer);
        writer.acquire().await?;
        Ok(Self {
            path: path.to_owned(),
            writer,
            readers: Pool::new(READERS, true, TIMEOUT, open_reader),
            written: Notify::new(),
            checkpoint_bytes,
            checkpointing: Mutex::new(()),
        })
    }
}

fn set_up(connection: Connection, pragma: &str) -> rusqlite::Result<Connection> {
    connection.busy_timeout(TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    statement::run_script(&connection, pragma)?;
    Ok(connection)
}

fn tune_writer(connection: Connection, tuning: Tuning) -> rusqlite::Result<Connection> {
    let Tuning { page_bytes, cache_mb, checkpoint_mb } = tuning;
    // The page size must come before the journal mode, which writes the first page.
    connection.pragma_update(None, "page_size", page_bytes)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "cache_size", -i64::from(cache_mb * 1024))?;
    // Deleted rows are zeroed wherever that costs no extra write, for the sake of erasure.
    connection.pragma_update(None, "secure_delete", "FAST")?;
    // A second thread for the sort behind a new index.
    connection.pragma_update(None, "threads", 1)?;
    connection.pragma_update(None, "journal_size_limit", (2 * checkpoint_mb) << 20)?;
    let page_bytes: u32 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
    connection.pragma_update(None, "wal_autocheckpoint", (checkpoint_mb << 20) / page_bytes)?;
    Ok(connection)
}
