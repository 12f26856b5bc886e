//! Rows of cells, from text or a workbook: where the header is, and which rows below it hold links.

use crate::{
    BadRow, Layout,
    columns::{Columns, Field, RawRow, Roles, YOURLS_COLUMNS},
    export::unguard,
    remarks::Remarks,
    sample::{MAX_COLUMNS, Sample, numbered_name},
    values::{count, is_url, keyword, trim},
};

pub(crate) struct HeadedTable {
    /// Empty if the file has none.
    header: Vec<String>,
    /// One for each column, and no two alike. Empty for a list of URLs.
    names: Vec<String>,
    columns: Columns,
    first_line: u64,
    first_rows: Vec<HeadRow>,
}

/// One of the first rows that are not empty.
#[derive(Clone)]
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

    pub fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }

    fn has_url(&self) -> bool {
        self.urls() > 0
    }

    pub fn urls(&self) -> usize {
        self.filled().filter(|cell| is_url(cell)).count()
    }
}

impl HeadedTable {
    /// The header is the first of the rows that name most columns, which passes over titles and group names.
    pub fn with_header(head: &[HeadRow]) -> Option<Self> {
        let candidates = head.iter().rev().filter(|row| !row.has_url());
        let known = candidates.filter_map(|row| Some((row, Columns::recognise(&row.cells)?.known())));
        // One word above rows of several cells is a title, such as "Links".
        let is_title = |row: &HeadRow| {
            row.cells.len() == 1 && head.iter().any(|below| below.filled().count() > 1 && below.has_url())
        };
        match known.filter(|(row, _)| !is_title(row)).max_by_key(|(row, known)| (*known, row.cells.len())) {
            Some((header, _)) => Some(Self::new(head, &header.cells, header.line + 1)),
            None => Self::of_yourls(head),
        }
    }

    fn of_yourls(head: &[HeadRow]) -> Option<Self> {
        let fits = |row: &HeadRow| {
            let is_timestamp =
                row.cell(3).contains(':') && row.cell(3).starts_with(|c: char| c.is_ascii_digit());
            row.cells.len() == YOURLS_COLUMNS.len() && is_timestamp && count(row.cell(5)).is_some()
        };
        let first_line = head.first().filter(|first| is_url(first.cell(1)) && head.iter().all(fits))?.line;
        Some(Self::new(head, &YOURLS_COLUMNS.map(str::to_owned), first_line))
    }

    /// Rows with a URL and something beside it, under a header of unknown words or under none.
    pub fn of_unknown_columns(head: &[HeadRow]) -> Option<Self> {
        let with_urls = Vec::from_iter(head.iter().filter(|row| row.has_url() && !row.is_comment()));
        if !with_urls.iter().all(|row| row.cells.len() > 1)
            || with_urls.iter().all(|row| row.filled().count() == 1)
        {
            return None;
        }
        // A row that is meant as a link is reported, and never passed over as a header or a title.
        let may_be_link = |row: &HeadRow| {
            row.has_url()
                || row.filled().count() > 1
                    && row.filled().any(|cell| cell.contains('/') || looks_like_address(cell))
        };
        let first = head.iter().position(|row| may_be_link(row) && !row.is_comment())?;
        let above = head[..first].last().filter(|row| row.filled().count() > 1 && !row.is_comment());
        Some(Self::new(head, above.map_or(&[], |row| &row.cells), head[first].line))
    }

    /// A list with nothing beside its URLs.
    pub fn of_urls(head: &[HeadRow]) -> Option<Self> {
        let is_title = |row: &&HeadRow| !row.has_url() && !row.filled().any(|cell| looks_like_address(cell));
        let first = head.iter().find(|row| !is_title(row))?;
        let column = first.cells.iter().position(|cell| !cell.is_empty())?;
        let mut with_urls = head.iter().filter(|row| row.has_url()).peekable();
        let only_urls = with_urls.peek().is_some() && with_urls.all(|row| row.filled().count() == 1);
        only_urls.then(|| Self {
            header: Vec::new(),
            names: Vec::new(),
            columns: Columns::of_urls(column),
            first_line: first.line,
            first_rows: Vec::new(),
        })
    }

    fn new(head: &[HeadRow], header: &[String], first_line: u64) -> Self {
        let mut first_rows = head.to_vec();
        first_rows.retain(|row| row.line >= first_line && row.cells != header && row.filled().count() > 0);
        let width = match header.len() {
            0 => first_rows.iter().find(|row| row.has_url()).map_or(0, |row| row.cells.len()),
            width => width,
        };
        let mut names = Vec::<String>::new();
        for index in 0..width.min(MAX_COLUMNS) {
            let given = header.get(index).filter(|name| !name.is_empty() && !names.contains(name));
            names.push(given.cloned().unwrap_or_else(|| numbered_name(index)));
        }
        let columns = Columns::new(&names, &Roles::default());
        Self { header: header.to_vec(), names, columns, first_line, first_rows }
    }

    pub fn sample(&self) -> Sample {
        let mut sample = Sample::default();
        sample.add(self.names.iter().map(|name| (name.as_str(), "")));
        // Where some rows have URLs, the others are totals, remarks and mistakes.
        let any_has_url = self.first_rows.iter().any(HeadRow::has_url);
        for row in self.first_rows.iter().filter(|row| row.has_url() || !any_has_url) {
            sample.add(self.names.iter().zip(&row.cells).map(|(name, cell)| (name.as_str(), unguard(cell))));
        }
        sample
    }

    pub fn take_roles(&mut self, roles: &Roles) {
        if self.layout() != Layout::UrlList {
            self.columns = Columns::new(&self.names, roles);
        }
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
        let width = self.header.len().max(self.names.len()).max(at + 1);
        if (width..cells.len()).any(|index| !trim(cell(index)).is_empty()) {
            let detail =
                "the row has more cells than the header; put quotes around a cell that holds the separator";
            return Some(Err(BadRow::new(line, "invalid_row", detail)));
        }
        Some(Ok(record))
    }

    pub fn notes(&self, remarks: &mut Remarks) -> Vec<String> {
        // A spreadsheet saves empty columns without a name, which nobody would miss.
        let is_blank = |index: usize| {
            self.names[index] == numbered_name(index)
                && self.first_rows.iter().all(|row| row.cell(index).is_empty())
        };
        let mut unused = self.columns.unused.clone();
        unused.retain(|name| !self.names.iter().position(|other| other == name).is_some_and(is_blank));
        remarks.add_unused(&unused);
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
            notes.push("no column holds aliases, so every link gets a new one".into());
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
        self.names.len()
    }
}

/// Whether somebody meant this as a URL, so that it is reported and not passed over as a title.
fn looks_like_address(cell: &str) -> bool {
    !cell.starts_with('#') && (cell.contains("://") || cell.contains('.') && !cell.contains(' '))
}
