//! `linkstone link split`, `winner` and `utm`, and the flags that add UTM parameters.

use linkstone_api_types::{LinkDraft, SplitView, UtmValues};
use linkstone_domain::Utm;
use serde_json::json;
use ureq::http::Method;

use super::{ServerFlags, find::LinkSelector, properties::describe_rule, records};
use crate::output::{self, Table};

#[derive(clap::Args)]
#[command(next_help_heading = "Campaign (`linkstone link utm` lists the values in use)")]
pub struct UtmFlags {
    /// Set utm_source in the destinations, such as newsletter
    #[arg(long, value_name = "TEXT")]
    utm_source: Option<String>,
    /// Set utm_medium, such as email
    #[arg(long, value_name = "TEXT")]
    utm_medium: Option<String>,
    /// Set utm_campaign, such as spring-sale
    #[arg(long, value_name = "TEXT")]
    utm_campaign: Option<String>,
    /// Set utm_term, the keyword of a paid search
    #[arg(long, value_name = "TEXT")]
    utm_term: Option<String>,
    /// Set utm_content, to tell two links of one message apart
    #[arg(long, value_name = "TEXT")]
    utm_content: Option<String>,
}

#[derive(clap::Args)]
pub struct UtmCommand {
    /// For admins: another owner than their own
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ServerFlags,
}

#[derive(clap::Args)]
pub struct WinnerCommand {
    #[command(flatten)]
    target: LinkSelector,
    /// The winner, as `linkstone link split` prints it
    #[arg(long, value_name = "URL")]
    destination: String,
}

impl UtmFlags {
    pub fn add_to_draft(self, draft: &mut LinkDraft) {
        let values = [self.utm_source, self.utm_medium, self.utm_campaign, self.utm_term, self.utm_content];
        let rules = draft.rules.as_deref_mut().unwrap_or_default();
        Utm(values.map(Option::unwrap_or_default)).add_to(&mut draft.destination, rules);
    }
}

impl UtmCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let answer = self.connection.connect()?.get("/v1/utm", &[("owner", self.owner.as_deref())])?;
        records::print(answer, self.json, |values: UtmValues| {
            if values.lists().iter().all(|list| list.is_empty()) {
                output::note("None of your newest links has a UTM parameter.");
                return Ok(());
            }
            let mut table = Table::new(&["FLAG", "VALUE"]);
            for (name, list) in Utm::NAMES.into_iter().zip(values.lists()) {
                for value in list {
                    table.row([&format!("--{}", name.replace('_', "-")), value]);
                }
            }
            table.print()
        })
    }
}

impl WinnerCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let (api, link) = self.target.find()?;
        let body = json!({"destination": self.destination});
        let answer = api.send(Method::POST, &format!("{link}/winner"), &body, None)?;
        records::print(answer, self.target.json, records::print_link)
    }
}

pub fn show_split(target: &LinkSelector) -> anyhow::Result<()> {
    let (api, link) = target.find()?;
    records::print(api.get(&format!("{link}/split"), &[])?, target.json, |split: SplitView| {
        if split.shares.is_empty() {
            output::note("This link has no split test. A rule such as 'percent=50 URL' makes one.");
            return Ok(());
        }
        let mut table = Table::new(&["SHARE", "CLICKS", "VISITORS", "DESTINATION"]).right_align(&[0, 1, 2]);
        for share in split.shares {
            let mut conditions = share.conditions.unwrap_or_default();
            conditions.percent = None;
            table.row([
                format!("{}%", share.percent),
                share.clicks.to_string(),
                share.visitors.to_string(),
                describe_rule(&json!({"if": conditions, "destination": share.destination})),
            ]);
        }
        table.print()?;
        output::note(format_args!("Counted since {}.", output::time(split.since)));
        Ok(())
    })
}
