//! The changes, the domains and their files that a node knows, as lines of JSON that are only appended to.

use base64::prelude::{BASE64_STANDARD, Engine};
use linkstone_domain::{Domains, FileRef, LinkKey};
use linkstone_event_store::{Change, Changes, Mark, Position};
use serde::{Deserialize, Serialize};

use crate::files::DomainFiles;

pub(super) struct Journal {
    changes: Vec<Change>,
    pub domains: Domains,
    pub files: DomainFiles,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Change(Position, String),
    /// Replaces any before it.
    Domains(Box<Domains>),
    /// With its content in base64.
    File(FileRef, String),
}

impl Journal {
    pub fn encode(
        changes: &[(Position, LinkKey)],
        domains: Option<&Domains>,
        files: &DomainFiles,
    ) -> Vec<u8> {
        let changes = changes.iter().map(|(position, key)| Entry::Change(*position, key.to_string()));
        let domains = domains.map(|domains| Entry::Domains(Box::new(domains.clone())));
        let files =
            files.iter().map(|(file, content)| Entry::File(file.clone(), BASE64_STANDARD.encode(content)));
        let mut lines = Vec::new();
        for entry in changes.chain(domains).chain(files) {
            serde_json::to_writer(&mut lines, &entry).expect("texts and numbers make JSON");
            lines.push(b'\n');
        }
        lines
    }

    pub fn decode(lines: &[u8]) -> Option<Self> {
        let (mut changes, mut domains) = (Vec::new(), None);
        let mut files = DomainFiles::default();
        for entry in serde_json::Deserializer::from_slice(lines).into_iter() {
            match entry.ok()? {
                Entry::Change(position, key) => {
                    changes.push(Change { key: Some(LinkKey::from_stored(key)), position })
                }
                Entry::Domains(list) => domains = Some(*list),
                Entry::File(file, content) => {
                    files.insert(file, BASE64_STANDARD.decode(content).ok()?.into());
                }
            }
        }
        Some(Self { changes, domains: domains?, files })
    }

    pub fn changes_after(mut self, floor: Position) -> Changes {
        self.changes.retain(|change| change.position > floor);
        Changes { changes: self.changes, after: floor, through: Mark::START, reached_head: false }
    }
}

#[cfg(test)]
mod tests {
    use linkstone_domain::{AliasCase, Base, Destination, DomainAdded, DomainEvent, DomainUrls, Host};

    use super::*;

    #[test]
    fn it_reads_back_with_the_last_domains() {
        let (host, key): (Host, _) =
            ("go.example".parse().unwrap(), LinkKey::from_stored("go.example/a \"b\"\n"));
        let mut domains = Domains::default();
        domains.evolve(DomainEvent::BaseAdded(Base::of(&"https://s.example/go".parse().unwrap()).unwrap()));
        domains.evolve(DomainEvent::Added(DomainAdded { host: None, alias_case: AliasCase::Insensitive }));
        domains.evolve(DomainEvent::Added(DomainAdded {
            host: Some(host.clone()),
            alias_case: AliasCase::Sensitive,
        }));
        let urls = DomainUrls { root: None, not_found: Destination::parse("https://example.com/gone").ok() };
        domains.evolve(DomainEvent::AlsoSet(Some(host.clone()), "to.example".parse().unwrap()));
        domains.evolve(DomainEvent::UrlsSet(Some(host), urls));

        let files =
            DomainFiles::from_iter([(linkstone_event_store::file_ref(b"\x89\n"), b"\x89\n".to_vec().into())]);
        let first = Journal::encode(&[(3, key.clone())], Some(&Domains::default()), &files);
        let journal = Journal::decode(
            &[first, Journal::encode(&[(7, key.clone())], Some(&domains), &DomainFiles::default())].concat(),
        )
        .unwrap();
        assert_eq!(journal.domains, domains);
        assert_eq!(journal.files, files);
        assert_eq!(journal.changes_after(3).changes, [Change { key: Some(key), position: 7 }]);
    }
}
