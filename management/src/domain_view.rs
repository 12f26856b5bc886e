//! Domains as a caller sees them.

use std::collections::BTreeMap;

use linkstone_api_types::{BrandView, DomainList, DomainView, PageQuery, logo_url};
use linkstone_domain::{AliasCase, Domains, Host};
use linkstone_event_store::AliasLocks;
use linkstone_identity::{Action, DomainOwners, Principal, authorize};
use linkstone_service_core::{Problem, Result};

use crate::{Management, paging::Page};

/// Names the default domain in paths and commands.
pub const DEFAULT_DOMAIN: &str = "default";

/// A page ends with the domain whose files take it past this.
const PAGE_FILE_BYTES: u64 = 2 << 20;

/// All that the store says about domains.
struct Snapshot {
    domains: Domains,
    default_case: AliasCase,
    owners: DomainOwners,
    locks: AliasLocks,
}

impl Management {
    /// Those that the caller may use.
    pub async fn domains(&self, caller: &Principal, query: &PageQuery) -> Result<DomainList> {
        let page = Page::of(query)?;
        let snapshot = self.snapshot().await?;
        let mut hosts = vec![None];
        hosts.extend(snapshot.domains.added().map(|(host, _)| Some(host)));
        hosts.retain(|host| {
            page.starts_before(name_in_order(host))
                && authorize(caller, Action::UseDomainOf(snapshot.owners.of(*host))).is_ok()
        });
        let page = page.shortened_to(snapshot.how_many_fit(&hosts));
        let next_cursor = page.cut(&mut hosts, name_in_order);
        let mut domains = Vec::new();
        for host in hosts {
            domains.push(self.view_with_files(&snapshot, caller, host).await?);
        }
        if authorize(caller, Action::ManageDomains).is_ok() {
            self.add_certificates(&mut domains).await?;
        }
        Ok(DomainList { domains, next_cursor })
    }

    pub async fn domain(&self, caller: &Principal, name: &str) -> Result<DomainView> {
        authorize(caller, Action::ManageDomains)?;
        let domain = domain_named(name)?;
        let snapshot = self.snapshot().await?;
        if let Some(host) = &domain
            && snapshot.domains.alias_case(Some(host)).is_none()
        {
            return Err(not_added(host));
        }
        let mut view = self.view_with_files(&snapshot, caller, domain.as_ref()).await?;
        self.add_certificates(std::slice::from_mut(&mut view)).await?;
        Ok(view)
    }

    /// Like [`Management::domain`], by any of the hosts on which it answers.
    pub async fn domain_on(&self, caller: &Principal, name: &str) -> Result<DomainView> {
        authorize(caller, Action::ManageDomains)?;
        let Some(host) = domain_named(name)? else { return self.domain(caller, name).await };
        let domains = self.store.log.domains().await?;
        match domains.pick(host.as_str()) {
            Some(domain) => self.domain(caller, domain.as_str()).await,
            None if domains.is_default_host(&host) => self.domain(caller, DEFAULT_DOMAIN).await,
            None => Err(not_added(&host)),
        }
    }

    async fn view_with_files(
        &self,
        snapshot: &Snapshot,
        caller: &Principal,
        domain: Option<&Host>,
    ) -> Result<DomainView> {
        let log = &self.store.log;
        let mut view = snapshot.view(caller, domain);
        if let Some(logo) = snapshot.domains.brand(domain).and_then(|brand| brand.logo.as_ref()) {
            view.brand.logo = log.file(logo).await?.as_deref().map(logo_url);
        }
        for (name, file) in snapshot.domains.well_known(domain).into_iter().flatten() {
            if let Some(content) = log.file(file).await? {
                view.well_known.insert(name.clone(), String::from_utf8_lossy(&content).into_owned());
            }
        }
        Ok(view)
    }

    async fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot {
            domains: self.store.log.domains().await?,
            default_case: self.store.settings.alias_case().await?,
            owners: self.directory.domain_owners().await?,
            locks: self.store.settings.alias_locks().await?,
        })
    }
}

impl Snapshot {
    fn how_many_fit(&self, hosts: &[Option<&Host>]) -> usize {
        let mut bytes = 0;
        for (count, host) in (1..).zip(hosts) {
            bytes += self.domains.files_of(*host).map(|file| file.bytes).sum::<u64>();
            if bytes > PAGE_FILE_BYTES {
                return count;
            }
        }
        hosts.len()
    }

    /// Without its files and certificates.
    fn view(&self, caller: &Principal, domain: Option<&Host>) -> DomainView {
        let is_admin = authorize(caller, Action::ManageDomains).is_ok();
        let urls = self.domains.urls(domain).cloned().unwrap_or_default();
        let brand = self.domains.brand(domain).cloned().unwrap_or_default();
        let mut owners = self.owners.of(domain).to_vec();
        owners.retain(|owner| is_admin || owner == caller.owner());
        DomainView {
            host: domain.map(Host::to_string),
            alias_case: self.domains.alias_case(domain).unwrap_or(self.default_case).as_str().to_owned(),
            also: self.domains.also(domain).names().into_iter().map(str::to_owned).collect(),
            root_url: urls.root.map(|url| url.as_str().to_owned()),
            not_found_url: urls.not_found.map(|url| url.as_str().to_owned()),
            owners,
            brand: BrandView {
                name: brand.name,
                logo: None,
                color: brand.color.map(|color| color.to_string()),
                language: brand.language,
            },
            well_known: BTreeMap::new(),
            aliases_locked: self.locks.covers(domain),
            certificate: None,
            certificates: Vec::new(),
            enforced_by: None,
            waiting_for: Vec::new(),
        }
    }
}

/// `None` is the default domain.
pub(crate) fn domain_named(name: &str) -> Result<Option<Host>> {
    let host: Host = name.parse().map_err(|cause| Problem::invalid("host", cause))?;
    if host.as_str() == DEFAULT_DOMAIN { Ok(None) } else { Ok(Some(host)) }
}

pub(crate) fn not_added(host: &Host) -> Problem {
    Problem::not_found(format!(
        "{host} is not an added domain; see `linkstone domain list`, or write \"default\""
    ))
}

/// The default domain comes before every host, and its cursor is not empty.
fn name_in_order<'h>(domain: &'h Option<&Host>) -> &'h str {
    domain.map_or(" ", Host::as_str)
}
