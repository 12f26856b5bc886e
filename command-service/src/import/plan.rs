//! What each row of a file would become, as far as that can be told without the log.

use std::{
    io::{Read, Seek},
    sync::Arc,
};

use linkstone_domain::{
    Alias, AliasCase, Command, Created, DisabledBy, Domains, Event, Host, Imported, LinkKey, Reason, Time,
    decide,
};
use linkstone_event_store::AliasLocks;
use linkstone_identity::{Action, DomainOwners, Owner};
use linkstone_service_core::{Caller, Problem, Result, ServiceSettings};
use linkstone_transfer::{BadRow, Choices, Incoming, Source};
use uuid::Uuid;

use super::seed::{Repeats, Seed};
use crate::{evolve_all, policy::check_destinations};

/// The rules for one import. They are read once, so that the check and the writing judge each row alike.
pub(super) struct Plan {
    pub caller: Caller,
    pub settings: ServiceSettings,
    pub choices: Choices,
    pub dry_run: bool,
    /// As they will be once the new ones are added.
    pub domains: Arc<Domains>,
    pub new_domains: Vec<Host>,
    pub default_case: AliasCase,
    pub fallback: Option<Host>,
    pub domain_owners: Arc<DomainOwners>,
    pub alias_locks: AliasLocks,
    /// False once the importer has said where the links of unknown hosts go.
    pub asks_about_hosts: bool,
    pub skips_clashes: bool,
    pub secret: String,
    pub now: Time,
}

pub(super) type PlannedRow = Result<Planned, BadRow>;

pub(super) struct Planned {
    /// The aliases of one row share it.
    pub row: u64,
    pub line: u64,
    pub key: LinkKey,
    pub link: Box<Created>,
    pub disabled: Option<DisabledBy>,
    /// The aliases that must still be free when it is appended.
    pub free: Vec<LinkKey>,
    /// The domain that the file names.
    pub from: Option<Host>,
    pub warnings: Vec<BadRow>,
    /// Where the alias came from, if not from the file.
    pub seed: Option<Seed>,
    /// Where the first release would have taken it from.
    pub public_seed: Option<Seed>,
}

impl Plan {
    /// Each alias of a row comes with the row's clicks and warnings. The writer leaves them to the first that arrives.
    pub fn steps(
        &self,
        source: &mut Source<impl Read + Seek>,
        mut each: impl FnMut(PlannedRow) -> Result<()>,
    ) -> Result<()> {
        let mut repeats = Repeats::default();
        let mut first = (0, 0, Vec::new());
        source.read(|number, row| {
            each(row.and_then(|mut row| {
                if first.0 == number {
                    (row.clicks, row.warnings) = (first.1, first.2.clone());
                } else {
                    first = (number, row.clicks, row.warnings.clone());
                }
                self.step(number, row, &mut repeats)
            }))
        })
    }

    pub fn derive_alias(&self, planned: &mut Planned, seed: Seed) {
        (planned.seed, planned.link.alias) = (Some(seed), seed.alias());
        planned.key = self.key(planned.link.domain.as_ref(), &planned.link.alias);
    }

    fn step(&self, number: u64, mut row: Incoming, repeats: &mut Repeats) -> PlannedRow {
        let bad = |code, detail| BadRow::new(row.line, code, detail);

        let refused = |problem: Problem| bad(problem.code, problem.detail);
        let rules = &row.properties.rules;
        check_destinations(&self.settings, &self.domains, Some(&row.destination), Some(rules))
            .map_err(refused)?;
        let owner = match row.owner {
            Some(name) if self.caller.can(Action::WriteLinksOf(&name)) => name
                .parse::<Owner>()
                .map(|_| name)
                .map_err(|cause| bad("invalid_owner", cause.to_string()))?,
            other => {
                let detail = "the link becomes yours, since only an admin imports links for another owner";
                row.warnings.extend(other.map(|_| bad("invalid_owner", detail.to_owned())));
                self.caller.owner().to_owned()
            }
        };
        let (alias, seeds) = match row.alias {
            Some(alias) if self.caller.can(Action::UseWideAlias) => (alias, None),
            Some(alias) => match Alias::parse(alias.as_str()) {
                Ok(plain) => (plain, None),
                Err(cause) => {
                    return Err(bad(
                        "invalid_alias",
                        format!("alias \"{alias}\" {cause}, or have an admin import it"),
                    ));
                }
            },
            None => {
                let public_seed = repeats.next_seed(&owner, &row.destination);
                let seed = public_seed.with_secret(&self.secret);
                (seed.alias(), Some((seed, public_seed)))
            }
        };
        let own_domain = row.domain.as_ref().and_then(|host| self.domains.pick(host.as_str()));
        let domain = own_domain.or(self.fallback.as_ref()).cloned();
        self.caller
            .authorize(Action::UseDomainOf(self.domain_owners.of(domain.as_ref())))
            .map_err(refused)?;
        if seeds.is_none() && self.alias_locks.covers(domain.as_ref()) {
            return Err(refused(Problem::aliases_locked()));
        }
        // A host that is one of a domain's other names counts as that domain. The default domain is not named.
        let own_domain = own_domain.cloned();
        let from = own_domain.or(row.domain.filter(|host| !self.domains.is_default_host(host)));
        let planned = Planned {
            row: number,
            line: row.line,
            key: self.key(domain.as_ref(), &alias),
            link: Box::new(Created {
                id: Uuid::now_v7(),
                domain,
                alias,
                destination: row.destination,
                properties: row.properties,
                status: row.status,
                forward_query: row.forward_query,
                owner,
                expires_at: row.expires_at,
                title: row.title,
                tags: row.tags,
                imported: Some(Imported { created_at: row.created_at, clicks: row.clicks }),
            }),
            disabled: row
                .disabled
                .map(|by| if self.caller.can(Action::TakeDown) { by } else { DisabledBy::Owner }),
            from,
            warnings: row.warnings,
            free: Vec::new(),
            seed: seeds.map(|(seed, _)| seed),
            public_seed: seeds.map(|(_, public_seed)| public_seed),
        };
        // Properties that contradict each other cost this row, and not the import.
        if !planned.link.properties.is_plain() {
            planned.events(self.now).map_err(refused)?;
        }
        Ok(planned)
    }

    pub fn key(&self, domain: Option<&Host>, alias: &Alias) -> LinkKey {
        LinkKey::new(domain, alias, self.case_of(domain))
    }

    pub fn case_of(&self, domain: Option<&Host>) -> AliasCase {
        self.domains.alias_case(domain).unwrap_or(self.default_case)
    }
}

impl Planned {
    /// For when another alias of its row has them.
    pub fn drop_clicks_and_warnings(&mut self) {
        self.link.imported.iter_mut().for_each(|imported| imported.clicks = 0);
        self.warnings.clear();
    }

    /// A disable goes into the same append as the creation, so that the link never redirects in between.
    pub fn events(&self, now: Time) -> Result<Vec<Event>> {
        let mut events = decide(None, Command::Create(self.link.clone()), now)?;
        if let Some(by) = self.disabled {
            let warning = self.warnings.iter().find(|warning| warning.code == "arrives_disabled");
            let reason = Reason::from_stored(
                warning.map_or("imported as disabled", |warning| &warning.detail).to_owned(),
            );
            let disable = Command::Disable { by_admin: by == DisabledBy::Admin, reason: Some(reason) };
            events.extend(decide(Some(&evolve_all(None, events.clone(), now)?), disable, now)?);
        }
        Ok(events)
    }
}
