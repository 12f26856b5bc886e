//! `linkstone share`.

use std::io;

use anyhow::Result;
use chrono::{DateTime, Utc};
use linkstone_api_types::{ShareDraft, ShareList, ShareView};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{api::Api, connection::CommonFlags, find, records};
use crate::{
    output::{self, Table},
    when,
};

#[derive(clap::Subcommand)]
pub enum ShareCommand {
    /// Print a new URL at which anyone can read the report of one link or tag, without destinations
    Create {
        /// The link's alias or its short URL
        #[arg(required_unless_present = "tag", conflicts_with = "tag")]
        link: Option<String>,
        /// The domain of the alias, if it is not the default one
        #[arg(long, value_name = "HOST", conflicts_with = "tag")]
        domain: Option<String>,
        /// Share the links with this tag, in place of one link
        #[arg(long)]
        tag: Option<String>,
        /// Whose tag it is, for admins [default: the token's owner]
        #[arg(long, value_name = "NAME", conflicts_with = "link")]
        owner: Option<String>,
        /// When the URL stops working: 30d (from now), a date or a time
        #[arg(long, value_name = "WHEN", value_parser = when::ahead)]
        expires: Option<DateTime<Utc>>,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// List the shares, newest first
    List {
        /// Only this owner's, for admins
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// End a share at once
    Revoke {
        id: Uuid,
        #[command(flatten)]
        common: CommonFlags,
    },
}

impl ShareCommand {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Create { link, domain, tag, owner, expires, common } => {
                let api = common.connection.connect()?;
                let link_id = link.map(|name| find::id_of(&api, &name, domain.as_deref())).transpose()?;
                let draft =
                    ShareDraft { tag, link_id, owner, expires_at: expires.map(|time| time.to_rfc3339()) };
                records::print(
                    api.post_once("/v1/shares", &json!(draft))?,
                    common.json,
                    |share: ShareView| {
                        output::note(format_args!(
                            "Made the share {}. Its URL is not shown again.",
                            share.id
                        ));
                        output::line(share.url.unwrap_or_default())
                    },
                )
            }
            Self::List { owner, common } => records::print(
                all_shares(&common.connection.connect()?, owner.as_deref())?,
                common.json,
                print_shares,
            ),
            Self::Revoke { id, common } => {
                common.connection.connect()?.delete(&format!("/v1/shares/{id}"))?;
                if common.json {
                    return Ok(output::json(&json!({"id": id, "revoked": true}))?);
                }
                output::note(format_args!("Revoked the share {id}."));
                Ok(())
            }
        }
    }
}

/// Every page as one.
fn all_shares(api: &Api, owner: Option<&str>) -> Result<Value> {
    let shares = api.get_all("/v1/shares", "shares", &[("owner", owner)])?;
    Ok(json!({"shares": shares, "next_cursor": null}))
}

fn print_shares(list: ShareList) -> io::Result<()> {
    let mut table = Table::new(&["ID", "OWNER", "MADE BY", "ENDS", "REPORT"]).cut_to_fit();
    for share in list.shares {
        let ends = if share.ended {
            "ended".to_owned()
        } else {
            share.expires_at.map_or("never".into(), output::time)
        };
        let link = share.short_url.or(share.link_id.map(|id| id.to_string())).unwrap_or_default();
        let subject = share.tag.map_or(link, |tag| format!("tag {tag}"));
        table.row([share.id.to_string(), share.owner, share.made_by, ends, subject]);
    }
    table.print()
}
