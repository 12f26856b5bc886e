//! The owner API.

mod access;
mod commands;
mod create;
mod idempotency;
mod queries;
mod rate_limits;
