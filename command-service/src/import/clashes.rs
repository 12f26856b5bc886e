//! Asks about a file in which a link would land on the wrong domain, or take the place of another. Aliases are never
//! freed, so neither could be undone.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    io::{Read, Seek},
    net::Ipv4Addr,
};

use linkstone_domain::{AliasCase, Host};
use linkstone_service_core::Result;
use linkstone_transfer::{BadRow, Source};

use super::{
    options::{ImportQuestion, ImportTopic, shape_view},
    order::Order,
    plan::{Plan, Planned, PlannedRow},
};

const NAMED_CLASHES: usize = 5;
/// A file with more is hardly a list of somebody's short domains.
const MAX_NEW_DOMAINS: usize = 20;
/// Nobody who imports can move these hosts, so their links can only be copied.
const PUBLIC_SHORTENERS: &str = "bit.ly bitly.com bitly.is j.mp amzn.to tinyurl.com t.ly is.gd v.gd goo.gl ow.ly buff.ly \
    rebrand.ly rb.gy cutt.ly shorturl.at tiny.cc dub.sh dub.link git.new kutt.it kutt.to short.gy s.id t.co lnkd.in";

pub(super) struct Checked {
    pub uses_default_domain: bool,
    pub skipped: Skipped,
    pub question: Option<ImportQuestion>,
}

/// The aliases that a file has in several spellings, where those rows are to be left out.
#[derive(Default)]
pub(super) struct Skipped {
    hasher: RandomState,
    keys: HashSet<u64>,
}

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

/// It also shows each row to `order`, which spares a pass over the file.
pub(super) fn check(
    plan: &Plan,
    source: &mut Source<impl Read + Seek>,
    order: &mut Order,
    go_on: impl Fn() -> Result<()>,
) -> Result<Checked> {
    let mut skipped = Skipped::default();
    let hasher = skipped.hasher.clone();
    let mut firsts = HashMap::with_capacity(source.rows() as usize);
    let mut of_domains = Clashes::default();
    let mut of_case = Clashes::default();
    let mut unknown_hosts = BTreeMap::<Host, u64>::new();
    let mut uses_default_domain = false;
    plan.steps(source, |step| {
        let Ok(planned) = step else { return go_on() };
        order.note(plan, &planned);
        uses_default_domain |= planned.link.domain.is_none();
        if plan.asks_about_hosts
            && let Some(host) = never_added(&planned).filter(|host| may_be_ones_own(host))
        {
            if let Some(links) = unknown_hosts.get_mut(host) {
                *links += 1;
            } else if unknown_hosts.len() <= MAX_NEW_DOMAINS {
                unknown_hosts.insert(host.clone(), 1);
            }
        }
        let this = Fingerprint {
            spelling: hasher.hash_one(&planned.link.alias) as u32,
            origin: hasher.hash_one(never_added(&planned)) as u32,
            destination: hasher.hash_one(planned.link.destination.as_str()) as u32,
        };
        let key = hasher.hash_one(&planned.key);
        let first = *firsts.entry(key).or_insert(this);
        if first.origin != this.origin && first.destination != this.destination {
            of_domains.add(planned);
        } else if first.spelling != this.spelling && plan.skips_clashes {
            skipped.keys.insert(key);
        } else if first.spelling != this.spelling {
            of_case.add(planned);
        }
        go_on()
    })?;

    let (topic, finding, advice) = if !unknown_hosts.is_empty() {
        about_hosts(unknown_hosts)
    } else if let Some(example) = of_domains.first.first() {
        let pairs = of_domains.pairs(plan, source, go_on)?;
        let finding = format!(
            "links of domains that have not been added would fall together on {}: {pairs}",
            place(example)
        );
        (
            ImportTopic::HostsCollide,
            finding,
            "first add each domain with `linkstone domain add HOST`".to_owned(),
        )
    } else if let Some(example) = of_case.first.first() {
        about_case(plan, example, &of_case.pairs(plan, source, go_on)?)
    } else {
        return Ok(Checked { uses_default_domain, skipped, question: None });
    };
    let question = ImportQuestion { topic, finding, advice, shape: shape_view(source.shape()) };
    Ok(Checked { uses_default_domain, skipped, question: Some(question) })
}

fn about_hosts(hosts: BTreeMap<Host, u64>) -> (ImportTopic, String, String) {
    let describe = |(host, links): (&Host, &u64)| {
        format!("{host} ({links} {})", if *links == 1 { "link" } else { "links" })
    };
    let named = Vec::from_iter(hosts.iter().take(NAMED_CLASHES).map(describe)).join(", ");
    let elsewhere = "put the links on another domain with `--domain default` or `--domain HOST`, where they get other short URLs";
    if hosts.len() > MAX_NEW_DOMAINS {
        let finding = format!(
            "the short links are on more than {MAX_NEW_DOMAINS} hosts that are not set up here, such as {named}"
        );
        return (
            ImportTopic::Hosts(Vec::new()),
            finding,
            format!("check the columns with `--column`, or {elsewhere}"),
        );
    }
    let more = if hosts.len() > NAMED_CLASHES { " and more" } else { "" };
    let first = hosts.keys().next().map_or("HOST", Host::as_str);
    let advice = format!(
        "to keep their URLs, an admin imports with `--add-domains`, or first runs `linkstone domain add {first}`; or {elsewhere}"
    );
    let finding = format!("the file has short links of hosts that are not set up here: {named}{more}");
    (ImportTopic::Hosts(hosts.into_keys().collect()), finding, advice)
}

fn about_case(plan: &Plan, example: &Planned, pairs: &str) -> (ImportTopic, String, String) {
    let domain = example.link.domain.as_ref();
    let is_rule_open = plan.case_of(domain) == AliasCase::Insensitive
        && domain.map_or(plan.domains.alias_case(None).is_none(), |host| plan.new_domains.contains(host));
    let finding = format!("{} ignores case, and these aliases differ only in case: {pairs}", place(example));
    let way_out = if is_rule_open {
        "it has no links yet, so an admin can import with `--alias-case sensitive`, which holds for good"
    } else {
        "its rule cannot change, so import with `--domain HOST` to a further domain that was added with `--alias-case sensitive`"
    };
    (
        ImportTopic::Case { is_rule_open },
        finding,
        format!("{way_out}; or leave those rows out with `--skip-clashes`"),
    )
}

fn place(planned: &Planned) -> &str {
    planned.link.domain.as_ref().map_or("the default domain", Host::as_str)
}

/// Addresses and names without a dot lead to the default domain anyway.
fn may_be_ones_own(host: &Host) -> bool {
    let name = host.as_str().trim_start_matches("www.");
    name.contains('.')
        && name.parse::<Ipv4Addr>().is_err()
        && !PUBLIC_SHORTENERS.split_whitespace().any(|public| public == name)
}

impl Skipped {
    /// Neither row of a pair comes in, since its link would get the other one's visitors too.
    pub fn admit(&self, planned: Planned) -> PlannedRow {
        if self.keys.is_empty() || !self.keys.contains(&self.hasher.hash_one(&planned.key)) {
            return Ok(planned);
        }
        let detail = format!("alias \"{}\" differs from another row's only in case", planned.link.alias);
        Err(BadRow::new(planned.line, "alias_case_conflict", detail))
    }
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
