//! The cryptography behind TLS to Redis, to the API, to webhooks and to the single sign-on provider.

use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// Trusts the system's authorities, or those in `SSL_CERT_FILE`. An image without any gets Mozilla's.
pub fn https_client_config() -> TlsConfig {
    ensure_tls_provider();
    let found = rustls_native_certs::load_native_certs().certs;
    let roots: Vec<_> = found.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    let roots = if roots.is_empty() { RootCerts::WebPki } else { RootCerts::new_with_certs(&roots) };
    TlsConfig::builder().root_certs(roots).build()
}

/// Makes aws-lc the process's provider, unless it has one.
pub(crate) fn ensure_tls_provider() {
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
}
