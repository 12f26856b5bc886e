//! The commands that work through a server's API, and the client they share. All of it blocks.

mod abuse;
mod api;
mod bulk;
mod connection;
mod create;
mod error;
mod export;
mod feed;
mod filters;
mod find;
mod health;
mod import;
mod link;
mod list;
mod properties;
mod records;
mod stats;

pub use self::{
    abuse::{BlockCommand, OwnerCommand},
    api::is_loopback,
    export::Export,
    feed::FeedCommand,
    health::Health,
    import::Import,
    link::LinkCommand,
    records::describe_fields,
    stats::ReportCommand,
};
use self::{api::Api, connection::ServerFlags};
