//! Reads whose statements stop when nobody waits for them any more.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::future::BoxFuture;

use crate::{
    Db, Dialect, Query, Result, Row, ShardGroup, Tx,
    connection::{Connection, Pooled},
    db::Pools,
    sqlite,
};

/// SQLite looks for a cancellation after this many steps of its virtual machine, which take some microseconds.
const STEPS_BETWEEN_CHECKS: i32 = 1000;

/// A [`Db::snapshot_of`] for statements that may run long. If it is dropped during one, the database stops working on it.
pub struct CancellableRead {
    tx: Tx,
    interrupt: Interrupt,
}

/// Stops SQLite's running statement when dropped. That connection is then closed, so the flag reaches no later user.
#[derive(Default)]
struct Interrupt {
    is_armed: bool,
    is_cancelled: Arc<AtomicBool>,
}

impl Db {
    pub fn cancellable_read(&self, group: ShardGroup) -> BoxFuture<'_, Result<CancellableRead>> {
        Box::pin(async move {
            let interrupt = Interrupt::default();
            let tx = match &*self.pools {
                Pools::Sqlite(pools) => {
                    let (mut reader, is_cancelled) =
                        (pools.readers.acquire().await?, interrupt.is_cancelled.clone());
                    let go_on = move || !is_cancelled.load(Relaxed);
                    reader.lock_handle().await?.set_progress_handler(STEPS_BETWEEN_CHECKS, go_on);
                    Tx::start(Connection::new(Pooled::Sqlite(reader), sqlite::TIMEOUT, true), "BEGIN")
                        .await?
                        .0
                }
                // An abandoned statement's connection is closed, which makes the server stop it.
                Pools::Postgres(_) => self.snapshot_of(group).await?,
            };
            Ok(CancellableRead { tx, interrupt })
        })
    }

    /// How many statements can read at the same time.
    pub fn read_connections(&self) -> usize {
        match &*self.pools {
            Pools::Sqlite(_) => sqlite::READERS as usize,
            Pools::Postgres(pool) => pool.size(),
        }
    }
}

impl CancellableRead {
    pub fn dialect(&self) -> Dialect {
        self.tx.dialect()
    }

    pub async fn fetch(&mut self, query: Query) -> Result<Vec<Row>> {
        self.interrupt.is_armed = true;
        let rows = self.tx.fetch(query).await?;
        self.interrupt.is_armed = false;
        Ok(rows)
    }

    /// Gives the connection back.
    pub async fn finish(self) -> Result<()> {
        self.tx.commit().await
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.is_cancelled.store(self.is_armed, Relaxed);
    }
}
