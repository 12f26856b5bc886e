//! A chain with its private key.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta};
use linkstone_domain::Time;
use rustls::{
    InconsistentKeys,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use x509_parser::extensions::GeneralName;

/// A certificate that lasts a year needs no warning two months ahead.
const LONGEST_WARNING: TimeDelta = TimeDelta::days(14);
const MAX_ISSUER_CHARS: usize = 200;

pub struct Certificate {
    pub key: Arc<CertifiedKey>,
    /// In lower case. One may start with `*.`.
    pub names: Vec<String>,
    pub serial: String,
    pub issuer: String,
    pub starts_at: Time,
    pub expires_at: Time,
}

/// It never quotes its input, which holds a key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("there is no certificate in PEM that can be read")]
    Chain,
    #[error("there is no private key in PEM that is unencrypted and RSA, ECDSA or Ed25519")]
    Key,
    #[error("the key is not that of the first certificate")]
    Mismatch,
}

impl Certificate {
    /// Both may be the same text.
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Unusable> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.map_err(|_| Unusable::Chain)?;
        let first = chain.first().ok_or(Unusable::Chain)?;
        let (_, leaf) = x509_parser::parse_x509_certificate(first).map_err(|_| Unusable::Chain)?;

        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| Unusable::Key)?;
        let key = aws_lc_rs::sign::any_supported_type(&key).map_err(|_| Unusable::Key)?;
        let key = CertifiedKey::new(chain.clone(), key);
        match key.keys_match() {
            Ok(()) => {}
            Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                return Err(Unusable::Mismatch);
            }
            Err(_) => return Err(Unusable::Chain),
        }

        let mut names = Vec::new();
        if let Ok(Some(extension)) = leaf.subject_alternative_name() {
            for name in &extension.value.general_names {
                if let GeneralName::DNSName(name) = name {
                    names.push(name.to_ascii_lowercase());
                }
            }
        }
        let issuer = leaf.issuer().iter_organization().chain(leaf.issuer().iter_common_name());
        let issuer: Vec<_> = issuer.filter_map(|part| part.as_str().ok()).collect();
        let time = |seconds| DateTime::from_timestamp(seconds, 0).ok_or(Unusable::Chain);
        Ok(Self {
            key: Arc::new(key),
            names,
            serial: leaf.raw_serial_as_string(),
            issuer: issuer.join(" ").chars().filter(|c| !c.is_control()).take(MAX_ISSUER_CHARS).collect(),
            starts_at: time(leaf.validity().not_before.timestamp())?,
            expires_at: time(leaf.validity().not_after.timestamp())?,
        })
    }

    /// A wildcard stands for exactly one label. `name` is in lower case.
    pub fn covers(&self, name: &str) -> bool {
        let parent = name.split_once('.').map(|(_, parent)| parent);
        self.names.iter().any(|own| own == name || parent.is_some() && own.strip_prefix("*.") == parent)
    }

    pub fn life(&self) -> TimeDelta {
        self.expires_at - self.starts_at
    }

    pub fn usual_renewal(&self) -> Time {
        self.expires_at - self.life() / 3
    }

    /// Whether it should have been replaced a good while ago.
    pub fn is_expiring(&self, now: Time) -> bool {
        self.expires_at - now < LONGEST_WARNING.min(self.life() / 6)
    }
}
