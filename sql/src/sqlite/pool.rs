//! Connections of one kind, which are opened on demand and lent to one caller at a time.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::timeout,
};

use super::worker::Worker;
use crate::{Error, Result};

pub(crate) struct Pool {
    open: Box<dyn Fn() -> rusqlite::Result<Connection> + Send + Sync>,
    only_reads: bool,
    wait_limit: Duration,
    /// Callers get their turn in the order in which they asked. It is closed with the pool.
    places: Arc<Semaphore>,
    /// The one that was used last is taken first, since its cache is the warmest.
    idle: Mutex<Vec<Worker>>,
    /// Each open connection holds a receiver, also one that has been discarded and is still at work.
    open_connections: watch::Sender<()>,
}

/// Dropping it gives the connection back.
pub(crate) struct Lent {
    worker: Option<Worker>,
    pool: Arc<Pool>,
    _place: OwnedSemaphorePermit,
}

impl Pool {
    pub(super) fn new(
        size: usize,
        only_reads: bool,
        wait_limit: Duration,
        open: impl Fn() -> rusqlite::Result<Connection> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            open: Box::new(open),
            only_reads,
            wait_limit,
            places: Arc::new(Semaphore::new(size)),
            idle: Mutex::default(),
            open_connections: watch::Sender::default(),
        })
    }

    pub async fn acquire(self: &Arc<Self>) -> Result<Lent> {
        let Ok(Ok(place)) = timeout(self.wait_limit, self.places.clone().acquire_owned()).await else {
            return Err(Error::Unreachable);
        };
        let idle = self.idle.lock().pop();
        let worker = match idle {
            Some(worker) => worker,
            None => {
                let pool = self.clone();
                let open = move || (pool.open)();
                Worker::start(open, self.only_reads, self.open_connections.subscribe()).await?
            }
        };
        Ok(Lent { worker: Some(worker), pool: self.clone(), _place: place })
    }

    /// Refuses further callers, and waits until every connection has come back and is closed.
    pub async fn close(&self) {
        self.places.close();
        self.idle.lock().clear();
        self.open_connections.closed().await;
    }
}

impl Lent {
    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        self.worker.as_ref().ok_or(Error::Unreachable)?.call(work).await
    }

    /// Closes the connection. Its place in the pool is free at once.
    pub fn discard(mut self) {
        self.worker = None;
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // Checked under the lock, so that `close` cannot miss a connection that comes back.
        let mut idle = self.pool.idle.lock();
        if !self.pool.places.is_closed() {
            idle.extend(self.worker.take());
        }
    }
}
