//! What commands, queries and takedowns share: who is calling, why a request fails, each owner's share of the work, and
//! one link as its caller sees it.
//!
//! The crates above this one authorize and validate, so the API and the dashboard cannot differ in what they allow.

mod budget;
mod caller;
mod domains;
mod events;
pub mod input;
mod link;
mod logo;
mod problem;
mod projection_wait;
mod query_limit;
mod settings;
mod share_limit;
mod slots;
mod view;

use std::time::Duration;

pub use budget::{Budget, Payer, Room, UNCOUNTED_BYTES};
pub use caller::Caller;
pub use domains::{DOMAINS_REREAD_AFTER, is_base_host};
pub use events::{event_view, events_naming_people};
pub use link::{LoadedLink, ShortUrl};
use linkstone_analytics_projector::Analytics;
use linkstone_event_store::{EventStore, click_log::ClickLog};
use linkstone_identity::{Authenticator, Directory};
use linkstone_projector::Links;
pub use logo::{InvalidLogo, Logo, MAX_LOGO_BYTES};
pub use problem::{Problem, ProblemKind, Result};
pub use settings::ServiceSettings;
pub use slots::{Slot, Slots};

use crate::{
    domains::DomainCache, projection_wait::ProjectionWait, query_limit::QueryLimit, share_limit::ShareLimit,
};

/// How long a command may wait for the stores before it fails as unavailable.
const STORE_DEADLINE: Duration = Duration::from_secs(5);

pub struct Core {
    pub settings: ServiceSettings,
    pub stores: ServiceStores,
    pub authenticator: Authenticator,
    /// People, teams and tokens. Its methods authorize their callers themselves.
    pub directory: Directory,
    pub budget: Budget,
    pub query_limit: QueryLimit,
    pub share_limit: ShareLimit,
    pub projection: ProjectionWait,
    domains: DomainCache,
}

#[derive(Clone)]
pub struct ServiceStores {
    pub store: EventStore,
    pub links: Links,
    pub analytics: Analytics,
    pub click_log: ClickLog,
}

impl Core {
    pub fn new(settings: ServiceSettings, stores: ServiceStores, authenticator: Authenticator) -> Self {
        Self {
            authenticator,
            directory: Directory::new(&stores.store).with_rules(settings.sign_in),
            budget: Budget::default(),
            query_limit: QueryLimit::new(stores.links.read_connections()),
            share_limit: ShareLimit::default(),
            projection: ProjectionWait::new(stores.store.log.clone(), stores.links.clone()),
            domains: DomainCache::default(),
            settings,
            stores,
        }
    }

    /// The prefix of short URLs on the default domain.
    pub fn base_url(&self) -> &url::Url {
        &self.settings.policy.base_url
    }

    /// Runs work that changes something, and returns its result only once the backup has the change.
    pub async fn acknowledged<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let backup = &self.stores.store.backup;
        let pass = backup.admit()?;
        let done = work.await?;
        backup.acknowledge(pass).await?;
        Ok(done)
    }
}

pub async fn within_deadline<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(STORE_DEADLINE, work).await.map_err(Problem::unavailable)?
}
