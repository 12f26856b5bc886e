//! What the API and the dashboard call. Both go through the same methods, which authorize and validate.

use std::sync::Arc;

use linkstone_abuse::Abuse;
use linkstone_api_types::{DomainEdit, DomainView, MissingList, MissingQuery};
use linkstone_command_service::Commands;
use linkstone_feeds::{FeedService, PurgeSettings, Purges, WebhookSettings};
use linkstone_management::{Management, Put};
use linkstone_queries::Queries;
use linkstone_service_core::{Caller, Core, Result, within_deadline};

pub struct Service {
    pub core: Arc<Core>,
    pub commands: Commands,
    pub queries: Queries,
    pub management: Management,
    pub abuse: Arc<Abuse>,
    pub feeds: Arc<FeedService>,
    /// `None` without a CDN to purge.
    pub purges: Option<Arc<Purges>>,
}

impl Service {
    pub fn new(core: Core, webhooks: WebhookSettings, purge: Option<PurgeSettings>) -> Self {
        let core = Arc::new(core);
        let abuse = Arc::new(Abuse::new(core.clone()));
        let purges = purge.map(|settings| Arc::new(Purges::new(core.stores.store.clone(), settings)));
        Self {
            commands: Commands::new(core.clone(), abuse.clone(), purges.clone()),
            queries: Queries::new(core.clone(), purges.clone()),
            management: Management::new(core.stores.store.clone(), core.directory.clone()),
            feeds: Arc::new(FeedService::new(core.clone(), webhooks)),
            core,
            abuse,
            purges,
        }
    }

    /// Like [`Management::put_domain`]. This process knows of the change at once, and others within a second.
    pub async fn put_domain(
        &self,
        caller: &Caller,
        name: &str,
        edit: &DomainEdit,
    ) -> Result<Put<DomainView>> {
        let put = self.management.put_domain(caller, name, edit).await?;
        self.core.reread_domains().await?;
        Ok(put)
    }

    pub async fn missing_aliases(
        &self,
        caller: &Caller,
        name: &str,
        query: &MissingQuery,
    ) -> Result<MissingList> {
        within_deadline(self.management.missing_aliases(caller, name, query, &self.core.stores.click_log))
            .await
    }
}
