//! Certificates: ordering, keeping, renewing and choosing.
//!
//! Certificates and the locks on their orders live in the shared store. The [`Orderer`] of any node may take a host that
//! is due, and any node answers that order's challenge. Each node's [`Certificates`] follow the store and the operator's
//! files, and keep a copy on disk. [`Handshakes`] serve them from memory.

mod acme;
mod certificate;
mod certificates;
mod challenges;
mod disk;
mod error;
mod failure;
mod handshake;
mod hosts;
mod orderer;
mod own;
mod settings;
mod status;
mod store;
mod stream;

pub use certificates::{Certificates, Health};
pub use challenges::Challenges;
pub use error::{Error, Result};
pub use handshake::{HandshakeStats, Handshakes};
pub use hosts::Hosts;
pub use orderer::{OrderStats, Orderer};
pub use settings::{AcmeSettings, ExternalAccount, KeyFiles, LETS_ENCRYPT, TlsSettings};
pub use status::{CertificateState, CertificateStatus, statuses};
pub use stream::TlsStream;
