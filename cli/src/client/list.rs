//! `linkstone link list`.

use linkstone_api_types::{LinkDetails, LinkList};
use linkstone_domain::readable;
use serde_json::Value;

use super::{ServerFlags, filters::FilterFlags, records};
use crate::output::{self, Table};

#[derive(clap::Args)]
pub struct List {
    /// Only links with all these words in their alias, title, tags or destination
    #[arg(value_name = "TEXT")]
    words: Vec<String>,
    #[command(flatten)]
    filters: FilterFlags,
    /// How many links to show, up to 1000; `linkstone export` writes them all
    #[arg(long, default_value_t = 50, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    limit: u16,
    /// Go on where an earlier list ended
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    /// Print the links and the next cursor as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ServerFlags,
}

impl List {
    pub fn run(self) -> anyhow::Result<()> {
        let (limit, search) = (self.limit.to_string(), self.words.join(" "));
        let search = Some(search.as_str()).filter(|search| !search.is_empty());
        let filters = [&self.filters.pairs(search)[..], &[("cursor", self.cursor.as_deref())]].concat();
        let query = [&filters[..], &[("limit", Some(&limit))]].concat();
        let page: Value = self.connection.connect()?.get("/v1/links", &query)?;
        records::print(page, self.json, |page: LinkList| {
            if !page.links.is_empty() {
                table(page.links).print()?;
            } else if filters.iter().all(|(_, value)| value.is_none()) {
                output::note("No links yet. Make one with `linkstone link create URL`.");
            } else if page.next_cursor.is_none() {
                output::note("No links match.");
            }
            if let Some(cursor) = page.next_cursor {
                output::note(format_args!("For older links, add --cursor {cursor}"));
            }
            Ok(())
        })
    }
}

fn table(links: Vec<LinkDetails>) -> Table {
    let mut table = Table::new(&["SHORT URL", "STATE", "CLICKS", "CREATED", "DESTINATION"])
        .right_align(&[2])
        .cut_to_fit();
    for link in links {
        let created = link.created_at.with_timezone(&chrono::Local).date_naive().to_string();
        let [short_url, destination] =
            [link.short_url, link.destination].map(|url| readable(&url).into_owned());
        let state = match link.health {
            Some(health) if health.state == "broken" => format!("broken: {}", health.cause()),
            _ => link.state,
        };
        table.row([short_url, state, link.clicks.to_string(), created, destination]);
    }
    table
}
