//! Every test that needs the `linkstone` binary or another server, one module to a topic.
//!
//! Tests that need a program besides Linkstone are `#[ignore = "needs …"]`, so that plain `cargo test` passes anywhere
//! and lists what it left out. `scripts/test` runs them all.

mod abuse;
mod api;
mod backup;
mod brand;
mod bulk;
mod chaos;
mod clicks;
mod client;
mod clocks;
mod dashboard;
mod domains;
mod edge;
mod enforcement;
#[cfg(feature = "eventstore")]
mod eventstoredb;
mod feeds;
mod first_run;
mod fleet;
mod hard_conditions;
mod harness;
mod https;
mod library;
mod management;
mod mutations;
mod operations;
mod permissions;
mod properties;
mod purge;
mod qr;
mod redirects;
mod reports;
mod statements;
mod stopping;
mod store;
mod structure;
mod transfer;
