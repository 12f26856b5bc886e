//! The redirect path.
//!
//! A hit is a look at the [`lease`], a read of the [`cache`] and a push of one click: no I/O, no log line. A miss
//! waits for a [`fill`] from the stores. The [`follower`] keeps the cache true, and earns the lease that lets the node
//! answer from it.

mod base_path;
mod cache;
mod changes;
pub mod clicks;
mod clock;
mod fill;
mod follower;
mod lease;
mod node;
pub mod proxies;
mod response;
mod stats;
mod tiers;
mod warm;

pub use base_path::after_base;
pub use node::{Answer, Node, NodeSettings, Stores, Visit};
pub use response::{CachePolicy, Response, not_found_page};
pub use stats::{Histogram, Outcome, Stats, Tier, TierStats};
