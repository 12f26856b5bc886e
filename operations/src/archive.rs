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

mod reader;
mod writer;

use std::io::{self, Read};

pub use reader::ArchiveReader;
pub use writer::ArchiveWriter;

/// The format that is written. Every earlier one is read too, with the tables that [`crate::tables::in_format`] lists.
const FORMAT: u32 = 3;
/// A skippable frame of 20 bytes, up to the format.
const HEADER: &[u8; 24] = b"\x50\x2a\x4d\x18\x14\0\0\0Linkstone backup";
/// A skippable frame of 32 bytes, up to the checksum.
const TRAILER: &[u8; 8] = b"\x51\x2a\x4d\x18\x20\0\0\0";
/// Well above the longest row, a full batch of clicks with a referrer each.
const MAX_LINE_BYTES: usize = 16 << 20;

pub type Checksum = [u8; 32];

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("the file is not a Linkstone backup")]
    Foreign,
    #[error(
        "the archive has format {0}, and this release reads formats 1 to {FORMAT}; use the release that made it, or a newer one"
    )]
    Format(u32),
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
}

fn heading(table: &crate::tables::ArchivedTable) -> serde_json::Value {
    serde_json::json!({ "table": table.name, "columns": table.column_names() })
}

#[cfg(test)]
mod tests;
