//! The names that should have a certificate.

use std::{collections::BTreeMap, net::Ipv4Addr};

use linkstone_domain::{Domains, Host};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hosts(BTreeMap<Host, Need>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// An operator has named it, so it is a fault if it has no certificate.
    Named,
    /// It is an earlier base URL's, and may point elsewhere by now.
    Former,
    /// It is this other host with or without `www.`, and often does not exist.
    TwinOf(Host),
}

impl Hosts {
    /// `base_host` is the present base URL's.
    pub fn of(domains: &Domains, base_host: Option<&Host>) -> Self {
        let mut hosts = BTreeMap::new();
        hosts.extend(domains.base_hosts().map(|host| (host.clone(), Need::Former)));
        hosts.extend(domains.listed_hosts().chain(base_host).map(|host| (host.clone(), Need::Named)));
        hosts.retain(|host, _| can_be_ordered(host));

        for host in Vec::from_iter(hosts.keys().cloned()) {
            let twin = match host.as_str().strip_prefix("www.") {
                Some(bare) => bare.parse(),
                None => format!("www.{host}").parse(),
            };
            if let Ok(twin) = twin
                && domains.is_own_host(&twin)
                && host.as_str().contains('.')
            {
                hosts.entry(twin).or_insert(Need::TwinOf(host));
            }
        }
        Self(hosts)
    }

    pub(crate) fn get(&self, name: &str) -> Option<(&Host, &Need)> {
        self.0.get_key_value(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Host, &Need)> {
        self.0.iter()
    }
}

pub(crate) fn can_be_ordered(host: &Host) -> bool {
    let name = host.as_str();
    name != "localhost" && !name.starts_with('[') && name.parse::<Ipv4Addr>().is_err()
}
