//! The command side's view of the short domains.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use linkstone_domain::{Actor, Alias, AliasCase, Destination, DomainAdded, Domains, Host, LinkKey, Refusal};
use linkstone_event_store::Coalesced;
use parking_lot::Mutex;
use url::Url;

use crate::{Problem, Result, Service};

/// An old copy does no harm: a link that is created on a removed domain puts the domain back.
pub const DOMAINS_REREAD_AFTER: Duration = Duration::from_secs(1);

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
            Some((domains, read)) if read.elapsed() < DOMAINS_REREAD_AFTER => Ok(domains),
            _ => Box::pin(self.reread_domains()).await,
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

    /// The domain that a request names: the one that a visitor of that host would reach, if the host is the service's.
    pub(crate) async fn domain_named(&self, name: Option<&str>) -> Result<Option<Host>> {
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
                    "{host} has not been added; the operator adds it with `linkstone domain add {host}`"
                ),
            )),
            domain => Ok(domain.cloned()),
        }
    }

    /// An earlier release let the base URL's host be added as a domain, which hides the default domain's links. While
    /// that lasts, no short URL is published that would not work, and none that was published gets another destination.
    pub(crate) async fn check_not_hidden(
        &self,
        domain: Option<&Host>,
        alias: &Alias,
        destination: &Destination,
    ) -> Result<()> {
        let domains = self.domains().await?;
        let Some(host) = domain else {
            let hiding = Host::of(self.base_url()).filter(|base| domains.alias_case(Some(base)).is_some());
            return hiding.map_or(Ok(()), |host| {
                let cause = format_args!(
                    "must be given: the base URL's host {host} was added as a domain, and hides the default one"
                );
                Err(Problem::invalid("domain", cause))
            });
        };
        let Some(hidden) = domains.key(None, alias).filter(|_| domains.hides_default(host)) else {
            return Ok(());
        };
        match Box::pin(self.stores.store.log.history(&hidden)).await?.link()? {
            Some(link) if link.destination.as_str() != destination.as_str() => {
                Err(Refusal::AliasTaken.into())
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn key_for_new(&self, domain: Option<&Host>, alias: &Alias) -> Result<LinkKey> {
        if let Some(key) = self.domains().await?.key(domain, alias) {
            return Ok(key);
        }
        if domain.is_none() {
            Box::pin(self.domains.default_case.read(self.fix_default_case())).await?;
        }
        Box::pin(self.reread_domains())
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

/// Whether a host means the default domain: it is the base URL's, or once was.
pub(crate) fn is_base_host(domains: &Domains, base_url: &Url, host: &Host) -> bool {
    domains.is_base_host(host) || Host::of(base_url).is_some_and(|base| base.is_named_by(host))
}
