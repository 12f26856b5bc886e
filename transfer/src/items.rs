//! Records that each name their own cells, as those of JSON, YAML and SQL do.

use std::borrow::Cow;

use crate::{
    BadRow,
    columns::{Columns, Field, RawRow, Roles},
    remarks::Remarks,
};

pub(crate) struct Item<'a> {
    pub line: u64,
    pub names: Vec<Cow<'a, str>>,
    /// One for each name.
    pub cells: Vec<Cow<'a, str>>,
}

/// An item, or why a part of the file is none.
pub(crate) type RawItem<'a> = Result<Item<'a>, BadRow>;

/// Remembers the names of the last item and their roles, which the next one nearly always shares.
pub(crate) struct ItemReader<'r> {
    roles: &'r Roles,
    names: Vec<String>,
    columns: Columns,
    pub remarks: Remarks,
}

impl<'r> ItemReader<'r> {
    pub fn new(roles: &'r Roles) -> Self {
        Self { roles, names: Vec::new(), columns: Columns::new(&[""; 0], roles), remarks: Remarks::default() }
    }

    pub fn record<'a>(&'a mut self, item: &'a Item) -> RawRow<'a> {
        if item.names != self.names {
            self.names = item.names.iter().map(|name| name.to_string()).collect();
            self.columns = Columns::new(&self.names, self.roles);
            if self.columns.has(Field::Destination) {
                self.remarks.add_unused(&self.columns.unused);
            }
        }
        if !self.columns.has(Field::Destination) {
            return Err(BadRow::new(
                item.line,
                "invalid_row",
                "the item has no key such as \"url\" or \"destination\"",
            ));
        }
        Ok(self.columns.record(item.line, |index| item.cells[index].trim()))
    }
}
