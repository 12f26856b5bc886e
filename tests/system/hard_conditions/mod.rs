//! A machine or a client that misbehaves costs nothing that was acknowledged, and the server carries on.

mod clients;
mod large_requests;
mod mismatches;
mod power_loss;
#[cfg(target_os = "linux")]
mod resources;
mod scan;
mod stores;
