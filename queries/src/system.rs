//! The state of the pipeline, for admins.

use linkstone_analytics_projector::{ClicksStatus, DeadLetter};
use linkstone_event_store::{Lease, backup::BackupState};
use linkstone_identity::Action;
use linkstone_projector::{Projector, Status as LinksStatus};
use linkstone_service_core::{Caller, Result, within_deadline};

use crate::Queries;

impl Queries {
    pub async fn links_status(&self, caller: &Caller) -> Result<LinksStatus> {
        caller.authorize(Action::Operate)?;
        let stores = &self.core.stores;
        let projector = Projector { store: stores.store.clone(), links: stores.links.clone(), redis: None };
        within_deadline(async { Ok(projector.status().await?) }).await
    }

    pub async fn clicks_status(&self, caller: &Caller) -> Result<ClicksStatus> {
        caller.authorize(Action::Operate)?;
        let stores = &self.core.stores;
        within_deadline(async { Ok(stores.analytics.status(&stores.click_log).await?) }).await
    }

    /// `None` if the store has never had a continuous backup.
    pub async fn backup_status(&self, caller: &Caller) -> Result<Option<BackupState>> {
        caller.authorize(Action::Operate)?;
        within_deadline(async { Ok(BackupState::read(self.core.stores.store.db()).await?) }).await
    }

    /// The redirect nodes that hold a lease.
    pub async fn nodes(&self, caller: &Caller) -> Result<Vec<Lease>> {
        caller.authorize(Action::Operate)?;
        within_deadline(async { Ok(self.core.stores.store.leases.live().await?) }).await
    }

    /// The oldest dead letters, as many as one page holds.
    pub async fn dead_letters(&self, caller: &Caller) -> Result<Vec<DeadLetter>> {
        caller.authorize(Action::Operate)?;
        within_deadline(async { Ok(self.core.stores.analytics.dead_letters(0).await?) }).await
    }
}
