//! `linkstone export`.

use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};

use anyhow::Context;
use indicatif::ProgressBar;
use rustix::fs::FileType;

use super::{ServerFlags, filters::FilterFlags};
use crate::output;

const BROKE_OFF: &str = "the export broke off and is incomplete; run it again";

#[derive(clap::Args)]
pub struct Export {
    /// CSV, one JSON object a line, or a file from which nginx or Netlify redirects without Linkstone
    #[arg(long, default_value = "csv", value_parser = ["csv", "jsonl", "nginx", "netlify"])]
    format: String,
    /// Only links with all these words in their alias, title, tags or destination
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    connection: ServerFlags,
}

impl Export {
    pub fn run(self) -> anyhow::Result<()> {
        let query =
            [&self.filters.pairs(self.search.as_deref())[..], &[("format", Some(&self.format))]].concat();
        let answer = self.connection.connect()?.download("/v1/exports", &query)?;
        if matches!(&*self.format, "nginx" | "netlify") {
            output::note(
                "Links that this format cannot keep safe are named in lines that start with \"# left out\".",
            );
        }
        save(answer)
    }
}

/// Copies a download to stdout.
pub(super) fn save(answer: impl Read) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    if stdout.is_terminal() {
        return BufReader::new(answer)
            .lines()
            .try_for_each(|line| Ok(output::line(line.context(BROKE_OFF)?)?));
    }
    // The other end of a pipe may print to the same terminal.
    let is_file =
        rustix::fs::fstat(&stdout).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file());
    let bar = if is_file { output::progress(None).with_message("exported") } else { ProgressBar::hidden() };
    // Not `io::copy`: a broken download must be told from a closed pipe, which is no failure.
    let mut answer = BufReader::with_capacity(64 << 10, bar.wrap_read(answer));
    while let chunk @ [_, ..] = answer.fill_buf().context(BROKE_OFF)? {
        stdout.write_all(chunk)?;
        let length = chunk.len();
        answer.consume(length);
    }
    Ok(stdout.flush()?)
}
