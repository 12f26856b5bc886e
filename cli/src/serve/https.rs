//! The flags of HTTPS.

use std::path::PathBuf;

use linkstone_server::{AcmeSettings, ExternalAccount, KeyFiles, LETS_ENCRYPT, TlsSettings};
use url::Url;

pub const HMAC_KEY_VARIABLE: &str = "LINKSTONE_ACME_EAB_HMAC_KEY";
const OFF: &str = "off";

#[derive(clap::Args)]
pub struct CertificateFlags {
    /// The authority that certificates are ordered from, whose terms you thereby accept; or off
    #[arg(help_heading = "HTTPS")]
    #[arg(long, env = "LINKSTONE_ACME_DIRECTORY", default_value = LETS_ENCRYPT, value_parser = directory, value_name = "URL")]
    pub acme_directory: String,
    /// Where the authority can reach you
    #[arg(help_heading = "HTTPS")]
    #[arg(long, env = "LINKSTONE_ACME_EMAIL", value_name = "ADDRESS")]
    pub acme_email: Option<String>,
    /// For an authority that needs external account binding. Give its key in LINKSTONE_ACME_EAB_HMAC_KEY
    #[arg(help_heading = "HTTPS")]
    #[arg(long, env = "LINKSTONE_ACME_EAB_KEY_ID", value_name = "ID")]
    pub acme_eab_key_id: Option<String>,
    /// Your own certificate with its chain, in PEM; may be repeated. It is read again when it changes
    #[arg(help_heading = "HTTPS")]
    #[arg(
        long,
        env = "LINKSTONE_TLS_CERT",
        value_delimiter = ',',
        requires = "https_listen",
        value_name = "FILE"
    )]
    pub tls_cert: Vec<PathBuf>,
    /// The private key of each --tls-cert, in the same order
    #[arg(help_heading = "HTTPS")]
    #[arg(long, env = "LINKSTONE_TLS_KEY", value_delimiter = ',', value_name = "FILE")]
    pub tls_key: Vec<PathBuf>,
}

impl CertificateFlags {
    pub fn into_settings(self, hmac_key: Option<String>) -> Result<TlsSettings, String> {
        if self.tls_cert.len() != self.tls_key.len() {
            return Err("give one --tls-key for each --tls-cert".into());
        }
        let pairs = self.tls_cert.into_iter().zip(self.tls_key);
        let own = pairs.map(|(certificate, key)| KeyFiles { certificate, key }).collect();
        if self.acme_directory == OFF {
            return Ok(TlsSettings { own, acme: None });
        }
        let external_account = match (given(self.acme_eab_key_id), hmac_key) {
            (None, None) => None,
            (Some(key_id), Some(key)) => Some(
                ExternalAccount::new(key_id, &key).ok_or(format!("{HMAC_KEY_VARIABLE} must be Base64"))?,
            ),
            _ => return Err(format!("--acme-eab-key-id and {HMAC_KEY_VARIABLE} need each other")),
        };
        let email = given(self.acme_email);
        if email.as_ref().is_some_and(|email| !email.contains('@')) {
            return Err("write --acme-email like ops@example.com".into());
        }
        Ok(TlsSettings {
            own,
            acme: Some(AcmeSettings { directory: self.acme_directory, email, external_account }),
        })
    }
}

/// Compose passes a variable that is not set as an empty one.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

fn directory(text: &str) -> Result<String, &'static str> {
    match Url::parse(text) {
        Ok(url) if url.scheme() == "https" && http_can_ask_for(&url) => Ok(url.into()),
        _ if text == OFF => Ok(text.to_owned()),
        _ => Err("write an https URL, or off"),
    }
}

fn http_can_ask_for(url: &Url) -> bool {
    url.as_str().parse::<axum::http::Uri>().is_ok()
}
