//! The short domains, as this process last read them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use linkstone_domain::{Base, Domains, Host};
use linkstone_event_store::{AliasLocks, Coalesced};
use linkstone_identity::{Action, DomainOwners, TRUSTED_FOR};
use parking_lot::Mutex;
use url::Url;

use crate::{Caller, Core, Problem, Result};

/// An old copy does no harm: a link that is created on a removed domain puts the domain back.
pub const DOMAINS_REREAD_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct DomainCache {
    last: Mutex<Option<(Arc<Domains>, Instant)>>,
    rereads: Coalesced<Result<Arc<Domains>>>,
    /// With the time at which their reading began.
    owners: Mutex<Option<(Arc<DomainOwners>, Instant)>>,
    owners_rereads: Coalesced<Result<Arc<DomainOwners>>>,
    /// Aliases are locked only while the store is in recovery, so once they are found free they stay so.
    are_aliases_free: AtomicBool,
}

impl Core {
    pub async fn domains(&self) -> Result<Arc<Domains>> {
        let cached = self.domains.last.lock().clone();
        match cached {
            Some((domains, read)) if read.elapsed() < DOMAINS_REREAD_AFTER => Ok(domains),
            _ => Box::pin(self.reread_domains()).await,
        }
    }

    pub async fn reread_domains(&self) -> Result<Arc<Domains>> {
        let read = async {
            let domains = Arc::new(self.stores.store.log.domains().await?);
            *self.domains.last.lock() = Some((domains.clone(), Instant::now()));
            Ok(domains)
        };
        self.domains.rereads.read(read).await
    }

    /// A list that has every change which has returned.
    pub async fn domain_owners(&self) -> Result<Arc<DomainOwners>> {
        let cached = self.domains.owners.lock().clone();
        if let Some((owners, began)) = cached
            && began.elapsed() < TRUSTED_FOR
        {
            return Ok(owners);
        }
        let read = async {
            let began = Instant::now();
            let owners = Arc::new(self.directory.domain_owners().await?);
            *self.domains.owners.lock() = Some((owners.clone(), began));
            Ok(owners)
        };
        Box::pin(self.domains.owners_rereads.read(read)).await
    }

    /// Refuses a domain that is kept for other teams than the caller's.
    pub async fn authorize_domain(&self, caller: &Caller, domain: Option<&Host>) -> Result<()> {
        caller.authorize(Action::UseDomainOf(self.domain_owners().await?.of(domain)))
    }

    /// The domains on which this caller may not choose an alias.
    pub async fn alias_locks(&self, caller: &Caller) -> Result<AliasLocks> {
        if self.domains.are_aliases_free.load(Relaxed) || caller.can(Action::UseLockedAlias) {
            return Ok(AliasLocks::default());
        }
        let locks = Box::pin(self.stores.store.settings.alias_locks()).await?;
        self.domains.are_aliases_free.store(locks == AliasLocks::default(), Relaxed);
        Ok(locks)
    }

    /// The domain that a request names: the one that a visitor of that host would reach, if the host is the service's.
    pub async fn domain_named(&self, name: Option<&str>) -> Result<Option<Host>> {
        let Some(name) = name else { return Ok(None) };
        let host: Host = name.parse().map_err(|cause| Problem::invalid("domain", cause))?;
        if self.domains().await?.alias_case(Some(&host)).is_some() {
            return Ok(Some(host));
        }
        let domains = Box::pin(self.reread_domains()).await?;
        match domains.pick(host.as_str()) {
            None if !is_base_host(&domains, self.base_url(), &host) => Err(Problem::invalid(
                "domain",
                format_args!(
                    "{host} has not been added; an admin adds it in the dashboard, or with `linkstone domain add {host}`"
                ),
            )),
            domain => Ok(domain.cloned()),
        }
    }
}

/// Whether a host means the default domain: it is or was the base URL's, or is on its `also` list.
pub fn is_base_host(domains: &Domains, base_url: &Url, host: &Host) -> bool {
    domains.is_default_host(host) || Base::of(base_url).is_some_and(|base| base.is_on(host))
}
