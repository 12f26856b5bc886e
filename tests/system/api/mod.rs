//! The owner API.

mod access;
mod batch;
mod commands;
mod create;
mod erasure;
mod idempotency;
mod neighbours;
mod ownership;
mod properties;
mod queries;
mod rate_limits;
