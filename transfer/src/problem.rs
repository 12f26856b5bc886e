//! Faults that concern one row, and leave the rest of the file readable.

/// What is wrong with a row. In a workbook, the line is the row's number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub line: u64,
    pub code: &'static str,
    pub detail: String,
}

impl Problem {
    pub fn new(line: u64, code: &'static str, detail: impl Into<String>) -> Self {
        Self { line, code, detail: detail.into() }
    }
}
