//! The commands that work through a server's API, and the client they share. All of it blocks.

mod api;
mod completions;
mod connection;
mod create;
mod error;
mod export;
mod find;
mod health;
mod import;
mod link;
mod list;
mod records;
mod stats;
mod when;

pub use self::{
    api::Api, completions::Completions, connection::Connection, export::Export, health::Health,
    import::Import, link::LinkCommand, when::ago,
};
