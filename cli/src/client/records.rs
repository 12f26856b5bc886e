//! The API's answers on a terminal. Unknown fields, states and event types pass.

use std::io;

use anyhow::Context;
use linkstone_api_types::{EnforcementDetails, HealthView, LinkDetails, LinkHistory};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::properties::{self, describe_rule};
use crate::output::{self, Table};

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

pub fn print_link(link: LinkDetails) -> io::Result<()> {
    note_warnings(&link);
    let kind = if link.status_code == 301 { "permanent" } else { "temporary" };
    let forwards = if link.forward_query { ", forwards the query string" } else { "" };
    let mut lines = vec![("Short URL", link.short_url), ("Destination", link.destination)];
    lines.extend(properties::lines(&link.properties, link.visits_left));
    lines.extend([
        ("Title", link.title.unwrap_or_default()),
        ("Tags", link.tags.join(", ")),
        ("State", link.state),
        ("Health", link.health.as_ref().map(describe_health).unwrap_or_default()),
        ("Redirect", format!("{} {kind}{forwards}", link.status_code)),
        ("Clicks", link.clicks.to_string()),
        ("Created", output::time(link.created_at)),
        ("Expires", link.expires_at.map_or("never".to_owned(), output::time)),
        ("Owner", link.owner),
        ("Id", link.id.to_string()),
    ]);
    let mut table = Table::default();
    for (name, value) in lines {
        if !value.is_empty() {
            table.row([name, &value]);
        }
    }
    table.print()?;
    link.enforcement.inspect(note_enforcement);
    Ok(())
}

fn describe_health(health: &HealthView) -> String {
    format!("{}: {}, checked {}", health.state, health.cause(), output::time(health.checked_at))
}

pub fn print_state(link: LinkDetails) -> io::Result<()> {
    print_as(&link, &link.state)
}

pub fn print_as(link: &LinkDetails, state: &str) -> io::Result<()> {
    output::line(format_args!("{} is {state}", link.short_url))?;
    link.enforcement.iter().for_each(note_enforcement);
    Ok(())
}

pub fn note_warnings(link: &LinkDetails) {
    link.warnings.iter().for_each(|warning| output::note(format_args!("warning: {}", warning.detail)));
}

fn note_enforcement(enforcement: &EnforcementDetails) {
    match enforcement.enforced_by {
        None => output::note("In force on every redirect node."),
        Some(by) => crate::pending::note(by, &enforcement.waiting_for),
    }
    let is_purged = enforcement.edge.as_deref() == Some("purged");
    if is_purged {
        output::note("Purged from the CDN.");
    } else if enforcement.edge.is_some() {
        output::note("The purge of the CDN is not finished. Repeat the command to ask again.");
    }
    if let Some(until) = enforcement.cached_until.map(output::time) {
        let others = if is_purged { "other caches" } else { "a CDN" };
        output::note(format_args!("Browsers or {others} may keep the old redirect until {until}."));
    }
}

pub fn print_history(history: LinkHistory) -> io::Result<()> {
    let mut table = Table::new(&["VERSION", "TIME", "EVENT", "BY", "DETAILS"]).right_align(&[0]);
    for event in history.events {
        let details = describe_fields(&event.data);
        table.row([
            event.version.to_string(),
            output::time(event.at),
            event.kind,
            event.actor.user.unwrap_or(event.actor.owner),
            details,
        ]);
    }
    table.print()
}
