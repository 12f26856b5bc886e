//! A file to import: what it is, and its rows.

use std::io::{Read, Seek, SeekFrom};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use linkstone_domain::{Scheme, Time};

use crate::{
    Layout, MAX_FILE_BYTES, MAX_ROWS, ParsedRow, Unreadable,
    cells::custom_urls,
    columns::RawRow,
    delimited, json,
    row::RowReader,
    table::HeadedTable,
    text::{self, Text},
    workbook,
};

/// A file that has been read through once and found readable, though single rows may still be bad.
pub struct Source<F> {
    file: F,
    container: Container,
    reader: RowReader,
    layout: Layout,
    rows: u64,
}

enum Container {
    Delimited { encoding: &'static Encoding, delimiter: Option<u8>, table: HeadedTable },
    Json { encoding: &'static Encoding },
    Workbook(workbook::Sheet),
}

impl<F: Read + Seek> Source<F> {
    /// Recognises the file by its content. `now` judges what the file says only in words, such as "expired".
    pub fn open(file: F, now: Time) -> Result<Self, Unreadable> {
        Self::open_up_to(MAX_ROWS, file, now)
    }

    pub(crate) fn open_up_to(max_rows: u64, mut file: F, now: Time) -> Result<Self, Unreadable> {
        let container = Container::recognise(&mut file)?;
        let mut layout = container.table().map(HeadedTable::layout);
        let (mut reader, mut rows, mut further_links) = (RowReader::new(now), 0, 0);
        container.walk(&mut file, |found| {
            if let Ok(record) = found {
                layout.get_or_insert(record.layout);
                reader.survey(&record);
                further_links += custom_urls(&record).len().saturating_sub(1) as u64;
            }
            rows += 1;
            if rows + further_links > max_rows { Err(Unreadable::TooManyRows) } else { Ok(()) }
        })?;
        Ok(Self { file, container, reader, layout: layout.unwrap_or(Layout::Other), rows })
    }

    /// Accepts destinations with these schemes beside `http` and `https`.
    pub fn allow_schemes(&mut self, more_schemes: &[Scheme]) {
        self.reader.more_schemes = more_schemes.to_vec();
    }

    /// Hands over every row in the file's order, until `each` fails. A row with several aliases comes once for each.
    pub fn read<E: From<Unreadable>>(
        &mut self,
        mut each: impl FnMut(ParsedRow) -> Result<(), E>,
    ) -> Result<(), E> {
        self.container.walk(&mut self.file, |found| match found {
            Ok(record) => self.reader.rows(&record, &mut each),
            Err(problem) => each(Err(problem)),
        })
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// How many rows the file has, good or bad.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// What someone should know about the file as a whole before importing it.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        match &self.container {
            Container::Delimited { encoding, .. } | Container::Json { encoding } => {
                if ![UTF_8, UTF_16LE, UTF_16BE].contains(encoding) {
                    notes.push(format!(
                        "the file is not Unicode and was read as {}; if letters look wrong, save it as UTF-8",
                        encoding.name()
                    ));
                }
            }
            Container::Workbook(sheet) => notes.extend(sheet.note()),
        }
        notes.extend(self.container.table().into_iter().flat_map(HeadedTable::notes));
        notes
    }
}

impl Container {
    fn recognise(file: &mut (impl Read + Seek)) -> Result<Self, Unreadable> {
        if file.seek(SeekFrom::End(0))? > MAX_FILE_BYTES {
            return Err(Unreadable::TooLarge);
        }
        file.rewind()?;
        let mut start = Vec::new();
        file.by_ref().take(512).read_to_end(&mut start)?;
        let other = match start[..] {
            [b'P', b'K', 3, 4, ..] => return Ok(Self::Workbook(workbook::Sheet::find(file)?)),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => Some("an old (xls) or password-protected workbook"),
            [0x1f, 0x8b, ..] => Some("compressed with gzip"),
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32 text"),
            _ if start.starts_with(b"SQLite format 3") => Some("an SQLite database"),
            _ if start.starts_with(b"%PDF-") => Some("a PDF document"),
            _ => None,
        };
        if let Some(kind) = other {
            return Err(Unreadable::Unsupported(kind));
        }
        let encoding = text::encoding(file, &start)?;
        let mut text = Text::new(file, encoding)?;
        let head = text.window()?;
        if head.trim().is_empty() {
            Err(Unreadable::Empty)
        } else if json::begins(head) {
            Ok(Self::Json { encoding })
        } else {
            let (delimiter, table) = delimited::recognise(head)?;
            Ok(Self::Delimited { encoding, delimiter, table })
        }
    }

    fn table(&self) -> Option<&HeadedTable> {
        match self {
            Self::Delimited { table, .. } | Self::Workbook(workbook::Sheet { table, .. }) => Some(table),
            Self::Json { .. } => None,
        }
    }

    fn walk<E: From<Unreadable>>(
        &self,
        file: &mut (impl Read + Seek),
        each: impl FnMut(RawRow) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Delimited { encoding, delimiter, table } => {
                delimited::walk(Text::new(file, encoding)?, *delimiter, table, each)
            }
            Self::Json { encoding } => json::walk(Text::new(file, encoding)?, each),
            Self::Workbook(sheet) => sheet.walk(file, each),
        }
    }
}
