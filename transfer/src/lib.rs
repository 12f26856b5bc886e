//! Reads the files that people bring from other shorteners, and writes Linkstone's own.
//!
//! [`Source::open`] works out what a file is and refuses it if it cannot be read as a whole. [`Source::read`] then
//! yields its rows, as often as needed and in bounded memory. [`Format`] writes exports, which a `Source` reads back.
//!
//! Each container (`delimited`, `workbook`, `json`, `netlify`) only finds named cells. What the names mean is decided in
//! `columns` and `clues`, and what the cells mean in `cells`, `properties`, `guards` and `row`, once for all of them.

mod cells;
mod clues;
mod columns;
mod dates;
mod delimited;
mod error;
mod export;
mod guards;
mod json;
mod netlify;
mod properties;
mod remarks;
mod row;
mod skipped;
mod source;
mod static_files;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod workbook;

pub use columns::Layout;
pub use error::{BadRow, Unreadable};
pub use export::{Exported, FORMULA_STARTS, Format};
pub use row::{Incoming, ParsedRow};
pub use source::Source;
pub use static_files::{StaticFile, StaticServer};
pub use text::Encoding;

pub const MAX_FILE_BYTES: u64 = 512 << 20;
const MAX_ROWS: u64 = 2_000_000;
const MAX_ROW_BYTES: usize = 256 << 10;
/// Short URLs in one row's cell of custom links.
const MAX_ALIASES_PER_ROW: usize = 100;
