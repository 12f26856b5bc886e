//! Tells a file's syntax by its content, finds the list in it, and hands over that list's records.

use std::io::{Cursor, Read, Seek, SeekFrom};

use crate::{
    Choices, Encoding, MAX_FILE_BYTES, Shape, Unreadable,
    columns::{RawRow, Roles},
    delimited, directives,
    items::{ItemReader, RawItem},
    json, lists,
    remarks::Remarks,
    sample::{SAMPLE_ROWS, Sample},
    sql,
    table::HeadedTable,
    text::Text,
    workbook, yaml,
};

/// Items need not all have the same keys. So more of them are looked at than of a table's rows, and more still for a key
/// that a person has named.
const SAMPLED_ITEMS: usize = 2000;

pub(crate) enum Container {
    Delimited { encoding: Encoding, delimiter: Option<u8>, table: HeadedTable },
    Workbook(workbook::Sheet),
    Json { encoding: Encoding, place: json::Place },
    Yaml { encoding: Encoding, as_json: String, place: json::Place },
    Sql { encoding: Encoding, table: String },
    Directives { encoding: Encoding },
}

/// Why a reading of the first items has ended.
enum Stop {
    Enough,
    Failed(Unreadable),
}

impl From<Unreadable> for Stop {
    fn from(cause: Unreadable) -> Self {
        Self::Failed(cause)
    }
}

impl Container {
    /// The shape names the file's lists, if it has several.
    pub fn recognise(file: &mut (impl Read + Seek), choices: &Choices) -> Result<(Self, Shape), Unreadable> {
        if file.seek(SeekFrom::End(0))? > MAX_FILE_BYTES {
            return Err(Unreadable::TooLarge);
        }
        file.rewind()?;
        let mut start = Vec::new();
        file.by_ref().take(512).read_to_end(&mut start)?;
        if start.starts_with(b"PK\x03\x04") {
            return Ok((Self::Workbook(workbook::Sheet::find(file)?), Shape::default()));
        }
        if let Some(kind) = other_kind(&start) {
            return Err(Unreadable::Unsupported(kind));
        }
        let encoding = choices.encoding.map_or_else(|| Encoding::guess(file, &start), Ok)?;
        let wanted = choices.list.as_deref();
        let mut text = Text::new(file, encoding)?;
        let head = text.window()?;
        if head.trim().is_empty() {
            return Err(Unreadable::Empty);
        }
        if json::begins(head) {
            let (place, shape) =
                lists::choose(json::lists(text)?, wanted)?.ok_or(Unreadable::NoLinks("JSON"))?;
            return Ok((Self::Json { encoding, place }, shape));
        }
        if sql::begins(head) {
            let (table, shape) =
                lists::choose(sql::lists(text)?, wanted)?.ok_or(Unreadable::NoLinks("SQL"))?;
            return Ok((Self::Sql { encoding, table }, shape));
        }
        if is_toml(head) {
            return Err(Unreadable::Unsupported("TOML or an INI file, which is best converted to JSON"));
        }
        if yaml::begins(head) {
            let as_json = yaml::to_json(text)?;
            let found = json::lists(Text::new(&mut Cursor::new(&as_json), Encoding::UTF_8)?)?;
            let (place, shape) = lists::choose(found, wanted)?.ok_or(Unreadable::NoLinks("YAML"))?;
            return Ok((Self::Yaml { encoding, as_json, place }, shape));
        }
        if directives::begins(head) {
            return Ok((Self::Directives { encoding }, Shape::default()));
        }
        let (delimiter, table) = delimited::recognise(head)?;
        Ok((Self::Delimited { encoding, delimiter, table }, Shape::default()))
    }

    /// Empty where the syntax itself says what each part of a record is.
    pub fn sample(&self, file: &mut (impl Read + Seek), choices: &Choices) -> Result<Sample, Unreadable> {
        if let Some(table) = self.table() {
            return Ok(table.sample());
        }
        let mut sample = Sample::default();
        let mut rows = 0;
        let ended = self.items(file, &mut Remarks::default(), &mut |found| {
            if let Ok(item) = found {
                sample.add(item.names.iter().zip(&item.cells).map(|(name, cell)| (&**name, &**cell)));
            }
            rows += 1;
            let is_missing =
                |(name, _): &(String, _)| sample.columns.iter().all(|column| column.name != *name);
            if rows < SAMPLED_ITEMS || choices.columns.iter().any(is_missing) {
                Ok(())
            } else {
                Err(Stop::Enough)
            }
        });
        match ended {
            Ok(()) | Err(Stop::Enough) => Ok(sample),
            Err(Stop::Failed(cause)) => Err(cause),
        }
    }

    pub fn take_roles(&mut self, roles: &Roles) {
        if let Self::Delimited { table, .. } | Self::Workbook(workbook::Sheet { table, .. }) = self {
            table.take_roles(roles);
        }
    }

    pub fn walk<E: From<Unreadable>>(
        &self,
        file: &mut (impl Read + Seek),
        roles: &Roles,
        remarks: &mut Remarks,
        mut each: impl FnMut(RawRow) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Delimited { encoding, delimiter, table } => {
                delimited::walk(Text::new(file, *encoding)?, *delimiter, table, remarks, each)
            }
            Self::Workbook(sheet) => sheet.walk(file, remarks, each),
            Self::Directives { encoding } => directives::walk(Text::new(file, *encoding)?, each),
            Self::Json { .. } | Self::Yaml { .. } | Self::Sql { .. } => {
                let mut reader = ItemReader::new(roles);
                self.items(file, remarks, &mut |found| match found {
                    Ok(item) => each(reader.record(&item)),
                    Err(problem) => each(Err(problem)),
                })?;
                remarks.take_unused(reader.remarks);
                Ok(())
            }
        }
    }

    fn items<E: From<Unreadable>>(
        &self,
        file: &mut (impl Read + Seek),
        remarks: &mut Remarks,
        each: &mut dyn FnMut(RawItem) -> Result<(), E>,
    ) -> Result<(), E> {
        match self {
            Self::Json { encoding, place } => json::walk(Text::new(file, *encoding)?, place, remarks, each),
            Self::Yaml { as_json, place, .. } => {
                json::walk(Text::new(&mut Cursor::new(as_json), Encoding::UTF_8)?, place, remarks, each)
            }
            Self::Sql { encoding, table } => sql::walk(Text::new(file, *encoding)?, table, each),
            Self::Delimited { .. } | Self::Workbook(_) | Self::Directives { .. } => Ok(()),
        }
    }

    pub fn notes(&self, remarks: &mut Remarks) -> Vec<String> {
        let mut notes = Vec::new();
        if let Self::Workbook(sheet) = self {
            notes.extend(sheet.note());
        }
        if let Some(table) = self.table() {
            notes.extend(table.notes(remarks));
        }
        notes
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Delimited { .. } | Self::Workbook(_) => "table",
            Self::Json { .. } => "JSON",
            Self::Yaml { .. } => "YAML",
            Self::Sql { .. } => "SQL dump",
            Self::Directives { .. } => "server configuration",
        }
    }

    pub fn table(&self) -> Option<&HeadedTable> {
        match self {
            Self::Delimited { table, .. } | Self::Workbook(workbook::Sheet { table, .. }) => Some(table),
            _ => None,
        }
    }

    pub fn encoding(&self) -> Option<Encoding> {
        match self {
            Self::Delimited { encoding, .. }
            | Self::Json { encoding, .. }
            | Self::Yaml { encoding, .. }
            | Self::Sql { encoding, .. }
            | Self::Directives { encoding } => Some(*encoding),
            Self::Workbook(_) => None,
        }
    }
}

fn other_kind(start: &[u8]) -> Option<&'static str> {
    match start {
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Some("an old (xls) or password-protected workbook"),
        [0x1f, 0x8b, ..] => Some("compressed with gzip"),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32 text"),
        _ if start.starts_with(b"SQLite format 3") => {
            Some("an SQLite database, of which `sqlite3 FILE .dump` makes SQL")
        }
        _ if start.starts_with(b"%PDF-") => Some("a PDF document"),
        _ => None,
    }
}

/// No table has a line that sets a word to a quoted text.
fn is_toml(head: &str) -> bool {
    let is_setting = |line: &str| {
        line.split_once(" = ").is_some_and(|(key, value)| {
            !key.trim().contains([' ', ',', ';', '\t']) && value.starts_with(['"', '\''])
        })
    };
    head.lines().take(SAMPLE_ROWS).any(is_setting)
}
