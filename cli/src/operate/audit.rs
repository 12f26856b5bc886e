//! `linkstone audit`.

use anyhow::{Context, Result, ensure};
use linkstone_api_types::{LinkEvent, PropertiesView};
use linkstone_domain::{Alias, Destination, Event, Host, Link, Reason, State, Time};
use linkstone_event_store::{EventStore, Recorded};
use linkstone_identity::Directory;
use linkstone_operations::{Audit, AuditStep, audit};
use linkstone_service_core::ShortUrl;
use serde_json::{Map, Value, json};

use crate::{
    client::describe_fields,
    logging::LogFlags,
    output::{self, Table},
    store::StoreFlags,
    when::ago,
};

#[derive(clap::Args)]
pub struct AuditCommand {
    /// The alias as it stands in the short URL, or the whole short URL
    alias: String,
    /// The short domain, unless it is the default one
    #[arg(long, value_name = "HOST")]
    domain: Option<Host>,
    /// Replay only up to then: a time (2030-01-31T18:00:00Z), a date, or so long ago (3d)
    #[arg(long, value_name = "TIME", value_parser = ago)]
    at: Option<Time>,
    /// Print JSON, for scripts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreFlags,
}

impl AuditCommand {
    pub async fn run(self) -> Result<()> {
        LogFlags::WARNINGS.start();
        let store = self.store.open_log().await?;
        let (domain, alias) = self.find(&store).await?;
        let audit = audit(&store.log, domain.as_ref(), &alias, self.at).await?;
        let domain = domain.as_ref().map(Host::as_str);
        ensure!(
            audit.steps.len() + audit.later_events > 0,
            "no link has ever had the alias {alias} on {}",
            domain.unwrap_or("the default domain; name another with --domain")
        );
        let at = match self.at {
            Some(at) => at,
            None => store.clock.now().await?,
        };
        let served = audit.steps.last().map(|step| &step.link).filter(|link| link.state(at) == State::Active);
        let recorded = audit.steps.iter().map(|step| step.recorded.clone());
        let events =
            linkstone_service_core::events_naming_people(recorded, &Directory::new(&store), |_| true).await?;
        if !self.json {
            return print(&audit, &events, at, served);
        }
        Ok(output::json(&json!({
            "alias": audit.steps.first().map_or(&alias, |step| &step.link.alias).as_str(),
            "domain": domain,
            "at": at,
            "events": audit.steps.iter().zip(&events).map(event_record).collect::<Value>(),
            "later_events": audit.later_events,
            "link": audit.steps.last().map(|step| link_record(&step.link, at)),
            "visitor": {
                "status": served.map_or(404, |link| if asks_first(link) { 200 } else { link.status.code() }),
                "location": served.filter(|link| !asks_first(link)).map(|link| link.destination.as_str()),
            },
        }))?)
    }

    /// The link that a visitor of this URL gets, or else the alias that it would have.
    async fn find(&self, store: &EventStore) -> Result<(Option<Host>, Alias)> {
        let domains = store.log.domains().await?;
        let path = self.alias.strip_prefix('/').unwrap_or(&self.alias);
        let mut url = ShortUrl { domain: self.domain.clone(), path: path.to_owned() };
        if self.alias.contains("://") {
            ensure!(self.domain.is_none(), "a short URL names its domain; leave --domain out");
            let base_url = store.settings.base_url().await?.and_then(|url| url.parse().ok());
            let read = base_url.and_then(|base_url| ShortUrl::read(&self.alias, &base_url, &domains));
            url = read.with_context(|| {
                format!(
                    "{} is no short URL of this service; give the alias alone, and its --domain",
                    self.alias
                )
            })?;
        }
        let alias = match url.link(&store.log, &domains).await? {
            Some((_, link)) => Some(link.alias),
            None => Alias::from_path(&url.path),
        };
        Ok((url.domain, alias.with_context(|| format!("no link can have the alias {:?}", self.alias))?))
    }
}

fn print(audit: &Audit, events: &[LinkEvent], at: Time, served: Option<&Link>) -> Result<()> {
    if !audit.steps.is_empty() {
        let mut table =
            Table::new(&["VERSION", "AT", "BY", "PERSON OR TOKEN", "EVENT", "STATE AFTER", "DETAILS"])
                .right_align(&[0]);
        for (AuditStep { recorded: Recorded { event, stored }, link }, LinkEvent { actor, .. }) in
            audit.steps.iter().zip(events)
        {
            table.row([
                &stored.version.to_string(),
                &output::time(stored.at),
                &stored.actor.owner,
                actor.user.as_deref().or(actor.token_id.as_deref()).unwrap_or(""),
                &stored.kind,
                link.state(stored.at).as_str(),
                &details(event),
            ]);
        }
        table.print()?;
        output::line("")?;
    }
    let answer = match (served, audit.steps.last()) {
        (Some(link), _) => visit(link),
        (None, Some(last)) => format!("404, since the link is {}", last.link.state(at).as_str()),
        (None, None) => "404, since the link does not exist yet".to_owned(),
    };
    output::line(format_args!("A visitor at {} gets {answer}", output::time(at)))?;
    if audit.later_events > 0 {
        output::note(format_args!("Later events, not shown: {}.", audit.later_events));
    }
    Ok(())
}

fn asks_first(link: &Link) -> bool {
    link.properties.password.is_some()
}

fn visit(link: &Link) -> String {
    let properties = &link.properties;
    let answer = if asks_first(link) {
        "a password form, and with the password 303".to_owned()
    } else {
        link.status.code().to_string()
    };
    let unless_rule = if properties.rules.is_empty() { "" } else { ", unless a rule matches" };
    let unless_used_up = if properties.max_visits.is_some() { ", if a visit is left" } else { "" };
    format!("{answer} to {}{unless_rule}{unless_used_up}", shown(&link.destination))
}

fn shown(destination: &Destination) -> &str {
    if destination.as_str().is_empty() { "(erased)" } else { destination.as_str() }
}

fn details(event: &Event) -> String {
    let why = |reason: &Option<Reason>| reason.as_ref().map(|reason| format!("reason: {}", reason.as_str()));
    let expiry = |time: &Time| format!("expires {}", output::time(*time));
    let parts = match event {
        Event::Created(link) => vec![
            Some(format!("{} to {}", link.status.code(), shown(&link.destination))),
            link.expires_at.as_ref().map(expiry),
            Some(describe_fields(&json!(PropertiesView::from(&link.properties))))
                .filter(|text| !text.is_empty()),
            link.imported.map(|_| "imported".to_owned()),
        ],
        Event::Disabled { by_admin, reason } => vec![by_admin.then(|| "as admin".to_owned()), why(reason)],
        Event::Enabled { reason } | Event::Expired { reason } => vec![why(reason)],
        Event::Lapsed => vec![Some("its expiry time had passed".to_owned())],
        Event::ExpiryChanged { expires_at } => {
            vec![Some(expires_at.as_ref().map_or("no expiry".to_owned(), expiry))]
        }
        Event::TitleChanged { title } => {
            vec![Some(title.as_ref().map_or("no title", |it| it.as_str()).to_owned())]
        }
        Event::TagsChanged { tags } if tags.as_slice().is_empty() => vec![Some("no tags".to_owned())],
        Event::TagsChanged { tags } => vec![Some(tags.as_slice().join(", "))],
        Event::DestinationChanged { destination } => vec![Some(format!("to {}", shown(destination)))],
        Event::RulesChanged { rules } => vec![Some(output::count(rules.as_slice().len() as u64, "rule"))],
        Event::StartChanged { starts_at } => {
            vec![Some(
                starts_at
                    .map_or("starts at once".to_owned(), |time| format!("starts {}", output::time(time))),
            )]
        }
        Event::PasswordChanged { password } => {
            vec![Some(if password.is_some() { "new password" } else { "no password" }.to_owned())]
        }
        Event::Transferred { from, to } => vec![Some(format!("from {from} to {to}"))],
        Event::Frozen | Event::Erased => Vec::new(),
    };
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// The event as the API shows it, with its place in the log and the link after it.
fn event_record((AuditStep { recorded, link }, event): (&AuditStep, &LinkEvent)) -> Value {
    let mut record = json!(event);
    record["id"] = json!(recorded.stored.id);
    record["position"] = json!(recorded.stored.position);
    record["link"] = link_record(link, recorded.stored.at);
    record
}

/// The API's fields, as far as the log alone gives them.
fn link_record(link: &Link, at: Time) -> Value {
    let basics = json!({ "id": link.id,
        "destination": link.destination.as_str(),
        "status_code": link.status.code(),
        "state": link.state(at).as_str(),
        "created_at": link.created_at,
        "expires_at": link.expires_at,
        "version": link.version,
        "owner": link.owner,
        "title": link.title.as_ref().map(|title| title.as_str()),
        "tags": link.tags.as_slice(),
        "forward_query": link.forward_query,
    });
    let fields = [basics, json!(PropertiesView::from(&link.properties))];
    Value::Object(fields.iter().filter_map(Value::as_object).flat_map(Map::clone).collect())
}
