//! What an import did, or would do. The counts are complete, and every list is bounded.

use linkstone_api_types::{ImportReport, Placement, PreviewedLink, RowProblem, Warning};
use linkstone_domain::{Host, Link, Time};
use linkstone_service_core::{Problem, Result};
use linkstone_transfer::BadRow;

use super::plan::Planned;
use crate::{Commands, evolve_all};

const MAX_LISTED_ROWS: usize = 10_000;
const MAX_PLACEMENTS: usize = 100;
const PREVIEW_LINKS: usize = 20;

pub(super) enum RowOutcome {
    Created,
    /// With the link as it is now, if the importer may see it.
    Unchanged(Option<Box<Link>>),
}

/// A report while it is being written.
#[derive(Default)]
pub(super) struct Tally(pub ImportReport);

impl Tally {
    pub(super) async fn add(
        &mut self,
        commands: &Commands,
        planned: Planned,
        outcome: RowOutcome,
        now: Time,
    ) -> Result<()> {
        self.place(planned.from.as_ref(), planned.link.domain.as_ref());
        if self.0.preview.len() < PREVIEW_LINKS {
            let shown = match &outcome {
                RowOutcome::Unchanged(Some(link)) => commands.core.view((**link).clone(), now).await?,
                _ => commands.core.view_with(evolve_all(None, planned.events(now)?, now)?, 0, None, now),
            };
            self.0.preview.push(PreviewedLink {
                line: planned.line,
                outcome: if matches!(outcome, RowOutcome::Created) { "created" } else { "unchanged" }
                    .to_owned(),
                short_url: shown.short_url,
                destination: shown.destination,
                title: shown.title,
                state: shown.state,
                clicks: shown.clicks,
            });
        }
        match outcome {
            RowOutcome::Created => {
                self.0.created += 1;
                let warnings = commands.core.warnings(&planned.link.properties.rules).into_iter();
                let warnings =
                    warnings.map(|Warning { code, detail }| RowProblem { line: planned.line, code, detail });
                list(&mut self.0.warnings, &mut self.0.warned, warnings);
                list(&mut self.0.warnings, &mut self.0.warned, planned.warnings.into_iter().map(row_problem));
            }
            RowOutcome::Unchanged(_) => self.0.unchanged += 1,
        }
        Ok(())
    }

    pub(super) fn fail(&mut self, problems: Vec<BadRow>) {
        list(&mut self.0.problems, &mut self.0.failed, problems.into_iter().map(row_problem));
    }

    /// The problem that ends an import halfway.
    pub(super) fn stopped(&self, cause: Problem) -> Problem {
        let why = if cause.is_outage() { "a store is not available" } else { &cause.detail };
        let detail = format!(
            "{why}, and the import stopped after {} links; run it again, which makes no link twice",
            self.0.created + self.0.unchanged
        );
        Problem { detail, ..cause }
    }

    fn place(&mut self, from: Option<&Host>, to: Option<&Host>) {
        let (from, to) = (from.map(Host::as_str), to.map(Host::as_str));
        if let Some(known) =
            self.0.domains.iter_mut().find(|known| (known.from.as_deref(), known.to.as_deref()) == (from, to))
        {
            known.links += 1;
        } else if self.0.domains.len() < MAX_PLACEMENTS {
            self.0.domains.push(Placement {
                from: from.map(str::to_owned),
                to: to.map(str::to_owned),
                links: 1,
            });
        }
    }
}

fn list(listed: &mut Vec<RowProblem>, count: &mut u64, rows: impl ExactSizeIterator<Item = RowProblem>) {
    *count += rows.len() as u64;
    let room = MAX_LISTED_ROWS - listed.len();
    listed.extend(rows.take(room));
}

fn row_problem(BadRow { line, code, detail }: BadRow) -> RowProblem {
    RowProblem { line, code: code.to_owned(), detail }
}
