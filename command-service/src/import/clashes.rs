//! Refuses a file in which one link would take the place of another. Aliases are never freed, so that could not be undone.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    io::{Read, Seek},
};

use linkstone_domain::Host;
use linkstone_service_core::{Problem, Result};
use linkstone_transfer::Source;

use super::{
    order::Order,
    plan::{Plan, Planned},
};

const NAMED_CLASHES: usize = 5;

/// Keyed hashes stand in for the texts, which keeps a million links in 50 MB.
#[derive(Clone, Copy)]
struct Fingerprint {
    spelling: u32,
    origin: u32,
    destination: u32,
}

/// Rows whose alias an earlier row has, all for one cause.
#[derive(Default)]
struct Clashes {
    first: Vec<Planned>,
    count: usize,
}

/// Says whether any link goes to the default domain. It also shows each row to `order`, which spares a pass over the file.
pub(super) fn check(
    plan: &Plan,
    source: &mut Source<impl Read + Seek>,
    order: &mut Order,
    go_on: impl Fn() -> Result<()>,
) -> Result<bool> {
    let (hasher, mut firsts) = (RandomState::new(), HashMap::with_capacity(source.rows() as usize));
    let (mut of_domains, mut of_case, mut uses_default_domain) =
        (Clashes::default(), Clashes::default(), false);
    plan.steps(source, |step| {
        if let Ok(planned) = step {
            order.note(plan, &planned);
            uses_default_domain |= planned.link.domain.is_none();
            let this = Fingerprint {
                spelling: hasher.hash_one(&planned.link.alias) as u32,
                origin: hasher.hash_one(never_added(&planned)) as u32,
                destination: hasher.hash_one(planned.link.destination.as_str()) as u32,
            };
            let first = *firsts.entry(hasher.hash_one(&planned.key)).or_insert(this);
            if first.origin != this.origin && first.destination != this.destination {
                of_domains.add(planned);
            } else if first.spelling != this.spelling {
                of_case.add(planned);
            }
        }
        go_on()
    })?;

    let place = |planned: &Planned| {
        planned.link.domain.as_ref().map_or("the default domain", Host::as_str).to_owned()
    };
    if let Some(example) = of_domains.first.first() {
        let detail = format!(
            "nothing was imported: links of domains that have not been added would fall together on {}: {}. \
             First add each domain with `linkstone domain add HOST`",
            place(example),
            of_domains.pairs(plan, source, go_on)?
        );
        return Err(Problem::unprocessable("domain_conflict", detail));
    }
    let Some(example) = of_case.first.first() else { return Ok(uses_default_domain) };
    let way_out = if example.link.domain.is_none() && plan.domains.alias_case(None).is_none() {
        "Start the server with `--alias-case sensitive` before its first link, or import"
    } else {
        "Import"
    };
    let detail = format!(
        "nothing was imported: {} ignores case, and these aliases differ only in case: {}. {way_out} with \
         `--domain HOST` after `linkstone domain add HOST --alias-case sensitive`, or remove one row of each pair",
        place(example),
        of_case.pairs(plan, source, go_on)?
    );
    Err(Problem::unprocessable("alias_case_conflict", detail))
}

impl Clashes {
    fn add(&mut self, planned: Planned) {
        self.count += 1;
        if self.first.len() < NAMED_CLASHES {
            self.first.push(planned);
        }
    }

    /// Reads the file once more, for the earlier row of each pair.
    fn pairs(
        &self,
        plan: &Plan,
        source: &mut Source<impl Read + Seek>,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<String> {
        let mut earlier = BTreeMap::new();
        plan.steps(source, |step| {
            if let Ok(planned) = step
                && self.first.iter().any(|clashing| clashing.key == planned.key)
            {
                earlier.entry(planned.key.clone()).or_insert(describe(&planned));
            }
            go_on()
        })?;
        let pairs = self
            .first
            .iter()
            .filter_map(|later| Some(format!("{} and {}", earlier.get(&later.key)?, describe(later))));
        let more = (self.count > NAMED_CLASHES).then(|| format!("{} more", self.count - NAMED_CLASHES));
        Ok(pairs.chain(more).collect::<Vec<_>>().join(", "))
    }
}

fn never_added(planned: &Planned) -> Option<&Host> {
    planned.from.as_ref().filter(|_| planned.from != planned.link.domain)
}

fn describe(planned: &Planned) -> String {
    let origin = never_added(planned).map(|host| format!(" of {host}")).unwrap_or_default();
    format!("\"{}\"{origin} (line {})", planned.link.alias, planned.line)
}
