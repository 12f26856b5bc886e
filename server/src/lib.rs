//! A Linkstone server: it opens the stores, runs the roles, and owns the sockets and the metrics.
//!
//! [`run`] is all that a test or another program needs. [`run_on`] also reports, to a caller that has something
//! to do once requests are being answered.

mod connections;
mod cors;
mod error;
mod first_run;
mod front;
mod full_disk;
mod http2;
mod https;
mod large_buffers;
mod metrics;
mod ports;
mod public_keys;
mod resume;
mod roles;
mod server;
mod settings;
mod shared_limit;
mod stores;
mod tasks;
mod tls;
mod upgrade;
mod watchdog;

pub use error::{Error, Result};
pub use first_run::ADMIN_TOKEN_FILE;
pub use linkstone_feeds::{Cdn, PurgeSettings};
pub use linkstone_identity::ProviderSettings;
pub use linkstone_tls::{AcmeSettings, ExternalAccount, KeyFiles, LETS_ENCRYPT, TlsSettings};
pub use server::{Progress, run, run_on};
pub use settings::{Role, ServerSettings, StoreSettings};
pub use stores::{Databases, OpenStores, Opening};
pub use tls::https_client_config;
