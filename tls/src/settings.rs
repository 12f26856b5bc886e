//! Where certificates come from.

use std::path::PathBuf;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

pub const LETS_ENCRYPT: &str = instant_acme::LetsEncrypt::Production.url();

#[derive(Clone, PartialEq)]
pub struct TlsSettings {
    pub own: Vec<KeyFiles>,
    /// Without it, nothing is ordered.
    pub acme: Option<AcmeSettings>,
}

#[derive(Clone, PartialEq)]
pub struct KeyFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, PartialEq)]
pub struct AcmeSettings {
    pub directory: String,
    pub email: Option<String>,
    pub external_account: Option<ExternalAccount>,
}

/// What binds an ACME account to a customer of the authority.
#[derive(Clone, PartialEq)]
pub struct ExternalAccount {
    pub(crate) key_id: String,
    pub(crate) hmac_key: Vec<u8>,
}

impl Default for TlsSettings {
    fn default() -> Self {
        let acme = AcmeSettings { directory: LETS_ENCRYPT.to_owned(), email: None, external_account: None };
        Self { own: Vec::new(), acme: Some(acme) }
    }
}

impl ExternalAccount {
    /// `None` if the key is not Base64. Authorities hand it out in either alphabet, with or without padding.
    pub fn new(key_id: String, hmac_key: &str) -> Option<Self> {
        let url_safe = hmac_key.trim().trim_end_matches('=').replace('+', "-").replace('/', "_");
        Some(Self { key_id, hmac_key: BASE64_URL_SAFE_NO_PAD.decode(url_safe).ok()? })
    }
}
