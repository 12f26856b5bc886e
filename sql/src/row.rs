//! What a statement answers.

use chrono::{DateTime, Utc};
use sqlx::{ColumnIndex, Decode, Postgres, Row as _, Type, postgres::PgRow};

use crate::{
    Result,
    sqlite::{FromCell, SqliteRow},
};

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

/// The rows that statements returned, and the number that they changed.
#[derive(Default)]
pub(crate) struct StatementResult {
    pub(crate) rows: Vec<Row>,
    pub(crate) changed: u64,
}

/// A column's name. Its number, counted from 0, suits a statement that has only one column.
pub trait Column: ColumnIndex<PgRow> {
    fn index_in(&self, row: &SqliteRow) -> Result<usize>;
}

impl Column for &str {
    fn index_in(&self, row: &SqliteRow) -> Result<usize> {
        Ok(row.index_of(self)?)
    }
}

impl Column for usize {
    fn index_in(&self, _: &SqliteRow) -> Result<usize> {
        Ok(*self)
    }
}

impl Row {
    /// A column as `i64`, `String`, `&str`, `Vec<u8>`, `&[u8]`, `Uuid`, or an `Option` of one. In PostgreSQL a computed
    /// integer may need `CAST(… AS BIGINT)`.
    pub fn get<'r, T>(&'r self, column: impl Column) -> Result<T>
    where
        T: FromCell<'r> + Decode<'r, Postgres> + Type<Postgres>,
    {
        Ok(match self {
            Self::Sqlite(row) => row.get(column.index_in(row)?)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    /// A position, version or count. NULL, such as the `max` of no rows, is 0.
    pub fn count(&self, column: impl Column) -> Result<u64> {
        let number = self.get::<Option<i64>>(column)?.unwrap_or(0);
        u64::try_from(number).map_err(|_| out_of_range(number))
    }

    pub fn flag(&self, column: impl Column) -> Result<bool> {
        Ok(self.count(column)? != 0)
    }

    /// 0 for NULL. The text is not checked for being UTF-8, which would cost more than all else here.
    pub(crate) fn text_bytes(&self, column: &str) -> usize {
        let bytes = match self {
            Self::Sqlite(row) => row.index_of(column).and_then(|index| row.get(index)).ok(),
            Self::Postgres(row) => row.try_get_unchecked::<Option<&[u8]>, _>(column).ok(),
        };
        bytes.flatten().map_or(0, <[u8]>::len)
    }

    pub fn time(&self, column: impl Column) -> Result<DateTime<Utc>> {
        to_time(self.get(column)?)
    }

    pub fn optional_time(&self, column: impl Column) -> Result<Option<DateTime<Utc>>> {
        self.get::<Option<i64>>(column)?.map(to_time).transpose()
    }
}

fn to_time(unix_ms: i64) -> Result<DateTime<Utc>> {
    DateTime::from_timestamp_millis(unix_ms).ok_or_else(|| out_of_range(unix_ms))
}

fn out_of_range(number: i64) -> crate::Error {
    sqlx::Error::Decode(format!("the stored number {number} is out of range").into()).into()
}
