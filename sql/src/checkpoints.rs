//! Folds SQLite's write-ahead log into its file while commits go on.
//!
//! SQLite's own checkpoint runs inside the commit that fills the log, and every write waits until the scattered pages
//! are on disk. Here that work is done beside the writer, which waits only for the last few pages.

use std::{fs::File, io, time::Duration};

use futures_util::future::BoxFuture;

use crate::{Db, Result, connection::Connection, db::Pools, sqlite::SqlitePools};

const POLL: Duration = Duration::from_millis(100);
/// The share of the log's size at which to begin, which leaves time to finish before SQLite would.
const BEGIN_AT_PERCENT: u64 = 60;
/// Each pass takes what was committed during the one before, so they get shorter.
const MAX_PASSES: usize = 5;
const FEW_PAGES: u64 = 256;

impl Db {
    /// Keeps commits from waiting for checkpoints, and never returns. A failure leaves them to SQLite, and is reported.
    pub fn checkpoint_in_background(&self, report: fn(crate::Error)) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let Pools::Sqlite(pools) = &*self.pools else { return std::future::pending().await };
            let mut file = None;
            loop {
                pools.written.notified().await;
                tokio::time::sleep(POLL).await;
                self.checkpoint_if_due(pools, &mut file).await.unwrap_or_else(report);
            }
        })
    }

    async fn checkpoint_if_due(&self, pools: &SqlitePools, file: &mut Option<&'static File>) -> Result<()> {
        let mut beside = self.connection(false).await?;
        let LogPages { all, folded } = checkpoint(&mut beside, "NOOP").await?;
        let page_bytes = beside.script("PRAGMA page_size").await?.map_or(Ok(0), |row| row.count(0))?;
        if all == folded || all * page_bytes * 100 < pools.checkpoint_bytes * BEGIN_AT_PERCENT {
            return Ok(());
        }
        // Closing any descriptor of a file drops all of the process's locks on it, so this one is never closed.
        let file = match *file {
            Some(file) => file,
            None => *file.insert(Box::leak(Box::new(File::open(&pools.path).map_err(sqlx::Error::Io)?))),
        };
        for _ in 0..MAX_PASSES {
            let folded = checkpoint(&mut beside, "PASSIVE").await?.folded;
            // SQLite syncs the file only after a pass that has caught up, which would leave it all to the last.
            let synced = tokio::task::spawn_blocking(|| file.sync_data()).await;
            synced.map_err(io::Error::from).flatten().map_err(sqlx::Error::Io)?;
            if checkpoint(&mut beside, "NOOP").await?.all <= folded + FEW_PAGES {
                break;
            }
        }
        // The log starts over only if a commit finds all of it folded, so the last pass takes the writer's turn.
        checkpoint(&mut self.connection(true).await?, "PASSIVE").await.map(drop)
    }
}

struct LogPages {
    all: u64,
    folded: u64,
}

async fn checkpoint(connection: &mut Connection, mode: &str) -> Result<LogPages> {
    let row = connection.script(&format!("PRAGMA wal_checkpoint({mode})")).await?;
    // Both are -1 while another connection is at it.
    let pages = |name| row.as_ref().map_or(Ok(0), |row| row.get::<i64>(name).map(|n| n.max(0) as u64));
    Ok(LogPages { all: pages("log")?, folded: pages("checkpointed")? })
}
