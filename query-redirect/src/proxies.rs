//! Who sent a request, when proxies stand in between.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use http::{HeaderMap, HeaderName};
use ipnet::IpNet;

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const MAX_HOPS: usize = 32;

/// The networks whose forwarding headers are believed. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct TrustedProxies(Arc<[IpNet]>);

impl TrustedProxies {
    pub fn new(networks: Vec<IpNet>) -> Self {
        Self(networks.into())
    }

    /// The nearest address that is not a trusted proxy.
    ///
    /// Each proxy appends the address of its own peer to `X-Forwarded-For`, so the list is read from the right, and only
    /// for as long as a trusted proxy wrote it. What is further left is the client's own claim.
    pub fn client_address(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let mut client = peer.to_canonical();
        if !self.trusts(client) {
            return client;
        }
        let lines = headers.get_all(&FORWARDED_FOR).into_iter().rev();
        let hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
        for address in hops.take(MAX_HOPS).map_while(parse_hop) {
            client = address.to_canonical();
            if !self.trusts(client) {
                break;
            }
        }
        client
    }

    pub fn trusts(&self, address: IpAddr) -> bool {
        self.0.iter().any(|network| network.contains(&address.to_canonical()))
    }
}

/// Some load balancers add the port, or brackets.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop.trim_ascii()).ok()?;
    let bare = hop.strip_prefix('[').and_then(|hop| hop.strip_suffix(']')).unwrap_or(hop);
    bare.parse().ok().or_else(|| hop.parse().ok().map(|address: SocketAddr| address.ip()))
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;
    use proptest::prelude::*;

    use super::*;

    fn client(peer: &str, lines: &[&[u8]]) -> String {
        let proxies = TrustedProxies::new(vec!["10.0.0.0/8".parse().unwrap()]);
        let headers =
            lines.iter().map(|line| (FORWARDED_FOR.clone(), HeaderValue::from_bytes(line).unwrap()));
        proxies.client_address(peer.parse().unwrap(), &headers.collect()).to_string()
    }

    #[test]
    fn the_header_counts_only_as_far_as_trusted_proxies_wrote_it() {
        assert_eq!(client("198.51.100.1", &[b"192.0.2.1"]), "198.51.100.1");
        assert_eq!(client("10.0.0.1", &[]), "10.0.0.1");
        assert_eq!(client("10.0.0.1", &[b"192.0.2.1, 10.0.0.2"]), "192.0.2.1");
        assert_eq!(client("10.0.0.1", &[b"203.0.113.9", b"192.0.2.1", b"10.0.0.2"]), "192.0.2.1");
        assert_eq!(client("10.0.0.1", &[b"192.0.2.1, unknown, 10.0.0.2"]), "10.0.0.2");
    }

    #[test]
    fn addresses_are_read_in_every_usual_spelling() {
        assert_eq!(client("::ffff:10.0.0.1", &[b"192.0.2.1:4711"]), "192.0.2.1");
        assert_eq!(client("10.0.0.1", &[b"[2001:db8::1]:4711"]), "2001:db8::1");
        assert_eq!(client("10.0.0.1", &[b"[2001:db8::1],::ffff:10.0.0.2"]), "2001:db8::1");
    }

    proptest! {
        #[test]
        fn nothing_a_client_sends_changes_its_address(claim in "[0-9a-f.:,\\[\\] é]{0,60}") {
            let line = format!("{claim}, 192.0.2.1");
            prop_assert_eq!(client("10.0.0.1", &[claim.as_bytes(), line.as_bytes()]), "192.0.2.1");
            client("10.0.0.1", &[claim.as_bytes()]);
        }
    }
}
