//! `linkstone domain`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use linkstone_api_types::UnconfirmedNode;
use linkstone_domain::{Actor, AliasCase, Destination, DomainAdded, Host, Time, readable};
use linkstone_event_store::{Enforcement, EventStore, Lease, Position};
use serde_json::json;
use url::Url;

use crate::{
    output::{self, Table},
    store::OpenStores,
};

/// Command nodes read the list again after a second. Until then they would accept a link on a removed domain, which
/// puts the domain back.
const COMMAND_NODES_NOTICE: Duration =
    linkstone_service_core::DOMAINS_REREAD_AFTER.saturating_add(Duration::from_millis(100));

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
    /// Say where a domain sends visitors who reach no link. A flag that is left out changes nothing
    Set {
        /// An added domain, or "default"
        host: Host,
        /// Where / goes; "" for --root-redirect or the dashboard
        #[arg(long, value_name = "URL", value_parser = optional_url, required_unless_present = "not_found_url")]
        root_url: Option<OptionalUrl>,
        /// Where all goes that would get the 404 page; "" for that page
        #[arg(long, value_name = "URL", value_parser = optional_url)]
        not_found_url: Option<OptionalUrl>,
    },
    /// List the short domains, their case rules and their URLs
    List,
    /// Remove a short domain that has no links. Its host serves the default domain's links again
    Remove { host: Host },
}

/// A name of its own, or clap would take the inner `Option` for a flag without a value.
type OptionalUrl = Option<Destination>;

fn optional_url(text: &str) -> Result<OptionalUrl, String> {
    (!text.is_empty()).then(|| Destination::parse(text)).transpose().map_err(|cause| format!("it {cause}"))
}

impl DomainCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        match self {
            Self::Add { host, alias_case, base_url } => {
                check_addition(&stores.store, &host, base_url.as_ref()).await?;
                add(&stores.store, host, alias_case, as_json).await
            }
            Self::Set { host, root_url, not_found_url } => {
                set(&stores.store, host, root_url, not_found_url, as_json).await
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
    let host = readable(host.as_str());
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

async fn set(
    store: &EventStore,
    host: Host,
    root_url: Option<OptionalUrl>,
    not_found_url: Option<OptionalUrl>,
    as_json: bool,
) -> Result<()> {
    let domains = store.log.domains().await?;
    let domain = domains.pick(host.as_str());
    ensure!(
        domain.is_some() || host.as_str() == "default" || domains.is_base_host(&host),
        "{host} is not an added domain; see `linkstone domain list`, or write \"default\""
    );
    let mut urls = domains.urls(domain).cloned().unwrap_or_default();
    urls.root = root_url.unwrap_or(urls.root);
    urls.not_found = not_found_url.unwrap_or(urls.not_found);
    let is_own_root = |url: &Destination| {
        let is_own_host = domains.pick(url.host().as_str()) == domain
            && (domain.is_some() || domains.is_base_host(&url.host()));
        is_own_host && Url::parse(url.as_str()).is_ok_and(|url| url.path() == "/")
    };
    ensure!(
        !urls.root.as_ref().is_some_and(is_own_root),
        "--root-url is this domain's own root, so visitors would go round in a circle"
    );

    let (now, actor) = (store.clock.now().await?, Actor::system("operator"));
    let enforced_by =
        await_nodes(store, store.log.set_domain_urls(domain, urls.clone(), now, &actor).await?).await?;
    let [root, not_found] = [&urls.root, &urls.not_found].map(|url| url.as_ref().map(Destination::as_str));
    Ok(if as_json {
        let host = domain.map(Host::as_str);
        output::json(
            &json!({ "host": host, "root_url": root, "not_found_url": not_found, "enforced_by": enforced_by }),
        )
    } else {
        let (root, not_found) =
            (root.unwrap_or("--root-redirect or the dashboard"), not_found.unwrap_or("the 404 page"));
        output::line(format_args!("On {host}, / leads to {root}, and an unknown alias to {not_found}"))
    }?)
}

/// The time by which the change is in force, if some redirect node has not confirmed it.
async fn await_nodes(store: &EventStore, position: Position) -> Result<Option<Time>> {
    let Enforcement::Pending { by, nodes } = store.enforcement(position, Enforcement::WAIT).await? else {
        return Ok(None);
    };
    let name = |lease: Lease| UnconfirmedNode { id: lease.id, name: Some(lease.name) };
    crate::pending::note(by, &Vec::from_iter(nodes.into_iter().map(name)));
    Ok(Some(by))
}

async fn list(store: &EventStore, as_json: bool) -> Result<()> {
    let domains = store.log.domains().await?;
    let default = (None, domains.alias_case(None).unwrap_or(store.settings.alias_case().await?));
    let all = std::iter::once(default).chain(domains.added().map(|(host, case)| (Some(host), case)));
    let (mut records, mut table) =
        (Vec::new(), Table::new(&["HOST", "ALIAS CASE", "ROOT URL", "NOT-FOUND URL"]));
    for (host, case) in all {
        let urls = domains.urls(host).cloned().unwrap_or_default();
        let [root, not_found] =
            [&urls.root, &urls.not_found].map(|url| url.as_ref().map(Destination::as_str));
        let (host, case) = (host.map(Host::as_str), case.as_str());
        records
            .push(json!({ "host": host, "alias_case": case, "root_url": root, "not_found_url": not_found }));
        table.row([
            &*readable(host.unwrap_or("(default)")),
            case,
            root.unwrap_or(""),
            not_found.unwrap_or(""),
        ]);
    }
    Ok(if as_json { output::json(&records) } else { table.print() }?)
}
