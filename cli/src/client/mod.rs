//! The commands that work through a server's API, and the client they share. All of it blocks.

mod api;
mod connection;
mod create;
mod error;
mod export;
mod find;
mod health;
mod import;
mod link;
mod list;
mod properties;
mod records;
mod stats;

use self::{api::Api, connection::ServerFlags};
pub use self::{
    api::is_loopback, export::Export, health::Health, import::Import, link::LinkCommand,
    records::describe_fields, stats::ReportCommand,
};
