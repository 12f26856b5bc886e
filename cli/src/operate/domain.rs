//! `linkstone domain`.

use anyhow::{Result, ensure};
use linkstone_api_types::{DomainEdit, DomainView};
use linkstone_domain::{AliasCase, Also, Destination, Host, HostConflict, readable};
use linkstone_identity::Owner;
use linkstone_management::{DEFAULT_DOMAIN, Unconfirmed};
use serde_json::json;
use url::Url;

use super::{
    Backend,
    brand::{self, BrandFlags},
};
use crate::{
    output::{self, Table},
    pending,
};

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
        /// The teams that may make links on it [default: every team]
        #[arg(long, value_name = "NAME,…", value_parser = teams)]
        owners: Option<Teams>,
        /// The server's --base-url, whose host is refused. Only needed until a server has run with it
        #[arg(long, env = "LINKSTONE_BASE_URL", value_name = "URL")]
        base_url: Option<Url>,
    },
    /// Set a domain's other hosts, its teams, its brand, its well-known files, and where it sends visitors who reach no link. A flag that is left out changes nothing
    Set(Box<SetCommand>),
    /// List the short domains, with their case rules, other hosts, URLs and teams
    List,
    /// Show one domain, with its certificates
    Show {
        /// An added domain, or "default"
        host: Host,
    },
    /// List the aliases that people asked for most, and that do not exist
    Missing {
        /// An added domain, or "default"
        #[arg(default_value = DEFAULT_DOMAIN)]
        host: Host,
        /// How many to list, at most
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=1000))]
        limit: u16,
    },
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
    /// The teams that may make links on it, in place of those so far; "" for every team
    #[arg(long, value_name = "NAME,…", value_parser = teams, group = "change")]
    owners: Option<Teams>,
    /// Let owners choose aliases again, after `promote --after-loss`
    #[arg(long, group = "change")]
    unlock_aliases: bool,
    #[command(flatten)]
    look: BrandFlags,
}

/// A name of its own, or clap would take the inner `Option` for a flag without a value.
type OptionalUrl = Option<Destination>;

fn optional_url(text: &str) -> Result<OptionalUrl, String> {
    (!text.is_empty()).then(|| Destination::parse(text)).transpose().map_err(|cause| format!("it {cause}"))
}

/// A name of its own, or clap would take the flag more than once.
type Teams = Vec<Owner>;

fn teams(text: &str) -> Result<Teams, String> {
    let names = text.split(',').filter(|name| !name.trim().is_empty());
    names.map(|name| name.parse::<Owner>().map_err(|cause| cause.to_string())).collect()
}

impl super::MayWrite for DomainCommand {
    fn writes(&self) -> bool {
        !matches!(self, Self::List | Self::Show { .. } | Self::Missing { .. })
    }

    fn reads_clicks(&self) -> bool {
        matches!(self, Self::Missing { .. })
    }
}

impl DomainCommand {
    pub async fn run(self, backend: &Backend, as_json: bool) -> Result<()> {
        match self {
            Self::Add { host, alias_case, unused, owners, base_url } => {
                if base_url.as_ref().and_then(Host::of).as_ref() == Some(&host) {
                    let is_added =
                        backend.domains().await?.iter().any(|domain| name_of(domain) == host.as_str());
                    ensure!(is_added, HostConflict::BaseHost(host));
                }
                let edit = DomainEdit {
                    alias_case: alias_case.map(|case| case.as_str().to_owned()),
                    owners: team_names(backend, owners).await?,
                    unused: Some(unused),
                    ..DomainEdit::default()
                };
                add(backend, &host, &edit, as_json).await
            }
            Self::Set(command) => set(backend, *command, as_json).await,
            Self::List if as_json => Ok(output::json(&backend.domains().await?)?),
            Self::List => print_list(backend.domains().await?),
            Self::Show { host } if as_json => Ok(output::json(&backend.find_domain(&host).await?)?),
            Self::Show { host } => print_domain(backend.find_domain(&host).await?),
            Self::Missing { host, limit } => list_missing(backend, &host, limit, as_json).await,
            Self::Remove { host } => remove(backend, &host, as_json).await,
        }
    }
}

async fn add(backend: &Backend, host: &Host, edit: &DomainEdit, as_json: bool) -> Result<()> {
    let domain = put(backend, host.as_str(), edit).await?;
    if as_json {
        return Ok(output::json(&domain)?);
    }
    let host = readable(host.as_str());
    Ok(output::line(format_args!("{host} is a short domain, with case-{} aliases.", domain.alias_case))?)
}

async fn set(backend: &Backend, command: SetCommand, as_json: bool) -> Result<()> {
    let SetCommand { host, also, unused, root_url, not_found_url, owners, unlock_aliases, look } = command;
    let before = backend.find_domain(&host).await?;
    let text_of = |url: OptionalUrl| url.map(|url| url.as_str().to_owned());
    let edit = DomainEdit {
        alias_case: None,
        also: also.map(|also| Some(also.names().into_iter().map(str::to_owned).collect())),
        root_url: root_url.map(text_of),
        not_found_url: not_found_url.map(text_of),
        owners: team_names(backend, owners).await?,
        brand: look.brand()?.map(Some),
        well_known: look.well_known(&before)?.map(Some),
        unused: Some(unused),
        unlock_aliases: Some(unlock_aliases),
    };
    let domain = put(backend, name_of(&before), &edit).await?;
    if unlock_aliases {
        output::note(format_args!("Owners can choose aliases on {host}."));
    }
    if as_json {
        return Ok(output::json(&domain)?);
    }
    let root = domain.root_url.as_deref().unwrap_or("--root-redirect or the dashboard");
    let not_found = domain.not_found_url.as_deref().unwrap_or("the 404 page");
    output::line(format_args!("On {host}, / leads to {root}, and an unknown alias to {not_found}"))?;
    if !domain.also.is_empty() {
        output::line(format_args!("It also answers on {}", domain.also.join(", ")))?;
    }
    if !domain.owners.is_empty() {
        output::line(format_args!("It is kept for {}", domain.owners.join(", ")))?;
    }
    for (name, value) in brand::describe(&domain) {
        if !value.is_empty() {
            output::line(format_args!("{name}: {value}"))?;
        }
    }
    Ok(())
}

async fn remove(backend: &Backend, host: &Host, as_json: bool) -> Result<()> {
    let Unconfirmed { enforced_by, waiting_for } = backend.remove_domain(host.as_str()).await?;
    if let Some(by) = enforced_by {
        pending::note(by, &waiting_for);
    }
    if as_json {
        return Ok(output::json(
            &json!({ "host": host.as_str(), "removed": true, "enforced_by": enforced_by }),
        )?);
    }
    Ok(output::line(format_args!("Removed {host}."))?)
}

async fn list_missing(backend: &Backend, host: &Host, limit: u16, as_json: bool) -> Result<()> {
    let domain = backend.find_domain(host).await?;
    let aliases = backend.missing_aliases(name_of(&domain), limit).await?.aliases;
    if as_json {
        return Ok(output::json(&aliases)?);
    }
    if aliases.is_empty() {
        output::note("Nobody has asked for an alias that does not exist.");
        return Ok(());
    }
    let mut table = Table::new(&["REQUESTS", "LAST", "ALIAS"]).right_align(&[0]);
    for missing in aliases {
        table.row([missing.requests.to_string(), output::time(missing.last_requested_at), missing.alias]);
    }
    Ok(table.print()?)
}

async fn put(backend: &Backend, name: &str, edit: &DomainEdit) -> Result<DomainView> {
    let domain = backend.put_domain(name, edit).await?;
    if let Some(by) = domain.enforced_by {
        pending::note(by, &domain.waiting_for);
    }
    Ok(domain)
}

async fn team_names(backend: &Backend, owners: Option<Teams>) -> Result<Option<Option<Vec<String>>>> {
    let Some(owners) = owners else { return Ok(None) };
    for owner in &owners {
        backend.note_if_new(owner).await?;
    }
    Ok(Some(Some(owners.iter().map(Owner::to_string).collect())))
}

fn name_of(domain: &DomainView) -> &str {
    domain.host.as_deref().unwrap_or(DEFAULT_DOMAIN)
}

fn print_list(domains: Vec<DomainView>) -> Result<()> {
    let mut table =
        Table::new(&["HOST", "ALIAS CASE", "ROOT URL", "NOT-FOUND URL", "ALSO", "TEAMS", "CERTIFICATE"]);
    for domain in domains {
        table.row([
            readable(domain.host.as_deref().unwrap_or("(default)")).into_owned(),
            domain.alias_case,
            domain.root_url.unwrap_or_default(),
            domain.not_found_url.unwrap_or_default(),
            domain.also.join(","),
            domain.owners.join(","),
            domain.certificate.map(|certificate| certificate.state).unwrap_or_default(),
        ]);
    }
    Ok(table.print()?)
}

fn print_domain(domain: DomainView) -> Result<()> {
    let look = brand::describe(&domain);
    let mut lines = vec![
        ("Host", readable(name_of(&domain)).into_owned()),
        (
            "Aliases",
            format!("case-{}{}", domain.alias_case, if domain.aliases_locked { ", locked" } else { "" }),
        ),
        ("Also", domain.also.join(", ")),
        ("Root URL", domain.root_url.unwrap_or_default()),
        ("Not-found URL", domain.not_found_url.unwrap_or_default()),
        ("Teams", if domain.owners.is_empty() { "every team".to_owned() } else { domain.owners.join(", ") }),
    ];
    lines.extend(look);
    for certificate in domain.certificates {
        let until =
            certificate.expires_at.map(|end| format!(", until {}", output::time(end))).unwrap_or_default();
        lines.push(("Certificate", format!("{}: {}{until}", certificate.host, certificate.state)));
        lines.push(("  Failure", certificate.error.unwrap_or_default()));
        lines.push(("  What to do", certificate.advice.unwrap_or_default()));
    }
    let mut table = Table::default();
    for (name, value) in lines {
        if !value.is_empty() {
            table.row([name, &value]);
        }
    }
    Ok(table.print()?)
}
