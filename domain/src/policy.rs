//! Which destinations this service will publish.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::Url;

use crate::{Base, Destination, Domains, Host};

/// The operator's rules, applied when a link is created and again when it is enabled.
#[derive(Clone, Debug)]
pub struct DestinationPolicy {
    /// The prefix of short URLs on the default domain.
    pub base_url: Url,
    /// If not empty, only these hosts and their subdomains are accepted.
    pub allow_hosts: Vec<Host>,
    pub deny_hosts: Vec<Host>,
    pub allow_private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyViolation {
    #[error("is a short URL of this service; use the address that it leads to")]
    ShortUrl,
    #[error("has the host {0}, which this service denies")]
    Denied(Host),
    #[error("has the host {0}, which is not on this service's list of allowed hosts")]
    NotAllowed(Host),
    #[error(
        "has the loopback, private or link-local host {0}; the operator can accept these with --allow-private-destinations"
    )]
    Private(Host),
}

impl DestinationPolicy {
    pub fn check(&self, destination: &Destination, domains: &Domains) -> Result<(), PolicyViolation> {
        let host = destination.host();
        // In an app's own scheme, as in `market://details`, what stands after the slashes is no host on any network.
        let is_on_a_network =
            ["http:", "https:", "ftp:", "ws:", "wss:"].iter().any(|it| destination.as_str().starts_with(it));
        if !is_on_a_network && !host.as_str().contains(['.', ':']) && host.as_str() != "localhost" {
            Ok(())
        } else if destination.is_web() && self.is_short_url(destination, &host, domains) {
            Err(PolicyViolation::ShortUrl)
        } else if self.deny_hosts.iter().any(|denied| denied.covers(&host)) {
            Err(PolicyViolation::Denied(host))
        } else if !self.allow_hosts.is_empty()
            && !self.allow_hosts.iter().any(|allowed| allowed.covers(&host))
        {
            Err(PolicyViolation::NotAllowed(host))
        } else if !self.allow_private && host.is_private() {
            Err(PolicyViolation::Private(host))
        } else {
            Ok(())
        }
    }

    fn is_short_url(&self, destination: &Destination, host: &Host, domains: &Domains) -> bool {
        let own_base = Base::of(&self.base_url).filter(|base| base.is_on(host));
        if own_base.is_none() && !domains.is_or_was_own_host(host) {
            return false;
        }
        let Ok(url) = Url::parse(destination.as_str()) else { return false };
        // The list has no loopback base URL, and this process may have read it before its own was added.
        domains.own_path(&url).is_some() || own_base.is_some_and(|base| base.path_below(&url).is_some())
    }
}

impl Host {
    /// Whether its name alone shows it to be on a private network, or this machine.
    ///
    /// The URL parser has already turned every spelling of an address (`0x7f.1`, `2130706433`) into the usual one.
    pub fn is_private(&self) -> bool {
        const LOCAL_SUFFIXES: [&str; 5] = [".localhost", ".local", ".internal", ".localdomain", ".home.arpa"];
        let name = self.as_str();
        match name.trim_matches(['[', ']']).parse() {
            Ok(address) => is_private_address(address),
            Err(_) => !name.contains('.') || LOCAL_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)),
        }
    }
}

/// Loopback, private and link-local addresses, also inside an IPv6 one.
pub fn is_private_address(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    let this_network_or_carrier_nat = matches!(address.octets(), [0, ..] | [100, 64..=127, ..]);
    address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_broadcast()
        || this_network_or_carrier_nat
}

fn is_private_v6(address: Ipv6Addr) -> bool {
    let v4 = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // IPv4 inside IPv6: mapped, compatible (which covers `::` and `::1`), NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => is_private_v4(v4(high, low)),
        [0xfec0..=0xfeff, ..] => true,
        _ => address.is_unique_local() || address.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{AliasCase, DomainAdded};

    fn policy(base_url: &str) -> DestinationPolicy {
        DestinationPolicy {
            base_url: base_url.parse().unwrap(),
            allow_hosts: vec![],
            deny_hosts: vec![],
            allow_private: false,
        }
    }

    fn check(policy: &DestinationPolicy, url: &str) -> Result<(), PolicyViolation> {
        let mut domains = Domains::default();
        domains.evolve(crate::DomainEvent::Added(DomainAdded {
            host: "go.example".parse().ok(),
            alias_case: AliasCase::Sensitive,
        }));
        policy.check(&Destination::parse(url).unwrap(), &domains)
    }

    #[test]
    fn a_link_to_this_service_is_refused() {
        for url in [
            "https://S.example./a",
            "http://s.example/a",
            "https://s.example:443/a",
            "https://go.example/a",
            "https://www.s.example/loop",
            "https://WWW.go.example/a",
        ] {
            assert_eq!(check(&policy("https://s.example"), url), Err(PolicyViolation::ShortUrl), "{url}");
        }
        let under_a_path = policy("https://example.com/s");
        assert_eq!(check(&under_a_path, "https://example.com/s/a"), Err(PolicyViolation::ShortUrl));
        assert_eq!(check(&under_a_path, "https://example.com/spring"), Ok(()));
    }

    #[test]
    fn private_hosts_are_refused_in_every_spelling() {
        let open = DestinationPolicy { allow_private: true, ..policy("https://s.example") };
        let hosts = "localhost LOCALHOST. app.localhost printer.local intranet 127.1 2130706433 0x7f.1 0177.0.0.1 0 \
            10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 ①②⑦.0.0.1 [::1] [::] [::ffff:10.0.0.1] [fd00::1] \
            [fe80::1] [64:ff9b::7f00:1] [2002:7f00:1::]";
        for url in hosts.split_whitespace().map(|host| format!("http://{host}/")) {
            assert!(
                matches!(check(&policy("https://s.example"), &url), Err(PolicyViolation::Private(_))),
                "{url}"
            );
            assert_eq!(check(&open, &url), Ok(()));
        }
        assert_eq!(check(&policy("https://s.example"), "http://172.32.0.1/"), Ok(()));
    }

    #[test]
    fn host_lists_cover_subdomains_and_deny_wins() {
        let policy = DestinationPolicy {
            allow_hosts: vec!["example.com".parse().unwrap()],
            deny_hosts: vec!["bad.example.com".parse().unwrap()],
            ..policy("https://s.example")
        };
        assert_eq!(check(&policy, "https://www.example.com/"), Ok(()));
        assert!(matches!(check(&policy, "https://a.BAD.example.com./"), Err(PolicyViolation::Denied(_))));
        assert!(matches!(check(&policy, "https://notexample.com/"), Err(PolicyViolation::NotAllowed(_))));
    }
}
