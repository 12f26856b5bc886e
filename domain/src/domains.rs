//! The short domains, and which of them a host name means.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Alias, AliasCase, Destination, Host, LinkKey};

/// A domain's case rule never changes, and a domain with links is never removed, or aliases would change their
/// meaning. The default domain (`host: None`) is added just before its first link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomainAdded {
    pub host: Option<Host>,
    pub alias_case: AliasCase,
}

/// The fold of the domain list's events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Domains {
    default: Option<AliasCase>,
    added: BTreeMap<Host, AliasCase>,
    removed: BTreeMap<Host, AliasCase>,
    /// By host name, which is empty for the default domain.
    urls: BTreeMap<String, DomainUrls>,
    /// The hosts under which the default domain's links are published, or once were.
    base_hosts: BTreeSet<Host>,
}

/// Where a domain sends visitors who reach no link.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DomainUrls {
    pub root: Option<Destination>,
    pub not_found: Option<Destination>,
}

/// One host cannot serve two domains.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostConflict {
    #[error(
        "{0} is or was the host of --base-url, so it serves the default domain; adding it would take the links that \
         are published there away. To create or import links on it, name no domain"
    )]
    BaseHost(Host),
    #[error(
        "the default domain has links, and this store does not know yet which host they are published on; give the \
         server's --base-url, or start the server first"
    )]
    BaseHostUnknown,
    #[error(
        "--base-url has the host {host}, which serves the added domain {domain}, so the default domain's short URLs \
         would lead to other links; choose another host, or run `linkstone domain remove {domain}` if it has no links"
    )]
    AddedDomain { host: Host, domain: Host },
}

impl Domains {
    pub fn evolve(&mut self, event: DomainAdded) {
        match event.host {
            None => self.default = Some(event.alias_case),
            Some(host) => {
                self.removed.remove(&host);
                self.added.insert(host, event.alias_case);
            }
        }
    }

    pub fn remove(&mut self, host: &Host) {
        self.removed.extend(self.added.remove_entry(host));
        self.urls.remove(host.as_str());
    }

    pub fn set_urls(&mut self, domain: Option<&Host>, urls: DomainUrls) {
        self.urls.insert(domain.map_or("", Host::as_str).to_owned(), urls);
    }

    pub fn urls(&self, domain: Option<&Host>) -> Option<&DomainUrls> {
        self.urls.get(domain.map_or("", Host::as_str))
    }

    /// Where a visitor goes in place of a 404. A request for some domain's not-found URL itself gets the 404, or its
    /// visitor would be sent round in a circle.
    pub fn not_found_url(&self, authority: &str, path: &str) -> Option<&Destination> {
        let url = self.urls(self.pick(authority))?.not_found.as_ref()?;
        let is_this_request = |url: &Destination| {
            let address = url.as_str().split_once("://").and_then(|(_, rest)| rest.split(['?', '#']).next());
            address.and_then(|it| it.strip_suffix(path)).is_some_and(|it| it.eq_ignore_ascii_case(authority))
        };
        (!self.urls.values().filter_map(|urls| urls.not_found.as_ref()).any(is_this_request)).then_some(url)
    }

    /// The event that would bring a removed domain back as it was.
    pub fn removed(&self, host: &Host) -> Option<DomainAdded> {
        self.removed.get(host).map(|&alias_case| DomainAdded { host: Some(host.clone()), alias_case })
    }

    pub fn with_base_hosts(mut self, hosts: impl IntoIterator<Item = Host>) -> Self {
        self.base_hosts.extend(hosts);
        self
    }

    /// The case rule of a domain, or `None` if it has not been added and so has no links.
    pub fn alias_case(&self, domain: Option<&Host>) -> Option<AliasCase> {
        domain.map_or(self.default, |host| self.added.get(host).copied())
    }

    /// The key of an alias on a domain, or `None` if that domain has not been added.
    pub fn key(&self, domain: Option<&Host>, alias: &Alias) -> Option<LinkKey> {
        Some(LinkKey::new(domain, alias, self.alias_case(domain)?))
    }

    /// The domain that a `Host` header picks. A host that was never added means the default one, and `www.` before
    /// one of the service's hosts means that host.
    pub fn pick(&self, authority: &str) -> Option<&Host> {
        if self.added.is_empty() {
            return None;
        }
        let port_at = authority.rfind(':').filter(|&colon| !authority[colon..].contains(']'));
        let name = authority[..port_at.unwrap_or(authority.len())].trim_end_matches('.');
        let added = |name: &str| self.added.get_key_value(name).map(|(host, _)| host);
        added(name).or_else(|| {
            let name = name.to_ascii_lowercase();
            added(&name)
                .or_else(|| added(name.strip_prefix("www.").filter(|_| !self.base_hosts.contains(&*name))?))
        })
    }

    /// The domains beside the default one, by name.
    pub fn added(&self) -> impl Iterator<Item = (&Host, AliasCase)> {
        self.added.iter().map(|(host, case)| (host, *case))
    }

    pub fn base_hosts(&self) -> impl Iterator<Item = &Host> {
        self.base_hosts.iter()
    }

    /// Whether the default domain's links are or were published on this host, with or without `www.` before it.
    pub fn is_base_host(&self, host: &Host) -> bool {
        self.base_hosts.iter().any(|base| base.is_named_by(host))
    }

    /// Whether short links are published under this host. Any other host is answered too, but only by courtesy.
    pub fn is_own_host(&self, host: &Host) -> bool {
        self.is_base_host(host) || self.pick(host.as_str()).is_some()
    }

    /// An added domain that is also a base host, which an earlier release allowed. Its links hide the default domain's.
    pub fn hides_default(&self, host: &Host) -> bool {
        self.added.contains_key(host) && self.base_hosts.contains(host)
    }

    /// Refuses a new domain that would take published links away.
    pub fn check_addition(&self, host: &Host) -> Result<(), HostConflict> {
        let has_links = self.default.is_some();
        if self.base_hosts.contains(host) {
            Err(HostConflict::BaseHost(host.clone()))
        } else if self.added.contains_key(host) || !has_links {
            Ok(())
        } else if self.is_base_host(host) {
            Err(HostConflict::BaseHost(host.clone()))
        } else if self.base_hosts.is_empty() {
            Err(HostConflict::BaseHostUnknown)
        } else {
            Ok(())
        }
    }

    /// Refuses a change of the base URL to a host that serves an added domain. A store's first known base host is
    /// taken as it is, since links may have been published on it already.
    pub fn check_base_host(&self, host: &Host) -> Result<(), HostConflict> {
        match self.pick(host.as_str()) {
            Some(domain) if !self.base_hosts.is_empty() && !self.base_hosts.contains(host) => {
                Err(HostConflict::AddedDomain { host: host.clone(), domain: domain.clone() })
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(name: &str) -> Host {
        name.parse().unwrap()
    }

    fn with_links(base: &str, added: &[&str]) -> Domains {
        let mut domains = Domains::default().with_base_hosts([host(base)]);
        domains.evolve(DomainAdded { host: None, alias_case: AliasCase::Insensitive });
        for name in added {
            domains.evolve(DomainAdded { host: Some(host(name)), alias_case: AliasCase::Sensitive });
        }
        domains
    }

    #[test]
    fn each_domain_has_its_own_case_rule() {
        let (domains, alias) =
            (with_links("s.example", &["Go.Example"]), Alias::parse("SpringSale").unwrap());
        assert_eq!(Domains::default().key(None, &alias), None);

        let key = |authority| domains.key(domains.pick(authority), &alias).unwrap().to_string();
        assert_eq!(key("GO.example.:8080"), "go.example/SpringSale");
        assert_eq!(key("other.example"), "/springsale");
        assert_eq!(key("[::1]"), "/springsale");
    }

    #[test]
    fn www_means_the_host_behind_it_unless_it_is_a_host_of_the_service_itself() {
        let domains =
            with_links("www.s.example", &["s.example", "go.example", "to.example", "www.to.example"]);
        let picked = |authority| domains.pick(authority).map(Host::as_str);
        assert_eq!(picked("WWW.go.example.:443"), Some("go.example"));
        assert_eq!(picked("www.to.example"), Some("www.to.example"));
        assert_eq!(picked("www.s.example"), None);
        assert_eq!(picked("www.www.go.example"), None);
    }

    #[test]
    fn no_host_comes_to_serve_two_domains() {
        let domains = with_links("s.example", &["go.example"]).with_base_hosts([host("old.example")]);
        for name in ["S.example.", "www.s.example", "old.example"] {
            assert_eq!(domains.check_addition(&host(name)), Err(HostConflict::BaseHost(host(name))));
        }
        assert_eq!(domains.check_addition(&host("a.s.example")), Ok(()));
        for name in ["go.example", "www.go.example"] {
            let conflict = HostConflict::AddedDomain { host: host(name), domain: host("go.example") };
            assert_eq!(domains.check_base_host(&host(name)), Err(conflict));
        }
        assert_eq!(domains.check_base_host(&host("new.example")), Ok(()));
    }
}
