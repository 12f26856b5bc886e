//! `linkstone import`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use indicatif::ProgressBar;
use linkstone_api_types::{ImportLine, ImportProgress, ImportReport, Placement, RowProblem};
use linkstone_transfer::{Choices, ColumnUse, Encoding, InvalidChoice, MAX_FILE_BYTES, Unreadable};

use super::ServerFlags;
use crate::output::{self, count};

/// The rest is in `--json`.
const SHOWN_WARNINGS: usize = 20;
const BROKE_OFF: &str = "the import broke off; run it again, which makes no link twice";

#[derive(clap::Args)]
pub struct Import {
    /// Another shortener's export, a spreadsheet, JSON, YAML, an SQL dump, a web server's redirects or a list of URLs; - for standard input
    file: PathBuf,
    /// Give the same report, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// What a column holds, by its name or number, such as alias=Code; may be repeated
    ///
    /// Roles: destination, alias, short_url, title, tags, clicks, expires_at, status_code, ios, android and more.
    /// ignore=NAME leaves a column out, alias=none gives every link a new alias, and list=NAME chooses among a file's lists.
    #[arg(long = "column", value_name = "ROLE=NAME", value_parser = known_choice)]
    columns: Vec<String>,
    /// Let the links' destinations be changed later, unless a row says otherwise
    #[arg(long)]
    editable: bool,
    /// Where rows go whose own host is not set up: an added domain, or default
    #[arg(long, value_name = "HOST")]
    domain: Option<String>,
    /// Add the file's hosts as domains, so that its short URLs stay (for admins)
    #[arg(long)]
    add_domains: bool,
    /// The rule for the domains that this adds, and for the default one before its first link (for admins)
    #[arg(long, value_name = "RULE", value_parser = ["sensitive", "insensitive"])]
    alias_case: Option<String>,
    /// Leave out the rows whose aliases differ only in case
    #[arg(long)]
    skip_clashes: bool,
    /// The encoding of a text file, such as windows-1250 [default: guessed, for titles and tags only]
    #[arg(long, value_name = "NAME", value_parser = known_encoding)]
    encoding: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ServerFlags,
}

impl Import {
    pub fn run(self) -> anyhow::Result<()> {
        let (file, size) =
            open(&self.file).with_context(|| format!("cannot import {}", self.file.display()))?;
        let api = self.connection.connect()?;
        let bar = output::progress(size).with_message("uploading");
        let mut query = vec![
            ("dry_run", self.dry_run.then_some("true")),
            ("domain", self.domain.as_deref()),
            ("encoding", self.encoding.as_deref()),
            ("editable", self.editable.then_some("true")),
            ("add_domains", self.add_domains.then_some("true")),
            ("alias_case", self.alias_case.as_deref()),
            ("skip_clashes", self.skip_clashes.then_some("true")),
            ("progress", Some("true")),
        ];
        query.extend(self.columns.iter().map(|column| ("column", Some(column.as_str()))));
        let answer = api.upload("/v1/imports", &query, &mut bar.wrap_read(file))?;
        let report = follow(answer, bar)?;
        if self.json {
            output::json(&report)?;
        } else {
            print_report(&report, self.dry_run)?;
        }
        match report.failed {
            0 => Ok(()),
            failed if self.dry_run => bail!("{} would fail", count(failed, "row")),
            failed => bail!(
                "{} failed; mend the file and import it again, which makes no link twice",
                count(failed, "row")
            ),
        }
    }
}

fn known_choice(text: &str) -> Result<String, InvalidChoice> {
    Choices::default().add_column(text).map(|()| text.to_owned())
}

fn known_encoding(name: &str) -> Result<String, &'static str> {
    Encoding::named(name)
        .map(|known| known.to_string())
        .ok_or("write it like utf-8, windows-1250 or shift_jis")
}

/// The file and its size, which a pipe does not have.
fn open(path: &Path) -> anyhow::Result<(Box<dyn Read>, Option<u64>)> {
    let (input, size): (Box<dyn Read>, _) = if path == Path::new("-") {
        (Box::new(io::stdin()), None)
    } else {
        let file = File::open(path)?;
        match file.metadata()? {
            about if about.is_dir() => bail!("it is a directory"),
            about if about.len() > MAX_FILE_BYTES => bail!(Unreadable::TooLarge),
            about => (Box::new(file), about.is_file().then_some(about.len())),
        }
    };
    // A pipe may be slow to start, and the server waits only briefly for an upload to begin.
    let mut input = BufReader::new(input);
    input.fill_buf()?;
    Ok((Box::new(input), size))
}

/// Shows the server's progress until its report comes.
fn follow(answer: impl Read, bar: ProgressBar) -> anyhow::Result<ImportReport> {
    bar.set_message("checking the file");
    let mut is_checked = false;
    for line in BufReader::new(answer).lines() {
        match serde_json::from_str(&line.context(BROKE_OFF)?).context(BROKE_OFF)? {
            ImportLine::Report(report) => return Ok(*report),
            ImportLine::Problem(problem) => {
                bail!("{} ({})", output::printable(&problem.detail), output::printable(&problem.code))
            }
            ImportLine::Progress(ImportProgress { total: None, .. }) => {}
            ImportLine::Progress(ImportProgress { done, total: Some(total) }) => {
                if !std::mem::replace(&mut is_checked, true) {
                    bar.reset();
                    bar.set_style(output::rows_style());
                    bar.set_length(total);
                }
                bar.set_position(done);
            }
        }
    }
    bail!(BROKE_OFF)
}

fn list(kind: &str, shown: &[RowProblem], all: u64) -> io::Result<()> {
    for RowProblem { line, code, detail } in shown {
        output::line(format_args!("{kind}: line {line}: {detail} ({code})"))?;
    }
    match all.saturating_sub(shown.len() as u64) {
        0 => Ok(()),
        more => output::line(format_args!("{kind}: {more} more")),
    }
}

fn print_report(report: &ImportReport, dry_run: bool) -> io::Result<()> {
    list("warning", &report.warnings[..report.warnings.len().min(SHOWN_WARNINGS)], report.warned)?;
    list("failed", &report.problems, report.failed)?;
    if dry_run {
        for column in &report.read_as.columns {
            if let Some(role) = column.role.as_deref().filter(|role| *role != ColumnUse::IGNORED) {
                output::line(format_args!("column: {role}={}", column.name))?;
            }
        }
    }
    for note in &report.notes {
        output::line(format_args!("note: {note}"))?;
    }
    for Placement { from, to, links } in &report.domains {
        let (links, place) = (count(*links, "link"), to.as_deref().unwrap_or("the default domain"));
        match from {
            Some(from) if from != place => {
                output::line(format_args!("{links} from {from}, which has not been added, on {place}"))?
            }
            _ => output::line(format_args!("{links} on {place}"))?,
        }
    }
    let ImportReport { layout, created, unchanged, failed, .. } = report;
    let caveat = if dry_run { " (dry run: nothing was written)" } else { "" };
    output::line(format_args!("{layout}: {created} created, {unchanged} unchanged, {failed} failed{caveat}"))
}
