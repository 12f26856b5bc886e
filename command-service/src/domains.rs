//! The command side's view of the short domains.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use linkstone_domain::{Actor, Alias, AliasCase, DomainAdded, Domains, Host, LinkKey};
use linkstone_event_store::Coalesced;
use parking_lot::Mutex;

use crate::{Problem, Result, Service};

/// The list only grows, so an old copy is never wrong about a domain that it has.
const REREAD_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct DomainCache {
    last: Mutex<Option<(Arc<Domains>, Instant)>>,
    rereads: Coalesced<Result<Arc<Domains>>>,
    default_case: Coalesced<Result<AliasCase>>,
}

impl Service {
    pub async fn domains(&self) -> Result<Arc<Domains>> {
        let cached = self.domains.last.lock().clone();
        match cached {
            Some((domains, read)) if read.elapsed() < REREAD_AFTER => Ok(domains),
            _ => self.reread_domains().await,
        }
    }

    pub(crate) async fn reread_domains(&self) -> Result<Arc<Domains>> {
        let read = async {
            let domains = Arc::new(self.stores.store.log.domains().await?);
            *self.domains.last.lock() = Some((domains.clone(), Instant::now()));
            Ok(domains)
        };
        self.domains.rereads.read(read).await
    }

    /// The domain that a request names. The base URL's own host, unless it was added, means the default one.
    pub(crate) async fn domain_named(&self, name: Option<&str>) -> Result<Option<Host>> {
        let Some(name) = name else { return Ok(None) };
        let host: Host = name.parse().map_err(|cause| Problem::invalid("domain", cause))?;
        let is_added = |domains: Arc<Domains>| domains.alias_case(Some(&host)).is_some();
        if is_added(self.domains().await?) || is_added(self.reread_domains().await?) {
            Ok(Some(host))
        } else if Host::of(self.base_url()).as_ref() == Some(&host) {
            Ok(None)
        } else {
            Err(Problem::invalid(
                "domain",
                format_args!(
                    "{host} has not been added; the operator adds it with `linkstone domain add {host}`"
                ),
            ))
        }
    }

    pub(crate) async fn key_for_new(&self, domain: Option<&Host>, alias: &Alias) -> Result<LinkKey> {
        if let Some(key) = self.domains().await?.key(domain, alias) {
            return Ok(key);
        }
        if domain.is_none() {
            self.domains.default_case.read(self.fix_default_case()).await?;
        }
        self.reread_domains()
            .await?
            .key(domain, alias)
            .ok_or_else(|| Problem::invalid("domain", "has not been added"))
    }

    /// The first link on the default domain fixes its case rule, in the log and before the link, so that no two nodes
    /// can ever compare aliases differently. Returns the rule in force.
    pub(crate) async fn fix_default_case(&self) -> Result<AliasCase> {
        let store = &self.stores.store;
        let alias_case = store.settings.alias_case().await?;
        let default = DomainAdded { host: None, alias_case };
        let (domains, _) =
            store.log.add_domain(default, store.clock.now().await?, &Actor::system("service")).await?;
        Ok(domains.alias_case(None).unwrap_or(alias_case))
    }
}
