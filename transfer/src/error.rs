//! Why a file is refused as a whole, or one of its rows.

use crate::{MAX_DEPTH, MAX_FILE_BYTES, MAX_ROW_BYTES, MAX_ROWS, Question, values::excerpt};

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the file is empty")]
    Empty,
    #[error("the file is larger than {} MiB; split it", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("the file has more than {MAX_ROWS} rows; split it")]
    TooManyRows,
    #[error("the row on line {0} is longer than {max} KiB", max = MAX_ROW_BYTES >> 10)]
    RowTooLong(u64),
    #[error(
        "the workbook unpacks to more than 512 MiB, or to more than 8 MiB plus 100 times its size; save it as CSV"
    )]
    WorkbookTooLarge,
    #[error("the file has more than {limit} {what}")]
    PastLimit { limit: usize, what: &'static str },
    #[error(
        "the file is {0}; import CSV, xlsx, JSON, YAML, an SQL dump, a server's redirects or a list of URLs"
    )]
    Unsupported(&'static str),
    #[error(
        "no column of destinations was found; put a header row above the links that names it \"URL\", and the column of aliases \"Alias\""
    )]
    NoHeader,
    #[error("the {0} holds no list of links; expected records with a URL each, or aliases with their URLs")]
    NoLinks(&'static str),
    #[error("the file is nested more than {MAX_DEPTH} deep on line {0}")]
    TooDeep(u64),
    #[error("the YAML cannot be read on line {line}: {cause}")]
    Yaml { line: u64, cause: String },
    #[error("the SQL is broken on line {line}: {cause}")]
    Sql { line: u64, cause: String },
    #[error("nothing was imported: {}; {}", .0.finding, .0.advice)]
    Unsure(Question),
    #[error("the JSON is broken on line {line}: {cause}")]
    Json { line: u64, cause: String },
    #[error("the file is an archive, but not a readable xlsx workbook ({0}); unpack it, or save it as CSV")]
    Workbook(String),
    #[error("the file could not be read: {0}")]
    Io(#[from] std::io::Error),
}

impl From<Question> for Unreadable {
    fn from(question: Question) -> Self {
        Self::Unsure(question)
    }
}

impl Unreadable {
    /// Whether the file is past a limit, and not wrong in itself.
    pub fn is_too_large(&self) -> bool {
        matches!(
            self,
            Self::TooLarge
                | Self::TooManyRows
                | Self::RowTooLong(_)
                | Self::WorkbookTooLarge
                | Self::PastLimit { .. }
        )
    }

    pub(crate) fn past_limit(limit: usize, what: &'static str) -> Self {
        Self::PastLimit { limit, what }
    }

    pub(crate) fn broken_workbook(cause: impl ToString) -> Self {
        Self::Workbook(excerpt(&cause.to_string()))
    }
}

/// What is wrong with a row. In a workbook, the line is the row's number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRow {
    pub line: u64,
    pub code: &'static str,
    pub detail: String,
}

impl BadRow {
    pub fn new(line: u64, code: &'static str, detail: impl Into<String>) -> Self {
        Self { line, code, detail: detail.into() }
    }
}
