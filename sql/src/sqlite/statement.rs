//! Runs statements on a connection's own thread.

use std::{borrow::Cow, sync::Arc};

use rusqlite::{
    Batch, Connection, Result,
    fallible_iterator::FallibleIterator,
    types::{ToSqlOutput, ValueRef},
};

use super::row::SqliteRow;
use crate::{
    ByteLimit, Query, Row, Value,
    query::{Parameter, replace_list},
    row::StatementResult,
};

/// A [`Query`] whose lists have become JSON arrays.
pub(crate) struct Statement {
    text: Cow<'static, str>,
    values: Vec<Value>,
    is_cached: bool,
    byte_limit: Option<ByteLimit>,
}

impl Statement {
    pub fn of(query: Query) -> Self {
        let mut text = query.text;
        let mut values = Vec::with_capacity(query.parameters.len());
        for (n, parameter) in (1..).zip(query.parameters) {
            match parameter {
                Parameter::One(value) => values.push(value),
                Parameter::List(list) => {
                    let is_binary = matches!(list.first(), Some(Value::Blob(_) | Value::Uuid(_)));
                    let element = if is_binary { "unhex(value)" } else { "value" };
                    let subquery = format!("IN (SELECT {element} FROM json_each(${n}))");
                    text = replace_list(&text, n, &subquery);
                    let array: serde_json::Value = list.into_iter().map(to_json).collect();
                    values.push(array.to_string().into());
                }
            }
        }
        Self { text, values, is_cached: query.prepared, byte_limit: query.byte_limit }
    }

    /// Adds its rows and changes to `result`.
    fn run(&self, connection: &Connection, result: &mut StatementResult) -> Result<()> {
        let (mut cached, mut fresh);
        let statement = if self.is_cached {
            cached = connection.prepare_cached(&self.text)?;
            &mut *cached
        } else {
            fresh = connection.prepare(&self.text)?;
            &mut fresh
        };
        self.bind(statement)?;
        read_rows(statement, self.byte_limit, &mut result.rows)?;
        // SQLite reports the changes of the last statement that could make any.
        if !statement.readonly() {
            result.changed += connection.changes();
        }
        Ok(())
    }

    /// SQLite takes `$2` for a name, and gives names their places in the order in which they first appear.
    fn bind(&self, statement: &mut rusqlite::Statement) -> Result<()> {
        let places = statement.parameter_count();
        for place in 1..=places {
            let number = statement.parameter_name(place).and_then(|name| name[1..].parse().ok());
            let index = number.unwrap_or(place).wrapping_sub(1);
            let Some(value) = self.values.get(index) else {
                return Err(rusqlite::Error::InvalidParameterCount(self.values.len(), places));
            };
            statement.raw_bind_parameter(place, ToSqlOutput::Borrowed(to_sqlite(value)))?;
        }
        Ok(())
    }
}

/// Stops at the first that fails.
pub(crate) fn run_all(connection: &Connection, statements: &[Statement]) -> Result<StatementResult> {
    let mut result = StatementResult::default();
    for statement in statements {
        statement.run(connection, &mut result)?;
    }
    Ok(result)
}

/// Runs statements without parameters. Returns the last row that they answer.
pub(crate) fn run_script(connection: &Connection, text: &str) -> Result<Option<Row>> {
    let mut rows = Vec::new();
    let mut statements = Batch::new(connection, text);
    while let Some(mut statement) = statements.next()? {
        read_rows(&mut statement, None, &mut rows)?;
    }
    Ok(rows.pop())
}

fn read_rows(
    statement: &mut rusqlite::Statement,
    byte_limit: Option<ByteLimit>,
    rows: &mut Vec<Row>,
) -> Result<()> {
    let mut answered = statement.raw_query();
    let mut names: Option<Arc<[String]>> = None;
    let mut scratch = Vec::new();
    let mut bytes = 0;
    while let Some(row) = answered.next()? {
        // A change of the schema may change the columns, and the statement learns of that only with its first step.
        let names = names.get_or_insert_with(|| row.as_ref().column_names().map(str::to_owned).collect());
        let row = rows.push_mut(Row::Sqlite(SqliteRow::copy(row, names.clone(), &mut scratch)?));
        if let Some(limit) = byte_limit {
            bytes += limit.bytes_of(row);
            if bytes >= limit.bytes {
                break;
            }
        }
    }
    Ok(())
}

fn to_sqlite(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Int(Some(number)) => ValueRef::Integer(*number),
        Value::Text(Some(text)) => ValueRef::Text(text.as_bytes()),
        Value::Blob(Some(bytes)) => ValueRef::Blob(bytes),
        Value::Uuid(Some(id)) => ValueRef::Blob(id.as_bytes()),
        Value::Int(None) | Value::Text(None) | Value::Blob(None) | Value::Uuid(None) => ValueRef::Null,
    }
}

fn to_json(value: Value) -> serde_json::Value {
    match value {
        Value::Int(number) => number.into(),
        Value::Text(text) => text.into(),
        Value::Blob(bytes) => bytes.map(hex::encode).into(),
        Value::Uuid(id) => id.map(|id| id.simple().to_string()).into(),
    }
}
