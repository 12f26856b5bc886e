//! Many rows in one statement.

use crate::{Dialect, Query, Value, query::Parameter, sql};

/// SQLite takes this many rows in a statement. Fewer are padded to a power of two, so that a few prepared statements
/// serve every count.
const SQLITE_CHUNK_ROWS: usize = 256;
/// PostgreSQL takes 65,535 parameters at most.
const SHARDED_CHUNK_ROWS: usize = 1024;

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
        match dialect {
            _ if self.is_empty() => Vec::new(),
            Dialect::Postgres => vec![self.for_postgres(text, 0)],
            Dialect::Sqlite => self.for_sqlite(text),
        }
    }

    /// An array for each column, numbered after the `bound` parameters that come before.
    fn for_postgres(self, text: &str, bound: usize) -> Query {
        let mut columns = vec![Vec::new(); self.width];
        self.values
            .into_iter()
            .zip((0..self.width).cycle())
            .for_each(|(value, column)| columns[column].push(value));
        let numbered = |prefix, after| {
            Vec::from_iter((1..=self.width).map(|n| format!("{prefix}{}", after + n))).join(", ")
        };
        let rows =
            format!("SELECT * FROM unnest({}) AS given({})", numbered("$", bound), numbered("column", 0));
        Query {
            parameters: columns.into_iter().map(Parameter::List).collect(),
            ..sql(text.replace("{rows}", &rows))
        }
    }

    /// A parameter for each value. For an upsert from arrays, Citus would open a connection to every shard.
    pub(crate) fn for_sharded_upsert(self, text: &str) -> Vec<Query> {
        let chunk = |values: &[Value]| {
            let row =
                |first: usize| Vec::from_iter((first..first + self.width).map(|n| format!("${n}"))).join(",");
            let rows = Vec::from_iter((1..=values.len()).step_by(self.width).map(row)).join("),(");
            let parameters = values.iter().cloned().map(Parameter::One).collect();
            Query { parameters, ..sql(text.replace("{rows}", &format!("VALUES ({rows})"))).unprepared() }
        };
        self.values.chunks(SHARDED_CHUNK_ROWS * self.width.max(1)).map(chunk).collect()
    }

    fn for_sqlite(self, text: &str) -> Vec<Query> {
        // To undo a failed statement alone, SQLite would copy each page that it changes. A failure ends the transaction.
        let text = text.replacen("INSERT INTO", "INSERT OR FAIL INTO", 1);
        let (total, width, mut values) = (self.len(), self.width, self.values.into_iter());
        let one_row = format!("({})", vec!["?"; width].join(","));
        let chunk = |done: usize| {
            let count = (total - done).min(SQLITE_CHUNK_ROWS);
            let padded = count.next_power_of_two();
            let mut rows = format!("VALUES {}", vec![one_row.as_str(); padded].join(","));
            let mut parameters = Vec::with_capacity(padded * width + 1);
            parameters.extend(values.by_ref().take(count * width).map(Parameter::One));
            if count < SQLITE_CHUNK_ROWS {
                // A bare parameter as the limit would have the statement planned anew for each value.
                rows = format!("SELECT * FROM ({rows}) LIMIT ? + 0");
                parameters.resize(padded * width, Parameter::One(Value::Int(None)));
                parameters.push(Parameter::One(count.into()));
            }
            Query { parameters, ..sql(text.replace("{rows}", &rows)) }
        };
        (0..total).step_by(SQLITE_CHUNK_ROWS).map(chunk).collect()
    }
}

/// Several inserts as one query, unless none has a row.
pub(crate) fn join_for_postgres(mut inserts: Vec<(&str, Rows)>) -> Option<Query> {
    inserts.retain(|(_, rows)| !rows.is_empty());
    if inserts.is_empty() {
        return None;
    }
    let mut parts = Vec::new();
    let mut parameters = Vec::new();
    for (n, (text, rows)) in inserts.into_iter().enumerate() {
        let insert = rows.for_postgres(text, parameters.len());
        parts.push(format!("insert{n} AS ({})", insert.text));
        parameters.extend(insert.parameters);
    }
    Some(Query { parameters, ..sql(format!("WITH {} SELECT 1", parts.join(", "))) })
}

impl<R: IntoIterator<Item = Value>> FromIterator<R> for Rows {
    fn from_iter<I: IntoIterator<Item = R>>(rows: I) -> Self {
        let mut all = Self::default();
        rows.into_iter().for_each(|row| all.push(row));
        all
    }
}
