//! The short domains, and which of them a host name means.

mod base;
mod change;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

pub use base::Base;
pub use change::{Also, DomainAdded, DomainEvent, HostConflict, Move};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Alias, AliasCase, Brand, Destination, FileRef, Host, LinkKey, WellKnown};

/// The fold of the domain list's events. Wherever a domain is an `Option<Host>`, `None` is the default domain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Domains {
    /// The default domain gets its case rule just before its first link.
    default: Option<AliasCase>,
    added: BTreeMap<Host, AliasCase>,
    removed: BTreeMap<Host, AliasCase>,
    /// By host name, which is empty for the default domain.
    urls: BTreeMap<String, DomainUrls>,
    /// These two have the same keys as `urls`.
    brands: BTreeMap<String, Brand>,
    well_known: BTreeMap<String, WellKnown>,
    /// Every `also` list, as the domain that each host serves.
    also: BTreeMap<Host, Option<Host>>,
    /// Hosts that have been taken off such a list. They answer no more, and go to no other domain.
    former: BTreeMap<Host, Option<Host>>,
    /// Whether the default domain's `also` has `*`.
    any_host: bool,
    /// Whether it ever had, so that links may have been published on any host.
    had_any_host: bool,
    /// Every base URL that the default domain has had.
    bases: BTreeSet<Base>,
    /// Whether a release that kept no lists of hosts made the default domain.
    predates_host_lists: bool,
}

/// Where a domain sends visitors who reach no link.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DomainUrls {
    pub root: Option<Destination>,
    pub not_found: Option<Destination>,
}

/// The domain that a host belongs to, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Claim<'d> {
    domain: Option<&'d Host>,
    ground: Ground,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ground {
    /// It is the domain's own host, a base URL's or on an `also` list, with or without `www.`.
    Named,
    /// It was named once.
    Former,
    /// It is an IP address, or a name without a dot.
    Local,
    /// Only `*` covers it.
    Wildcard,
}

impl Domains {
    /// The case rule of a domain, or `None` if it has not been added and so has no links.
    pub fn alias_case(&self, domain: Option<&Host>) -> Option<AliasCase> {
        domain.map_or(self.default, |host| self.added.get(host).copied())
    }

    /// The key of an alias on a domain, or `None` if that domain has not been added.
    pub fn key(&self, domain: Option<&Host>, alias: &Alias) -> Option<LinkKey> {
        Some(LinkKey::new(domain, alias, self.alias_case(domain)?))
    }

    /// The domains beside the default one, by name.
    pub fn added(&self) -> impl Iterator<Item = (&Host, AliasCase)> {
        self.added.iter().map(|(host, case)| (host, *case))
    }

    /// The event that would bring a removed domain back as it was.
    pub fn removed(&self, host: &Host) -> Option<DomainAdded> {
        self.removed.get(host).map(|&alias_case| DomainAdded { host: Some(host.clone()), alias_case })
    }

    pub fn urls(&self, domain: Option<&Host>) -> Option<&DomainUrls> {
        self.urls.get(domain.map_or("", Host::as_str))
    }

    pub fn brand(&self, domain: Option<&Host>) -> Option<&Brand> {
        self.brands.get(domain.map_or("", Host::as_str))
    }

    pub fn well_known(&self, domain: Option<&Host>) -> Option<&WellKnown> {
        self.well_known.get(domain.map_or("", Host::as_str))
    }

    /// A domain's logo and well-known files.
    pub fn files_of(&self, domain: Option<&Host>) -> impl Iterator<Item = &FileRef> {
        let logo = self.brand(domain).and_then(|brand| brand.logo.as_ref());
        logo.into_iter().chain(self.well_known(domain).into_iter().flat_map(WellKnown::values))
    }

    /// Those of all domains, each once.
    pub fn files(&self) -> BTreeSet<&FileRef> {
        let logos = self.brands.values().filter_map(|brand| brand.logo.as_ref());
        logos.chain(self.well_known.values().flat_map(WellKnown::values)).collect()
    }

    pub fn also(&self, domain: Option<&Host>) -> Also {
        let own = self.also.iter().filter(|(_, served)| served.as_ref() == domain);
        Also {
            hosts: own.map(|(host, _)| host.clone()).collect(),
            any_host: domain.is_none() && self.any_host,
        }
    }

    /// The domain whose links a visitor with this `Host` header gets, or `None` if the host is not set up.
    pub fn serving(&self, authority: &str) -> Option<Option<&Host>> {
        let port_at = authority.rfind(':').filter(|&colon| !authority[colon..].contains(']'));
        let name = authority[..port_at.unwrap_or(authority.len())].trim_end_matches('.');
        let claim = if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            self.claim(&name.to_ascii_lowercase())?
        } else {
            self.claim(name)?
        };
        (claim.ground != Ground::Former).then_some(claim.domain)
    }

    /// The added domain that a host serves, if any.
    pub fn pick(&self, authority: &str) -> Option<&Host> {
        self.serving(authority).flatten()
    }

    /// Every host that is or was named for a domain, with and without `www.`.
    pub fn known_hosts(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for host in self.added.keys().chain(self.also.keys()).chain(self.former.keys()) {
            let bare = host.as_str().strip_prefix("www.").unwrap_or(host.as_str());
            names.extend([bare.to_owned(), format!("www.{bare}")]);
        }
        names
    }

    /// The added domains' hosts, and those on every `also` list.
    pub fn listed_hosts(&self) -> impl Iterator<Item = &Host> {
        self.added.keys().chain(self.also.keys())
    }

    /// The host of every base URL that the default domain has had.
    pub fn base_hosts(&self) -> impl Iterator<Item = &Host> {
        self.bases.iter().map(|base| &base.host)
    }

    /// Whether an operator has named this host for a domain. Addresses and `*` do not count.
    pub fn is_own_host(&self, host: &Host) -> bool {
        self.claim(host.as_str()).is_some_and(|claim| claim.ground == Ground::Named)
    }

    pub(crate) fn is_or_was_own_host(&self, host: &Host) -> bool {
        self.claim(host.as_str()).is_some_and(|claim| matches!(claim.ground, Ground::Named | Ground::Former))
    }

    /// Whether an operator has named this host for the default domain.
    pub fn is_default_host(&self, host: &Host) -> bool {
        self.claim(host.as_str()) == Some(Claim { domain: None, ground: Ground::Named })
    }

    /// An added domain that is also a base host, which the first release allowed. Its links hide the default domain's.
    pub fn hides_default(&self, host: &Host) -> bool {
        self.added.contains_key(host) && self.bases.iter().any(|base| base.host == *host)
    }

    /// The part of a URL's path from the slash before the alias on, if the URL is this service's to answer on a present
    /// or a former host.
    pub fn own_path<'u>(&self, url: &'u Url) -> Option<&'u str> {
        let host = Host::of(url)?;
        let claim = self.claim(host.as_str())?;
        if claim.domain.is_some() {
            return Some(url.path());
        }
        let mut bases = self.bases.iter().filter(|base| base.is_on(&host)).peekable();
        if bases.peek().is_none() {
            return matches!(claim.ground, Ground::Named | Ground::Former).then_some(url.path());
        }
        bases.filter_map(|base| base.path_below(url)).min_by_key(|path| path.len())
    }

    /// Whether some link has this URL, or could get it.
    pub fn is_possible_short_url(&self, destination: &Destination) -> bool {
        let Ok(url) = Url::parse(destination.as_str()) else { return false };
        let alias_path = self.own_path(&url).and_then(|path| path.strip_prefix('/'));
        alias_path.is_some_and(|path| !crate::candidates(path).is_empty())
    }

    /// Earlier releases accepted a root or not-found URL that an owner could take by creating its alias. This takes such
    /// URLs out of use.
    pub fn without_unsafe_urls(mut self) -> Self {
        let mut all = std::mem::take(&mut self.urls);
        for urls in all.values_mut() {
            urls.root.take_if(|url| self.is_possible_short_url(url));
            urls.not_found.take_if(|url| self.is_possible_short_url(url));
        }
        Self { urls: all, ..self }
    }

    /// `name` is in lower case.
    fn claim(&self, name: &str) -> Option<Claim<'_>> {
        if let Some(claim) = self.exact_claim(name) {
            return Some(claim);
        }
        if !name.contains('.') || name.starts_with('[') || name.parse::<Ipv4Addr>().is_ok() {
            return Some(Claim { domain: None, ground: Ground::Local });
        }
        if let Some(claim) = name.strip_prefix("www.").and_then(|bare| self.exact_claim(bare)) {
            return Some(claim);
        }
        if let Some(claim) = self.exact_claim(&["www.", name].concat()) {
            return Some(claim);
        }
        self.any_host.then_some(Claim { domain: None, ground: Ground::Wildcard })
    }

    fn exact_claim(&self, name: &str) -> Option<Claim<'_>> {
        if let Some((host, _)) = self.added.get_key_value(name) {
            return Some(Claim { domain: Some(host), ground: Ground::Named });
        }
        if self.bases.iter().any(|base| base.host.as_str() == name) {
            return Some(Claim { domain: None, ground: Ground::Named });
        }
        if let Some(domain) = self.also.get(name) {
            return Some(Claim { domain: domain.as_ref(), ground: Ground::Named });
        }
        self.former.get(name).map(|domain| Claim { domain: domain.as_ref(), ground: Ground::Former })
    }
}
