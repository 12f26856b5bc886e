use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use linkstone_domain::Time;
use linkstone_sql::Value;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::{
    ArchiveError, Checksum, FORMAT, HEADER, MAX_LINE_BYTES, Preface, RowPage, TRAILER, columns, heading,
    in_hexadecimal, is_archive,
};
use crate::tables::{self, ArchivedTable, ColumnKind};

const BUFFER_BYTES: usize = 128 << 10;
/// A page ends with the row that takes it to either bound.
const PAGE_ROWS: usize = 2048;
const PAGE_BYTES: usize = 4 << 20;

type Result<T, E = ArchiveError> = std::result::Result<T, E>;

/// Its rows may be damaged until [`ArchiveReader::finish`] has verified the checksum.
pub struct ArchiveReader<R: Read> {
    pub created_at: Time,
    /// The header of a segment, or `None` for a whole archive.
    pub segment: Option<Json>,
    body: BufReader<zstd::Decoder<'static, HashingReader<R>>>,
    /// The tables of this archive's format.
    tables: Vec<&'static ArchivedTable>,
    tables_begun: usize,
    /// The table of the last heading, and whether its rows are deleted ones.
    section: Option<(&'static ArchivedTable, bool)>,
    line: Vec<u8>,
    line_number: u64,
}

/// Hashes what is consumed, not what is buffered, so the hash ends exactly where the body does.
struct HashingReader<R> {
    file: BufReader<R>,
    hash: Sha256,
}

impl<R: Read> ArchiveReader<R> {
    pub fn open(file: R) -> Result<Self> {
        let mut file =
            HashingReader { file: BufReader::with_capacity(BUFFER_BYTES, file), hash: Sha256::new() };
        let mut header = Vec::new();
        file.by_ref().take(HEADER.len() as u64 + 4).read_to_end(&mut header)?;
        if !is_archive(&header[..]) {
            return Err(ArchiveError::Foreign);
        }
        let tables = match header[HEADER.len()..].try_into().map(u32::from_le_bytes) {
            Ok(format @ 1..=FORMAT) => tables::in_format(format),
            Ok(other) => return Err(ArchiveError::Format(other)),
            Err(_) => return Err(ArchiveError::Cut),
        };
        let body = BufReader::with_capacity(BUFFER_BYTES, zstd::Decoder::with_buffer(file)?.single_frame());
        let mut reader = Self {
            created_at: Time::UNIX_EPOCH,
            body,
            tables,
            tables_begun: 0,
            segment: None,
            section: None,
            line: Vec::new(),
            line_number: 0,
        };
        let preface = reader.line()?.and_then(|line| serde_json::from_value::<Preface>(line).ok());
        let preface = preface.ok_or_else(|| reader.damaged("is no preface"))?;
        reader.created_at = preface.created_at;
        reader.segment = preface.segment;
        Ok(reader)
    }

    pub fn has(&self, table: &ArchivedTable) -> bool {
        self.tables.contains(&table)
    }

    /// The next rows, or `None` after the last table.
    pub fn page(&mut self) -> Result<Option<RowPage>> {
        loop {
            let section = self.section;
            let mut rows = Vec::new();
            let mut bytes = 0;
            let has_ended = loop {
                match (self.line()?, section) {
                    (None, _) if self.segment.is_some() || self.tables_begun == self.tables.len() => {
                        break true;
                    }
                    (Some(Json::Array(cells)), Some((table, are_deleted))) => {
                        let row = decode(columns(table, are_deleted), cells);
                        rows.push(row.ok_or_else(|| self.damaged("is not a valid row"))?);
                        bytes += self.line.len();
                        if rows.len() >= PAGE_ROWS || bytes >= PAGE_BYTES {
                            break false;
                        }
                    }
                    (line, _) => {
                        let next = line.and_then(|line| self.section_under(&line));
                        self.section =
                            Some(next.ok_or_else(|| self.damaged("is neither a row nor the next table"))?);
                        self.tables_begun += 1;
                        break false;
                    }
                }
            };
            if let Some((table, are_deleted)) = section.filter(|_| !rows.is_empty()) {
                return Ok(Some(RowPage { table, are_deleted, rows }));
            }
            if has_ended {
                return Ok(None);
            }
        }
    }

    /// A whole archive has every table once and in order. A segment has any.
    fn section_under(&self, line: &Json) -> Option<(&'static ArchivedTable, bool)> {
        let (table, are_deleted) = match self.segment {
            None => (*self.tables.get(self.tables_begun)?, false),
            Some(_) => {
                (*self.tables.iter().find(|table| line["table"] == table.name)?, line["deleted"] == true)
            }
        };
        (*line == heading(table, are_deleted)).then_some((table, are_deleted))
    }

    /// Checks the trailer, once the pages have ended.
    pub fn finish(self) -> Result<Checksum> {
        let HashingReader { file, hash } = self.body.into_inner().into_inner();
        let checksum = hash.finalize();
        let (expected, mut trailer) = ([&TRAILER[..], &checksum[..]].concat(), Vec::new());
        file.take(expected.len() as u64 + 1).read_to_end(&mut trailer)?;
        if trailer == expected {
            Ok(in_hexadecimal(&checksum))
        } else if expected.starts_with(&trailer) {
            Err(ArchiveError::Cut)
        } else if trailer.starts_with(&expected) {
            Err(ArchiveError::Damaged("more bytes follow its end".into()))
        } else {
            Err(ArchiveError::Damaged("its checksum does not match".into()))
        }
    }

    fn line(&mut self) -> Result<Option<Json>> {
        self.line.clear();
        self.line_number += 1;
        self.body.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut self.line)?;
        match self.line.last() {
            None => Ok(None),
            Some(b'\n') => {
                serde_json::from_slice(&self.line).map(Some).map_err(|_| self.damaged("is not JSON"))
            }
            Some(_) => Err(self.damaged("has no end")),
        }
    }

    fn damaged(&self, how: &str) -> ArchiveError {
        ArchiveError::Damaged(format!("line {} {how}", self.line_number))
    }
}

fn decode(columns: &[(&str, ColumnKind)], cells: Vec<Json>) -> Option<Vec<Value>> {
    let value = |(cell, (_, kind)): (Json, &(_, ColumnKind))| match (kind, cell) {
        (ColumnKind::OptionalInt, Json::Null) => Some(Value::Int(None)),
        (ColumnKind::OptionalText, Json::Null) => Some(Value::Text(None)),
        (ColumnKind::Int | ColumnKind::OptionalInt, Json::Number(number)) => number.as_i64().map(Value::from),
        (ColumnKind::Text | ColumnKind::OptionalText, Json::String(text)) => Some(text.into()),
        (ColumnKind::Bytes, Json::String(text)) => BASE64_STANDARD.decode(text).ok().map(Value::from),
        (ColumnKind::Id, Json::String(text)) => text.parse::<uuid::Uuid>().ok().map(Value::from),
        _ => None,
    };
    (cells.len() == columns.len()).then(|| cells.into_iter().zip(columns).map(value).collect())?
}

impl From<io::Error> for ArchiveError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::Cut,
            // The complaints of decompression and decryption. The system's have kinds of their own.
            ErrorKind::Other | ErrorKind::InvalidData => Self::Damaged(error.to_string().to_lowercase()),
            _ => Self::Read(error),
        }
    }
}

impl<R: Read> Read for HashingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl<R: Read> BufRead for HashingReader<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.file.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.hash.update(&self.file.buffer()[..count]);
        self.file.consume(count);
    }
}
