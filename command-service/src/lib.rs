//! What owners can do: commands and queries as methods of [`Service`], and the `/v1` API over them.
//!
//! The methods authorize and validate, so the API and the dashboard cannot differ in what they allow.

mod abuse;
mod admin;
mod caller;
mod commands;
mod domains;
mod feeds;
pub mod http;
mod import;
mod input;
mod problem;
mod queries;
mod released;
mod shapes;
mod slots;
mod sweeper;

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

pub use abuse::{BlockView, Findings, OwnerStanding, Reach, TakedownView};
pub use admin::{ClicksStatus, DeadLetter, LinksStatus};
pub use caller::Caller;
pub use commands::{BatchItem, BulkChange, CreatedLink, IfMatch, Transition};
pub use domains::DOMAINS_REREAD_AFTER;
pub use feeds::{
    DeliveryView, FeedDraft, FeedItem, FeedPage, FeedTest, FeedView, ITEM_TYPES, ItemLink, ItemsQuery,
};
pub use import::{ImportOptions, ImportProgress, ImportReport, Placement, PreviewedLink, RowProblem, Upload};
use linkstone_analytics_projector::Analytics;
pub use linkstone_analytics_projector::Zone;
use linkstone_domain::{DestinationPolicy, RedirectStatus, Scheme};
use linkstone_event_store::{EventStore, click_log::ClickLog};
pub use linkstone_event_store::{Lease, Scope, Token};
pub use linkstone_feeds::EdgeState;
use linkstone_feeds::{Feeds, PurgeSettings, Purges, WebhookSettings, Webhooks};
pub use linkstone_identity::Action;
use linkstone_identity::{Authenticator, Directory};
use linkstone_projector::{Links, Redis};
pub use problem::{Problem, Result};
pub use queries::{
    AnalyticsQuery, AnalyticsView, BucketView, EnforcementDetails, EnforcementView, EventActor, InForce,
    LinkDetails, LinkEvent, LinkHistory, LinkList, LinkView, ListFilter, QrFormat, Warning,
};
pub use queries::{ClickFigures, ExportFormat, ReportFilter, ReportView, TagList, TagUse, TopLink, Walk};
pub use released::*;
pub use shapes::{LinkDraft, LinkEdit, Password, PropertiesView};

/// How long a command may wait for the stores before it is answered with 503.
const STORE_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct ServiceSettings {
    pub policy: DestinationPolicy,
    /// Requests a second, per owner and per address without a token. 0 is off.
    pub rate_limit: u32,
    /// How long browsers and CDNs may keep a permanent redirect, and a temporary one.
    pub permanent_copies_last: Duration,
    pub temporary_copies_last: Duration,
    /// Where a file is kept while it is imported. Not the system's temporary directory, which may be memory.
    pub upload_dir: PathBuf,
}

/// What the operator lets links do. Start from the default, and set what differs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LinkSettings {
    /// For a create that does not say. It never applies to a permanent redirect, nor to an import.
    pub default_editable: bool,
    /// Schemes that destinations may have beside `http` and `https`.
    pub more_schemes: Vec<Scheme>,
    /// Whether visitors' countries are known. If not, a rule on country gets a warning.
    pub knows_countries: bool,
    pub webhooks: WebhookSettings,
    pub purge: Option<PurgeSettings>,
}

#[derive(Clone)]
pub struct ServiceStores {
    pub store: EventStore,
    pub links: Links,
    pub analytics: Analytics,
    pub click_log: ClickLog,
    pub redis: Option<Redis>,
}

pub struct Service {
    settings: ServiceSettings,
    stores: ServiceStores,
    link_settings: LinkSettings,
    authenticator: Authenticator,
    passwords: commands::PasswordHasher,
    domains: domains::DomainCache,
    blocks: linkstone_identity::Blocks,
    /// Wakes the takedown job when this process adds a block, so that it need not wait for its next poll.
    new_takedown: tokio::sync::Notify,
    link_locks: commands::LinkLocks,
    imports: import::ImportSlots,
    query_limit: queries::QueryLimit,
    projection: queries::ProjectionWait,
    /// People, teams and tokens. Its methods authorize their callers themselves.
    pub directory: Directory,
    feeds: Feeds,
    pub webhooks: Arc<Webhooks>,
    /// `None` without a CDN to purge.
    pub purges: Option<Arc<Purges>>,
    pub stats: ServiceStats,
}

#[derive(Debug, Default)]
pub struct ServiceStats {
    /// Commands that were answered with 202.
    pub pending_enforcements: AtomicU64,
}

impl ServiceSettings {
    fn copies_last(&self, status: RedirectStatus) -> Duration {
        match status {
            RedirectStatus::Permanent => self.permanent_copies_last,
            RedirectStatus::Temporary => self.temporary_copies_last,
        }
    }
}

impl Service {
    pub fn new(settings: ServiceSettings, stores: ServiceStores) -> Arc<Self> {
        Self::with_link_settings(settings, LinkSettings::default(), stores)
    }

    pub fn with_link_settings(
        settings: ServiceSettings,
        link_settings: LinkSettings,
        stores: ServiceStores,
    ) -> Arc<Self> {
        let feeds = Feeds::new(stores.store.clone(), stores.click_log.clone());
        Arc::new(Self {
            webhooks: Arc::new(Webhooks::new(feeds.clone(), link_settings.webhooks)),
            purges: link_settings
                .purge
                .clone()
                .map(|purge| Arc::new(Purges::new(stores.store.clone(), purge))),
            feeds,
            passwords: commands::PasswordHasher::new(),
            link_settings,
            authenticator: Authenticator::new(&stores.store, settings.rate_limit, stores.redis.clone()),
            directory: Directory::new(&stores.store),
            domains: domains::DomainCache::default(),
            blocks: linkstone_identity::Blocks::new(stores.store.db().clone()),
            new_takedown: tokio::sync::Notify::new(),
            link_locks: commands::LinkLocks::new(),
            imports: import::ImportSlots::new(),
            query_limit: queries::QueryLimit::new(stores.links.read_connections()),
            projection: queries::ProjectionWait::new(stores.store.log.clone(), stores.links.clone()),
            stats: ServiceStats::default(),
            settings,
            stores,
        })
    }

    pub fn link_settings(&self) -> &LinkSettings {
        &self.link_settings
    }

    /// The prefix of short URLs on the default domain.
    pub fn base_url(&self) -> &url::Url {
        &self.settings.policy.base_url
    }
}

async fn within_deadline<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(STORE_DEADLINE, work).await.map_err(Problem::unavailable)?
}
