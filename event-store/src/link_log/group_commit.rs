//! Concurrent writes share one transaction, and each gets its own outcome.

use std::thread;

use linkstone_sql::Db;
use tokio::{
    runtime,
    sync::{mpsc, oneshot},
};

use crate::{Error, Result};

const QUEUE_REQUESTS: usize = 8192;
/// A batch takes no more requests once it has this many writes, which bounds the wait of a disable behind it.
const BATCH_WRITES: usize = 512;

#[derive(Clone)]
pub(super) struct GroupCommit<Write, Outcome>(mpsc::Sender<Request<Write, Outcome>>);

struct Request<Write, Outcome> {
    writes: Vec<Write>,
    reply: oneshot::Sender<Result<Vec<Outcome>>>,
}

impl<Write: Send + 'static, Outcome: Send + 'static> GroupCommit<Write, Outcome> {
    /// `commit` gives an outcome for each write. The writer ends when the last handle is dropped.
    ///
    /// It has a thread and a connection of its own. Every command waits for it, and among the tasks of requests each
    /// statement of a transaction would have to queue anew.
    pub(super) fn start<F>(db: &Db, commit: impl Fn(Db, Vec<Write>) -> F + Send + 'static) -> Result<Self>
    where
        F: Future<Output = Result<Vec<Outcome>>> + Send + 'static,
    {
        let (requests, queue) = mpsc::channel(QUEUE_REQUESTS);
        let db = db.clone();
        let writer = move || match runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => runtime.block_on(write_batches(db, queue, commit)),
            Err(error) => tracing::error!(%error, "cannot start the writer; every write will fail"),
        };
        thread::Builder::new().name("group-commit".into()).spawn(writer).map_err(Error::unavailable)?;
        Ok(Self(requests))
    }

    pub(super) async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Outcome>> {
        let (reply, outcomes) = oneshot::channel();
        self.0
            .try_send(Request { writes, reply })
            .map_err(|_| Error::unavailable("too many writes are waiting"))?;
        outcomes.await.map_err(Error::unavailable)?
    }
}

/// Whatever arrives during one commit makes up the next, so a lone write waits for nothing.
async fn write_batches<Write, Outcome: Send + 'static, F>(
    db: Db,
    mut queue: mpsc::Receiver<Request<Write, Outcome>>,
    commit: impl Fn(Db, Vec<Write>) -> F,
) where
    F: Future<Output = Result<Vec<Outcome>>> + Send + 'static,
{
    let mut own = db.dedicated();
    while let Some(first) = queue.recv().await {
        let (mut writes, mut replies) = (Vec::new(), Vec::new());
        let mut next = Some(first);
        while let Some(request) = next {
            if !request.reply.is_closed() {
                replies.push((request.writes.len(), request.reply));
                writes.extend(request.writes);
            }
            next = if writes.len() < BATCH_WRITES { queue.try_recv().ok() } else { None };
        }
        // A task of its own, so that even a panic fails one batch and not the writer.
        let committed = tokio::spawn(commit(own.clone(), writes)).await;
        let mut outcomes =
            committed.unwrap_or_else(|panic| Err(Error::unavailable(panic))).map(Vec::into_iter);
        if outcomes.is_err() {
            // The pool tries a connection that it gets back, and on a silent network would wait for it for minutes.
            own = db.dedicated();
        }
        for (count, reply) in replies {
            let taken = outcomes.as_mut().map(|outcomes| outcomes.take(count).collect());
            reply.send(taken.map_err(|error| error.clone())).ok();
        }
    }
}
