//! `linkstone feed`.

use std::{io, thread, time::Duration};

use anyhow::{Result, bail};
use linkstone_api_types::{DeliveryView, FeedEdit, FeedItem, FeedList, FeedPage, FeedView};
use serde_json::json;
use ureq::http::Method;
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
        /// For admins: another owner's links, or with '*' every owner's
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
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
    /// Change what a feed has from now on, or where it is posted
    Edit {
        #[command(flatten)]
        feed: FeedSelector,
        #[command(flatten)]
        flags: EditFlags,
    },
    /// Stop posting a feed's items; they wait
    Pause(FeedSelector),
    /// Post the items that have waited, and go on; check its URL first if its maker has left
    Resume(FeedSelector),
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

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct EditFlags {
    /// The types in place of those so far; repeat the flag for more
    #[arg(long = "type", alias = "types", value_name = "TYPE", value_delimiter = ',')]
    types: Option<Vec<String>>,
    /// Only links with this tag
    #[arg(long)]
    tag: Option<String>,
    /// All links, whatever their tags
    #[arg(long, conflicts_with = "tag")]
    no_tag: bool,
    /// Post the items to this URL; a feed that had none prints its secret
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// Post nothing any more
    #[arg(long, conflicts_with = "webhook")]
    no_webhook: bool,
}

impl FeedCommand {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Create { types, tag, webhook, owner, common } => {
                let feed = common.connection.connect()?.post_once(
                    "/v1/feeds",
                    &json!({"types": types, "tag": tag, "url": webhook, "owner": owner}),
                )?;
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
            Self::Edit { feed, flags } => {
                let mut edit = FeedEdit { types: flags.types, ..FeedEdit::default() };
                if flags.tag.is_some() || flags.no_tag {
                    edit.tag = Some(flags.tag);
                }
                if flags.webhook.is_some() || flags.no_webhook {
                    edit.url = Some(flags.webhook);
                }
                feed.edit(edit)
            }
            Self::Pause(feed) => feed.edit(FeedEdit { paused: Some(true), ..FeedEdit::default() }),
            Self::Resume(feed) => feed.edit(FeedEdit { paused: Some(false), ..FeedEdit::default() }),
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

    fn edit(&self, edit: FeedEdit) -> Result<()> {
        let answer =
            self.common.connection.connect()?.send(Method::PATCH, &self.path(""), &json!(edit), None)?;
        records::print(answer, self.common.json, |feed: FeedView| {
            let Some(secret) = &feed.secret else { return print_feeds(vec![feed]) };
            output::line(secret).map(|()| output::note("Keep the secret: it is not shown again."))
        })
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
    let mut table = Table::new(&["ID", "OWNER", "TYPES", "TAG", "ITEMS", "MADE BY", "WEBHOOK", "DELIVERY"])
        .right_align(&[4])
        .cut_to_fit();
    for feed in feeds {
        table.row([
            feed.id.to_string(),
            feed.owner,
            feed.types.join(","),
            feed.tag.unwrap_or_default(),
            feed.kept_items.to_string(),
            feed.made_by.map(|maker| maker.name()).unwrap_or_default(),
            feed.url.unwrap_or_default(),
            feed.delivery.map(describe_delivery).unwrap_or_default(),
        ]);
    }
    table.print()
}

fn describe_delivery(delivery: DeliveryView) -> String {
    let waiting = output::count(delivery.pending_items, "waiting item");
    if let Some(cause) = delivery.paused_because {
        return format!("paused ({}), {waiting}", cause.replace('_', " "));
    }
    if delivery.pending_items == 0 {
        return "up to date".to_owned();
    }
    let error = delivery.last_error.map(|error| format!(": {error}")).unwrap_or_default();
    format!("{waiting} for {} s{error}", delivery.lag_seconds)
}

fn print_item(item: FeedItem) -> io::Result<()> {
    let external_id = item.link.external_id.map(|id| format!(" ({id})")).unwrap_or_default();
    let (at, details) = (output::time(item.at), records::describe_fields(&item.data));
    output::line(format!("{at}  {}  {}{external_id}  {details}", item.kind, item.link.short_url).trim_end())
}
