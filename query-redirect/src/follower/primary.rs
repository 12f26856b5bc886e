//! What the follower asks of the primary. It is a trait so that a simulation can answer in any order.

use std::time::Duration;

use linkstone_domain::{Domains, FileRef, Time};
use linkstone_event_store::{Changes, Epoch, EventStore, Mark, Result};

use crate::NodeSettings;

pub(crate) trait Primary {
    async fn epoch(&self) -> Result<Epoch>;
    async fn end_epoch(&self, ended: Epoch) -> Result<()>;
    async fn recent_changes(&self, limit: usize) -> Result<Changes>;
    async fn changes(&self, after: Mark, limit: usize) -> Result<Changes>;
    async fn holds(&self, mark: Mark) -> Result<bool>;
    async fn domains(&self) -> Result<Domains>;
    async fn file(&self, file: &FileRef) -> Result<Option<Vec<u8>>>;
    async fn record_lease(&self, node: &NodeSettings, epoch: Epoch, applied: Mark) -> Result<()>;
    async fn time(&self) -> Result<Time>;
    fn poll_pause(&self, in_a_fleet: Duration) -> Duration;
}

impl Primary for EventStore {
    async fn epoch(&self) -> Result<Epoch> {
        self.settings.epoch().await
    }

    async fn end_epoch(&self, ended: Epoch) -> Result<()> {
        self.settings.end_epoch(ended).await
    }

    async fn recent_changes(&self, limit: usize) -> Result<Changes> {
        self.log.recent_changes(limit).await
    }

    async fn changes(&self, after: Mark, limit: usize) -> Result<Changes> {
        self.log.changes(after, limit).await
    }

    async fn holds(&self, mark: Mark) -> Result<bool> {
        self.log.holds(&[mark]).await
    }

    async fn domains(&self) -> Result<Domains> {
        self.log.domains().await
    }

    async fn file(&self, file: &FileRef) -> Result<Option<Vec<u8>>> {
        self.log.file(file).await
    }

    async fn record_lease(&self, node: &NodeSettings, epoch: Epoch, applied: Mark) -> Result<()> {
        self.leases.record(node.id, &node.name, epoch, applied, node.max_stale).await
    }

    async fn time(&self) -> Result<Time> {
        self.clock.agreed().await
    }

    fn poll_pause(&self, in_a_fleet: Duration) -> Duration {
        self.log.poll_pause(in_a_fleet)
    }
}
