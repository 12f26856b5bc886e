//! `linkstone link bulk`.

use anyhow::{Context, ensure};
use chrono::{DateTime, Utc};
use linkstone_api_types::{BatchResult, BatchResults, LinkList, ProblemBody, UnconfirmedNode};
use serde::{Deserialize, Serialize};
use serde_json::json;
use ureq::http::Method;
use uuid::Uuid;

use super::{Api, ServerFlags, filters::FilterFlags, find::id_of};
use crate::output;

/// Few enough for a request to end well within its time-out, and for the bar to move.
const LINKS_PER_REQUEST: usize = 200;
/// `--json` has them all.
const SHOWN_FAILURES: usize = 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true)
    .args(["links", "ids", "all", "search", "state", "tag", "domain", "owner", "destination_host", "external_id"]))]
#[command(group = clap::ArgGroup::new("named").multiple(true).args(["links", "ids"])
    .conflicts_with_all(["all", "search", "state", "tag", "owner", "destination_host", "external_id"]))]
pub struct Bulk {
    #[arg(value_parser = ["tag", "disable", "enable", "expire", "erase"])]
    action: String,
    /// Aliases or short URLs, in place of a filter. --domain is then the domain of the aliases
    #[arg(value_name = "LINK")]
    links: Vec<String>,
    /// A link's id; repeat the flag for more
    #[arg(long = "id", value_name = "ID")]
    ids: Vec<Uuid>,
    /// Every link that the token can see
    #[arg(long, conflicts_with_all = ["search", "filters"])]
    all: bool,
    /// Only links with all these words in their alias, title, tags or destination
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    #[command(flatten)]
    filters: FilterFlags,
    /// For `tag`: a tag to add; repeat the flag for more
    #[arg(long, value_name = "TAG")]
    add: Vec<String>,
    /// For `tag`: a tag to remove, in any case; repeat the flag for more
    #[arg(long, value_name = "TAG")]
    remove: Vec<String>,
    /// Why, for the links' history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Count the links, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first; needed without a terminal
    #[arg(long, short)]
    yes: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: ServerFlags,
}

#[derive(Default, Serialize)]
struct Outcome {
    selected: u64,
    done: u64,
    failures: Vec<Failure>,
    /// Only if a redirect node has not confirmed.
    enforced_by: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting_for: Vec<UnconfirmedNode>,
}

#[derive(Serialize)]
struct Failure {
    id: Uuid,
    code: String,
    detail: String,
}

impl Bulk {
    pub fn run(self) -> anyhow::Result<()> {
        let api = self.connection.connect()?;
        // With no link, the server only checks the change and the token.
        if !self.dry_run {
            self.send(&api, &[])?;
        }
        let ids = self.select(&api)?;
        let mut outcome = Outcome { selected: ids.len() as u64, ..Outcome::default() };
        let links = output::count(outcome.selected, "link");
        if self.dry_run || ids.is_empty() {
            return Ok(if self.json {
                output::json(&outcome)
            } else {
                output::line(format_args!("{links} selected"))
            }?);
        }
        self.confirm(&links)?;

        let bar = output::links_progress(outcome.selected);
        for ids in ids.chunks(LINKS_PER_REQUEST) {
            let stopped =
                || format!("stopped after {} of {links}; it is safe to run this again", bar.position());
            for (&id, BatchResult { link, problem, .. }) in
                ids.iter().zip(self.send(&api, ids).with_context(stopped)?)
            {
                outcome.done += u64::from(link.is_some());
                if let Some(enforcement) = link.and_then(|link| link.enforcement)
                    && enforcement.enforced_by > outcome.enforced_by
                {
                    outcome.enforced_by = enforcement.enforced_by;
                    outcome.waiting_for = enforcement.waiting_for;
                }
                outcome.failures.extend(problem.map(|ProblemBody { code, detail, .. }| Failure {
                    id,
                    code,
                    detail,
                }));
            }
            bar.inc(ids.len() as u64);
        }
        drop(bar);
        if self.json { output::json(&outcome) } else { self.print(&outcome) }?;
        ensure!(
            outcome.failures.is_empty(),
            "{} could not be changed",
            output::count(outcome.failures.len() as u64, "link")
        );
        Ok(())
    }

    /// All of them before any is changed, so that what is changed is what was counted.
    fn select(&self, api: &Api) -> anyhow::Result<Vec<Uuid>> {
        let mut ids = self.ids.clone();
        for name in &self.links {
            ids.push(id_of(api, name, self.filters.domain.as_deref())?);
        }
        if !ids.is_empty() {
            ids.sort_unstable();
            ids.dedup();
            return Ok(ids);
        }
        let filters = self.filters.pairs(self.search.as_deref());
        // The server reads an empty filter as none, so an unset shell variable would select every link.
        let is_empty = |(_, value): &(_, Option<&str>)| value.is_some_and(|value| value.trim().is_empty());
        ensure!(!filters.iter().any(is_empty), "a filter is empty\nFor every link, use --all.");
        let (_spinner, mut cursor) = (output::phase("Counting"), None);
        loop {
            let paging = [("limit", Some("1000")), ("cursor", cursor.as_deref())];
            let page: LinkList = api.get("/v1/links", &[&filters[..], &paging].concat())?;
            ids.extend(page.links.iter().map(|link| link.id));
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(ids);
            }
        }
    }

    fn confirm(&self, links: &str) -> anyhow::Result<()> {
        let plan = format!(
            "This will {} {links}{}.",
            self.action,
            if matches!(self.action.as_str(), "expire" | "erase") { ", for good" } else { "" }
        );
        if self.yes {
            output::note(plan);
        } else {
            ensure!(
                output::can_ask(),
                "nothing was changed, since there is no terminal to ask on\n{plan} Add --yes."
            );
            ensure!(output::agrees(format_args!("{plan} Go on?"))?, "nothing was changed");
        }
        Ok(())
    }

    fn send(&self, api: &Api, ids: &[Uuid]) -> anyhow::Result<Vec<BatchResult>> {
        let Self { action, add, remove, reason, .. } = self;
        let body =
            json!({"ids": ids, "action": action, "add_tags": add, "remove_tags": remove, "reason": reason});
        Ok(BatchResults::deserialize(api.send(Method::POST, "/v1/links/bulk", &body, None)?)?.results)
    }

    fn print(&self, outcome: &Outcome) -> std::io::Result<()> {
        let is_tag = self.action == "tag";
        let done = if is_tag { "tagged".to_owned() } else { format!("{}d", self.action) };
        output::line(format_args!("{} {done}", output::count(outcome.done, "link")))?;
        match outcome.enforced_by {
            Some(by) => crate::pending::note(by, &outcome.waiting_for),
            None if !is_tag && outcome.done > 0 => output::note("In force on every redirect node."),
            None => {}
        }
        for Failure { id, detail, .. } in outcome.failures.iter().take(SHOWN_FAILURES) {
            output::note(format_args!("{id}: {detail}"));
        }
        Ok(())
    }
}
