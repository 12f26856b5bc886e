//! `linkstone domain`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use linkstone_api_types::UnconfirmedNode;
use linkstone_domain::{
    Actor, AliasCase, Also, Destination, DomainAdded, DomainEvent, Host, HostConflict, Time, readable,
};
use linkstone_event_store::{Enforcement, EventStore, Lease, OtherHosts, Position};
use linkstone_identity::audit;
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
    /// Add a short domain, with links of its own. A host that serves a domain with links is refused
    Add {
        /// Such as go.example
        host: Host,
        /// insensitive (the default) or sensitive; its first link fixes it. LINKSTONE_ALIAS_CASE is for the default
        /// domain, and does not count here
        #[arg(long, value_name = "RULE")]
        alias_case: Option<AliasCase>,
        /// No link was published on this host, which serves the default domain only because its `also` list has *
        #[arg(long)]
        unused: bool,
        /// The server's --base-url, whose host is refused. Only needed until a server has run with it
        #[arg(long, env = "LINKSTONE_BASE_URL", value_name = "URL")]
        base_url: Option<Url>,
    },
    /// Set a domain's other hosts, and where it sends visitors who reach no link. A flag that is left out changes nothing
    Set(SetCommand),
    /// List the short domains, with their case rules, other hosts and URLs
    List,
    /// Remove a short domain that has no links
    Remove { host: Host },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct SetCommand {
    /// An added domain, or "default"
    host: Host,
    /// The other hosts on which it answers, in place of those so far; "" for none. The default domain may have * for any
    #[arg(long, value_name = "HOST,…", group = "change")]
    also: Option<Also>,
    /// No link was published on these hosts, which serve the default domain only because its `also` list has *
    #[arg(long, requires = "also")]
    unused: bool,
    /// Where / goes; "" for --root-redirect or the dashboard
    #[arg(long, value_name = "URL", value_parser = optional_url, group = "change")]
    root_url: Option<OptionalUrl>,
    /// Where all goes that would get the 404 page; "" for that page
    #[arg(long, value_name = "URL", value_parser = optional_url, group = "change")]
    not_found_url: Option<OptionalUrl>,
    /// Let owners choose aliases again, after `promote --after-loss`
    #[arg(long, group = "change")]
    unlock_aliases: bool,
}

/// A name of its own, or clap would take the inner `Option` for a flag without a value.
type OptionalUrl = Option<Destination>;

fn optional_url(text: &str) -> Result<OptionalUrl, String> {
    (!text.is_empty()).then(|| Destination::parse(text)).transpose().map_err(|cause| format!("it {cause}"))
}

impl super::MayWrite for DomainCommand {
    fn writes(&self) -> bool {
        !matches!(self, Self::List)
    }
}

impl DomainCommand {
    pub async fn run(self, stores: &OpenStores, as_json: bool) -> Result<()> {
        match self {
            Self::Add { host, alias_case, unused, base_url } => {
                check_not_base_host(&stores.store, &host, base_url).await?;
                add(&stores.store, host, alias_case, other_hosts(unused), as_json).await
            }
            Self::Set(command) => set(&stores.store, command, as_json).await,
            Self::List => list(&stores.store, as_json).await,
            Self::Remove { host } => remove(&stores.store, host, as_json).await,
        }
    }
}

fn other_hosts(unused: bool) -> OtherHosts {
    if unused { OtherHosts::Unused } else { OtherHosts::MayHaveLinks }
}

/// The log lets a base URL's host go while the default domain has no links. But the present one is about to get some.
async fn check_not_base_host(store: &EventStore, host: &Host, given: Option<Url>) -> Result<()> {
    if store.log.domains().await?.alias_case(Some(host)).is_some() {
        return Ok(());
    }
    let stored = store.settings.base_url().await?.and_then(|url| url.parse().ok());
    let is_base_host = given.iter().chain(&stored).any(|url| Host::of(url).as_ref() == Some(host));
    ensure!(!is_base_host, HostConflict::BaseHost(host.clone()));
    Ok(())
}

async fn add(
    store: &EventStore,
    host: Host,
    wanted: Option<AliasCase>,
    other_hosts: OtherHosts,
    as_json: bool,
) -> Result<()> {
    let domain = DomainAdded { host: Some(host.clone()), alias_case: wanted.unwrap_or_default() };
    let (domains, position) = store
        .log
        .change_domains(
            DomainEvent::Added(domain),
            other_hosts,
            store.clock.now().await?,
            &Actor::system("operator"),
        )
        .await?;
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
    Ok(output::line(format_args!("{host} is a short domain, with case-{} aliases.", case.as_str()))?)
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
        output::line(format_args!("Removed {host}."))
    }?)
}

async fn set(store: &EventStore, command: SetCommand, as_json: bool) -> Result<()> {
    let SetCommand { host, also, unused, root_url, not_found_url, unlock_aliases } = command;
    let domains = store.log.domains().await?;
    let domain = domains.pick(host.as_str()).cloned();
    ensure!(
        domain.is_some() || host.as_str() == "default" || domains.is_default_host(&host),
        "{host} is not an added domain; see `linkstone domain list`, or write \"default\""
    );
    let mut urls = domains.urls(domain.as_ref()).cloned().unwrap_or_default();
    urls.root = root_url.unwrap_or(urls.root);
    urls.not_found = not_found_url.unwrap_or(urls.not_found);
    let also = also.unwrap_or_else(|| domains.also(domain.as_ref()));

    // Both are checked before either is written. The hosts go first, since only they can be refused for their links.
    let events = [
        DomainEvent::AlsoSet(domain.clone(), also.clone()),
        DomainEvent::UrlsSet(domain.clone(), urls.clone()),
    ];
    let mut after = domains.clone();
    events.iter().for_each(|event| after.evolve(event.clone()));
    domains.check(&events[0], &after)?;
    if let Some(root) = &urls.root {
        let is_own_host =
            after.is_own_host(&root.host()) && after.pick(root.host().as_str()) == domain.as_ref();
        let is_own_root = is_own_host && Url::parse(root.as_str())?.path() == "/";
        ensure!(!is_own_root, "--root-url is this domain's own root, so visitors would go round in a circle");
    }
    let now = store.clock.now().await?;
    let mut position = 0;
    for event in events {
        position =
            store.log.change_domains(event, other_hosts(unused), now, &Actor::system("operator")).await?.1;
    }
    if unlock_aliases {
        store.settings.unlock_aliases(domain.as_ref()).await?;
        let mut tx = store.db().begin().await?;
        audit::append(&mut tx, &Actor::system("operator"), "aliases_unlocked", host.as_str(), "").await?;
        tx.commit().await?;
        output::note(format_args!("Owners can choose aliases on {host}."));
    }
    let enforced_by = await_nodes(store, position).await?;

    let root = urls.root.as_ref().map(Destination::as_str);
    let not_found = urls.not_found.as_ref().map(Destination::as_str);
    if as_json {
        return Ok(output::json(&json!({
            "host": domain, "also": also.names(), "root_url": root, "not_found_url": not_found, "enforced_by": enforced_by,
        }))?);
    }
    let root = root.unwrap_or("--root-redirect or the dashboard");
    let not_found = not_found.unwrap_or("the 404 page");
    output::line(format_args!("On {host}, / leads to {root}, and an unknown alias to {not_found}"))?;
    if also != Also::default() {
        output::line(format_args!("It also answers on {}", also.names().join(", ")))?;
    }
    Ok(())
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
        (Vec::new(), Table::new(&["HOST", "ALIAS CASE", "ROOT URL", "NOT-FOUND URL", "ALSO"]));
    for (host, case) in all {
        let urls = domains.urls(host).cloned().unwrap_or_default();
        let [root, not_found] =
            [&urls.root, &urls.not_found].map(|url| url.as_ref().map(Destination::as_str));
        let also = domains.also(host);
        let host = host.map(Host::as_str);
        let case = case.as_str();
        records
            .push(json!({ "host": host, "alias_case": case, "also": also.names(), "root_url": root, "not_found_url": not_found }));
        table.row([
            &*readable(host.unwrap_or("(default)")),
            case,
            root.unwrap_or(""),
            not_found.unwrap_or(""),
            &also.to_string(),
        ]);
    }
    Ok(if as_json { output::json(&records) } else { table.print() }?)
}
