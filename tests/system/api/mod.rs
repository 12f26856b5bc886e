//! The owner API.

mod access;
mod batch;
mod bytes;
mod commands;
mod create;
mod erasure;
mod idempotency;
mod neighbours;
mod other_clients;
mod ownership;
mod properties;
mod queries;
mod rate_limits;
mod reuse;
mod search_index;
