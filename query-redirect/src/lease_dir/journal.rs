//! The changes and the domains that a node knows, as lines of JSON that are only appended to.

use linkstone_domain::{Destination, DomainAdded, DomainUrls, Domains, Host, LinkKey};
use linkstone_event_store::{Change, Changes, Mark, Position};
use serde::{Deserialize, Serialize};

pub(super) struct Journal {
    changes: Vec<Change>,
    pub domains: Domains,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Change(Position, String),
    /// Replaces any before it.
    Domains {
        list: Vec<SavedDomain>,
        base_hosts: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
struct SavedDomain {
    /// `None` for the default domain.
    host: Option<String>,
    /// `None` until the default domain has its first link.
    alias_case: Option<String>,
    root_url: Option<String>,
    not_found_url: Option<String>,
}

impl Journal {
    pub fn encode(changes: &[(Position, LinkKey)], domains: Option<&Domains>) -> Vec<u8> {
        let changes = changes.iter().map(|(position, key)| Entry::Change(*position, key.to_string()));
        let mut lines = Vec::new();
        for entry in changes.chain(domains.map(domains_entry)) {
            serde_json::to_writer(&mut lines, &entry).expect("texts and numbers make JSON");
            lines.push(b'\n');
        }
        lines
    }

    pub fn decode(lines: &[u8]) -> Option<Self> {
        let (mut changes, mut domains) = (Vec::new(), None);
        for entry in serde_json::Deserializer::from_slice(lines).into_iter() {
            match entry.ok()? {
                Entry::Change(position, key) => {
                    changes.push(Change { key: Some(LinkKey::from_stored(key)), position })
                }
                Entry::Domains { list, base_hosts } => domains = Some(domains_of(list, base_hosts)?),
            }
        }
        Some(Self { changes, domains: domains? })
    }

    pub fn changes_after(mut self, floor: Position) -> Changes {
        self.changes.retain(|change| change.position > floor);
        Changes { changes: self.changes, after: floor, through: Mark::START, reached_head: false }
    }
}

fn domains_entry(domains: &Domains) -> Entry {
    let saved = |host: Option<&Host>| SavedDomain {
        host: host.map(Host::to_string),
        alias_case: domains.alias_case(host).map(|case| case.as_str().to_owned()),
        root_url: domains.urls(host).and_then(|urls| urls.root.as_ref()).map(Destination::to_string),
        not_found_url: domains
            .urls(host)
            .and_then(|urls| urls.not_found.as_ref())
            .map(Destination::to_string),
    };
    Entry::Domains {
        list: [None].into_iter().chain(domains.added().map(|(host, _)| Some(host))).map(saved).collect(),
        base_hosts: domains.base_hosts().map(Host::to_string).collect(),
    }
}

fn domains_of(list: Vec<SavedDomain>, base_hosts: Vec<String>) -> Option<Domains> {
    let mut domains = Domains::default().with_base_hosts(base_hosts.into_iter().map(Host::from_stored));
    for SavedDomain { host, alias_case, root_url, not_found_url } in list {
        let (host, mut urls) = (host.map(Host::from_stored), DomainUrls::default());
        [urls.root, urls.not_found] = [root_url, not_found_url].map(|url| url.map(Destination::from_stored));
        if urls != DomainUrls::default() {
            domains.set_urls(host.as_ref(), urls);
        }
        if let Some(case) = alias_case {
            domains.evolve(DomainAdded { host, alias_case: case.parse().ok()? });
        }
    }
    Some(domains)
}

#[cfg(test)]
mod tests {
    use linkstone_domain::AliasCase;

    use super::*;

    #[test]
    fn it_reads_back_with_the_last_domains() {
        let (host, key): (Host, _) =
            ("go.example".parse().unwrap(), LinkKey::from_stored("go.example/a \"b\"\n"));
        let mut domains = Domains::default().with_base_hosts(["s.example".parse().unwrap()]);
        domains.evolve(DomainAdded { host: None, alias_case: AliasCase::Insensitive });
        domains.evolve(DomainAdded { host: Some(host.clone()), alias_case: AliasCase::Sensitive });
        let urls = DomainUrls { root: None, not_found: Destination::parse("https://example.com/gone").ok() };
        domains.set_urls(Some(&host), urls);

        let first = Journal::encode(&[(3, key.clone())], Some(&Domains::default()));
        let journal =
            Journal::decode(&[first, Journal::encode(&[(7, key.clone())], Some(&domains))].concat()).unwrap();
        assert_eq!(journal.domains, domains);
        assert_eq!(journal.changes_after(3).changes, [Change { key: Some(key), position: 7 }]);
    }
}
