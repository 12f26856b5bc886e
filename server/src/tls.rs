//! The cryptography behind TLS to Redis and to the API.

/// Makes ring the process's provider, unless it has one. The EventStoreDB client installs aws-lc when it first connects,
/// and panics if it finds another, so this must come after it.
pub fn ensure_tls_provider() {
    #[expect(
        deprecated,
        reason = "aws-lc adds post-quantum key exchange, and a large C library to the first build"
    )]
    rustls::crypto::ring::default_provider().install_default().ok();
}
