//! `linkstone block`, and waiting for a takedown.

use std::{io, thread, time::Duration};

use anyhow::{Context, Result};
use linkstone_api_types::{BlockList, BlockView, TakedownView};
use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method;

use super::{api::segment, connection::CommonFlags, records};
use crate::output::{self, Table};

const PROGRESS_POLL: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub enum BlockCommand {
    /// Refuse a host and its subdomains from now on, and disable every link to them
    Add {
        host: String,
        #[command(flatten)]
        takedown: TakedownFlags,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// List the blocked hosts, with the links that are left to disable
    List(CommonFlags),
    /// Accept a host again. No link is enabled
    Remove {
        host: String,
        #[command(flatten)]
        common: CommonFlags,
    },
}

#[derive(clap::Args)]
pub struct TakedownFlags {
    /// Why; owners see it in the history of the links that are disabled
    #[arg(long, value_name = "TEXT")]
    pub(super) reason: Option<String>,
    /// Do not wait until the server has disabled every link
    #[arg(long)]
    no_wait: bool,
}

impl BlockCommand {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Add { host, takedown, common } => {
                let api = common.connection.connect()?;
                let block = api.send(
                    Method::POST,
                    "/v1/blocks",
                    &json!({"host": host, "reason": takedown.reason}),
                    None,
                )?;
                let block = takedown.wait(block, "", |block| {
                    let list: Value = api.get("/v1/blocks", &[])?;
                    let mut blocks = list["blocks"].as_array().into_iter().flatten();
                    blocks
                        .find(|other| other["host"] == block["host"])
                        .cloned()
                        .context("the block has been removed")
                })?;
                records::print(block, common.json, |block: BlockView| {
                    output::line(format_args!("{} is blocked", block.host))
                        .map(|()| note_takedown(&block.takedown))
                })
            }
            Self::List(common) => records::print(
                common.connection.connect()?.get("/v1/blocks", &[])?,
                common.json,
                print_blocks,
            ),
            Self::Remove { host, common } => {
                common.connection.connect()?.delete(&format!("/v1/blocks/{}", segment(&host)))?;
                if common.json {
                    return Ok(output::json(&json!({"host": host, "removed": true}))?);
                }
                output::note(format_args!("Removed the block of {host}. Its links stay disabled."));
                Ok(())
            }
        }
    }
}

impl TakedownFlags {
    /// Reads an answer again until the takedown at `pointer` in it is done.
    pub(super) fn wait(
        &self,
        mut answer: Value,
        pointer: &str,
        reread: impl Fn(&Value) -> Result<Value>,
    ) -> Result<Value> {
        let bar = output::phase("Disabling links");
        while let Some(takedown) =
            answer.pointer(pointer).and_then(|value| TakedownView::deserialize(value).ok())
            && takedown.remaining > 0
            && !self.no_wait
        {
            bar.set_length(takedown.taken_down + takedown.remaining);
            bar.set_position(takedown.taken_down);
            thread::sleep(PROGRESS_POLL);
            answer = reread(&answer)?;
        }
        Ok(answer)
    }
}

fn print_blocks(list: BlockList) -> io::Result<()> {
    let mut table = Table::new(&["HOST", "BLOCKED", "TAKEN DOWN", "REMAINING", "REASON"])
        .right_align(&[2, 3])
        .cut_to_fit();
    for BlockView { host, takedown } in list.blocks {
        let [taken_down, remaining] =
            [takedown.taken_down, takedown.remaining].map(|count| count.to_string());
        table.row([host, output::time(takedown.created_at), taken_down, remaining, takedown.reason]);
    }
    table.print()
}

pub(super) fn note_takedown(takedown: &TakedownView) {
    let links = output::count(takedown.taken_down, "link");
    output::note(match (takedown.remaining, takedown.enforced_by.map(output::time)) {
        (0, None) => format!("Took down {links}. In force on every redirect node."),
        (0, Some(by)) => format!(
            "Took down {links}. A redirect node has not confirmed; it is in force by {by} at the latest."
        ),
        (left, _) => format!("Took down {links} so far. The server goes on with about {left} more."),
    });
}
