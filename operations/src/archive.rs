//! The archive file: JSON Lines in Zstandard, between a header and a checksum.
//!
//! ```text
//! header    "Linkstone backup", format u32 (little-endian)
//! body      {"created_at": …, "release": …}
//!           for each table: {"table": …, "columns": […]}, then an array for each row, with bytes in Base64
//! trailer   SHA-256 of every byte of the header and of the compressed body
//! ```
//!
//! Header and trailer are frames that Zstandard skips, so `zstdcat` prints the body.
//!
//! A segment of the continuous backup is such a file too. Its first line has a `segment`, it has only the tables that
//! have changed, and a heading with `"deleted": true` is followed by the keys of rows that are gone.

mod reader;
mod writer;

use std::io::{self, Read};

pub use reader::ArchiveReader;
pub use writer::ArchiveWriter;

use crate::tables::{ArchivedTable, ColumnKind};

/// The format that is written. Every earlier one is read too, with the tables that [`crate::tables::in_format`] lists.
const FORMAT: u32 = 4;
/// A skippable frame of 20 bytes, up to the format.
const HEADER: &[u8; 24] = b"\x50\x2a\x4d\x18\x14\0\0\0Linkstone backup";
/// A skippable frame of 32 bytes, up to the checksum.
const TRAILER: &[u8; 8] = b"\x51\x2a\x4d\x18\x20\0\0\0";
/// Well above the longest row, a full batch of clicks with a referrer each.
const MAX_LINE_BYTES: usize = 16 << 20;

/// SHA-256 of all but the trailer, in hexadecimal.
pub type Checksum = String;

/// Some rows of one table.
#[derive(Clone, Debug, PartialEq)]
pub struct RowPage {
    pub table: &'static ArchivedTable,
    /// The rows are gone, and these are their keys.
    pub are_deleted: bool,
    pub rows: Vec<Vec<linkstone_sql::Value>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("the file is not a Linkstone backup")]
    Foreign,
    #[error(
        "the archive has format {0}, and this release reads formats 1 to {FORMAT}; use the release that made it, or a newer one"
    )]
    Format(u32),
    #[error("the file is one segment of a continuous backup; give `restore` that backup's URL")]
    Segment,
    #[error("the archive is encrypted; put its key in LINKSTONE_BACKUP_KEY")]
    NeedsKey,
    #[error("LINKSTONE_BACKUP_KEY is not the key that the archive was encrypted with")]
    WrongKey,
    #[error("the archive is cut short")]
    Cut,
    #[error("the archive is damaged: {0}")]
    Damaged(String),
    #[error("cannot read the archive: {0}")]
    Read(io::Error),
}

/// Whether a file starts as an archive does.
pub fn is_archive(mut file: impl Read) -> bool {
    let mut start = [0; HEADER.len()];
    file.read_exact(&mut start).is_ok() && start == *HEADER
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Preface {
    created_at: linkstone_domain::Time,
    release: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    segment: Option<serde_json::Value>,
}

fn heading(table: &ArchivedTable, are_deleted: bool) -> serde_json::Value {
    let names = Vec::from_iter(columns(table, are_deleted).iter().map(|(name, _)| *name));
    let mut heading = serde_json::json!({ "table": table.name, "columns": names });
    if are_deleted {
        heading["deleted"] = true.into();
    }
    heading
}

fn columns(table: &ArchivedTable, are_deleted: bool) -> &'static [(&'static str, ColumnKind)] {
    if are_deleted { &table.columns[..table.key_columns] } else { table.columns }
}

fn in_hexadecimal(hash: &[u8]) -> Checksum {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests;
