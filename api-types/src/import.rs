//! What an import did, or would do.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ProblemBody;

/// How many of a file's rows are done. There is no total while the file is being checked.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct ImportProgress {
    pub done: u64,
    pub total: Option<u64>,
}

/// A line of the answer to an import with `progress`. The last is a report or a problem.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportLine {
    Progress(ImportProgress),
    Report(Box<ImportReport>),
    Problem(ProblemBody),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    /// What the file was recognised as, such as `Shlink` or `URL list`.
    #[schema(example = "Shlink")]
    pub layout: String,
    #[schema(example = 120)]
    pub created: u64,
    /// Links that were there already: with the same destination, or made from the same row before. Nothing about them was changed.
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
    /// The first 20 links: as the file describes them, or as they are if they were there already.
    pub preview: Vec<PreviewedLink>,
    pub read_as: ImportShape,
}

/// How a file was read. The parameter `column` changes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ImportShape {
    /// Empty where the file's syntax leaves no choice.
    pub columns: Vec<ImportedColumn>,
    /// The file's lists or tables, if it has several.
    pub lists: Vec<String>,
    /// The one that was read.
    #[schema(required)]
    pub list: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ImportedColumn {
    #[schema(example = "Short code")]
    pub name: String,
    /// The start of its first value, unless that may be a secret.
    #[schema(required, example = "summer")]
    pub example: Option<String>,
    /// Such as `alias`, `destination` or `ignore`. `null` for a column that is read by its name alone.
    #[schema(required, example = "alias")]
    pub role: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RowProblem {
    /// From 1. In a workbook, the row's number.
    #[schema(example = 17)]
    pub line: u64,
    #[schema(example = "invalid_alias")]
    pub code: String,
    #[schema(example = "alias is empty")]
    pub detail: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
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

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PreviewedLink {
    #[schema(example = 2)]
    pub line: u64,
    /// `created` or `unchanged`.
    #[schema(example = "created")]
    pub outcome: String,
    #[schema(example = "https://s.example/summer")]
    pub short_url: String,
    #[schema(example = "https://example.com/summer-sale")]
    pub destination: String,
    #[schema(required)]
    pub title: Option<String>,
    #[schema(example = "active")]
    pub state: String,
    pub clicks: u64,
}
