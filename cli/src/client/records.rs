//! The API's answers, as far as the terminal shows them. Unknown fields, states and event types pass.

use std::{collections::BTreeMap, io};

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
}

#[derive(Deserialize)]
pub struct EnforcementRecord {
    pub enforced_by: Option<DateTime<Utc>>,
    pub cached_until: Option<DateTime<Utc>>,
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
    data: Option<BTreeMap<String, Value>>,
}

#[derive(Deserialize)]
struct ActorRecord {
    owner: String,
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
        let kind = if self.status_code == 301 { "permanent" } else { "temporary" };
        let forwards = if self.forward_query { ", forwards the query string" } else { "" };
        let fields = [
            ("Short URL", self.short_url),
            ("Destination", self.destination),
            ("Title", self.title.unwrap_or_default()),
            ("Tags", self.tags.join(", ")),
            ("State", self.state),
            ("Redirect", format!("{} {kind}{forwards}", self.status_code)),
            ("Clicks", self.clicks.to_string()),
            ("Created", output::time(self.created_at)),
            ("Expires", self.expires_at.map_or("never".to_owned(), output::time)),
            ("Owner", self.owner),
            ("Id", self.id.to_string()),
        ];
        let mut table = Table::default();
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
            table.row([*name, value]);
        }
        table.print()?;
        self.enforcement.inspect(EnforcementRecord::note);
        Ok(())
    }

    pub fn print_state(self) -> io::Result<()> {
        output::line(format_args!("{} is {}", self.short_url, self.state))?;
        self.enforcement.inspect(EnforcementRecord::note);
        Ok(())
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
        if let Some(until) = self.cached_until.map(output::time) {
            output::note(format_args!("Browsers or a CDN may keep the old redirect until {until}."));
        }
    }
}

impl HistoryRecord {
    pub fn print(self) -> io::Result<()> {
        let mut table = Table::new(&["VERSION", "TIME", "EVENT", "BY", "DETAILS"]).right_align(&[0]);
        for event in self.events {
            let details = event.details();
            table.row([
                event.version.to_string(),
                output::time(event.at),
                event.r#type,
                event.actor.owner,
                details,
            ]);
        }
        table.print()
    }
}

impl EventRecord {
    /// The values that say something. An event that only clears one says so.
    fn details(&self) -> String {
        let fields = self.data.iter().flatten();
        let alone = fields.clone().count() == 1;
        let details = fields.filter_map(|(name, value)| match value {
            Value::Null | Value::Bool(false) if !alone || name == "reason" => None,
            Value::Array(items) if items.is_empty() && !alone => None,
            Value::Null => Some(format!("{name}: none")),
            Value::String(text) => Some(format!("{name}: {text}")),
            other => Some(format!("{name}: {other}")),
        });
        details.collect::<Vec<_>>().join(", ")
    }
}
