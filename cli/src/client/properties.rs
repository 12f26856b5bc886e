//! The flags for what a link can do beyond leading to one URL, and the API's fields that they stand for.

use std::{
    env,
    io::{self, IsTerminal},
};

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use console::Term;
use serde_json::{Map, Value, json};

use crate::{output, when};

/// No flag takes the password itself, since other users of a machine can read a command line.
const PASSWORD_VARIABLE: &str = "LINKSTONE_LINK_PASSWORD";

/// What both `create` and `edit` can set.
#[derive(clap::Args)]
#[command(next_help_heading = "Visitors")]
pub struct ChangeableFlags {
    /// Send some visitors elsewhere, as in 'os=ios country=DE,AT https://example.com/app'. Conditions are os, device,
    /// country and language. Repeat the flag for more rules; the first match wins
    #[arg(long = "rule", value_name = "RULE", value_parser = parse_rule)]
    rules: Vec<Value>,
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

/// Only what was asked for is sent, so that a server of an older release still takes a plain link.
pub type Fields = Map<String, Value>;

pub fn fields<const N: usize>(named: [(&str, Option<Value>); N]) -> Fields {
    named.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

impl ChangeableFlags {
    pub fn fields(&self) -> anyhow::Result<Fields> {
        Ok(fields([
            ("rules", (!self.rules.is_empty()).then(|| json!(self.rules))),
            ("starts_at", self.starts.map(|time| json!(time))),
            ("password", self.password.then(read_password).transpose()?.map(Value::from)),
        ]))
    }
}

impl CreationFlags {
    pub fn fields(self) -> Fields {
        fields([
            ("editable", (self.editable || self.fixed).then_some(self.editable.into())),
            ("max_visits", self.max_visits.map(Value::from)),
            ("forward_path", self.forward_path.then_some(true.into())),
            ("external_id", self.external_id.map(Value::from)),
        ])
    }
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

/// The server checks the names and the values.
fn parse_rule(text: &str) -> Result<Value, &'static str> {
    const FORM: &str =
        "expected conditions and then a URL, as in 'os=ios country=DE,AT https://example.com/app'";
    let (conditions, destination) = text.trim().rsplit_once(char::is_whitespace).ok_or(FORM)?;
    let mut lists = Map::new();
    for condition in conditions.split_whitespace() {
        let (name, values) = condition.split_once('=').ok_or(FORM)?;
        if lists.insert(name.to_owned(), values.split(',').collect()).is_some() {
            return Err("a condition is named twice; put commas between its values");
        }
    }
    Ok(json!({"if": lists, "destination": destination}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_conditions_and_then_a_url() {
        assert_eq!(
            parse_rule(" os=ios  country=DE,AT https://example.com/?a=1,2").unwrap(),
            json!({"if": {"os": ["ios"], "country": ["DE", "AT"]}, "destination": "https://example.com/?a=1,2"})
        );
        for bad in
            ["", "https://example.com/", "ios https://example.com/", "os=ios os=linux https://example.com/"]
        {
            assert!(parse_rule(bad).is_err(), "{bad}");
        }
    }
}
