//! Many rows in one statement.

use crate::{Dialect, Query, Value, query::Parameter};

/// SQLite gets `VALUES` lists of these lengths only, to bound its cache of prepared statements.
const SQLITE_CHUNK_ROWS: [usize; 2] = [256, 32];

/// Rows of equal shape, for a statement with `{rows}` in the place of a `VALUES` list. As a subquery, their columns
/// are named `column1`, `column2`. Sort them by key before an upsert: it is several times faster.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    values: Vec<Value>,
    width: usize,
}

/// One row for [`Rows::push`], from values of any bindable types.
#[macro_export]
macro_rules! row {
    ($($value:expr),+ $(,)?) => { [$($crate::Value::from($value)),+] };
}

impl Rows {
    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) {
        let before = self.values.len();
        self.values.extend(row);
        self.width = self.values.len() - before;
    }

    pub fn len(&self) -> usize {
        self.values.len().checked_div(self.width).unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub(crate) fn into_queries(self, text: &str, dialect: Dialect) -> Vec<Query> {
        let query = |rows: String, parameters| Query {
            text: text.replace("{rows}", &rows).into(),
            parameters,
            prepared: true,
        };
        let (mut left, width) = (self.len(), self.width);
        let mut values = self.values.into_iter();
        let mut queries = Vec::new();
        match dialect {
            Dialect::Postgres if left == 0 => {}
            Dialect::Postgres => {
                let mut columns = vec![Vec::new(); width];
                values.zip((0..width).cycle()).for_each(|(value, column)| columns[column].push(value));
                let numbered =
                    |prefix| (1..=width).map(|n| format!("{prefix}{n}")).collect::<Vec<_>>().join(", ");
                let rows =
                    format!("SELECT * FROM unnest({}) AS given({})", numbered("$"), numbered("column"));
                queries.push(query(rows, columns.into_iter().map(Parameter::List).collect()));
            }
            Dialect::Sqlite => {
                let one_row = format!("({})", vec!["?"; width].join(","));
                while left > 0 {
                    let count = SQLITE_CHUNK_ROWS.into_iter().find(|&size| size <= left).unwrap_or(left);
                    let rows = format!("VALUES {}", vec![one_row.as_str(); count].join(","));
                    queries
                        .push(query(rows, values.by_ref().take(count * width).map(Parameter::One).collect()));
                    left -= count;
                }
            }
        }
        queries
    }
}

impl<R: IntoIterator<Item = Value>> FromIterator<R> for Rows {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut all = Self::default();
        rows.into_iter().for_each(|row| all.push(row));
        all
    }
}
