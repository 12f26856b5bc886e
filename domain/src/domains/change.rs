//! Changes to the list of domains, and those that are refused because a published URL would change its meaning.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use super::{Base, Claim, DomainUrls, Domains, Ground};
use crate::{AliasCase, Brand, Destination, Host, InvalidHost, WellKnown, brand::MAX_FILE_BYTES_IN_ALL};

const MAX_ALSO_HOSTS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DomainEvent {
    Added(DomainAdded),
    /// As releases recorded it under which every unknown host served the default domain.
    AddedBeforeHostLists(DomainAdded),
    Removed(Host),
    UrlsSet(Option<Host>, DomainUrls),
    AlsoSet(Option<Host>, Also),
    BaseAdded(Base),
    BrandSet(Option<Host>, Brand),
    WellKnownSet(Option<Host>, WellKnown),
}

/// A domain's case rule never changes, and a domain with links is never removed, or aliases would change their
/// meaning. The default domain (`host: None`) is added just before its first link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomainAdded {
    pub host: Option<Host>,
    pub alias_case: AliasCase,
}

/// The hosts on which a domain answers beside its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Also {
    pub hosts: BTreeSet<Host>,
    /// Written `*`. Only the default domain can have it.
    pub any_host: bool,
}

/// A host that a change would take from one domain and give to another. That is refused if the first has links.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub host: Host,
    pub from: Option<Host>,
    /// Only `*` gave it that host, so the operator may know that no link was published there.
    pub is_by_wildcard: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostConflict {
    #[error(
        "{0} is or was the host of --base-url, so it serves the default domain; giving it to another would take the \
         links that are published there away. To create or import links on it, name no domain"
    )]
    BaseHost(Host),
    #[error(
        "--base-url has the host {host}, which serves the added domain {domain}, so the default domain's short URLs \
         would lead to other links; choose another host, or run `linkstone domain remove {domain}` if it has no links"
    )]
    AddedDomain { host: Host, domain: Host },
    #[error("{host} serves or has served {}, which has links, and their URLs there would lead to other links", name_of(.domain))]
    InUse { host: Host, domain: Option<Host> },
    #[error(
        "the default domain's `also` list has or had *, so its links may have been published on {0}; if none was, \
         add --unused"
    )]
    MayBeInUse(Host),
    #[error("{0} is a domain of its own; remove it first with `linkstone domain remove {0}`")]
    IsDomain(Host),
    #[error("only the default domain can answer on *")]
    WildcardOnAddedDomain,
    #[error("a domain answers on at most {MAX_ALSO_HOSTS} more hosts")]
    TooManyHosts,
    #[error(
        "the root or not-found URL {0} would be a short URL of this service, so whoever made that link would get its \
         visitors; set the address of the page itself with `linkstone domain set`"
    )]
    ShortUrl(Destination),
    #[error(
        "the path of --base-url would take URLs from a link that is at or beneath /{0}, or forwards that path; choose \
         another path"
    )]
    PathInUse(String),
    #[error("the logos and well-known files of all domains would be larger than {} MiB", MAX_FILE_BYTES_IN_ALL >> 20)]
    NoRoomForFiles,
}

impl Domains {
    pub fn evolve(&mut self, event: DomainEvent) {
        match event {
            DomainEvent::Added(domain) => self.add(domain),
            DomainEvent::AddedBeforeHostLists(domain) => {
                match &domain.host {
                    None => {
                        self.any_host = true;
                        self.had_any_host = true;
                        self.predates_host_lists = true;
                    }
                    // Back then `www.go.example` did not answer for `go.example`, which served the default domain.
                    Some(host) => {
                        if let Some(bare) = host.without_www().filter(|bare| !self.added.contains_key(bare)) {
                            self.also.insert(bare, None);
                        }
                    }
                }
                self.add(domain);
            }
            DomainEvent::Removed(host) => {
                self.removed.extend(self.added.remove_entry(&host));
                self.urls.remove(host.as_str());
                self.brands.remove(host.as_str());
                self.well_known.remove(host.as_str());
                self.also.retain(|_, domain| domain.as_ref() != Some(&host));
                self.former.retain(|_, domain| domain.as_ref() != Some(&host));
            }
            DomainEvent::UrlsSet(domain, urls) => set(&mut self.urls, domain, urls),
            DomainEvent::BrandSet(domain, brand) => set(&mut self.brands, domain, brand),
            DomainEvent::WellKnownSet(domain, files) => set(&mut self.well_known, domain, files),
            DomainEvent::AlsoSet(domain, also) => self.set_also(domain, also),
            DomainEvent::BaseAdded(base) => {
                self.bases.insert(base);
            }
        }
    }

    /// Refuses what is wrong whichever links exist. `after` is the list after the event. Returns the hosts that it moves.
    pub fn check(&self, event: &DomainEvent, after: &Self) -> Result<Vec<Move>, HostConflict> {
        match event {
            DomainEvent::Added(DomainAdded { host: Some(host), .. }) => {
                let is_base_host = self.default.is_some() && self.bases.iter().any(|base| base.is_on(host));
                if is_base_host || after.hides_default(host) {
                    return Err(HostConflict::BaseHost(host.clone()));
                }
            }
            DomainEvent::AlsoSet(domain, also) => self.check_also(domain.as_ref(), also)?,
            DomainEvent::BrandSet(..) | DomainEvent::WellKnownSet(..)
                if after.files().iter().map(|file| file.bytes).sum::<u64>() > MAX_FILE_BYTES_IN_ALL =>
            {
                return Err(HostConflict::NoRoomForFiles);
            }
            // The first release recorded no base URL, so links may have been published under this one already.
            DomainEvent::BaseAdded(_) if self.has_unknown_base() => return Ok(Vec::new()),
            DomainEvent::BaseAdded(Base { host, .. }) => {
                // The first release let its base host be added. Such a store must start, so that it can be repaired.
                let may_have_been_base = self.predates_host_lists
                    && self.added.contains_key(host)
                    && self.bases.iter().all(Base::is_loopback);
                if let Some(domain) = self.pick(host.as_str())
                    && !may_have_been_base
                    && !self.hides_default(host)
                {
                    return Err(HostConflict::AddedDomain { host: host.clone(), domain: domain.clone() });
                }
            }
            _ => {}
        }
        for urls in after.urls.values() {
            if let Some(url) =
                urls.root.iter().chain(&urls.not_found).find(|url| after.is_possible_short_url(url))
            {
                return Err(HostConflict::ShortUrl(url.clone()));
            }
        }
        Ok(self.moves(after))
    }

    /// Whether links may have been published under a base URL that nobody has recorded.
    pub fn has_unknown_base(&self) -> bool {
        self.predates_host_lists && self.bases.is_empty()
    }

    fn add(&mut self, DomainAdded { host, alias_case }: DomainAdded) {
        let Some(host) = host else {
            self.default.get_or_insert(alias_case);
            return;
        };
        // While the default domain has no links, nothing has been published under its base URLs.
        if self.default.is_none() {
            self.bases.retain(|base| base.host != host);
        }
        self.removed.remove(&host);
        self.also.remove(&host);
        self.former.remove(&host);
        self.added.entry(host).or_insert(alias_case);
    }

    fn set_also(&mut self, domain: Option<Host>, also: Also) {
        let before = self.also(domain.as_ref());
        self.also.retain(|_, served| *served != domain);
        for host in also.hosts {
            self.former.remove(&host);
            self.also.insert(host, domain.clone());
        }
        if domain.is_none() {
            self.any_host = also.any_host;
            self.had_any_host |= also.any_host;
        }
        for host in before.hosts {
            let claim = self.claim(host.as_str());
            if !claim.is_some_and(|claim| claim.ground == Ground::Named && claim.domain == domain.as_ref()) {
                self.former.insert(host, domain.clone());
            }
        }
    }

    fn check_also(&self, domain: Option<&Host>, also: &Also) -> Result<(), HostConflict> {
        if also.any_host && domain.is_some() {
            return Err(HostConflict::WildcardOnAddedDomain);
        }
        if also.hosts.len() > MAX_ALSO_HOSTS {
            return Err(HostConflict::TooManyHosts);
        }
        for host in &also.hosts {
            if self.added.contains_key(host) {
                return Err(HostConflict::IsDomain(host.clone()));
            }
            if domain.is_some() && self.bases.iter().any(|base| base.host == *host) {
                return Err(HostConflict::BaseHost(host.clone()));
            }
        }
        Ok(())
    }

    /// Only a host that either list names, or its twin with or without `www.`, can belong to another domain afterwards.
    fn moves(&self, after: &Self) -> Vec<Move> {
        let mut hosts = BTreeSet::new();
        for list in [self, after] {
            let named = list.added.keys().chain(list.also.keys()).chain(list.former.keys());
            for host in named.chain(list.bases.iter().map(|base| &base.host)) {
                hosts.extend([host.clone(), Host::from_stored(format!("www.{host}"))]);
                hosts.extend(host.without_www());
            }
        }
        let mut moves = Vec::new();
        for host in hosts {
            let by_wildcard = self.had_any_host.then_some(Claim { domain: None, ground: Ground::Wildcard });
            if let (Some(old), Some(new)) =
                (self.claim(host.as_str()).or(by_wildcard), after.claim(host.as_str()))
                && old.domain != new.domain
            {
                moves.push(Move {
                    host,
                    from: old.domain.cloned(),
                    is_by_wildcard: old.ground == Ground::Wildcard,
                });
            }
        }
        // The shortest name is the one that was typed, and so the one to complain about.
        moves.sort_by_key(|moved| moved.host.as_str().len());
        moves
    }
}

impl Move {
    pub fn into_conflict(self) -> HostConflict {
        if self.is_by_wildcard {
            return HostConflict::MayBeInUse(self.host);
        }
        HostConflict::InUse { host: self.host, domain: self.from }
    }
}

impl Also {
    /// As they are typed and listed.
    pub fn names(&self) -> Vec<&str> {
        let wildcard = self.any_host.then_some("*");
        wildcard.into_iter().chain(self.hosts.iter().map(Host::as_str)).collect()
    }
}

impl FromStr for Also {
    type Err = InvalidHost;

    /// Hosts with commas or spaces between them.
    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        let mut also = Self::default();
        for name in text.split([',', ' ']).filter(|name| !name.is_empty()) {
            if name == "*" {
                also.any_host = true;
            } else {
                also.hosts.insert(name.parse()?);
            }
        }
        Ok(also)
    }
}

impl fmt::Display for Also {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.names().join(","))
    }
}

fn name_of(domain: &Option<Host>) -> &str {
    domain.as_ref().map_or("the default domain", Host::as_str)
}

/// An empty value has no entry, so that lists which mean the same are equal.
fn set<T: Default + PartialEq>(values: &mut BTreeMap<String, T>, domain: Option<Host>, value: T) {
    let name = domain.as_ref().map_or("", Host::as_str);
    if value == T::default() {
        values.remove(name);
    } else {
        values.insert(name.to_owned(), value);
    }
}
