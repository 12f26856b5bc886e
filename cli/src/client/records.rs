//! The API's answers, as far as the terminal shows them. Unknown fields, states and event types pass.

use std::io;

use anyhow::Context;
use chrono::{DateTime, Utc};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use uuid::Uuid;

use crate::output::{self, Table};

#[derive(Deserialize)]
pub struct LinkRecord {
    pub id: Uuid,
    pub domain: Option<String>,
    pub short_url: String,
    pub destination: String,
    pub status_code: u16,
    pub state: String,
    pub created_at: DateTime<Utc>,
    pub expires_at: Option<DateTime<Utc>>,
    pub owner: String,
    pub title: Option<String>,
    pub tags: Vec<String>,
    pub forward_query: bool,
    pub clicks: u64,
    pub enforcement: Option<EnforcementRecord>,
    #[serde(flatten)]
    properties: PropertiesRecord,
}

/// A server of an older release sends none of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PropertiesRecord {
    editable: bool,
    rules: Vec<Value>,
    starts_at: Option<DateTime<Utc>>,
    has_password: bool,
    max_visits: Option<u64>,
    visits_left: Option<u64>,
    forward_path: bool,
    external_id: Option<String>,
    warnings: Vec<WarningRecord>,
}

#[derive(Deserialize)]
struct WarningRecord {
    detail: String,
}

#[derive(Deserialize)]
pub struct EnforcementRecord {
    pub enforced_by: Option<DateTime<Utc>>,
    pub cached_until: Option<DateTime<Utc>>,
    pub edge: Option<String>,
}

#[derive(Deserialize)]
pub struct PageRecord {
    pub links: Vec<LinkRecord>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
pub struct HistoryRecord {
    pub events: Vec<EventRecord>,
}

#[derive(Deserialize)]
pub struct EventRecord {
    version: u64,
    r#type: String,
    at: DateTime<Utc>,
    actor: ActorRecord,
    #[serde(default)]
    data: Value,
}

#[derive(Deserialize)]
struct ActorRecord {
    owner: String,
    user: Option<String>,
}

/// With `--json` prints the answer whole, fields that this version does not know included.
pub fn print<T: DeserializeOwned>(
    answer: Value,
    json: bool,
    for_people: impl FnOnce(T) -> io::Result<()>,
) -> anyhow::Result<()> {
    if json {
        return Ok(output::json(&answer)?);
    }
    let record = serde_json::from_value(answer)
        .context("the server's answer is not one that this version can read")?;
    Ok(for_people(record)?)
}

impl LinkRecord {
    pub fn print(self) -> io::Result<()> {
        self.note_warnings();
        let properties = self.properties;
        let visits = properties.visits_left.zip(properties.max_visits);
        let paths = if properties.forward_path { ", forwards longer paths" } else { "" };
        let kind = if self.status_code == 301 { "permanent" } else { "temporary" };
        let forwards = if self.forward_query { ", forwards the query string" } else { "" };
        let rules = properties.rules.iter().map(|rule| ("Rule", describe_rule(rule)));
        let first = [("Short URL", self.short_url), ("Destination", self.destination)];
        let rest = [
            ("Editable", if properties.editable { "yes" } else { "no, fixed for good" }.to_owned()),
            ("Password", if properties.has_password { "yes" } else { "" }.to_owned()),
            ("Visits left", visits.map(|(left, all)| format!("{left} of {all}")).unwrap_or_default()),
            ("Title", self.title.unwrap_or_default()),
            ("Tags", self.tags.join(", ")),
            ("State", self.state),
            ("Redirect", format!("{} {kind}{forwards}{paths}", self.status_code)),
            ("Clicks", self.clicks.to_string()),
            ("Created", output::time(self.created_at)),
            ("Starts", properties.starts_at.map(output::time).unwrap_or_default()),
            ("Expires", self.expires_at.map_or("never".to_owned(), output::time)),
            ("Owner", self.owner),
            ("External id", properties.external_id.unwrap_or_default()),
            ("Id", self.id.to_string()),
        ];
        let mut table = Table::default();
        for (name, value) in first.into_iter().chain(rules).chain(rest).filter(|(_, value)| !value.is_empty())
        {
            table.row([name, &value]);
        }
        table.print()?;
        self.enforcement.inspect(EnforcementRecord::note);
        Ok(())
    }

    pub fn print_state(self) -> io::Result<()> {
        self.print_as(&self.state)
    }

    pub fn print_as(&self, state: &str) -> io::Result<()> {
        output::line(format_args!("{} is {state}", self.short_url))?;
        self.enforcement.iter().for_each(EnforcementRecord::note);
        Ok(())
    }

    pub fn note_warnings(&self) {
        self.properties
            .warnings
            .iter()
            .for_each(|warning| output::note(format_args!("warning: {}", warning.detail)));
    }
}

impl EnforcementRecord {
    fn note(&self) {
        match self.enforced_by.map(output::time) {
            None => output::note("In force on every redirect node."),
            Some(by) => output::note(format_args!(
                "Saved, but a redirect node has not confirmed it. It is in force by {by} at the latest."
            )),
        }
        let is_purged = self.edge.as_deref() == Some("purged");
        if is_purged {
            output::note("Purged from the CDN.");
        } else if self.edge.is_some() {
            output::note("The purge of the CDN is not finished. Repeat the command to ask again.");
        }
        if let Some(until) = self.cached_until.map(output::time) {
            let others = if is_purged { "other caches" } else { "a CDN" };
            output::note(format_args!("Browsers or {others} may keep the old redirect until {until}."));
        }
    }
}

impl HistoryRecord {
    pub fn print(self) -> io::Result<()> {
        let mut table = Table::new(&["VERSION", "TIME", "EVENT", "BY", "DETAILS"]).right_align(&[0]);
        for event in self.events {
            let details = describe_fields(&event.data);
            table.row([
                event.version.to_string(),
                output::time(event.at),
                event.r#type,
                event.actor.user.unwrap_or(event.actor.owner),
                details,
            ]);
        }
        table.print()
    }
}

/// The values of an object that say something. An event that only clears one says so.
pub fn describe_fields(object: &Value) -> String {
    let fields = object.as_object().into_iter().flatten();
    let alone = fields.clone().count() == 1;
    let details = fields.filter_map(|(name, value)| match value {
        Value::Null | Value::Bool(false) if !alone || name == "reason" => None,
        Value::Array(items) if items.is_empty() && !alone => None,
        Value::Array(rules) if name == "rules" => {
            Some(format!("rules: [{}]", Vec::from_iter(rules.iter().map(describe_rule)).join("; ")))
        }
        Value::Null => Some(format!("{name}: none")),
        Value::String(text) => Some(format!("{name}: {text}")),
        other => Some(format!("{name}: {other}")),
    });
    details.collect::<Vec<_>>().join(", ")
}

/// A rule as `--rule` takes it.
fn describe_rule(rule: &Value) -> String {
    let conditions = rule["if"].as_object().into_iter().flatten().map(|(name, values)| {
        let values = values.as_array().into_iter().flatten().filter_map(Value::as_str);
        format!("{name}={} ", Vec::from_iter(values).join(","))
    });
    String::from_iter(conditions) + rule["destination"].as_str().unwrap_or_default()
}
