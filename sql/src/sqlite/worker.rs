//! A connection with a thread of its own, since every call into SQLite may wait for the disk or a lock.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
};

use rusqlite::Connection;
use tokio::sync::oneshot;

use crate::{Error, Result};

/// A reader looks whether it is still wanted after this many steps of SQLite's machine, which take some microseconds.
const STEPS_BETWEEN_CHECKS: i32 = 1000;

type Job = Box<dyn FnOnce(&Connection) + Send>;

/// Dropping it closes the connection, which rolls back a transaction that is still open. A reader's job stops at once. A
/// writer's runs to its end, and may commit.
pub(super) struct Worker {
    /// A caller waits for its job or drops the worker, so this holds one job at most.
    jobs: mpsc::Sender<Job>,
    is_dropped: Arc<AtomicBool>,
}

impl Worker {
    /// `while_open` is dropped once the connection has closed.
    pub async fn start(
        open: impl FnOnce() -> rusqlite::Result<Connection> + Send + 'static,
        only_reads: bool,
        while_open: impl Send + 'static,
    ) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let (report, opened) = oneshot::channel();
        let worker = Self { jobs, is_dropped: Arc::default() };
        let is_dropped = worker.is_dropped.clone();
        let open = move || {
            let mut connection = open()?;
            if only_reads {
                connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || is_dropped.load(Relaxed)))?;
            }
            Ok(connection)
        };
        let work = move || {
            match open() {
                Ok(connection) => {
                    report.send(Ok(())).ok();
                    for job in queue {
                        job(&connection);
                    }
                }
                Err(error) => drop(report.send(Err(Error::Sqlite(error)))),
            }
            drop(while_open);
        };
        thread::Builder::new().name("sqlite".into()).spawn(work).map_err(sqlx::Error::Io)?;
        opened.await.map_err(|_| Error::Unreachable)??;
        Ok(worker)
    }

    pub async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> T + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let job = move |connection: &Connection| drop(reply.send(work(connection)));
        self.jobs.send(Box::new(job)).map_err(|_| Error::Unreachable)?;
        answer.await.map_err(|_| Error::Unreachable)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.is_dropped.store(true, Relaxed);
    }
}
