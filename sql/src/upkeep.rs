//! Upkeep of a database's files: checkpoints of SQLite's write-ahead log (WAL), and removing what has been deleted.

use std::{fs::File, io, time::Duration};

use futures_util::future::BoxFuture;

use crate::{
    Db, Dialect, Error, Result,
    connection::Connection,
    db::Pools,
    sql,
    sqlite::{self, SqlitePools},
};

const TRUNCATE_WAIT: Duration = Duration::from_millis(250);
const CHECKPOINT_POLL: Duration = Duration::from_millis(100);
/// A background checkpoint begins at this share of the size at which SQLite would begin its own.
const BEGIN_AT_PERCENT: u64 = 60;
/// Each pass copies what was committed during the one before, so they get shorter.
const MAX_PASSES: usize = 5;
const LAST_PASS_FRAMES: u64 = 256;

impl Db {
    /// Puts every commit so far beyond the reach of a power cut, whatever the [`crate::Durability`]. Needs readers to pause.
    pub async fn sync(&self) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            self.execute(sql("PRAGMA wal_checkpoint(FULL)")).await?;
        }
        Ok(())
    }

    /// Takes what has been deleted or overwritten out of SQLite's write-ahead log and, by rewriting a file of up to
    /// `max_bytes`, out of its free space. Writers wait meanwhile. PostgreSQL is left to its own vacuum.
    pub async fn purge_deleted(&self, max_bytes: u64) -> Result<()> {
        let Pools::Sqlite(pools) = &*self.pools else { return Ok(()) };
        let _checkpointing = pools.checkpointing.lock().await;
        let size = self
            .fetch_one(sql("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"))
            .await?;
        let mut connection = self.with_long_timeout().connection(true).await?;
        // A rewrite goes through the log, which would only grow while it cannot be emptied.
        empty_write_ahead_log(&mut connection).await?;
        if size.count(0)? <= max_bytes {
            connection.script(&format!("{}; VACUUM", sqlite::SCRATCH_IN_FILES)).await?;
            empty_write_ahead_log(&mut connection).await?;
        }
        Ok(())
    }

    /// Takes what has been overwritten in a table of one page out of the database's files. SQLite has zeroed it in that
    /// page, so only its log is left. PostgreSQL copies the table to a new file, unless someone is using it.
    pub async fn purge_small_table(&self, table: &str) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            return self.purge_deleted(0).await;
        }
        self.connection(true).await?.script(&format!("VACUUM (FULL, SKIP_LOCKED) {table}")).await.map(drop)
    }

    /// Lets PostgreSQL reuse the room of a table's deleted rows now, without waiting for its own vacuum.
    pub async fn vacuum(&self, table: &str) -> Result<()> {
        self.with_long_timeout().connection(true).await?.script(&format!("VACUUM {table}")).await.map(drop)
    }

    /// Checkpoints the WAL while commits go on, and never returns. SQLite's own checkpoint runs inside a commit, so every
    /// write waits until its scattered pages are on disk. After a failure, which is reported, SQLite still runs its own.
    pub fn checkpoint_in_background(&self, report: fn(Error)) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let Pools::Sqlite(pools) = &*self.pools else { return std::future::pending().await };
            let mut file = None;
            loop {
                pools.written.notified().await;
                tokio::time::sleep(CHECKPOINT_POLL).await;
                self.checkpoint_if_due(pools, &mut file).await.unwrap_or_else(report);
            }
        })
    }

    async fn checkpoint_if_due(&self, pools: &SqlitePools, file: &mut Option<&'static File>) -> Result<()> {
        let _checkpointing = pools.checkpointing.lock().await;
        let mut reader = self.connection(false).await?;
        let mut frames = checkpoint(&mut reader, "NOOP").await?;
        let page_bytes = reader.script("PRAGMA page_size").await?.map_or(Ok(0), |row| row.count(0))?;
        if frames.all * page_bytes * 100 < pools.checkpoint_bytes * BEGIN_AT_PERCENT {
            return Ok(());
        }
        // Closing any descriptor of a file drops all of the process's locks on it, so this one is never closed.
        let file = match *file {
            Some(file) => file,
            None => *file.insert(Box::leak(Box::new(File::open(&pools.path).map_err(sqlx::Error::Io)?))),
        };
        for _ in 0..MAX_PASSES {
            // Nothing is copied if all has been, or while a long reader needs the file as it is.
            if checkpoint(&mut reader, "PASSIVE").await?.copied <= frames.copied {
                return Ok(());
            }
            // SQLite syncs the file only after a pass that has caught up. Syncing here leaves little for the last one.
            let synced = tokio::task::spawn_blocking(|| file.sync_data()).await;
            synced.map_err(io::Error::from).flatten().map_err(sqlx::Error::Io)?;
            frames = checkpoint(&mut reader, "NOOP").await?;
            if frames.all <= frames.copied + LAST_PASS_FRAMES {
                break;
            }
        }
        // SQLite reuses the WAL only if a write finds every frame copied, so the last pass keeps writers out.
        checkpoint(&mut self.connection(true).await?, "PASSIVE").await.map(drop)
    }
}

struct WalFrames {
    all: u64,
    copied: u64,
}

async fn checkpoint(connection: &mut Connection, mode: &str) -> Result<WalFrames> {
    let row = connection.script(&format!("PRAGMA wal_checkpoint({mode})")).await?;
    // Both counts are -1 if another connection holds the checkpoint lock.
    let count = |name| row.as_ref().map_or(Ok(0), |row| row.get::<i64>(name).map(|n| n.max(0) as u64));
    Ok(WalFrames { all: count("log")?, copied: count("checkpointed")? })
}

/// A long reader, such as a backup, keeps SQLite's log from being emptied. No writer should wait long for that.
async fn empty_write_ahead_log(connection: &mut Connection) -> Result<()> {
    let truncate =
        format!("PRAGMA busy_timeout = {}; PRAGMA wal_checkpoint(TRUNCATE)", TRUNCATE_WAIT.as_millis());
    let outcome = connection.script(&truncate).await?;
    connection.script(&format!("PRAGMA busy_timeout = {}", sqlite::TIMEOUT.as_millis())).await?;
    if outcome.map_or(Ok(true), |row| row.flag("busy"))? {
        Err(Error::TimedOut(TRUNCATE_WAIT))
    } else {
        Ok(())
    }
}
