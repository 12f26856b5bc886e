//! A bound on the bytes that a statement answers, for tables whose rows can be large.

use crate::Row;

/// [`crate::Query::up_to`] returns no more rows once these text columns have so many bytes in all.
#[derive(Clone, Copy, Debug)]
pub struct ByteLimit {
    pub columns: &'static [&'static str],
    pub bytes: usize,
}

impl ByteLimit {
    /// Whether these rows may be only the first of a statement's.
    pub fn is_reached_by(self, rows: &[Row]) -> bool {
        rows.iter().map(|row| self.bytes_of(row)).sum::<usize>() >= self.bytes
    }

    pub fn bytes_of(self, row: &Row) -> usize {
        self.columns.iter().map(|column| row.text_bytes(column)).sum()
    }
}
