//! What an import did, or would do. The counts are complete, and every list is bounded.

use linkstone_domain::{Host, Time};
use linkstone_transfer::BadRow;
use serde::Serialize;
use utoipa::ToSchema;

use super::plan::Planned;
use crate::{Problem, Result, Service, commands::evolve_all};

const MAX_LISTED_ROWS: usize = 10_000;
const MAX_PLACEMENTS: usize = 100;
const PREVIEW_LINKS: usize = 20;

#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct ImportReport {
    /// What the file was recognised as, such as `Shlink` or `URL list`.
    #[schema(example = "Shlink")]
    pub layout: &'static str,
    #[schema(example = 120)]
    pub created: u64,
    /// Links that were there already, with the same destination. Nothing about them was changed.
    pub unchanged: u64,
    #[schema(example = 1)]
    pub failed: u64,
    /// The first 10,000 rows that failed.
    pub problems: Vec<RowProblem>,
    /// How many warnings there are.
    pub warned: u64,
    /// The first 10,000 ways in which a created link differs from its row.
    pub warnings: Vec<RowProblem>,
    /// What is worth knowing about the file as a whole.
    pub notes: Vec<String>,
    /// Which links went where, for the first 100 pairs of domains.
    pub domains: Vec<Placement>,
    /// The first 20 links, as the file describes them.
    pub preview: Vec<PreviewedLink>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RowProblem {
    /// From 1. In a workbook, the row's number.
    #[schema(example = 17)]
    pub line: u64,
    #[schema(example = "invalid_alias")]
    pub code: &'static str,
    #[schema(example = "alias is empty")]
    pub detail: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Placement {
    /// The domain in the file. `null` if it names none.
    #[schema(required)]
    pub from: Option<String>,
    /// `null` for the default domain.
    #[schema(required)]
    pub to: Option<String>,
    /// Created and unchanged ones.
    #[schema(example = 120)]
    pub links: u64,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PreviewedLink {
    #[schema(example = 2)]
    pub line: u64,
    /// `created` or `unchanged`.
    #[schema(example = "created")]
    pub outcome: &'static str,
    #[schema(example = "https://s.example/summer")]
    pub short_url: String,
    #[schema(example = "https://example.com/summer-sale")]
    pub destination: String,
    #[schema(required)]
    pub title: Option<String>,
    #[schema(example = "active")]
    pub state: &'static str,
    pub clicks: u64,
}

#[derive(Clone, Copy)]
pub(super) enum RowOutcome {
    Created,
    Unchanged,
}

impl ImportReport {
    pub(super) fn new(layout: &'static str, notes: Vec<String>) -> Self {
        Self { layout, notes, ..Self::default() }
    }

    pub(super) fn add(
        &mut self,
        service: &Service,
        planned: Planned,
        outcome: RowOutcome,
        now: Time,
    ) -> Result<()> {
        self.place(planned.from.as_ref(), planned.link.domain.as_ref());
        if self.preview.len() < PREVIEW_LINKS {
            let link = evolve_all(None, planned.events(now)?, now)?;
            self.preview.push(PreviewedLink {
                line: planned.line,
                outcome: match outcome {
                    RowOutcome::Created => "created",
                    RowOutcome::Unchanged => "unchanged",
                },
                short_url: service.short_url(&link),
                destination: link.destination.to_string(),
                title: link.title.as_ref().map(|title| title.as_str().to_owned()),
                state: link.state(now).as_str(),
                clicks: link.imported_clicks,
            });
        }
        match outcome {
            RowOutcome::Created => {
                self.created += 1;
                let warnings = service.warnings(&planned.link.properties().rules).into_iter();
                let warnings =
                    warnings.map(|warning| BadRow::new(planned.line, warning.code, warning.detail));
                list(&mut self.warnings, &mut self.warned, warnings.collect());
                list(&mut self.warnings, &mut self.warned, planned.warnings);
            }
            RowOutcome::Unchanged => self.unchanged += 1,
        }
        Ok(())
    }

    pub(super) fn fail(&mut self, problems: Vec<BadRow>) {
        list(&mut self.problems, &mut self.failed, problems);
    }

    /// The problem that ends an import halfway.
    pub(super) fn stopped(&self, cause: Problem) -> Problem {
        let why = if cause.is_outage() { "a store is not available" } else { &cause.detail };
        let detail = format!(
            "{why}, and the import stopped after {} links; run it again, which makes no link twice",
            self.created + self.unchanged
        );
        Problem { detail, ..cause }
    }

    fn place(&mut self, from: Option<&Host>, to: Option<&Host>) {
        let (from, to) = (from.map(Host::as_str), to.map(Host::as_str));
        if let Some(known) =
            self.domains.iter_mut().find(|known| (known.from.as_deref(), known.to.as_deref()) == (from, to))
        {
            known.links += 1;
        } else if self.domains.len() < MAX_PLACEMENTS {
            self.domains.push(Placement {
                from: from.map(str::to_owned),
                to: to.map(str::to_owned),
                links: 1,
            });
        }
    }
}

fn list(listed: &mut Vec<RowProblem>, count: &mut u64, rows: Vec<BadRow>) {
    *count += rows.len() as u64;
    let room = MAX_LISTED_ROWS - listed.len();
    listed.extend(rows.into_iter().take(room).map(|BadRow { line, code, detail }| RowProblem {
        line,
        code,
        detail,
    }));
}
