//! What admins do with click batches that the analytics projector has set aside.

use linkstone_identity::Action;
use linkstone_service_core::{Caller, Result, within_deadline};

use crate::Commands;

impl Commands {
    pub async fn retry_dead_letter(&self, caller: &Caller, position: u64) -> Result<()> {
        caller.authorize(Action::Operate)?;
        let stores = &self.core.stores;
        within_deadline(async { Ok(stores.analytics.retry_dead_letter(&stores.click_log, position).await?) })
            .await?;
        Ok(())
    }

    pub async fn discard_dead_letter(&self, caller: &Caller, position: u64) -> Result<()> {
        caller.authorize(Action::Operate)?;
        within_deadline(async { Ok(self.core.stores.analytics.discard_dead_letter(position).await?) }).await
    }
}
