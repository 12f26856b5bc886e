//! `linkstone owner`.

use std::io;

use anyhow::Result;
use linkstone_api_types::{OwnerSettingsEdit, OwnerStanding, OwnerView};
use serde_json::{Value, json};
use ureq::http::Method;

use super::{
    abuse::{TakedownFlags, note_takedown},
    api::{Api, segment},
    connection::CommonFlags,
    records,
};
use crate::output::{self, Table};

#[derive(clap::Subcommand)]
pub enum OwnerCommand {
    /// List the owners, with their settings
    List(CommonFlags),
    /// Show one owner
    Show {
        name: String,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Add an owner, or change its settings. A flag that is left out changes nothing
    Set {
        name: String,
        /// Whether those who may change its links may also erase them
        #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
        may_erase: Option<bool>,
        /// Erase its links once they have been expired this long (90d), those of the past too; "" or never keeps them
        #[arg(long, value_name = "DURATION")]
        erase_expired_after: Option<String>,
        /// Whether its links' destinations are asked for about daily, to find those that have died
        #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
        check_destinations: Option<bool>,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Let an owner's tokens and people only read
    Suspend {
        name: String,
        /// Also disable all their links
        #[arg(long)]
        take_down: bool,
        #[command(flatten)]
        takedown: TakedownFlags,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// End a suspension. No link is enabled
    Resume {
        name: String,
        #[command(flatten)]
        common: CommonFlags,
    },
}

impl OwnerCommand {
    pub fn run(self) -> Result<()> {
        let path = |name: &str| format!("/v1/owners/{}", segment(name));
        match self {
            Self::List(common) => {
                records::print(all_owners(&common.connection.connect()?)?, common.json, print_owners)
            }
            Self::Show { name, common } => {
                let owner = common.connection.connect()?.get(&path(&name), &[])?;
                records::print(owner, common.json, |owner| print_owners(vec![owner]))
            }
            Self::Set { name, may_erase, erase_expired_after, check_destinations, common } => {
                let erase_expired_after = match erase_expired_after {
                    Some(text) if text.is_empty() || text == "never" => Some(None),
                    given => given.map(Some),
                };
                let edit = json!(OwnerSettingsEdit { may_erase, erase_expired_after, check_destinations });
                let api = common.connection.connect()?;
                note_if_new(&api, &name);
                let owner = api.send(Method::PUT, &path(&name), &edit, None)?;
                records::print(owner, common.json, |owner| print_owners(vec![owner]))
            }
            Self::Suspend { name, take_down, takedown, common } => {
                let api = common.connection.connect()?;
                note_if_new(&api, &name);
                let terms = json!({"take_down": take_down, "reason": takedown.reason});
                let owner = api.send(Method::POST, &(path(&name) + "/suspend"), &terms, None)?;
                let owner = takedown.wait(owner, "/takedown", |_| Ok(api.get(&path(&name), &[])?))?;
                records::print(owner, common.json, print_standing)
            }
            Self::Resume { name, common } => {
                let api = common.connection.connect()?;
                let owner = api.send(Method::POST, &(path(&name) + "/resume"), &json!({}), None)?;
                records::print(owner, common.json, print_standing)
            }
        }
    }
}

/// If the owners cannot be listed, the request that follows says why.
pub(super) fn note_if_new(api: &Api, name: &str) {
    if let Ok(Value::Array(owners)) = all_owners(api) {
        output::note_if_new_team(
            name,
            owners.iter().filter_map(|known| known["owner"].as_str()).map(str::to_owned),
        );
    }
}

fn all_owners(api: &Api) -> Result<Value> {
    Ok(api.get_all("/v1/owners", "owners", &[("limit", Some("1000"))])?.into())
}

fn print_owners(owners: Vec<OwnerView>) -> io::Result<()> {
    let yes_or_no = |is_so| if is_so { "yes" } else { "no" };
    let mut table = Table::new(&["OWNER", "SUSPENDED", "MAY ERASE", "ERASE EXPIRED AFTER", "CHECKS"]);
    for OwnerView { standing, settings } in &owners {
        let retention = settings.erase_expired_after.as_deref().unwrap_or("never");
        table.row([
            &standing.owner,
            yes_or_no(standing.suspended),
            yes_or_no(settings.may_erase),
            retention,
            yes_or_no(settings.check_destinations),
        ]);
    }
    table.print()
}

fn print_standing(standing: OwnerStanding) -> io::Result<()> {
    let state = if standing.suspended { "suspended" } else { "not suspended" };
    output::line(format_args!("{} is {state}", standing.owner))?;
    standing.takedown.iter().for_each(note_takedown);
    Ok(())
}
