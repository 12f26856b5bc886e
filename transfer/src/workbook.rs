//! xlsx workbooks, a row at a time.

mod hyperlinks;
mod limits;

use std::{
    collections::HashSet,
    io::{BufReader, Read, Seek},
    ops::ControlFlow,
};

use calamine::{DataRef, Reader, SheetType, Xlsx};
use hyperlinks::Hyperlinks;
use limits::Allowance;

use crate::{
    MAX_ROW_BYTES, Unreadable,
    columns::RawRow,
    remarks::Remarks,
    sample::{MAX_COLUMNS, SAMPLE_ROWS},
    skipped::Skipped,
    table::{HeadRow, HeadedTable},
    values::{excerpt, is_url},
};

/// The sheet that holds the links.
pub(crate) struct Sheet {
    name: String,
    has_siblings: bool,
    /// For the text of its cells. A shared string counts each time that a cell uses it.
    allowance: Allowance,
    pub table: HeadedTable,
}

impl Sheet {
    /// The first sheet with a header, or else the first that has URLs.
    pub fn find(file: &mut (impl Read + Seek)) -> Result<Self, Unreadable> {
        let allowance = limits::check(file)?;
        let mut workbook = open(file)?;
        let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let mut names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
        // A name that is used twice leads to the same sheet.
        let mut seen = HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        let has_siblings = names.len() > 1;
        let (mut list, mut left_for_heads) = (None, allowance);
        for name in names {
            let mut head = Vec::new();
            rows(&mut workbook, &name, MAX_COLUMNS, &mut left_for_heads, |line, cells, _| {
                head.extend(HeadRow::new(line, cells));
                if head.len() < SAMPLE_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            if let Some(table) = HeadedTable::with_header(&head) {
                return Ok(Self { name, has_siblings, allowance, table });
            }
            list = list.or(HeadedTable::of_urls(&head)
                .or_else(|| HeadedTable::of_unknown_columns(&head))
                .map(|table| Self { name, has_siblings, allowance, table }));
        }
        list.ok_or(Unreadable::NoHeader)
    }

    pub fn walk<E: From<Unreadable>>(
        &self,
        file: &mut (impl Read + Seek),
        remarks: &mut Remarks,
        mut each: impl FnMut(RawRow) -> Result<(), E>,
    ) -> Result<(), E> {
        // A cell beyond the header is a remark in the margin: here no separator can have split it off.
        let width = if self.table.width() > 0 { self.table.width() } else { MAX_COLUMNS };
        let (mut allowance, mut skipped) = (self.allowance, Skipped::default());
        let (mut workbook, column) = (open(file)?, self.table.destination_column());
        let hyperlinks = Hyperlinks::in_column(&mut workbook, &self.name, column)?;
        let failure = rows(&mut workbook, &self.name, width, &mut allowance, |line, cells, in_formulas| {
            let in_formula =
                in_formulas.iter().find(|(at, _)| *at == column).map(|(_, target)| target.as_str());
            // The text of a cell may be a label or cut short. Its hyperlink is where a click on it leads.
            if let (Some(shown), Some(target)) = (cells.get_mut(column), in_formula.or(hyperlinks.at(line))) {
                if is_url(shown) && !target.starts_with(shown.trim_end_matches(['.', '…', '/'])) {
                    remarks.hyperlinks.add(line);
                }
                target.clone_into(shown);
            }
            let outcome = match self.table.record(line, cells, remarks) {
                Some(found) => each(found),
                None => skipped.item(0).map_err(E::from),
            };
            outcome.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
        })?;
        failure.map_or(Ok(()), Err)
    }

    pub fn note(&self) -> Option<String> {
        self.has_siblings.then(|| format!("only the sheet {} was read", excerpt(&self.name)))
    }
}

fn open<F: Read + Seek>(file: &mut F) -> Result<Xlsx<BufReader<&mut F>>, Unreadable> {
    file.rewind()?;
    Xlsx::new(BufReader::new(file)).map_err(Unreadable::broken_workbook)
}

/// Hands over each row that has a value in its first `width` columns, with the targets of its `HYPERLINK` formulas by
/// column. Returns what `each` broke off with.
fn rows<B>(
    workbook: &mut Xlsx<impl Read + Seek>,
    sheet: &str,
    width: usize,
    allowance: &mut Allowance,
    mut each: impl FnMut(u64, &mut [String], &[(usize, String)]) -> ControlFlow<B>,
) -> Result<Option<B>, Unreadable> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(Unreadable::broken_workbook)?;
    let (mut line, mut cells, mut row_bytes) = (0, Vec::new(), 0);
    let mut in_formulas = Vec::new();
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(Unreadable::broken_workbook)? {
        let (row, column) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
        if column >= width || matches!(cell.value, DataRef::Empty) {
            continue;
        }
        if row != line {
            if let ControlFlow::Break(stop) = each(line, &mut cells, &in_formulas) {
                return Ok(Some(stop));
            }
            (line, row_bytes) = (row, 0);
            cells.clear();
            in_formulas.clear();
        }
        let (text, new_cells) = (text(&cell.value), (column + 1).saturating_sub(cells.len()));
        allowance.spend((text.len() + new_cells) as u64)?;
        let target = cell.formula.as_ref().and_then(hyperlinks::in_formula);
        row_bytes += text.len() + target.map_or(0, str::len);
        in_formulas.extend(target.map(|target| (column, target.to_owned())));
        if row_bytes > MAX_ROW_BYTES {
            return Err(Unreadable::RowTooLong(line));
        }
        cells.resize(cells.len() + new_cells, String::new());
        cells[column] = text;
    }
    Ok(each(line, &mut cells, &in_formulas).break_value())
}

fn text(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::Error(error) => error.to_string(),
        // Serial numbers from 1900 to 9999.
        DataRef::DateTime(time) if (1.0..2_958_466.0).contains(&time.as_f64()) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}Z")
        }
        DataRef::DateTime(time) => time.as_f64().to_string(),
    }
}
