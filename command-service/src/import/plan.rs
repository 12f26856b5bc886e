//! What each row of a file would become, as far as that can be told without the log.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    io::{Read, Seek},
    sync::Arc,
};

use linkstone_domain::{
    Alias, AliasCase, Command, Created, Destination, DestinationPolicy, DisabledBy, Domains, Event, Host,
    Imported, LinkKey, Reason, Time, decide,
};
use linkstone_event_store::Owner;
use linkstone_transfer::{BadRow, Incoming, Source};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{
    Action, Caller, LinkSettings, Problem, Result,
    commands::{check_destinations, evolve_all},
};

const NAMED_CLASHES: usize = 5;

/// The rules for one import. They are read once, so that the check and the writing judge each row alike.
pub(super) struct Plan {
    pub caller: Caller,
    pub policy: DestinationPolicy,
    pub link_settings: LinkSettings,
    pub domains: Arc<Domains>,
    pub default_case: AliasCase,
    pub fallback: Option<Host>,
    pub now: Time,
}

pub(super) type PlannedRow = Result<Planned, BadRow>;

pub(super) struct Planned {
    pub line: u64,
    pub key: LinkKey,
    pub link: Box<Created>,
    pub disabled: Option<DisabledBy>,
    /// The domain that the file names.
    pub from: Option<Host>,
    pub warnings: Vec<BadRow>,
    /// Where the alias came from, if not from the file.
    pub seed: Option<Seed>,
}

/// Stands for "this owner's nth row without an alias for this destination", in every run and every release. So a row
/// finds its link again however late, and also after the file was sorted or its titles were edited.
#[derive(Clone, Copy)]
pub(super) struct Seed([u8; 32]);

impl Plan {
    /// Refuses a file in which one alias would take the place of another. Says whether any link goes to the default
    /// domain.
    pub fn check(
        &self,
        source: &mut Source<impl Read + Seek>,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<bool> {
        // Keyed hashes stand in for the aliases, which keeps a million of them in 35 MB.
        let (hasher, mut first_spellings) =
            (RandomState::new(), HashMap::with_capacity(source.rows() as usize));
        let (mut clashes, mut clash_count, mut uses_default_domain) = (Vec::new(), 0, false);
        self.steps(source, |step| {
            if let Ok(Planned { line, key, link, .. }) = step {
                uses_default_domain |= link.domain.is_none();
                let spelling = hasher.hash_one(&link.alias);
                if *first_spellings.entry(hasher.hash_one(&key)).or_insert(spelling) != spelling {
                    clash_count += 1;
                    if clashes.len() < NAMED_CLASHES {
                        clashes.push((line, key, link));
                    }
                }
            }
            go_on()
        })?;
        let Some((_, _, example)) = clashes.first() else { return Ok(uses_default_domain) };

        let mut firsts = BTreeMap::new();
        self.steps(source, |step| {
            if let Ok(Planned { line, key, link, .. }) = step
                && clashes.iter().any(|(_, clashing, _)| *clashing == key)
            {
                firsts.entry(key).or_insert(format!("\"{}\" (line {line})", link.alias));
            }
            go_on()
        })?;
        let pairs = clashes.iter().filter_map(|(line, key, link)| {
            Some(format!("{} and \"{}\" (line {line})", firsts.get(key)?, link.alias))
        });
        let more = (clash_count > NAMED_CLASHES).then(|| format!("{} more", clash_count - NAMED_CLASHES));
        Err(self.clash(example.domain.as_ref(), &pairs.chain(more).collect::<Vec<_>>().join(", ")))
    }

    pub fn steps(
        &self,
        source: &mut Source<impl Read + Seek>,
        mut each: impl FnMut(PlannedRow) -> Result<()>,
    ) -> Result<()> {
        let mut repeats = Repeats::default();
        source.read(|row| each(row.and_then(|row| self.step(row, &mut repeats))))
    }

    /// Moves on from a derived alias that some other link has.
    pub fn derive_again(&self, planned: &mut Planned) {
        if let Some(Seed(bytes)) = &mut planned.seed {
            *bytes = Sha256::digest(*bytes).into();
            planned.link.alias = Seed(*bytes).alias();
            planned.key = self.key(planned.link.domain.as_ref(), &planned.link.alias);
        }
    }

    fn step(&self, row: Incoming, repeats: &mut Repeats) -> PlannedRow {
        let bad = |code, detail| BadRow::new(row.line, code, detail);

        let refused = |problem: Problem| bad(problem.code, problem.detail);
        let rules = &row.destination.properties().rules;
        check_destinations(
            &self.policy,
            &self.link_settings,
            &self.domains,
            Some(&row.destination),
            Some(rules),
        )
        .map_err(refused)?;
        let owner = match row.owner.filter(|owner| self.caller.can(Action::WriteLinksOf(owner))) {
            Some(name) => name
                .parse::<Owner>()
                .map(|_| name)
                .map_err(|cause| bad("invalid_owner", cause.to_string()))?,
            None => self.caller.owner().to_owned(),
        };
        let (alias, seed) = match row.alias {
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
                let seed = repeats.next_seed(&owner, &row.destination);
                (seed.alias(), Some(seed))
            }
        };
        let own_domain = row.domain.as_ref().filter(|host| self.domains.alias_case(Some(host)).is_some());
        let domain = own_domain.or(self.fallback.as_ref()).cloned();
        let planned = Planned {
            line: row.line,
            key: self.key(domain.as_ref(), &alias),
            link: Box::new(Created {
                id: Uuid::now_v7(),
                domain,
                alias,
                destination: row.destination,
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
            // The base URL's host is the default domain, which the report must not present as one to add.
            from: row
                .domain
                .filter(|host| self.domains.hides_default(host) || !self.domains.is_base_host(host)),
            warnings: row.warnings,
            seed,
        };
        // Properties that contradict each other cost this row, and not the import.
        if !planned.link.properties().is_plain() {
            planned.events(self.now).map_err(refused)?;
        }
        Ok(planned)
    }

    fn key(&self, domain: Option<&Host>, alias: &Alias) -> LinkKey {
        LinkKey::new(domain, alias, self.domains.alias_case(domain).unwrap_or(self.default_case))
    }

    fn clash(&self, domain: Option<&Host>, pairs: &str) -> Problem {
        let way_out = if domain.is_none() && self.domains.alias_case(None).is_none() {
            "Start the server with `--alias-case sensitive` before its first link, or import"
        } else {
            "Import"
        };
        let detail = format!(
            "nothing was imported: {} ignores case, and these aliases differ only in case: {pairs}. {way_out} with \
             `--domain HOST` after `linkstone domain add HOST --alias-case sensitive`, or remove one row of each pair",
            domain.map_or("the default domain", Host::as_str),
        );
        Problem::unprocessable("alias_case_conflict", detail)
    }
}

impl Planned {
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

/// How many rows without an alias each destination has had.
#[derive(Default)]
struct Repeats(HashMap<[u8; 12], u32>);

impl Repeats {
    fn next_seed(&mut self, owner: &str, destination: &Destination) -> Seed {
        let digest: [u8; 32] = Sha256::digest([owner, "\n", destination.as_str()].concat()).into();
        let count = self.0.entry(std::array::from_fn(|index| digest[index])).or_default();
        *count += 1;
        Seed(Sha256::new().chain_update(digest).chain_update(count.to_be_bytes()).finalize().into())
    }
}

impl Seed {
    fn alias(self) -> Alias {
        Alias::from_hash(u128::from_be_bytes(std::array::from_fn(|index| self.0[index])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If these change, a file that was imported under an earlier release makes all its links a second time.
    #[test]
    fn derived_aliases_never_change() {
        let (mut repeats, destination) =
            (Repeats::default(), Destination::parse("https://example.com/").unwrap());
        let aliases =
            ["ada", "ada", "bob"].map(|owner| repeats.next_seed(owner, &destination).alias().to_string());
        assert_eq!(aliases, ["x2bmchhfm", "2n2epnuk8", "yvbjqas87"]);
    }
}
