//! Rows of cells, from text or a workbook: where the header is, and which rows below it hold links.

use crate::{
    BadRow, Layout,
    columns::{Columns, Field, RawRow},
    export::unguard,
    values::{excerpt, is_url, keyword, trim},
};

/// How many rows that are not empty are searched for the header.
pub(crate) const HEAD_ROWS: usize = 50;
/// Of a workbook, cells further right are not read. In any table, a total is not looked for there.
pub(crate) const MAX_COLUMNS: usize = 256;
const MAX_NOTED_COLUMNS: usize = 10;

pub(crate) struct HeadedTable {
    /// Empty for a list of URLs.
    header: Vec<String>,
    columns: Columns,
    first_line: u64,
}

/// One of the first rows that are not empty.
pub(crate) struct HeadRow {
    line: u64,
    cells: Vec<String>,
}

impl HeadRow {
    pub fn new(line: u64, cells: &[impl AsRef<str>]) -> Option<Self> {
        let cells: Vec<_> = cells.iter().map(|cell| trim(cell.as_ref()).to_owned()).collect();
        cells.iter().any(|cell| !cell.is_empty()).then_some(Self { line, cells })
    }

    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }

    fn has_url(&self) -> bool {
        self.filled().any(|cell| is_url(cell))
    }
}

impl HeadedTable {
    /// The header is the first of the rows that name most columns, which passes over titles and group names.
    pub fn with_header(head: &[HeadRow]) -> Option<Self> {
        let candidates = head.iter().rev().filter(|row| !row.has_url()).filter_map(|row| {
            let columns = Columns::recognise(&row.cells)?;
            Some(Self { header: row.cells.clone(), columns, first_line: row.line + 1 })
        });
        candidates.max_by_key(|table| (table.known_columns(), table.width()))
    }

    /// A list with nothing beside its URLs. Without a header, other cells could be aliases that would get lost.
    pub fn of_urls(head: &[HeadRow]) -> Option<Self> {
        let is_title = |row: &&HeadRow| !row.has_url() && !row.filled().any(|cell| looks_like_address(cell));
        let first = head.iter().find(|row| !is_title(row))?;
        let column = first.cells.iter().position(|cell| !cell.is_empty())?;
        let mut with_urls = head.iter().filter(|row| row.has_url()).peekable();
        let only_urls = with_urls.peek().is_some() && with_urls.all(|row| row.filled().count() == 1);
        only_urls.then(|| Self {
            header: Vec::new(),
            columns: Columns::of_urls(column),
            first_line: first.line,
        })
    }

    /// What a row holds, or `None` for one that is not meant as a link.
    pub fn record<'a>(&self, line: u64, cells: &'a [impl AsRef<str>]) -> Option<RawRow<'a>> {
        let cell = |index: usize| cells.get(index).map_or("", |cell| cell.as_ref());
        let record = self.columns.record(line, |index| unguard(cell(index).trim()));
        // Files that were joined repeat their header, and text from a chat comes in a code fence.
        let at = self.columns.destination();
        let is_header = self.header.get(at).is_some_and(|name| name == trim(cell(at)));
        let is_remark = cell(0).starts_with("```") || self.header.is_empty() && cell(0).starts_with('#');
        let says_total =
            |index| matches!(&*keyword(cell(index)), "total" | "totals" | "sum" | "summe" | "gesamt");
        let is_total = || !cell(at).contains('.') && (0..cells.len().min(MAX_COLUMNS)).any(says_total);
        if line < self.first_line || record.is_empty() || is_header || is_remark || is_total() {
            return None;
        }
        let width = self.header.len().max(at + 1);
        if (width..cells.len()).any(|index| !trim(cell(index)).is_empty()) {
            let detail =
                "the row has more cells than the header; put quotes around a cell that holds the separator";
            return Some(Err(BadRow::new(line, "invalid_row", detail)));
        }
        Some(Ok(record))
    }

    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.layout() == Layout::Shlink && !self.columns.has(Field::Expires) {
            notes.push(
                "Shlink's CSV has no expiry times, so expired links arrive live; the JSON from its API has them".into(),
            );
        }
        if self.layout() == Layout::Other {
            let names = self.header.iter().enumerate();
            let unused = names.filter(|(index, name)| !name.is_empty() && !self.columns.reads(*index));
            let unused: Vec<_> = unused.map(|(_, name)| excerpt(name)).take(MAX_NOTED_COLUMNS).collect();
            if !unused.is_empty() {
                notes.push(format!("these columns are not imported: {}", unused.join(", ")));
            }
            if ![Field::Alias, Field::ShortUrl, Field::CustomUrls].into_iter().any(|f| self.columns.has(f)) {
                notes.push(
                    "no column is named \"Alias\" or \"Short URL\", so every link gets a new alias".into(),
                );
            }
        }
        notes
    }

    pub fn layout(&self) -> Layout {
        self.columns.layout
    }

    pub fn known_columns(&self) -> usize {
        self.columns.known()
    }

    pub fn width(&self) -> usize {
        self.header.len()
    }
}

/// Whether somebody meant this as a URL, so that it is reported and not passed over as a title.
fn looks_like_address(cell: &str) -> bool {
    !cell.starts_with('#') && (cell.contains("://") || cell.contains('.') && !cell.contains(' '))
}
