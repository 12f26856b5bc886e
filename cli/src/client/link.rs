//! `linkstone link`.

use std::io::{self, IsTerminal};

use anyhow::bail;
use chrono::{DateTime, Utc};
use serde_json::{Map, Value, json};
use ureq::http::Method;

use super::{
    Api,
    create::Create,
    find::LinkSelector,
    list::List,
    records::{self, HistoryRecord, LinkRecord},
    stats::StatsCommand,
};
use crate::{output, when};

#[derive(clap::Subcommand)]
pub enum LinkCommand {
    /// Shorten a URL, and print the short URL
    Create(Create),
    /// List links, newest first
    List(List),
    /// Show one link
    Show(LinkSelector),
    /// Change a link's title, tags or expiry
    Edit(EditCommand),
    /// Stop a link from redirecting until it is enabled again
    Disable(Switch),
    /// Let a disabled link redirect again
    Enable(Switch),
    /// End a link for good
    Expire {
        #[command(flatten)]
        switch: Switch,
        /// Do not ask first; only a terminal is ever asked
        #[arg(long, short)]
        yes: bool,
    },
    /// List everything that happened to a link
    History {
        #[command(flatten)]
        target: LinkSelector,
        /// Stop at this point: 2h (ago), a date or a time
        #[arg(long, value_name = "WHEN", value_parser = when::ago)]
        at: Option<DateTime<Utc>>,
    },
    /// Chart a link's clicks, with their countries, devices and referrers
    Stats(StatsCommand),
}

#[derive(clap::Args)]
pub struct Switch {
    #[command(flatten)]
    target: LinkSelector,
    /// Why, for the link's history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct EditCommand {
    #[command(flatten)]
    target: LinkSelector,
    /// The new title; an empty one removes it
    #[arg(long, group = "change")]
    title: Option<String>,
    /// A tag; repeat the flag for more. They replace the link's tags
    #[arg(long = "tag", value_name = "TAG", group = "change")]
    tags: Vec<String>,
    /// Remove all tags
    #[arg(long, group = "change", conflicts_with = "tags")]
    no_tags: bool,
    /// The new expiry: 7d, a date or a time
    #[arg(long, value_name = "WHEN", value_parser = when::ahead, group = "change")]
    expires: Option<DateTime<Utc>>,
    /// Remove the expiry
    #[arg(long, group = "change", conflicts_with = "expires")]
    no_expiry: bool,
}

impl LinkCommand {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Create(create) => create.run(),
            Self::List(list) => list.run(),
            Self::Show(target) => {
                let (api, link) = target.find()?;
                records::print(api.get(&link, &[])?, target.json, LinkRecord::print)
            }
            Self::Edit(edit) => edit.run(),
            Self::Disable(switch) => switch.run("disable", false),
            Self::Enable(switch) => switch.run("enable", false),
            Self::Expire { switch, yes } => {
                switch.run("expire", !yes && io::stdin().is_terminal() && io::stderr().is_terminal())
            }
            Self::History { target, at } => {
                let (api, link) = target.find()?;
                let at = at.map(|time| time.to_rfc3339());
                let history = api.get(&format!("{link}/history"), &[("at", at.as_deref())])?;
                records::print(history, target.json, HistoryRecord::print)
            }
            Self::Stats(stats) => stats.run(),
        }
    }
}

impl Switch {
    fn run(self, command: &str, ask_first: bool) -> anyhow::Result<()> {
        let (api, link) = self.target.find()?;
        if ask_first {
            confirm_expiry(&api, &link)?;
        }
        let body = self.reason.map_or(json!({}), |reason| json!({"reason": reason}));
        let answer = api.send(Method::POST, &format!("{link}/{command}"), &body, None)?;
        records::print(answer, self.target.json, LinkRecord::print_state)
    }
}

impl EditCommand {
    fn run(self) -> anyhow::Result<()> {
        let changes = [
            self.title.map(|title| ("title", json!(title))),
            (self.no_tags || !self.tags.is_empty()).then(|| ("tags", json!(self.tags))),
            (self.no_expiry || self.expires.is_some()).then(|| ("expires_at", json!(self.expires))),
        ];
        let body: Map<_, _> =
            changes.into_iter().flatten().map(|(name, new)| (name.to_owned(), new)).collect();
        let (api, link) = self.target.find()?;
        records::print(
            api.send(Method::PATCH, &link, &Value::Object(body), None)?,
            self.target.json,
            LinkRecord::print,
        )
    }
}

fn confirm_expiry(api: &Api, link: &str) -> anyhow::Result<()> {
    let link: LinkRecord = api.get(link, &[])?;
    output::note(format_args!(
        "Expire {}? It can never redirect again, nor be reused. [y/N]",
        link.short_url
    ));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was changed\n`linkstone link disable` stops a link in a way that can be undone.");
    }
    Ok(())
}
