//! Reads the files that people bring from other shorteners, and writes Linkstone's own.
//!
//! [`Source::open`] works out what a file is. It refuses one that cannot be read as a whole, and asks a [`Question`]
//! where it would have to guess. [`Source::read`] then yields the rows, as often as needed and in bounded memory.
//! [`Format`] writes exports, which a `Source` reads back.
//!
//! Reading takes four steps, and only the first knows a file's syntax:
//!
//! 1. `container` tells the syntax, and `delimited`, `workbook`, `json`, `yaml`, `sql` or `directives` gives records.
//! 2. `lists` chooses among the lists that the file has.
//! 3. `roles` says what each column is, from its name (`columns`, `clues`) and its values (`sample`). `doubts` looks at
//!    every row for what speaks against that.
//! 4. `row` makes links of the cells, with `cells`, `properties` and `guards`.

mod cells;
mod clicks;
mod clues;
mod columns;
mod container;
mod dates;
mod delimited;
mod directives;
mod doubts;
mod encoding;
mod error;
mod export;
mod guards;
mod items;
mod json;
mod lists;
mod properties;
mod question;
mod remarks;
mod roles;
mod row;
mod sample;
mod skipped;
mod source;
mod sql;
mod static_files;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod workbook;
mod yaml;

pub use clicks::{ClickFormat, ClickRow, ClickRows, ClickWriter, Unwritable};
use columns::Layout;
pub use encoding::Encoding;
pub use error::{BadRow, Unreadable};
pub use export::{Exported, FORMULA_STARTS, Format};
pub use question::{Choices, ColumnUse, InvalidChoice, Question, Shape, Subject};
pub use row::{Incoming, ParsedRow};
pub use source::Source;
pub use static_files::{StaticFile, StaticServer};

pub const MAX_FILE_BYTES: u64 = 512 << 20;
const MAX_ROWS: u64 = 2_000_000;
const MAX_ROW_BYTES: usize = 256 << 10;
/// Of brackets in JSON, of YAML's indentation, and of blocks in a server's configuration.
const MAX_DEPTH: usize = 32;
/// Short URLs in one row's cell of custom links.
const MAX_ALIASES_PER_ROW: usize = 100;
