//! What the API and the dashboard call. Both go through the same methods, which authorize and validate.

use std::sync::Arc;

use linkstone_abuse::Abuse;
use linkstone_command_service::Commands;
use linkstone_feeds::{FeedService, PurgeSettings, Purges, WebhookSettings};
use linkstone_queries::Queries;
use linkstone_service_core::Core;

pub struct Service {
    pub core: Arc<Core>,
    pub commands: Commands,
    pub queries: Queries,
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
            feeds: Arc::new(FeedService::new(core.clone(), webhooks)),
            core,
            abuse,
            purges,
        }
    }
}
