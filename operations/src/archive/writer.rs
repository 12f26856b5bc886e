use std::io::{self, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use linkstone_domain::Time;
use linkstone_sql::Value;
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use super::{Checksum, FORMAT, HEADER, MAX_LINE_BYTES, Preface, RowPage, TRAILER, heading, in_hexadecimal};
use crate::tables::ArchivedTable;

const COMPRESSION_LEVEL: i32 = 3;
/// A write waits for its segment.
const SEGMENT_COMPRESSION_LEVEL: i32 = 1;

/// Takes every table in order, each followed by its rows.
pub struct ArchiveWriter<W: Write> {
    body: zstd::Encoder<'static, HashingWriter<W>>,
    line: Vec<u8>,
}

struct HashingWriter<W> {
    file: W,
    hash: Sha256,
}

struct JsonCell<'a>(&'a Value);

impl<W: Write> ArchiveWriter<W> {
    pub fn start(file: W, created_at: Time) -> io::Result<Self> {
        Self::start_with(file, created_at, None)
    }

    /// Writes a whole segment.
    pub fn segment(
        file: W,
        created_at: Time,
        header: &impl Serialize,
        pages: &[RowPage],
    ) -> io::Result<Checksum> {
        let mut writer = Self::start_with(file, created_at, Some(serde_json::to_value(header)?))?;
        for page in pages {
            writer.line(&heading(page.table, page.are_deleted))?;
            page.rows.iter().try_for_each(|row| writer.row(row))?;
        }
        writer.finish()
    }

    fn start_with(file: W, created_at: Time, segment: Option<serde_json::Value>) -> io::Result<Self> {
        let level = if segment.is_some() { SEGMENT_COMPRESSION_LEVEL } else { COMPRESSION_LEVEL };
        let mut file = HashingWriter { file, hash: Sha256::new() };
        file.write_all(HEADER)?;
        file.write_all(&FORMAT.to_le_bytes())?;
        let mut writer = Self { body: zstd::Encoder::new(file, level)?, line: Vec::new() };
        writer.line(&Preface { created_at, release: env!("CARGO_PKG_VERSION").to_owned(), segment })?;
        Ok(writer)
    }

    pub fn table(&mut self, table: &ArchivedTable) -> io::Result<()> {
        self.line(&heading(table, false))
    }

    pub fn row(&mut self, row: &[Value]) -> io::Result<()> {
        self.line(&row.iter().map(JsonCell).collect::<Vec<_>>())
    }

    pub fn finish(self) -> io::Result<Checksum> {
        let HashingWriter { mut file, hash } = self.body.finish()?;
        let checksum = hash.finalize();
        file.write_all(TRAILER)?;
        file.write_all(&checksum)?;
        file.flush()?;
        Ok(in_hexadecimal(&checksum))
    }

    pub(super) fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.line.clear();
        serde_json::to_writer(&mut self.line, value)?;
        self.line.push(b'\n');
        // Better no backup than one that turns out unreadable when it is needed.
        if self.line.len() > MAX_LINE_BYTES {
            return Err(io::Error::other(format!("a row is longer than {MAX_LINE_BYTES} bytes")));
        }
        self.body.write_all(&self.line)
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes)?;
        self.hash.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Serialize for JsonCell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Int(number) => number.serialize(serializer),
            Value::Text(text) => text.serialize(serializer),
            Value::Blob(bytes) => {
                bytes.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)).serialize(serializer)
            }
            Value::Uuid(id) => id.serialize(serializer),
        }
    }
}
