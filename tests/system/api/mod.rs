//! The owner API.

mod access;
mod commands;
mod create;
mod idempotency;
mod neighbours;
mod queries;
mod rate_limits;
