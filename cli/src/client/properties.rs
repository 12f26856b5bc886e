//! The flags for what a link can do beyond leading to one URL, and how `link show` prints it.

use std::{
    env,
    io::{self, IsTerminal},
};

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use console::Term;
use linkstone_api_types::{LinkDraft, LinkEdit, PropertiesView};
use linkstone_domain::RuleSpec;
use serde_json::{Map, Value, json};

use crate::{output, when};

/// No flag takes the password itself, since other users of a machine can read a command line.
const PASSWORD_VARIABLE: &str = "LINKSTONE_LINK_PASSWORD";

/// What both `create` and `edit` can set.
#[derive(clap::Args)]
#[command(next_help_heading = "Visitors")]
pub struct ChangeableFlags {
    /// Send some visitors elsewhere, as in 'os=ios country=DE,AT https://example.com/app'. Conditions are os, device,
    /// country, language, and percent for a split test. Repeat the flag for more rules; the first match wins
    #[arg(long = "rule", value_name = "RULE", value_parser = parse_rule)]
    rules: Vec<RuleSpec>,
    /// When it begins to redirect: 2h, a date or a time
    #[arg(long, value_name = "WHEN", value_parser = when::ahead, overrides_with = "starts")]
    pub starts: Option<DateTime<Utc>>,
    /// Make visitors type a password. It is read from LINKSTONE_LINK_PASSWORD, a prompt or standard input
    #[arg(long)]
    password: bool,
}

/// What only `create` can set.
#[derive(clap::Args)]
#[command(next_help_heading = "Visitors")]
pub struct CreationFlags {
    /// Let the destination and the rules be replaced later, which visitors can see
    #[arg(long)]
    editable: bool,
    /// Fix the destination for good, also on a server whose links are editable by default
    #[arg(long, conflicts_with = "editable")]
    fixed: bool,
    /// Redirect so many people, then expire
    #[arg(long, value_name = "N")]
    max_visits: Option<u32>,
    /// Send /ALIAS/a/b to the destination's path plus /a/b
    #[arg(long)]
    forward_path: bool,
    /// Your own name for the link, such as an order number
    #[arg(long, value_name = "TEXT", help_heading = None)]
    external_id: Option<String>,
}

impl ChangeableFlags {
    pub fn add_to_draft(&self, draft: &mut LinkDraft) -> anyhow::Result<()> {
        let edit = self.to_edit()?;
        draft.rules = edit.rules.flatten();
        draft.starts_at = edit.starts_at.flatten();
        draft.password = edit.password.flatten();
        Ok(())
    }

    pub fn to_edit(&self) -> anyhow::Result<LinkEdit> {
        let mut edit = LinkEdit::default();
        if !self.rules.is_empty() {
            edit.rules = Some(Some(self.rules.clone()));
        }
        if let Some(time) = self.starts {
            edit.starts_at = Some(Some(time.to_rfc3339()));
        }
        if self.password {
            edit.password = Some(Some(read_password()?.into()));
        }
        Ok(edit)
    }
}

impl CreationFlags {
    pub fn add_to_draft(self, draft: &mut LinkDraft) {
        // With neither flag, the server's default decides.
        if self.editable || self.fixed {
            draft.editable = Some(self.editable);
        }
        draft.max_visits = self.max_visits;
        draft.forward_path = Some(self.forward_path);
        draft.external_id = self.external_id;
    }
}

/// The lines of `link show`. One with an empty value is left out.
pub fn lines(properties: &PropertiesView, visits_left: Option<u64>) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    for rule in &properties.rules {
        lines.push(("Rule", describe_rule(&json!(rule))));
    }
    lines.push(("Editable", if properties.editable { "yes" } else { "no, fixed for good" }.to_owned()));
    if properties.has_password {
        lines.push(("Password", "yes".to_owned()));
    }
    if let (Some(left), Some(all)) = (visits_left, properties.max_visits) {
        lines.push(("Visits left", format!("{left} of {all}")));
    }
    if properties.forward_path {
        lines.push(("Paths", "forwards longer paths".to_owned()));
    }
    lines.push(("Starts", properties.starts_at.map(output::time).unwrap_or_default()));
    lines.push(("External id", properties.external_id.clone().unwrap_or_default()));
    lines
}

/// A rule as `--rule` takes it.
pub fn describe_rule(rule: &Value) -> String {
    let conditions = rule["if"].as_object().into_iter().flatten().map(|(name, values)| {
        if values.is_number() {
            return format!("{name}={values} ");
        }
        let values = values.as_array().into_iter().flatten().filter_map(Value::as_str);
        format!("{name}={} ", Vec::from_iter(values).join(","))
    });
    String::from_iter(conditions) + rule["destination"].as_str().unwrap_or_default()
}

fn read_password() -> anyhow::Result<String> {
    let password = if let Some(text) = env::var_os(PASSWORD_VARIABLE) {
        text.into_string().ok().with_context(|| format!("{PASSWORD_VARIABLE} is not UTF-8"))?
    } else if io::stdin().is_terminal() {
        let ask = |question| {
            output::note(question);
            Term::stderr().read_secure_line()
        };
        let password = ask("Password for the link:")?;
        ensure!(ask("Once more:")? == password, "the two passwords differ, and nothing was changed");
        password
    } else {
        io::stdin().lines().next().transpose()?.unwrap_or_default()
    };
    ensure!(!password.is_empty(), "the password is empty\nType it, pipe it in, or set {PASSWORD_VARIABLE}.");
    Ok(password)
}

/// The server checks the values.
fn parse_rule(text: &str) -> Result<RuleSpec, &'static str> {
    const FORM: &str =
        "expected conditions and then a URL, as in 'os=ios country=DE,AT https://example.com/app'";
    let (conditions, destination) = text.trim().rsplit_once(char::is_whitespace).ok_or(FORM)?;
    let mut lists = Map::new();
    for condition in conditions.split_whitespace() {
        let (name, values) = condition.split_once('=').ok_or(FORM)?;
        let mut value: Value = values.split(',').collect();
        if name == "percent" {
            let percent = values.trim_end_matches('%').parse::<u32>();
            value = percent.map_err(|_| "percent is a whole number from 1 to 100")?.into();
        }
        if lists.insert(name.to_owned(), value).is_some() {
            return Err("a condition is named twice; put commas between its values");
        }
    }
    serde_json::from_value(json!({"if": lists, "destination": destination}))
        .map_err(|_| "the conditions are os, device, country, language and percent")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_conditions_and_then_a_url() {
        assert_eq!(
            json!(parse_rule(" os=ios  country=DE,AT https://example.com/?a=1,2").unwrap()),
            json!({"if": {"os": ["ios"], "country": ["DE", "AT"]}, "destination": "https://example.com/?a=1,2"})
        );
        for bad in
            ["", "https://example.com/", "ios https://example.com/", "os=ios os=linux https://example.com/"]
        {
            assert!(parse_rule(bad).is_err(), "{bad}");
        }
    }
}
