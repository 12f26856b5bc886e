//! `linkstone link`.

use anyhow::ensure;
use chrono::{DateTime, Utc};
use linkstone_api_types::{LinkDetails, LinkHistory};
use serde_json::{Value, json};
use ureq::http::Method;

use super::{
    Api,
    bulk::Bulk,
    campaigns::{self, UtmCommand, WinnerCommand},
    create::Create,
    find::LinkSelector,
    list::List,
    properties::ChangeableFlags,
    prove::Prove,
    qr::QrCommand,
    records,
    stats::StatsCommand,
};
use crate::{
    output::{agrees, can_ask},
    when,
};

#[derive(clap::Subcommand)]
pub enum LinkCommand {
    /// Shorten a URL, and print the short URL
    Create(Create),
    /// List links, newest first
    List(List),
    /// Show one link
    Show(LinkSelector),
    /// Save a link's QR code, in the colour and with the logo of its domain
    Qr(QrCommand),
    /// Change a link's labels, times or password, or where an editable one leads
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
    /// Make an editable link fixed for good
    Freeze {
        #[command(flatten)]
        target: LinkSelector,
        /// Do not ask first; only a terminal is ever asked
        #[arg(long, short)]
        yes: bool,
    },
    /// End a link for good and remove all that its owner wrote, for admins and owners that may erase
    Erase {
        #[command(flatten)]
        target: LinkSelector,
        /// Do not ask first; needed without a terminal
        #[arg(long, short)]
        yes: bool,
    },
    /// Give a link to another owner, with its clicks and history, for admins
    Transfer {
        #[command(flatten)]
        target: LinkSelector,
        /// Who owns it from now on
        #[arg(long, value_name = "NAME", alias = "to")]
        owner: String,
    },
    /// Compare the shares of a split test
    Split(LinkSelector),
    /// End an editable link's split test, and send its visitors to the winner
    Winner(WinnerCommand),
    /// List the UTM values that your links use
    Utm(UtmCommand),
    /// Tag, disable, enable or expire several links, or all that a filter finds
    Bulk(Bulk),
    /// List everything that happened to a link
    History {
        #[command(flatten)]
        target: LinkSelector,
        /// Stop at this point: 2h (ago), a date or a time
        #[arg(long, value_name = "WHEN", value_parser = when::ago)]
        at: Option<DateTime<Utc>>,
    },
    /// Save a link's signed statement, and check it against the keys, the live redirect and those saved earlier
    Prove(Prove),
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
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true).args(["rules", "starts", "password"]))]
pub struct EditCommand {
    #[command(flatten)]
    target: LinkSelector,
    /// Where an editable link leads from now on
    #[arg(long, value_name = "URL", group = "change")]
    destination: Option<String>,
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
    #[command(flatten)]
    changeable: ChangeableFlags,
    /// Remove all rules. New ones from --rule replace the old ones too
    #[arg(long, group = "change", conflicts_with = "rules", help_heading = "Visitors")]
    no_rules: bool,
    /// Start a scheduled link now
    #[arg(long, group = "change", conflicts_with = "starts", help_heading = "Visitors")]
    no_start: bool,
    /// Remove the password
    #[arg(long, group = "change", conflicts_with = "password", help_heading = "Visitors")]
    no_password: bool,
}

/// What is asked before something that cannot be undone. The advice follows a "no".
struct Question {
    verb: &'static str,
    consequence: &'static str,
    advice: &'static str,
}

const DISABLE_INSTEAD: &str = "\n`linkstone link disable` stops a link in a way that can be undone.";
const EXPIRE: Question = Question {
    verb: "Expire",
    consequence: "It can never redirect again, nor be reused.",
    advice: DISABLE_INSTEAD,
};
const FREEZE: Question =
    Question { verb: "Freeze", consequence: "Where it leads can never change again.", advice: "" };
const ERASE: Question = Question {
    verb: "Erase",
    consequence: "It ends, and its destinations, title, tags and reasons are gone for good.",
    advice: DISABLE_INSTEAD,
};

impl LinkCommand {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Create(create) => create.run(),
            Self::List(list) => list.run(),
            Self::Prove(prove) => prove.run(),
            Self::Show(target) => {
                let (api, link) = target.find()?;
                records::print(api.get(&link, &[])?, target.json, records::print_link)
            }
            Self::Qr(qr) => qr.run(),
            Self::Edit(edit) => edit.run(),
            Self::Disable(switch) => switch.run("disable", None),
            Self::Enable(switch) => switch.run("enable", None),
            Self::Expire { switch, yes } => switch.run("expire", (!yes && can_ask()).then_some(EXPIRE)),
            Self::Freeze { target, yes } => {
                let answer = post(&target, "freeze", json!({}), (!yes && can_ask()).then_some(FREEZE))?;
                records::print(answer, target.json, |link: LinkDetails| {
                    records::print_as(&link, "fixed for good")
                })
            }
            Self::Erase { target, yes } => {
                ensure!(
                    yes || can_ask(),
                    "an erasure cannot be undone, and there is no terminal to ask on\nAdd --yes."
                );
                let answer = post(&target, "erase", json!({}), (!yes).then_some(ERASE))?;
                records::print(answer, target.json, records::print_state)
            }
            Self::Transfer { target, owner } => {
                let (api, link) = target.find()?;
                super::owner::note_if_new(&api, &owner);
                let answer =
                    api.send(Method::POST, &format!("{link}/transfer"), &json!({"owner": owner}), None)?;
                records::print(answer, target.json, |link: LinkDetails| {
                    records::print_as(&link, &format!("owned by {}", link.owner))
                })
            }
            Self::History { target, at } => {
                let (api, link) = target.find()?;
                let at = at.map(|time| time.to_rfc3339());
                records::print(
                    whole_history(&api, &link, at.as_deref())?,
                    target.json,
                    records::print_history,
                )
            }
            Self::Split(target) => campaigns::show_split(&target),
            Self::Winner(winner) => winner.run(),
            Self::Utm(utm) => utm.run(),
            Self::Bulk(bulk) => bulk.run(),
            Self::Stats(stats) => stats.run(),
        }
    }
}

impl Switch {
    fn run(self, command: &str, question: Option<Question>) -> anyhow::Result<()> {
        let body = self.reason.map_or(json!({}), |reason| json!({"reason": reason}));
        records::print(post(&self.target, command, body, question)?, self.target.json, records::print_state)
    }
}

impl EditCommand {
    fn run(self) -> anyhow::Result<()> {
        let (api, link) = self.target.find()?;
        let mut edit = self.changeable.to_edit()?;
        edit.destination = self.destination;
        edit.title = self.title.map(Some);
        if self.no_tags || !self.tags.is_empty() {
            edit.tags = Some(Some(self.tags));
        }
        if self.no_expiry || self.expires.is_some() {
            edit.expires_at = Some(self.expires.map(|time| time.to_rfc3339()));
        }
        if self.no_rules {
            edit.rules = Some(None);
        }
        if self.no_start {
            edit.starts_at = Some(None);
        }
        if self.no_password {
            edit.password = Some(None);
        }
        records::print(
            api.send(Method::PATCH, &link, &json!(edit), None)?,
            self.target.json,
            records::print_link,
        )
    }
}

/// All its pages as one.
fn whole_history(api: &Api, link: &str, at: Option<&str>) -> anyhow::Result<Value> {
    let path = format!("{link}/history");
    let mut history: LinkHistory = api.get(&path, &[("at", at)])?;
    while let Some(cursor) = &history.next_cursor {
        let page: LinkHistory = api.get(&path, &[("at", at), ("cursor", Some(cursor))])?;
        history.events.extend(page.events);
        history = LinkHistory { events: history.events, ..page };
    }
    Ok(json!(history))
}

fn post(
    target: &LinkSelector,
    command: &str,
    body: Value,
    question: Option<Question>,
) -> anyhow::Result<Value> {
    let (api, link) = target.find()?;
    if let Some(question) = question {
        confirm(&api, &link, question)?;
    }
    Ok(api.send(Method::POST, &format!("{link}/{command}"), &body, None)?)
}

fn confirm(api: &Api, link: &str, Question { verb, consequence, advice }: Question) -> anyhow::Result<()> {
    let link: LinkDetails = api.get(link, &[])?;
    ensure!(agrees(format_args!("{verb} {}? {consequence}", link.short_url))?, "nothing was changed{advice}");
    Ok(())
}
