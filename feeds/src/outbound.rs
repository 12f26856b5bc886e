//! The HTTP client for URLs that owners choose. It connects only to addresses that are not private, and follows no redirect.

use std::{io, net::IpAddr, thread, time::Duration};

use linkstone_domain::is_private_address;
use tokio::sync::oneshot;
use ureq::{
    Agent,
    config::Config,
    http::Uri,
    tls::TlsConfig,
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{DefaultConnector, NextTimeout},
    },
};

/// From the lookup of the name to the end of the answer, as Standard Webhooks advises.
pub const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_HEADER_BYTES: usize = 16 * 1024;

/// Start from the default, and set what differs.
#[derive(Clone, Copy, Debug)]
pub struct WebhookSettings {
    /// Whether to connect to loopback, private and link-local addresses.
    pub allow_private: bool,
    /// Says which certificate authorities are trusted. It is called once, for the first request.
    pub tls: fn() -> TlsConfig,
}

impl Default for WebhookSettings {
    fn default() -> Self {
        Self { allow_private: false, tls: TlsConfig::default }
    }
}

/// Refuses a name if any of its addresses is private. The connection goes to the very addresses that were checked, so a
/// name that changes its answer gains nothing.
#[derive(Debug)]
pub struct Guard<R> {
    pub resolver: R,
    pub allow_private: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the URL's host has a private address; the operator can accept these with --allow-private-webhooks")]
pub struct PrivateAddress;

pub fn agent(resolver: impl Resolver, WebhookSettings { allow_private, tls }: WebhookSettings) -> Agent {
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        // A proxy would resolve the name itself, past the guard.
        .proxy(None)
        .timeout_global(Some(TIMEOUT))
        .max_response_header_size(MAX_HEADER_BYTES)
        .user_agent(concat!("linkstone/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls());
    Agent::with_parts(config.build(), DefaultConnector::default(), Guard { resolver, allow_private })
}

/// The client blocks, so each request gets a thread of its own. One from the runtime's pool would hold up a shutdown.
pub async fn on_a_thread<T: Send + 'static>(
    request: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let (done, outcome) = oneshot::channel();
    thread::Builder::new()
        .name("outbound".into())
        .spawn(move || done.send(request()).ok())
        .map_err(|cause| format!("the server is overloaded: {cause}"))?;
    outcome.await.map_err(|_| "the server failed to make the request".to_owned())
}

impl<R: Resolver> Resolver for Guard<R> {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let addresses = self.resolver.resolve(uri, config, timeout)?;
        if !self.allow_private && !addresses.iter().all(|address| is_public(address.ip())) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, PrivateAddress).into());
        }
        Ok(addresses)
    }
}

/// Stricter than the rule for destinations, since here the service itself connects.
fn is_public(address: IpAddr) -> bool {
    let is_reserved = match address.to_canonical() {
        IpAddr::V4(address) => {
            matches!(address.octets(), [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..])
        }
        // Multicast, Teredo, and translation for local use.
        IpAddr::V6(address) => {
            matches!(address.segments(), [0xff00..=0xffff, ..] | [0x2001, 0, ..] | [0x64, 0xff9b, 1, ..])
        }
    };
    !is_reserved && !is_private_address(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only judged, and never connected to.
    #[test]
    fn only_addresses_of_the_public_internet_pass() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 192.0.0.8 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::ffff:224.0.0.1 fd00::1 fe80::1 ff02::1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        assert!(
            ["203.0.113.7", "172.32.0.1", "2001:db8::1"]
                .iter()
                .all(|address| is_public(address.parse().unwrap()))
        );
    }
}
