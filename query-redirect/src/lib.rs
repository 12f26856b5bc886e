//! The redirect path: cache, lease and click batches.

pub mod clicks;
pub mod proxies;
