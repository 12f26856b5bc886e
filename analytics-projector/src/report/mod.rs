//! What owners read: the clicks of one link, or of many together.

pub mod buckets;
pub mod filter;
pub mod reporting;
mod scan;
pub mod sums;
mod timeline;
mod visitors;
pub mod zone;
