//! The commands that work through a server's API, and the client they share. All of it blocks.

mod abuse;
mod api;
mod bulk;
mod campaigns;
mod click_filters;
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
mod owner;
mod properties;
mod prove;
mod qr;
mod records;
mod share;
mod stats;

use self::connection::ServerFlags;
pub use self::{
    abuse::BlockCommand,
    api::{Api, is_loopback, segment},
    connection::RemoteFlags,
    export::Export,
    feed::FeedCommand,
    health::Health,
    import::Import,
    link::LinkCommand,
    owner::OwnerCommand,
    records::describe_fields,
    share::ShareCommand,
    stats::ReportCommand,
};
