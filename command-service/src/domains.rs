//! The domain that a new link goes to.

use linkstone_domain::{Actor, Alias, AliasCase, Destination, DomainAdded, Host, LinkKey, Refusal};
use linkstone_service_core::{Problem, Result};

use crate::Commands;

impl Commands {
    /// An earlier release let the base URL's host be added as a domain, which hides the default domain's links. While
    /// that lasts, no short URL is published that would not work, and none that was published gets another destination.
    pub(crate) async fn check_not_hidden(
        &self,
        domain: Option<&Host>,
        alias: &Alias,
        destination: &Destination,
    ) -> Result<()> {
        let domains = self.core.domains().await?;
        let Some(host) = domain else {
            let hiding =
                Host::of(self.core.base_url()).filter(|base| domains.alias_case(Some(base)).is_some());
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
        match Box::pin(self.core.stores.store.log.history(&hidden)).await?.link()? {
            Some(link) if link.destination.as_str() != destination.as_str() => {
                Err(Refusal::AliasTaken.into())
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn key_for_new(&self, domain: Option<&Host>, alias: &Alias) -> Result<LinkKey> {
        if let Some(key) = self.core.domains().await?.key(domain, alias) {
            return Ok(key);
        }
        if domain.is_none() {
            Box::pin(self.default_case.read(self.fix_default_case())).await?;
        }
        Box::pin(self.core.reread_domains())
            .await?
            .key(domain, alias)
            .ok_or_else(|| Problem::invalid("domain", "has not been added"))
    }

    /// The first link on the default domain fixes its case rule, in the log and before the link, so that no two nodes
    /// can ever compare aliases differently. Returns the rule in force.
    pub(crate) async fn fix_default_case(&self) -> Result<AliasCase> {
        let store = &self.core.stores.store;
        let alias_case = store.settings.alias_case().await?;
        let default = DomainAdded { host: None, alias_case };
        let (domains, _) =
            store.log.add_domain(default, store.clock.now().await?, &Actor::system("service")).await?;
        Ok(domains.alias_case(None).unwrap_or(alias_case))
    }
}
