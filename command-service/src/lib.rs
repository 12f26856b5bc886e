//! What owners can do: commands and queries as methods of [`Service`], and the `/v1` API over them.
//!
//! Scopes, ownership and validation live in the methods, so the API and the dashboard cannot differ in what they allow.

mod admin;
mod analytics;
mod auth;
mod commands;
mod create;
mod domains;
mod export;
pub mod http;
mod import;
mod input;
mod list;
mod problem;
mod projection_wait;
mod qr;
mod queries;
mod query_limit;
mod rate_limit;
mod slots;
mod sweeper;
mod view;

use std::{
    path::PathBuf,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

pub use admin::{ClicksStatus, DeadLetter, LinksStatus, Node, Token};
pub use analytics::{AnalyticsQuery, AnalyticsView, BucketView};
pub use auth::Caller;
pub use commands::{IfMatch, LinkChange, Transition};
pub use create::{Creation, NewLink};
pub use import::{ImportOptions, ImportProgress, ImportReport, Placement, PreviewedLink, RowProblem, Upload};
use linkstone_analytics_projector::Analytics;
use linkstone_domain::{DestinationPolicy, RedirectStatus};
pub use linkstone_event_store::Scope;
use linkstone_event_store::{EventStore, click_log::ClickLog};
use linkstone_projector::{Links, Redis};
pub use list::{LinkPage, ListQuery};
pub use problem::{Problem, Result};
pub use qr::QrFormat;
pub use queries::{ActorView, EventView, HistoryView, InForce};
pub use view::{EnforcementView, LinkView};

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

#[derive(Clone)]
pub struct Stores {
    pub store: EventStore,
    pub links: Links,
    pub analytics: Analytics,
    pub click_log: ClickLog,
    pub redis: Option<Redis>,
}

pub struct Service {
    settings: ServiceSettings,
    stores: Stores,
    tokens: auth::TokenCache,
    limits: rate_limit::RateLimits,
    domains: domains::DomainCache,
    turns: commands::Turns,
    imports: import::ImportSlots,
    query_limit: query_limit::QueryLimit,
    projection: projection_wait::ProjectionWait,
    pub stats: Stats,
}

#[derive(Debug, Default)]
pub struct Stats {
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
    pub fn new(settings: ServiceSettings, stores: Stores) -> Arc<Self> {
        Arc::new(Self {
            tokens: auth::TokenCache::new(),
            limits: rate_limit::RateLimits::new(settings.rate_limit, stores.redis.clone()),
            domains: domains::DomainCache::default(),
            turns: commands::Turns::new(),
            imports: import::ImportSlots::new(),
            query_limit: query_limit::QueryLimit::new(stores.links.read_connections()),
            projection: projection_wait::ProjectionWait::new(stores.store.log.clone(), stores.links.clone()),
            stats: Stats::default(),
            settings,
            stores,
        })
    }

    /// The prefix of short URLs on the default domain.
    pub fn base_url(&self) -> &url::Url {
        &self.settings.policy.base_url
    }
}

async fn within_deadline<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(STORE_DEADLINE, work).await.map_err(Problem::unavailable)?
}
