//! The redirect path: cache, lease and click batches.
