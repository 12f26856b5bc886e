//! Host names, and the identity of a link on a short domain.

use std::{borrow::Borrow, fmt, str::FromStr};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::{Alias, AliasCase};

const MAX_BYTES: usize = 253;

/// A host name or address in the form that is compared: lower case, Punycode, no port and no final dot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Host(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a host name; write it like go.example, without scheme, port or path")]
pub struct InvalidHost(String);

/// What makes a link unique: `host/alias` under the domain's case rule, with an empty host for the default domain.
///
/// A short one is held inline, which spares each lookup in a cache a wait for memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkKey(CompactString);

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

    /// The host, which is empty for the default domain, and the alias.
    pub fn parts(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or(("", &self.0))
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

    /// Whether DNS could have this name, which is in ASCII.
    pub(crate) fn is_name(name: &str) -> bool {
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_'))
        };
        name.len() <= MAX_BYTES && name.split('.').all(is_label)
    }

    /// Whether `other` is this host or one of its subdomains.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.strip_suffix(&self.0).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Whether `name` is this host, with or without `www.` before it.
    pub fn is_named_by(&self, name: &Self) -> bool {
        self == name || name.0.strip_prefix("www.") == Some(&self.0)
    }

    pub(crate) fn without_www(&self) -> Option<Self> {
        self.0.strip_prefix("www.").map(|bare| Self(bare.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Host {
    type Err = InvalidHost;

    fn from_str(text: &str) -> Result<Self, InvalidHost> {
        match url::Host::parse(text.trim().trim_end_matches('.')) {
            Ok(url::Host::Domain(name)) if Self::is_name(&name) => Ok(Self(name)),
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
