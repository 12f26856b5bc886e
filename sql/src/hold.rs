//! A named lock that outlasts transactions.

use std::fs::{File, TryLockError};

use tokio::time::timeout;

use crate::{Db, Error, Result, Tx, db::Pools, files, postgres, sql};

/// An exclusive lock across processes, released when dropped or when its process dies.
pub struct Hold {
    _file: Option<File>,
    transaction: Option<Tx>,
}

impl Db {
    /// Takes the named lock for as long as the result lives, or returns `None` if it is taken.
    pub async fn try_hold(&self, name: &'static str) -> Result<Option<Hold>> {
        if let Pools::Sqlite(pools) = &*self.pools {
            let path = pools.path.with_file_name(format!("{name}.lock"));
            // Reading is enough for a lock, and works on a file that root has left under an earlier release.
            let opened = files::create_if_missing(&path).and_then(|()| File::open(&path));
            let file = opened.map_err(|cause| Error::LockFile(path.clone(), cause))?;
            return match file.try_lock() {
                Ok(()) => Ok(Some(Hold { _file: Some(file), transaction: None })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(cause)) => Err(Error::LockFile(path, cause)),
            };
        }
        // A transaction's lock, not a session's, so that it works through a pooler.
        let mut tx = self.with_long_timeout().begin().await?;
        let lock = sql(format!("SELECT pg_try_advisory_xact_lock({})", postgres::lock_key(name)));
        let taken: bool = tx.fetch_one(lock).await?.get(0)?;
        Ok(taken.then_some(Hold { _file: None, transaction: Some(tx) }))
    }
}

impl Hold {
    /// Fails unless the lock is still held. On PostgreSQL it goes with its connection, while the process lives on.
    pub async fn confirm(&mut self) -> Result<()> {
        let Some(transaction) = &mut self.transaction else { return Ok(()) };
        let answer = timeout(postgres::TIMEOUT, transaction.script("SELECT 1")).await;
        answer.map_err(|_| Error::TimedOut(postgres::TIMEOUT))?
    }
}
