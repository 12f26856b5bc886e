//! The redirect path.
//!
//! A hit is a look at the [`lease`], a read of the [`cache`] and a push of one click: no I/O, no log line. A miss
//! waits for a [`fill`] from the stores. The [`follower`] keeps the cache true, and earns the lease that lets the node
//! answer from it. What a link answers is the domain's to say, in [`linkstone_domain::Target::resolve`].

mod cache;
mod changes;
pub mod clicks;
mod clock;
mod files;
mod fill;
mod follower;
mod form;
mod geoip;
mod languages;
mod lease;
mod lease_dir;
mod lookup;
mod memory;
mod node;
mod pages;
mod passwords;
pub mod proxies;
mod response;
mod settings;
mod statement;
mod stats;
mod tiers;
mod visitors;
mod warm;

pub use clock::NodeClock;
pub use languages::{Languages, UnusableLanguage};
pub use lease_dir::{EarlierRun, LeaseDir};
pub use node::{Answer, Node, PendingVisit};
pub use pages::{IsForm, Pages};
pub use response::{CachePolicy, Response, TagHeader, unavailable_page};
pub use settings::{NodeRun, NodeSettings, NodeStores};
pub use stats::{Histogram, Outcome, Stats, Tier, TierStats};
pub use visitors::{UnreadableGeoIp, VisitorSettings, Visitors};
#[cfg(feature = "fuzzing")]
pub use {form::parse_form, languages::try_translation, lease_dir::rewrite_journal};
