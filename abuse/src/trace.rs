//! From an abuse report to the links, hosts and owners that it touches.

use std::collections::HashSet;

use linkstone_api_types::LinkDetails;
use linkstone_domain::{Destination, Host, LinkKey, Offender};
use linkstone_event_store::Owner;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, Problem, Result, is_base_host};
use url::{Position, Url};

use super::leads::addresses_in;
use crate::Abuse;

const MAX_REPORT_CHARS: usize = 4000;
/// Each host costs a reading of the links table.
const MAX_OFFENDERS: usize = 20;
const MAX_QUOTED_LINKS: usize = 200;
const MAX_EXAMPLES: usize = 50;
const PAGE_LINKS: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The links whose short URL or destination the report quotes.
    pub quoted_links: Vec<LinkDetails>,
    /// Some of the other links of the hosts and owners that it quotes.
    pub examples: Vec<LinkDetails>,
    pub offenders: Vec<Reach>,
    /// Whether it touches more links, hosts or owners than these.
    pub is_cut: bool,
}

/// What blocking a host, or taking an owner's links down, would stop.
#[derive(Clone, Debug)]
pub struct Reach {
    pub offender: Offender,
    /// If not, it is the owner or a destination's host of a link that is quoted.
    pub is_quoted: bool,
    /// Those that redirect, or that their owner can make redirect.
    pub links: u64,
    pub owners: u64,
}

/// What a report names.
#[derive(Default)]
struct Leads {
    links: Vec<LinkDetails>,
    /// Without scheme, query and fragment, in which links to the same page tend to differ.
    pages: Vec<String>,
    offenders: Vec<Offender>,
}

impl Abuse {
    /// Finds what a text names: short URLs, destinations and hosts anywhere in it, and aliases and owners on lines of their own.
    pub async fn trace_report(&self, caller: &Caller, report: &str) -> Result<Findings> {
        caller.authorize(Action::ManageAbuse)?;
        if report.chars().count() > MAX_REPORT_CHARS {
            let cause =
                format_args!("is longer than {MAX_REPORT_CHARS} characters; paste only its addresses");
            return Err(Problem::invalid("the report", cause));
        }
        self.core.projection.briefly().await?;
        let trace = async { self.follow_leads(self.leads_in(caller, report).await?).await };
        self.core.query_limit.run(caller, Box::pin(trace)).await
    }

    async fn leads_in(&self, caller: &Caller, report: &str) -> Result<Leads> {
        let (mut leads, domains) = (Leads::default(), self.core.domains().await?);
        for line in report.lines().map(str::trim) {
            if line.parse::<Owner>().is_ok() {
                leads.links.extend(self.core.find_link(caller, line).await?);
                let owner = Offender::Owner(line.to_owned());
                let (links, more) = self.core.stores.links.offending(&owner, 0, 1).await?;
                leads.offenders.extend((!links.is_empty() || more.is_some()).then_some(owner));
            }
        }
        for url in addresses_in(report) {
            let Some(host) = Host::of(&url) else { continue };
            if let Some(link) = self.core.find_link(caller, url.as_str()).await? {
                leads.links.push(link);
            } else if domains.pick(host.as_str()).is_none()
                && !is_base_host(&domains, self.core.base_url(), &host)
            {
                leads.pages.extend((url.path() != "/").then(|| page_of(&url).to_owned()));
                leads.offenders.push(Offender::host(&host));
            }
        }
        Ok(leads)
    }

    async fn follow_leads(&self, leads: Leads) -> Result<Findings> {
        let related = leads.links.iter().flat_map(offenders_behind).map(|offender| (offender, false));
        let mut offenders: Vec<_> =
            leads.offenders.into_iter().map(|offender| (offender, true)).chain(related).collect();
        let mut seen = HashSet::new();
        offenders.retain(|(offender, _)| seen.insert(offender.clone()));
        let mut findings = Findings { is_cut: offenders.len() > MAX_OFFENDERS, ..Findings::default() };

        let (mut quoted, mut examples) = (Vec::new(), Vec::new());
        for (offender, is_quoted) in offenders.into_iter().take(MAX_OFFENDERS) {
            let (mut links, mut owners, mut next) = (0, HashSet::new(), Some(0));
            while let Some(after) = next {
                let found;
                (found, next) = self.core.stores.links.offending(&offender, after, PAGE_LINKS).await?;
                links += found.len() as u64;
                for link in found {
                    let page =
                        link.destination.split(['?', '#']).next().and_then(|url| url.split_once("://"));
                    if !page.is_some_and(|(_, page)| leads.pages.iter().any(|quoted| quoted == page)) {
                        examples.extend((is_quoted && examples.len() < MAX_EXAMPLES).then_some(link.key));
                    } else if quoted.len() < MAX_QUOTED_LINKS {
                        quoted.push(link.key);
                    } else {
                        findings.is_cut = true;
                    }
                    owners.insert(link.owner);
                }
            }
            findings.offenders.push(Reach { offender, is_quoted, links, owners: owners.len() as u64 });
        }

        findings.quoted_links = [leads.links, self.views_of(&quoted).await?].concat();
        findings.examples = self.views_of(&examples).await?;
        let mut seen = HashSet::new();
        findings.quoted_links.retain(|link| seen.insert(link.id));
        findings.examples.retain(|link| seen.insert(link.id));
        Ok(findings)
    }

    async fn views_of(&self, keys: &[LinkKey]) -> Result<Vec<LinkDetails>> {
        let mut histories = self.core.stores.store.log.histories(keys).await?;
        let links = keys.iter().filter_map(|key| histories.take(key).ok()?.link().ok()?).collect();
        self.core.views(links, self.core.stores.store.clock.now().await?).await
    }
}

fn page_of(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPath]
}

fn offenders_behind(link: &LinkDetails) -> impl Iterator<Item = Offender> {
    let destinations =
        std::iter::once(&link.destination).chain(link.properties.rules.iter().map(|rule| &rule.destination));
    let hosts = destinations.map(|url| Destination::from_stored(url.clone()).host());
    let hosts = hosts.filter(|host| host.as_str().contains(['.', ':'])).map(|host| Offender::host(&host));
    hosts.chain([Offender::Owner(link.owner.clone())])
}
