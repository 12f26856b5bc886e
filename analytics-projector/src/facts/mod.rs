//! The stored clicks.
//!
//! A *fact* is some clicks that are alike in everything. A *segment* is a small Parquet file of facts, sorted by link
//! and time. A *layer* is a list of segments in that same order. Each flush adds a layer, and merges keep them few.
//! Every click is in exactly one live segment at any commit, so a reader needs nothing but a snapshot.

pub mod fact;
pub mod layers;
pub mod merge;
pub mod plan;
pub mod roll_up;
pub mod segment;
