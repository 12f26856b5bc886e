//! Short domains, and the identity of a link within one.

use std::{borrow::Borrow, collections::BTreeMap, fmt, str::FromStr};

use compact_str::CompactString;

use crate::{Alias, AliasCase};

/// A host name or address in the form that is compared: lower case, Punycode, no port and no final dot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a host name; write it like go.example, without scheme, port or path")]
pub struct InvalidHost(String);

/// What makes a link unique: `host/alias` under the domain's case rule, with an empty host for the default domain.
///
/// A short one is held inline, which spares each lookup in a cache a wait for memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkKey(CompactString);

/// The one event of the domain list. A domain is never removed and its case rule never changes, or aliases would
/// change their meaning. The default domain (`host: None`) is added just before its first link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomainAdded {
    pub host: Option<Host>,
    pub alias_case: AliasCase,
}

/// The fold of all [`DomainAdded`] events.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Domains {
    default: Option<AliasCase>,
    added: BTreeMap<Host, AliasCase>,
}

impl Domains {
    pub fn evolve(&mut self, event: DomainAdded) {
        match event.host {
            None => self.default = Some(event.alias_case),
            Some(host) => drop(self.added.insert(host, event.alias_case)),
        }
    }

    /// The case rule of a domain, or `None` if it has not been added and so has no links.
    pub fn alias_case(&self, domain: Option<&Host>) -> Option<AliasCase> {
        domain.map_or(self.default, |host| self.added.get(host).copied())
    }

    /// The key of an alias on a domain, or `None` if that domain has not been added.
    pub fn key(&self, domain: Option<&Host>, alias: &Alias) -> Option<LinkKey> {
        Some(LinkKey::new(domain, alias, self.alias_case(domain)?))
    }

    /// The domain that a `Host` header picks. A host that was never added means the default one.
    pub fn pick(&self, authority: &str) -> Option<&Host> {
        if self.added.is_empty() {
            return None;
        }
        let port_at = authority.rfind(':').filter(|&colon| !authority[colon..].contains(']'));
        let name = authority[..port_at.unwrap_or(authority.len())].trim_end_matches('.');
        let found =
            self.added.get_key_value(name).or_else(|| self.added.get_key_value(&*name.to_ascii_lowercase()));
        found.map(|(host, _)| host)
    }

    /// The domains beside the default one, by name.
    pub fn added(&self) -> impl Iterator<Item = (&Host, AliasCase)> {
        self.added.iter().map(|(host, case)| (host, *case))
    }
}

impl LinkKey {
    pub fn new(domain: Option<&Host>, alias: &Alias, case: AliasCase) -> Self {
        let (host, alias) = (domain.map_or("", Host::as_str), alias.as_str());
        let mut key = [host, "/", alias].concat();
        match case {
            AliasCase::Sensitive => {}
            AliasCase::Insensitive if alias.is_ascii() => key.make_ascii_lowercase(),
            // Character by character: `str::to_lowercase` spells sigma by its place in the word.
            AliasCase::Insensitive => {
                key = key.chars().flat_map(char::to_lowercase).collect::<String>().replace('ς', "σ")
            }
        }
        Self(key.into())
    }

    /// A key read back from storage.
    pub fn from_stored(text: impl AsRef<str>) -> Self {
        Self(text.as_ref().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Host {
    /// The host of a URL.
    pub fn of(url: &url::Url) -> Option<Self> {
        url.host_str().map(|host| Self(host.trim_end_matches('.').to_owned()))
    }

    /// A host read back from storage.
    pub fn from_stored(text: String) -> Self {
        Self(text)
    }

    /// Whether `other` is this host or one of its subdomains.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.strip_suffix(&self.0).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Host {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        const MAX_BYTES: usize = 253;
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'))
        };
        match url::Host::parse(text.trim().trim_end_matches('.')) {
            Ok(url::Host::Domain(name)) if name.len() <= MAX_BYTES && name.split('.').all(is_label) => {
                Ok(Self(name))
            }
            Ok(url::Host::Domain(_)) | Err(_) => Err(InvalidHost(text.chars().take(MAX_BYTES).collect())),
            Ok(address) => Ok(Self(address.to_string())),
        }
    }
}

impl Borrow<str> for Host {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for LinkKey {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Display for LinkKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(name: &str) -> Host {
        name.parse().unwrap()
    }

    #[test]
    fn each_domain_has_its_own_case_rule() {
        let mut domains = Domains::default();
        let alias = Alias::parse("SpringSale").unwrap();
        assert_eq!(domains.key(None, &alias), None);

        domains.evolve(DomainAdded { host: None, alias_case: AliasCase::Insensitive });
        domains.evolve(DomainAdded { host: Some(host("Go.Example")), alias_case: AliasCase::Sensitive });

        let key = |authority| domains.key(domains.pick(authority), &alias).unwrap().to_string();
        assert_eq!(key("GO.example.:8080"), "go.example/SpringSale");
        assert_eq!(key("other.example"), "/springsale");
        assert_eq!(key("[::1]"), "/springsale");
    }

    #[test]
    fn other_scripts_fold_too() {
        let key = |text| LinkKey::new(None, &Alias::parse_imported(text).unwrap(), AliasCase::Insensitive);
        assert_eq!(key("MENÜ"), key("menü"));
        assert_eq!(key("ΟΔΟΣ"), key("οδος"));
    }

    #[test]
    fn hosts_are_normalised_or_refused() {
        assert_eq!(host("Bücher.example.").as_str(), "xn--bcher-kva.example");
        for bad in ["", "https://go.example", "go.example:80", "go.example/a", "*.example", "a..b"] {
            assert!(bad.parse::<Host>().is_err(), "{bad}");
        }
        assert!(host("example.com").covers(&host("a.example.com")));
        assert!(!host("example.com").covers(&host("badexample.com")));
    }
}
