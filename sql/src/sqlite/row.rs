//! A row that has been copied out of SQLite, so that it can leave the connection's thread.

use std::{ops::Range, sync::Arc};

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use uuid::Uuid;

/// It takes two allocations, however many columns it has. Another thread frees them, and that is slow.
pub struct SqliteRow {
    names: Arc<[String]>,
    cells: Vec<Cell>,
    bytes: Vec<u8>,
}

enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    Text(Range<usize>),
    Blob(Range<usize>),
}

/// What a column can be read as. Unlike the driver's own trait, it can borrow from the row.
pub trait FromCell<'r>: Sized {
    fn from_cell(value: ValueRef<'r>) -> FromSqlResult<Self>;
}

impl SqliteRow {
    /// `scratch` only lends its room, so that the row's own bytes take no more than they need.
    pub(super) fn copy(
        row: &rusqlite::Row,
        names: Arc<[String]>,
        scratch: &mut Vec<u8>,
    ) -> rusqlite::Result<Self> {
        scratch.clear();
        let mut keep = |bytes: &[u8]| {
            scratch.extend_from_slice(bytes);
            scratch.len() - bytes.len()..scratch.len()
        };
        let mut cells = Vec::with_capacity(names.len());
        for index in 0..names.len() {
            cells.push(match row.get_ref(index)? {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(number) => Cell::Integer(number),
                ValueRef::Real(number) => Cell::Real(number),
                ValueRef::Text(bytes) => Cell::Text(keep(bytes)),
                ValueRef::Blob(bytes) => Cell::Blob(keep(bytes)),
            });
        }
        Ok(Self { names, cells, bytes: scratch.clone() })
    }

    pub(crate) fn index_of(&self, name: &str) -> rusqlite::Result<usize> {
        let index = self.names.iter().rposition(|own| own == name);
        index.ok_or_else(|| rusqlite::Error::InvalidColumnName(name.to_owned()))
    }

    pub(crate) fn get<'r, T: FromCell<'r>>(&'r self, index: usize) -> rusqlite::Result<T> {
        let value = match self.cells.get(index).ok_or(rusqlite::Error::InvalidColumnIndex(index))? {
            Cell::Null => ValueRef::Null,
            Cell::Integer(number) => ValueRef::Integer(*number),
            Cell::Real(number) => ValueRef::Real(*number),
            Cell::Text(place) => ValueRef::Text(&self.bytes[place.clone()]),
            Cell::Blob(place) => ValueRef::Blob(&self.bytes[place.clone()]),
        };
        T::from_cell(value).map_err(|cause| {
            let cause = format!("the column {} cannot be read: {cause}", self.names[index]);
            rusqlite::Error::FromSqlConversionFailure(index, value.data_type(), cause.into())
        })
    }
}

impl<'r, T: FromCell<'r>> FromCell<'r> for Option<T> {
    fn from_cell(value: ValueRef<'r>) -> FromSqlResult<Self> {
        match value {
            ValueRef::Null => Ok(None),
            _ => T::from_cell(value).map(Some),
        }
    }
}

impl FromCell<'_> for i64 {
    fn from_cell(value: ValueRef) -> FromSqlResult<Self> {
        value.as_i64()
    }
}

impl FromCell<'_> for bool {
    fn from_cell(value: ValueRef) -> FromSqlResult<Self> {
        Self::column_result(value)
    }
}

impl<'r> FromCell<'r> for &'r str {
    fn from_cell(value: ValueRef<'r>) -> FromSqlResult<Self> {
        value.as_str()
    }
}

impl FromCell<'_> for String {
    fn from_cell(value: ValueRef) -> FromSqlResult<Self> {
        value.as_str().map(str::to_owned)
    }
}

impl<'r> FromCell<'r> for &'r [u8] {
    fn from_cell(value: ValueRef<'r>) -> FromSqlResult<Self> {
        value.as_bytes()
    }
}

impl FromCell<'_> for Vec<u8> {
    fn from_cell(value: ValueRef) -> FromSqlResult<Self> {
        value.as_bytes().map(<[u8]>::to_vec)
    }
}

impl FromCell<'_> for Uuid {
    fn from_cell(value: ValueRef) -> FromSqlResult<Self> {
        Self::from_slice(value.as_bytes()?).map_err(|cause| FromSqlError::Other(cause.into()))
    }
}
