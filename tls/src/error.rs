//! What can go wrong on this side. What an authority refuses is a `Failure`.

use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// No message quotes a key or a file's content.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use --tls-cert {certificate} with --tls-key {key}: {cause}")]
    OwnFiles { certificate: PathBuf, key: PathBuf, cause: String },
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
    #[error(transparent)]
    Clock(#[from] linkstone_event_store::Error),
}
