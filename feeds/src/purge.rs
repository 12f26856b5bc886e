//! Purging changed links from a CDN.
//!
//! Each change is purged twice. The first purge goes out once the nodes have the change, or after two seconds, and is the
//! one that visitors notice. It misses a copy that was on its way from a node at that moment, and any that a node which
//! lacked the change has served since. So the second goes out once every node has the change and the CDN has had time to
//! store what was on its way. Only then does the change count as purged.

mod cdn;
mod checkpoint;
mod purger;

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

pub use cdn::{Cdn, PurgeSettings};
use linkstone_event_store::{Change, Error, EventStore, Position, StoredEvent, consumer};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::{checkpoint::Checkpoint, purger::Purger};
use crate::Result;

const STATE_POLL: Duration = Duration::from_millis(50);
/// The lag goes by the first of so many changes that is a link's.
const LAG_CHANGES: usize = 16;

pub struct Purges {
    store: EventStore,
    settings: PurgeSettings,
    pub stats: PurgeStats,
}

/// Requests that this process has made of the CDN.
#[derive(Debug, Default)]
pub struct PurgeStats {
    pub accepted: AtomicU64,
    pub rate_limited: AtomicU64,
    pub failed: AtomicU64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeState {
    Purged,
    Pending,
}

impl Purges {
    pub fn new(store: EventStore, settings: PurgeSettings) -> Self {
        Self { store, settings, stats: PurgeStats::default() }
    }

    /// Purges until `shutdown`. Any number of processes may run it: one works, and the others stand by.
    pub async fn run(self: Arc<Self>, shutdown: CancellationToken) {
        let mut purger = Purger::new(self);
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut purger, None))).await;
        purger.hand_over().await;
    }

    /// Whether the CDN is rid of every answer from before a change. It waits up to `wait` for that, unless the second
    /// purge cannot come so soon. `None` for a change from before purging began, which nothing will purge.
    pub async fn state(&self, change: Position, wait: Duration) -> Option<EdgeState> {
        let deadline = Instant::now() + if self.settings.repeat_after < wait { wait } else { Duration::ZERO };
        loop {
            // A store that does not answer proves nothing.
            let state = self.read_state(change).await.unwrap_or(Some(EdgeState::Pending));
            if state != Some(EdgeState::Pending) || Instant::now() >= deadline {
                return state;
            }
            sleep(STATE_POLL).await;
        }
    }

    /// The age of the oldest change to a link that does not count as purged yet.
    pub async fn lag(&self) -> Result<Duration> {
        let Some(cursors) = Checkpoint::read(self.store.db()).await?.cursors else {
            return Ok(Duration::ZERO);
        };
        let waiting = self.store.log.changes(cursors.twice, LAG_CHANGES).await?;
        let oldest = self.first_link_event(&waiting.changes).await?;
        let now = self.store.clock.now().await?;
        Ok(oldest.and_then(|event| (now - event.at).to_std().ok()).unwrap_or_default())
    }

    async fn read_state(&self, change: Position) -> Result<Option<EdgeState>> {
        Ok(match Checkpoint::read(self.store.db()).await?.cursors {
            // The link has never changed.
            _ if change == 0 => Some(EdgeState::Purged),
            // After a rewind, the position may be that of another event.
            Some(cursors)
                if change <= cursors.twice.position && self.store.log.holds(&[cursors.twice]).await? =>
            {
                (change > cursors.began_after).then_some(EdgeState::Purged)
            }
            _ => Some(EdgeState::Pending),
        })
    }

    /// The event of the first change that is of a link whose stream can be read.
    async fn first_link_event(&self, changes: &[Change]) -> Result<Option<StoredEvent>> {
        for Change { key, position } in changes {
            let Some(key) = key else { continue };
            match self.store.log.history(key).await {
                Err(Error::BadEvent { .. }) => {}
                history => return Ok(history?.through(*position).events.pop().map(|event| event.stored)),
            }
        }
        Ok(None)
    }
}

impl EdgeState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Purged => "purged",
            Self::Pending => "pending",
        }
    }
}
