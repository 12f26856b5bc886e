//! A file to import: what it is, and its rows.

use std::io::{Read, Seek, SeekFrom};

use linkstone_domain::{Scheme, Time};

use crate::{
    Layout, MAX_FILE_BYTES, MAX_ROWS, ParsedRow, Unreadable,
    cells::custom_urls,
    columns::RawRow,
    delimited, json, netlify,
    remarks::Remarks,
    row::RowReader,
    table::HeadedTable,
    text::{Encoding, Text},
    workbook,
};

/// A file that has been read through once and found readable, though single rows may still be bad.
pub struct Source<F> {
    file: F,
    container: Container,
    reader: RowReader,
    layout: Layout,
    rows: u64,
    notes: Vec<String>,
}

enum Container {
    Delimited { encoding: Encoding, delimiter: Option<u8>, table: HeadedTable },
    Json { encoding: Encoding },
    Netlify { encoding: Encoding },
    Workbook(workbook::Sheet),
}

impl<F: Read + Seek> Source<F> {
    /// Recognises the file by its content. `now` judges what the file says only in words, such as "expired".
    pub fn open(file: F, encoding: Option<Encoding>, now: Time) -> Result<Self, Unreadable> {
        Self::open_up_to(MAX_ROWS, file, encoding, now)
    }

    pub(crate) fn open_up_to(
        max_rows: u64,
        mut file: F,
        encoding: Option<Encoding>,
        now: Time,
    ) -> Result<Self, Unreadable> {
        let container = Container::recognise(&mut file, encoding)?;
        let guessed = container.encoding().filter(|used| encoding.is_none() && !used.is_unicode());
        let (mut layout, mut remarks) = (container.table().map(HeadedTable::layout), Remarks::default());
        let (mut reader, mut rows, mut further_links) = (RowReader::new(now, guessed), 0, 0);
        container.walk(&mut file, &mut remarks, |found| {
            if let Ok(record) = found {
                layout.get_or_insert(record.layout);
                reader.survey(&record);
                further_links += custom_urls(&record).len().saturating_sub(1) as u64;
            }
            rows += 1;
            if rows + further_links > max_rows { Err(Unreadable::TooManyRows) } else { Ok(()) }
        })?;
        let mut notes = Vec::from_iter(guessed.map(|encoding| {
            format!("the file is not Unicode and was read as {encoding}; if letters look wrong, name another with --encoding")
        }));
        if let Container::Workbook(sheet) = &container {
            notes.extend(sheet.note());
        }
        notes.extend(container.table().into_iter().flat_map(|table| table.notes(&mut remarks)));
        notes.extend(remarks.notes(rows));
        Ok(Self { file, container, reader, layout: layout.unwrap_or(Layout::Other), rows, notes })
    }

    /// Accepts destinations with these schemes beside `http` and `https`.
    pub fn allow_schemes(&mut self, more_schemes: &[Scheme]) {
        self.reader.properties.more_schemes = more_schemes.to_vec();
    }

    /// From now on, reading hashes the file's passwords, which is slow. Until then a link with one accepts none.
    pub fn hash_passwords(&mut self, new_salt: fn() -> [u8; 16]) {
        self.reader.properties.new_salt = Some(new_salt);
    }

    /// Hands over every row in the file's order, until `each` fails. A row with several aliases comes once for each,
    /// with a number that only they share. The line would not do, since rows of JSON may share one.
    pub fn read<E: From<Unreadable>>(
        &mut self,
        mut each: impl FnMut(u64, ParsedRow) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut number = 0;
        self.reader.properties.passwords_read.set(0);
        self.container.walk(&mut self.file, &mut Remarks::default(), |found| {
            number += 1;
            match found {
                Ok(record) => self.reader.rows(&record, |row| each(number, row)),
                Err(problem) => each(number, Err(problem)),
            }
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
        self.notes.clone()
    }
}

impl Container {
    fn recognise(file: &mut (impl Read + Seek), encoding: Option<Encoding>) -> Result<Self, Unreadable> {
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
        let encoding = encoding.map_or_else(|| Encoding::guess(file, &start), Ok)?;
        let mut text = Text::new(file, encoding)?;
        let head = text.window()?;
        if head.trim().is_empty() {
            Err(Unreadable::Empty)
        } else if json::begins(head) {
            Ok(Self::Json { encoding })
        } else if netlify::begins(head) {
            Ok(Self::Netlify { encoding })
        } else {
            let (delimiter, table) = delimited::recognise(head)?;
            Ok(Self::Delimited { encoding, delimiter, table })
        }
    }

    fn table(&self) -> Option<&HeadedTable> {
        match self {
            Self::Delimited { table, .. } | Self::Workbook(workbook::Sheet { table, .. }) => Some(table),
            Self::Json { .. } | Self::Netlify { .. } => None,
        }
    }

    fn encoding(&self) -> Option<Encoding> {
        match self {
            Self::Delimited { encoding, .. } | Self::Json { encoding } | Self::Netlify { encoding } => {
                Some(*encoding)
            }
            Self::Workbook(_) => None,
        }
    }

    fn walk<E: From<Unreadable>>(
        &self,
        file: &mut (impl Read + Seek),
        remarks: &mut Remarks,
        each: impl FnMut(RawRow) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Delimited { encoding, delimiter, table } => {
                delimited::walk(Text::new(file, *encoding)?, *delimiter, table, remarks, each)
            }
            Self::Json { encoding } => json::walk(Text::new(file, *encoding)?, remarks, each),
            Self::Netlify { encoding } => netlify::walk(Text::new(file, *encoding)?, each),
            Self::Workbook(sheet) => sheet.walk(file, remarks, each),
        }
    }
}
