//! A limit on what a file holds beside its links, which costs time to read and counts toward no other limit.

use crate::Unreadable;

/// Enough for a blank line after each of the most rows, or for a spreadsheet's million empty rows of a hundred columns.
const MAX_ITEMS: usize = 2_500_000;
const MAX_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(crate) struct Skipped {
    items: usize,
    bytes: usize,
}

impl Skipped {
    /// Counts a row or a JSON value that is no link.
    pub fn item(&mut self, bytes: usize) -> Result<(), Unreadable> {
        self.items += 1;
        self.bytes(bytes)
    }

    pub fn bytes(&mut self, bytes: usize) -> Result<(), Unreadable> {
        self.bytes += bytes;
        if self.items > MAX_ITEMS {
            Err(Unreadable::past_limit(
                MAX_ITEMS,
                "blank rows or other items that are not links; remove them",
            ))
        } else if self.bytes > MAX_BYTES {
            Err(Unreadable::past_limit(
                MAX_BYTES >> 20,
                "MiB of blank rows or other text beside its links; remove it",
            ))
        } else {
            Ok(())
        }
    }
}
