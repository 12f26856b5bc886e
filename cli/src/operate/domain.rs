//! `linkstone domain`.

use anyhow::{Result, ensure};
use linkstone_domain::{Actor, AliasCase, DomainAdded, Host};
use linkstone_event_store::{Enforcement, EventStore};
use serde_json::{Value, json};

use crate::{
    output::{self, Table},
    store::Stores,
};

#[derive(clap::Subcommand)]
pub enum DomainCommand {
    /// Add a short domain, for good. Its host stops serving the default domain's links
    Add {
        /// Such as go.example
        host: Host,
        /// insensitive (the default) or sensitive; it cannot be changed later. LINKSTONE_ALIAS_CASE is for the default
        /// domain, and does not count here
        #[arg(long, value_name = "RULE")]
        alias_case: Option<AliasCase>,
    },
    /// List the short domains and their case rules
    List,
}

impl DomainCommand {
    pub async fn run(self, stores: &Stores, as_json: bool) -> Result<()> {
        match self {
            Self::Add { host, alias_case } => add(&stores.store, host, alias_case, as_json).await,
            Self::List => list(&stores.store, as_json).await,
        }
    }
}

async fn add(store: &EventStore, host: Host, wanted: Option<AliasCase>, as_json: bool) -> Result<()> {
    let domain = DomainAdded { host: Some(host.clone()), alias_case: wanted.unwrap_or_default() };
    let (domains, position) =
        store.log.add_domain(domain, store.clock.now().await?, &Actor::system("operator")).await?;
    let case = domains.alias_case(Some(&host)).unwrap_or_default();
    ensure!(
        wanted.is_none_or(|wanted| wanted == case),
        "{host} was added as case-{}, which cannot be changed",
        case.as_str()
    );

    let enforced_by = match store.enforcement(position, Enforcement::WAIT).await? {
        Enforcement::Enforced => None,
        Enforcement::Pending { by } => Some(by),
    };
    if as_json {
        return Ok(output::json(
            &json!({ "host": host.as_str(), "alias_case": case.as_str(), "enforced_by": enforced_by }),
        )?);
    }
    output::line(format_args!("{host} is a short domain, with case-{} aliases.", case.as_str()))?;
    output::line("This host stops serving the default domain's links: it now serves only its own.")?;
    if let Some(by) = enforced_by {
        output::note(format_args!(
            "A redirect node has not confirmed. It is in force everywhere by {}.",
            output::time(by)
        ));
    }
    Ok(())
}

async fn list(store: &EventStore, as_json: bool) -> Result<()> {
    let domains = store.log.domains().await?;
    let default = (None, domains.alias_case(None).unwrap_or(store.settings.alias_case().await?));
    let all = std::iter::once(default).chain(domains.added().map(|(host, case)| (Some(host.as_str()), case)));
    if as_json {
        return Ok(output::json(
            &all.map(|(host, case)| json!({ "host": host, "alias_case": case.as_str() })).collect::<Value>(),
        )?);
    }
    let mut table = Table::new(&["HOST", "ALIAS CASE"]);
    all.for_each(|(host, case)| table.row([host.unwrap_or("(default)"), case.as_str()]));
    Ok(table.print()?)
}
