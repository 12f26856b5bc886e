//! xlsx workbooks, a row at a time.

use std::{
    io::{BufReader, Read, Seek},
    ops::ControlFlow,
};

use calamine::{DataRef, Reader, SheetType, Xlsx};

use crate::{
    MAX_ROW_BYTES, MAX_UNPACKED_BYTES, MAX_UNPACKED_TEXT_BYTES, Unreadable,
    columns::Found,
    table::{HEAD_ROWS, HeadRow, Table},
    values::excerpt,
};

/// Cells further right are not read.
const MAX_COLUMNS: usize = 256;

/// The sheet that holds the links.
pub(crate) struct Sheet {
    name: String,
    has_siblings: bool,
    pub table: Table,
}

impl Sheet {
    /// The first sheet with a header, or else the first that lists URLs.
    pub fn find(file: &mut (impl Read + Seek)) -> Result<Self, Unreadable> {
        check_unpacked_size(file, MAX_UNPACKED_BYTES, MAX_UNPACKED_TEXT_BYTES)?;
        let mut workbook = open(file)?;
        let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let names: Vec<_> = sheets.map(|sheet| sheet.name.clone()).collect();
        let has_siblings = names.len() > 1;
        let mut list = None;
        for name in names {
            let mut head = Vec::new();
            rows(&mut workbook, &name, |line, cells| {
                head.extend(HeadRow::new(line, cells));
                if head.len() < HEAD_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            if let Some(table) = Table::with_header(&head) {
                return Ok(Self { name, has_siblings, table });
            }
            list = list.or(Table::of_urls(&head).map(|table| Self { name, has_siblings, table }));
        }
        list.ok_or(Unreadable::NoHeader)
    }

    pub fn walk<E: From<Unreadable>>(
        &self,
        file: &mut (impl Read + Seek),
        mut each: impl FnMut(Found) -> Result<(), E>,
    ) -> Result<(), E> {
        // A cell beyond the header is a remark in the margin: here no separator can have split it off.
        let width = Some(self.table.width()).filter(|&width| width > 0).unwrap_or(MAX_COLUMNS);
        let failure = rows(&mut open(file)?, &self.name, |line, cells| {
            match self.table.record(line, &cells[..width.min(cells.len())]).map(&mut each) {
                Some(Err(error)) => ControlFlow::Break(error),
                _ => ControlFlow::Continue(()),
            }
        })?;
        failure.map_or(Ok(()), Err)
    }

    pub fn note(&self) -> Option<String> {
        self.has_siblings.then(|| format!("only the sheet {} was read", excerpt(&self.name)))
    }
}

fn open<F: Read + Seek>(file: &mut F) -> Result<Xlsx<BufReader<&mut F>>, Unreadable> {
    file.rewind()?;
    Xlsx::new(BufReader::new(file)).map_err(broken)
}

/// Hands over each row that has cells, and returns what `each` broke off with.
fn rows<B>(
    workbook: &mut Xlsx<impl Read + Seek>,
    sheet: &str,
    mut each: impl FnMut(u64, &[String]) -> ControlFlow<B>,
) -> Result<Option<B>, Unreadable> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(broken)?;
    let (mut line, mut cells) = (0, Vec::new());
    while let Some(cell) = reader.next_cell().map_err(broken)? {
        let (row, column) = cell.get_position();
        if u64::from(row) + 1 != line {
            if let ControlFlow::Break(stop) = each(line, &cells) {
                return Ok(Some(stop));
            }
            line = u64::from(row) + 1;
            cells.clear();
        }
        if let column @ ..MAX_COLUMNS = column as usize {
            cells.resize(cells.len().max(column + 1), String::new());
            cells[column] = text(cell.get_value());
            if cells.iter().map(String::len).sum::<usize>() > MAX_ROW_BYTES {
                return Err(Unreadable::RowTooLong(line));
            }
        }
    }
    Ok(each(line, &cells).break_value())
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

/// Unpacks every part without keeping it, since the sizes that an archive declares can be false.
pub(crate) fn check_unpacked_size(
    file: &mut (impl Read + Seek),
    max_bytes: u64,
    max_text_bytes: u64,
) -> Result<(), Unreadable> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(broken)?;
    if archive.decompressed_size().is_some_and(|declared| declared > max_bytes.into()) {
        return Err(Unreadable::WorkbookTooLarge);
    }
    let (mut total, mut in_memory, mut buffer) = (0, 0, vec![0; 64 << 10]);
    for index in 0..archive.len() {
        let name =
            archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().to_ascii_lowercase();
        let is_xml = name.ends_with(".xml") || name.ends_with(".rels");
        let is_sheet = name.contains("worksheets/");
        let mut part = archive.by_index(index).map_err(broken)?;
        let mut since_tag = 0;
        while let length @ 1.. = part.read(&mut buffer).map_err(broken)? {
            total += length as u64;
            if is_xml {
                in_memory += if is_sheet { 0 } else { length as u64 };
                since_tag = if buffer[..length].contains(&b'<') { 0 } else { since_tag + length };
            }
            if total > max_bytes || in_memory > max_text_bytes || since_tag > MAX_ROW_BYTES {
                return Err(Unreadable::WorkbookTooLarge);
            }
        }
    }
    Ok(())
}

fn broken(error: impl ToString) -> Unreadable {
    Unreadable::Workbook(excerpt(&error.to_string()))
}
