//! Waiting for the links projection to reach the head of the log.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use linkstone_event_store::{Coalesced, LinkLog, Position};
use linkstone_projector::Links;
use tokio::time::{Instant, sleep};

use crate::{Problem, Result, within_deadline};

const POLL: Duration = Duration::from_millis(10);
const BRIEF_WAIT: Duration = Duration::from_secs(1);
/// How long the projector may stand still, and how long it may take in all, as it may after a large import.
const STALL_TIMEOUT: Duration = Duration::from_secs(10);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(300);

/// Waiting requests hold no query slot. They share their reads instead, so any number of them use two connections.
pub struct ProjectionWait {
    log: LinkLog,
    links: Links,
    head_reads: Coalesced<Result<Position>>,
    checkpoint_reads: Coalesced<Result<Position>>,
    /// The checkpoint at which a brief wait last gave up.
    stalled_at: AtomicU64,
}

impl ProjectionWait {
    pub fn new(log: LinkLog, links: Links) -> Self {
        let (head_reads, checkpoint_reads) = Default::default();
        Self { log, links, head_reads, checkpoint_reads, stalled_at: u64::MAX.into() }
    }

    /// Gives the projector a moment, so that a list shows what was just written. It does not wait twice for a projector
    /// that has not moved. Says whether the projection has reached the head that the log had at the call.
    pub async fn briefly(&self) -> Result<bool> {
        let (head, deadline) = (self.head().await?, Instant::now() + BRIEF_WAIT);
        loop {
            let position = self.checkpoint().await?;
            if position >= head || position == self.stalled_at.load(Relaxed) {
                return Ok(position >= head);
            }
            if Instant::now() >= deadline {
                self.stalled_at.store(position, Relaxed);
                return Ok(false);
            }
            sleep(POLL).await;
        }
    }

    pub async fn is_caught_up(&self) -> Result<bool> {
        Ok(self.head().await? <= self.checkpoint().await?)
    }

    /// Returns the head of the log once the projection has reached it.
    pub async fn until_caught_up(&self) -> Result<Position> {
        let head = self.head().await?;
        let (began, mut moved, mut last) = (Instant::now(), Instant::now(), 0);
        while moved.elapsed() < STALL_TIMEOUT && began.elapsed() < CATCH_UP_TIMEOUT {
            let position = self.checkpoint().await?;
            if position >= head {
                return Ok(head);
            } else if position != last {
                (moved, last) = (Instant::now(), position);
            }
            sleep(POLL).await;
        }
        Err(Problem::projection_behind(STALL_TIMEOUT))
    }

    async fn head(&self) -> Result<Position> {
        within_deadline(self.head_reads.read(async { Ok(self.log.head().await?.position) })).await
    }

    async fn checkpoint(&self) -> Result<Position> {
        within_deadline(
            self.checkpoint_reads.read(async { Ok(self.links.checkpoint().await?.mark.position) }),
        )
        .await
    }
}
