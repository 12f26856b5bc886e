//! Rows of cells, from text or a workbook: where the header is, and which rows below it hold links.

use crate::{
    BadRow, Layout,
    columns::{Columns, Field, RawRow},
    export::unguard,
    remarks::Remarks,
    values::{count, is_url, keyword, trim},
};

/// How many rows that are not empty are searched for the header.
pub(crate) const HEAD_ROWS: usize = 50;
/// Of a workbook, cells further right are not read. In any table, a total is not looked for there.
pub(crate) const MAX_COLUMNS: usize = 256;
/// A dump of YOURLS's table often has no header.
const YOURLS_COLUMNS: [&str; 6] = ["keyword", "url", "title", "timestamp", "ip", "clicks"];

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

    fn cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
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
            let mut columns = Columns::recognise(&row.cells)?;
            let is_filled =
                |index| head.iter().any(|below| below.line > row.line && !below.cell(index).is_empty());
            let nameless =
                (0..row.cells.len()).filter(|&index| row.cell(index).is_empty() && is_filled(index));
            columns.unused.extend(nameless.map(|index| format!("column {}", index + 1)));
            Some(Self { header: row.cells.clone(), columns, first_line: row.line + 1 })
        });
        candidates
            .max_by_key(|table| (table.known_columns(), table.width()))
            .or_else(|| Self::of_yourls(head))
    }

    fn of_yourls(head: &[HeadRow]) -> Option<Self> {
        let fits = |row: &HeadRow| {
            let is_timestamp =
                row.cell(3).contains(':') && row.cell(3).starts_with(|c: char| c.is_ascii_digit());
            row.cells.len() == YOURLS_COLUMNS.len() && is_timestamp && count(row.cell(5)).is_some()
        };
        let first_line = head.first().filter(|first| is_url(first.cell(1)) && head.iter().all(fits))?.line;
        let header = YOURLS_COLUMNS.map(str::to_owned).to_vec();
        Some(Self { columns: Columns::recognise(&header)?, header, first_line })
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
    pub fn record<'a>(
        &'a self,
        line: u64,
        cells: &'a [impl AsRef<str>],
        remarks: &mut Remarks,
    ) -> Option<RawRow<'a>> {
        let cell = |index: usize| cells.get(index).map_or("", |cell| cell.as_ref());
        // A database's dump spells an empty cell so. An alias could be spelled so too.
        let has_nulls =
            |index| self.layout() != Layout::Linkstone && Some(index) != self.columns.column(Field::Alias);
        let record = self.columns.record(line, |index| match cell(index).trim() {
            "NULL" | "\\N" if has_nulls(index) => "",
            text => unguard(text),
        });
        // Files that were joined repeat their header, and text from a chat comes in a code fence.
        let at = self.columns.destination();
        let is_header = self.header.get(at).is_some_and(|name| name == trim(cell(at)));
        let is_remark = cell(0).starts_with("```") || self.header.is_empty() && cell(0).starts_with('#');
        let says_total =
            |index| matches!(&*keyword(cell(index)), "total" | "totals" | "sum" | "summe" | "gesamt");
        if line < self.first_line || record.is_empty() || is_header || is_remark {
            return None;
        }
        let any_cell = |test: &dyn Fn(usize) -> bool| (0..cells.len().min(MAX_COLUMNS)).any(test);
        if !cell(at).contains('.')
            && any_cell(&says_total)
            && any_cell(&|index| cell(index).contains(char::is_numeric))
        {
            remarks.totals_rows.add(line);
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

    pub fn notes(&self, remarks: &mut Remarks) -> Vec<String> {
        remarks.add_unused(&self.columns.unused);
        let (mut notes, layout) = (Vec::new(), self.layout());
        if let Some(left_out) = layout.left_out_of_csv().filter(|_| !self.columns.has(Field::Expires)) {
            notes.push(format!(
                "{}'s CSV cannot hold {left_out}, so expired links arrive live and protected ones open; \
                 the JSON from its API has more",
                layout.as_str()
            ));
        }
        if self.columns.has(Field::Title) && self.columns.has(Field::Description) {
            notes.push("a description is imported only as the title of a link that has none".into());
        }
        if layout == Layout::Other && !self.columns.has_aliases() {
            notes
                .push("no column is named \"Alias\" or \"Short URL\", so every link gets a new alias".into());
        }
        notes
    }

    pub fn destination_column(&self) -> usize {
        self.columns.destination()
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
