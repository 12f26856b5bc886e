//! `linkstone feed`.

use std::{io, thread, time::Duration};

use anyhow::{Result, bail};
use linkstone_api_types::{DeliveryView, FeedItem, FeedList, FeedPage, FeedView};
use serde_json::json;
use uuid::Uuid;

use super::{connection::CommonFlags, records};
use crate::output::{self, Table};

const FOLLOW_POLL: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub enum FeedCommand {
    /// Start a feed of events and clicks, and print its id
    Create {
        /// link.clicked, link.created, link.disabled and so on; repeat the flag for more
        #[arg(
            long = "type",
            alias = "types",
            value_name = "TYPE",
            value_delimiter = ',',
            default_value = "*"
        )]
        types: Vec<String>,
        /// Only links with this tag
        #[arg(long)]
        tag: Option<String>,
        /// Also post the items to this URL; the secret that signs them is printed on a second line
        #[arg(long, value_name = "URL")]
        webhook: Option<String>,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// List feeds, with their webhooks' lag and last error
    List(CommonFlags),
    /// Show one feed
    Show(FeedSelector),
    /// Print a feed's items, oldest first; with --json one on each line
    #[command(alias = "items")]
    Read {
        #[command(flatten)]
        feed: FeedSelector,
        /// Start after the items that an earlier run printed
        #[arg(long)]
        cursor: Option<String>,
        /// Keep waiting for new items
        #[arg(long, short)]
        follow: bool,
    },
    /// Post a test item to a feed's URL
    Test(FeedSelector),
    /// Delete a feed and its items
    #[command(alias = "remove")]
    Delete(FeedSelector),
}

#[derive(clap::Args)]
pub struct FeedSelector {
    /// From `feed list`
    id: Uuid,
    #[command(flatten)]
    common: CommonFlags,
}

impl FeedCommand {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Create { types, tag, webhook, common } => {
                let feed = common
                    .connection
                    .connect()?
                    .post_once("/v1/feeds", &json!({"types": types, "tag": tag, "url": webhook}))?;
                records::print(feed, common.json, |feed: FeedView| {
                    output::line(feed.id)?;
                    let Some(secret) = feed.secret else { return Ok(()) };
                    output::line(secret).map(|()| output::note("Keep the secret: it is not shown again."))
                })
            }
            Self::List(common) => {
                let list = common.connection.connect()?.get("/v1/feeds", &[])?;
                records::print(list, common.json, |list: FeedList| print_feeds(list.feeds))
            }
            Self::Show(feed) => {
                let answer = feed.common.connection.connect()?.get(&feed.path(""), &[])?;
                records::print(answer, feed.common.json, |feed| print_feeds(vec![feed]))
            }
            Self::Read { feed, cursor, follow } => feed.read(cursor, follow),
            Self::Test(feed) => {
                let outcome = feed.common.connection.connect()?.post_once(&feed.path("/test"), &json!({}))?;
                if feed.common.json {
                    output::json(&outcome)?;
                }
                if let Some(cause) = outcome["error"].as_str() {
                    bail!("the test item was not delivered: {cause}");
                }
                output::note("The receiver accepted the test item.");
                Ok(())
            }
            Self::Delete(feed) => {
                feed.common.connection.connect()?.delete(&feed.path(""))?;
                if feed.common.json {
                    return Ok(output::json(&json!({"id": feed.id, "deleted": true}))?);
                }
                output::note(format_args!("Deleted feed {}.", feed.id));
                Ok(())
            }
        }
    }
}

impl FeedSelector {
    fn path(&self, rest: &str) -> String {
        format!("/v1/feeds/{}{rest}", self.id)
    }

    fn read(&self, mut cursor: Option<String>, follow: bool) -> Result<()> {
        let api = self.common.connection.connect()?;
        loop {
            let page: FeedPage =
                api.get(&self.path("/items"), &[("cursor", cursor.as_deref()), ("limit", Some("1000"))])?;
            if page.items.is_empty() && !follow {
                output::note(format_args!("For later items, add --cursor {}", page.next_cursor));
                return Ok(());
            } else if page.items.is_empty() {
                thread::sleep(FOLLOW_POLL);
            }
            for item in page.items {
                if self.common.json { output::json_line(&json!(item))? } else { print_item(item)? }
            }
            cursor = Some(page.next_cursor);
        }
    }
}

fn print_feeds(feeds: Vec<FeedView>) -> io::Result<()> {
    let mut table = Table::new(&["ID", "OWNER", "TYPES", "TAG", "ITEMS", "WEBHOOK", "DELIVERY"])
        .right_align(&[4])
        .cut_to_fit();
    for FeedView { id, owner, types, tag, url, kept_items, delivery, .. } in feeds {
        let delivery =
            delivery.map(|DeliveryView { pending_items, lag_seconds, last_error, .. }| match pending_items {
                0 => "up to date".to_owned(),
                _ => {
                    let error = last_error.map(|error| format!(": {error}")).unwrap_or_default();
                    format!("{} for {lag_seconds} s{error}", output::count(pending_items, "waiting item"))
                }
            });
        let [tag, url, delivery] = [tag, url, delivery].map(Option::unwrap_or_default);
        table.row([id.to_string(), owner, types.join(","), tag, kept_items.to_string(), url, delivery]);
    }
    table.print()
}

fn print_item(item: FeedItem) -> io::Result<()> {
    let external_id = item.link.external_id.map(|id| format!(" ({id})")).unwrap_or_default();
    let (at, details) = (output::time(item.at), records::describe_fields(&item.data));
    output::line(format!("{at}  {}  {}{external_id}  {details}", item.kind, item.link.short_url).trim_end())
}
