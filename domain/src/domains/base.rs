//! The base URLs of the default domain, and what their paths mean for aliases.
//!
//! Every path that a base URL has had goes on being cut from requests. So once `/go` has been one, `/go/pay` always means
//! the link `pay`, and no link may be called `go` or `go/pay`.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use url::Url;

use super::Domains;
use crate::{Alias, AliasCase, Host, LinkKey};

/// A base URL without its scheme.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Base {
    pub host: Host,
    /// `None` for either scheme's own port, since plain HTTP usually leads on to the same service.
    pub port: Option<u16>,
    /// Empty, or with a slash at its start and none at its end.
    pub path: String,
}

impl Base {
    pub fn of(url: &Url) -> Option<Self> {
        Some(Self {
            host: Host::of(url)?,
            port: url.port(),
            path: url.path().trim_end_matches('/').to_owned(),
        })
    }

    /// Whether it is only this machine's own address, as when `--base-url` is not given. The default domain answers there
    /// in any case, so nothing need be remembered.
    pub fn is_loopback(&self) -> bool {
        self.path.is_empty() && matches!(self.host.as_str(), "127.0.0.1" | "[::1]" | "localhost")
    }

    /// Whether this is its host, with or without `www.`.
    pub fn is_on(&self, host: &Host) -> bool {
        self.host.is_named_by(host) || host.is_named_by(&self.host)
    }

    /// What follows its path in a URL on its host. The rest of that host, and its other ports, belong to other sites.
    pub fn path_below<'u>(&self, url: &'u Url) -> Option<&'u str> {
        let rest = url.path().strip_prefix(&self.path)?;
        (url.port() == self.port && rest.starts_with('/')).then_some(rest)
    }
}

impl Domains {
    pub fn has_base(&self, base: &Base) -> bool {
        self.bases.contains(base)
    }

    /// Every path that a base URL has had. Of two that start alike, the longer comes first.
    pub fn base_paths(&self) -> impl Iterator<Item = &str> {
        let paths: BTreeSet<&str> = self.bases.iter().map(|base| base.path.as_str()).collect();
        paths.into_iter().rev().filter(|path| !path.is_empty())
    }

    /// A request's path on a domain, from the slash before the alias on. A proxy may have cut the base path already.
    pub fn alias_path<'p>(&self, domain: Option<&Host>, path: &'p str) -> &'p str {
        let mut shortest = path;
        if domain.is_some() {
            return shortest;
        }
        for base in &self.bases {
            if !base.path.is_empty()
                && let Some(rest) = path.strip_prefix(&base.path)
                && rest.starts_with('/')
                && rest.len() < shortest.len()
            {
                shortest = rest;
            }
        }
        shortest
    }

    /// The paths, without their first slash, at which the default domain can have no link. One base path may lie beneath
    /// another, and every one lies beneath the root.
    pub fn reserved_paths(&self) -> BTreeSet<&str> {
        let paths: BTreeSet<&str> = self.bases.iter().map(|base| base.path.as_str()).chain([""]).collect();
        let mut reserved = BTreeSet::new();
        for longer in &paths {
            reserved
                .extend(paths.iter().filter_map(|shorter| longer.strip_prefix(shorter)?.strip_prefix('/')));
        }
        reserved
    }

    /// The reserved path that a new link of the default domain would lie at or beneath, or would forward.
    pub fn reserved_path_against(
        &self,
        alias: &Alias,
        forwards_paths: bool,
        case: AliasCase,
    ) -> Option<&str> {
        if self.bases.iter().all(|base| base.path.is_empty()) {
            return None;
        }
        let with_slash = |alias: &Alias| format!("{}/", LinkKey::new(None, alias, case));
        let own = with_slash(alias);
        self.reserved_paths().into_iter().find(|path| {
            let Some(reserved) = Alias::from_path(path).as_ref().map(with_slash) else { return false };
            own.starts_with(&reserved) || forwards_paths && reserved.starts_with(&own)
        })
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}{}", self.host, self.path),
            None => write!(f, "{}{}", self.host, self.path),
        }
    }
}
