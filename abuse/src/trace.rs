//! From an abuse report to the links, hosts and owners that it touches.

use std::collections::HashSet;

use linkstone_api_types::LinkDetails;
use linkstone_domain::{Destination, Host, LinkKey, Offender};
use linkstone_identity::Action;
use linkstone_identity::Owner;
use linkstone_projector::Filter;
use linkstone_service_core::{Caller, Problem, Result, is_base_host};
use url::{Position, Url};

use super::leads::{Address, addresses_in, is_top_level};
use crate::Abuse;

/// With each byte escaped, it still fits a form.
const MAX_REPORT_KIB: usize = 40;
/// Each costs a lookup. So many lines are tried as an alias and an owner, and so many addresses as a short URL.
const MAX_LOOKUPS: usize = 300;
/// Each host may cost a reading of the links table.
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
    /// Those that may be no hosts at all.
    doubtful: Vec<Offender>,
    is_cut: bool,
}

impl Abuse {
    /// Finds what a text names: short URLs, destinations and hosts anywhere in it, and aliases and owners on lines of their own.
    pub async fn trace_report(&self, caller: &Caller, report: &str) -> Result<Findings> {
        caller.authorize(Action::ManageAbuse)?;
        if report.len() > MAX_REPORT_KIB * 1024 {
            let cause = format_args!("is longer than {MAX_REPORT_KIB} KiB; paste only its addresses");
            return Err(Problem::invalid("the report", cause));
        }
        self.core.projection.briefly().await?;
        let trace = async { self.follow_leads(self.leads_in(caller, report).await?).await };
        self.core.query_limit.run(caller, Box::pin(trace)).await
    }

    async fn leads_in(&self, caller: &Caller, report: &str) -> Result<Leads> {
        let (mut leads, domains) = (Leads::default(), self.core.domains().await?);
        let names =
            Vec::from_iter(report.lines().map(str::trim).filter(|line| line.parse::<Owner>().is_ok()));
        let addresses = addresses_in(report);
        leads.is_cut = names.len().max(addresses.len()) > MAX_LOOKUPS;
        let teams = self.core.directory.teams(caller).await?;
        for name in names.into_iter().take(MAX_LOOKUPS) {
            leads.links.extend(self.core.find_link(caller, name).await?);
            // An owner whose links are all down can still make new ones.
            if teams.iter().any(|team| team == name) || self.has_any_link(name).await? {
                leads.offenders.push(Offender::Owner(name.to_owned()));
            }
        }
        for Address { url, is_doubtful } in addresses.into_iter().take(MAX_LOOKUPS) {
            let Some(host) = Host::of(&url) else { continue };
            if let Some(link) = self.core.find_link(caller, url.as_str()).await? {
                leads.links.push(link);
                continue;
            }
            let is_own =
                domains.pick(host.as_str()).is_some() || is_base_host(&domains, self.core.base_url(), &host);
            if is_own || is_top_level(host.as_str()) {
                continue;
            }
            if url.path() != "/" {
                leads.pages.push(page_of(&url).to_owned());
            }
            let list = if is_doubtful { &mut leads.doubtful } else { &mut leads.offenders };
            list.push(Offender::host(&host));
        }
        Ok(leads)
    }

    async fn has_any_link(&self, owner: &str) -> Result<bool> {
        let filter = Filter { owner: Some(owner.to_owned()), ..Filter::default() };
        let now = self.core.stores.store.clock.now().await?;
        Ok(!self.core.stores.links.list(&filter, None, None, 1, now).await?.rows.is_empty())
    }

    async fn follow_leads(&self, leads: Leads) -> Result<Findings> {
        let related = leads.links.iter().flat_map(offenders_behind).map(|offender| (offender, false));
        let mut offenders: Vec<_> =
            leads.offenders.iter().cloned().map(|offender| (offender, true)).chain(related).collect();
        // They come last, so that they take no room from the others.
        offenders.extend(leads.doubtful.iter().map(|offender| (offender.clone(), true)));
        let mut seen = HashSet::new();
        offenders.retain(|(offender, _)| seen.insert(offender.clone()));
        let mut findings =
            Findings { is_cut: leads.is_cut || offenders.len() > MAX_OFFENDERS, ..Findings::default() };

        let (mut quoted, mut examples) = (Vec::new(), Vec::new());
        for (offender, is_quoted) in offenders.into_iter().take(MAX_OFFENDERS) {
            let is_doubtful = leads.doubtful.contains(&offender) && !leads.offenders.contains(&offender);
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
            if links > 0 || !is_doubtful {
                findings.offenders.push(Reach { offender, is_quoted, links, owners: owners.len() as u64 });
            }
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
        let mut links = Vec::new();
        for key in keys {
            links.extend(histories.take_readable(key).await?.map(|(link, _)| link));
        }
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
    let hosts = hosts.filter(|host| !is_top_level(host.as_str())).map(|host| Offender::host(&host));
    hosts.chain([Offender::Owner(link.owner.clone())])
}
