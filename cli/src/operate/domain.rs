//! `linkstone domain`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use linkstone_domain::{Actor, AliasCase, DomainAdded, Host, Time};
use linkstone_event_store::{Enforcement, EventStore, Position};
use serde_json::{Value, json};
use url::Url;

use crate::{
    output::{self, Table},
    store::Stores,
};

/// Command nodes read the list again after a second. Until then they would accept a link on a removed domain, which
/// puts the domain back.
const COMMAND_NODES_NOTICE: Duration = Duration::from_millis(1100);

#[derive(clap::Subcommand)]
pub enum DomainCommand {
    /// Add a short domain. Its host stops serving the default domain's links
    Add {
        /// Such as go.example
        host: Host,
        /// insensitive (the default) or sensitive; its first link fixes it. LINKSTONE_ALIAS_CASE is for the default
        /// domain, and does not count here
        #[arg(long, value_name = "RULE")]
        alias_case: Option<AliasCase>,
        /// The server's --base-url. Only needed until a server of this release has run on the store
        #[arg(long, env = "LINKSTONE_BASE_URL", value_name = "URL")]
        base_url: Option<Url>,
    },
    /// List the short domains and their case rules
    List,
    /// Remove a short domain that has no links. Its host serves the default domain's links again
    Remove { host: Host },
}

impl DomainCommand {
    pub async fn run(self, stores: &Stores, as_json: bool) -> Result<()> {
        match self {
            Self::Add { host, alias_case, base_url } => {
                check_addition(&stores.store, &host, base_url.as_ref()).await?;
                add(&stores.store, host, alias_case, as_json).await
            }
            Self::List => list(&stores.store, as_json).await,
            Self::Remove { host } => remove(&stores.store, host, as_json).await,
        }
    }
}

async fn check_addition(store: &EventStore, host: &Host, base_url: Option<&Url>) -> Result<()> {
    let domains = store.log.domains().await?.with_base_hosts(base_url.and_then(Host::of));
    Ok(domains.check_addition(host)?)
}

async fn add(store: &EventStore, host: Host, wanted: Option<AliasCase>, as_json: bool) -> Result<()> {
    let domain = DomainAdded { host: Some(host.clone()), alias_case: wanted.unwrap_or_default() };
    let (domains, position) =
        store.log.add_domain(domain, store.clock.now().await?, &Actor::system("operator")).await?;
    let case = domains.alias_case(Some(&host)).unwrap_or_default();
    ensure!(
        wanted.is_none_or(|wanted| wanted == case),
        "{host} was added as case-{}; while it has no links, you can remove it and add it again",
        case.as_str()
    );

    let enforced_by = await_nodes(store, position).await?;
    if as_json {
        return Ok(output::json(
            &json!({ "host": host.as_str(), "alias_case": case.as_str(), "enforced_by": enforced_by }),
        )?);
    }
    output::line(format_args!("{host} is a short domain, with case-{} aliases.", case.as_str()))?;
    Ok(output::line("This host stops serving the default domain's links: it now serves only its own.")?)
}

async fn remove(store: &EventStore, host: Host, as_json: bool) -> Result<()> {
    let domains = store.log.domains().await?;
    ensure!(
        domains.alias_case(Some(&host)).is_some() || domains.removed(&host).is_some(),
        "{host} is not an added domain; see `linkstone domain list`"
    );
    let has_links = || format!("{host} has links, and their aliases are never freed, so it stays");
    let removal =
        store.log.remove_domain(&host, store.clock.now().await?, &Actor::system("operator")).await?;
    let enforced_by = await_nodes(store, removal.with_context(has_links)?).await?;
    tokio::time::sleep(COMMAND_NODES_NOTICE).await;
    ensure!(!store.log.has_links(&host).await?, has_links());
    Ok(if as_json {
        output::json(&json!({ "host": host.as_str(), "removed": true, "enforced_by": enforced_by }))
    } else {
        output::line(format_args!("Removed {host}. It serves the default domain's links again."))
    }?)
}

/// The time by which the change is in force, if some redirect node has not confirmed it.
async fn await_nodes(store: &EventStore, position: Position) -> Result<Option<Time>> {
    let Enforcement::Pending { by } = store.enforcement(position, Enforcement::WAIT).await? else {
        return Ok(None);
    };
    output::note(format_args!(
        "A redirect node has not confirmed. It is in force everywhere by {}.",
        output::time(by)
    ));
    Ok(Some(by))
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
