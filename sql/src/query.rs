//! A statement with its parameters, and their encoding for PostgreSQL.

use std::borrow::Cow;

use sqlx::{Arguments, postgres::PgArguments};

use crate::{ByteLimit, Result, Value};

/// Starts a statement. The text is always the program's own: whatever comes from outside is bound.
pub fn sql(text: impl Into<Cow<'static, str>>) -> Query {
    Query { text: text.into(), parameters: Vec::new(), prepared: true, byte_limit: None }
}

#[derive(Clone, Debug)]
pub struct Query {
    pub(crate) text: Cow<'static, str>,
    pub(crate) parameters: Vec<Parameter>,
    pub(crate) prepared: bool,
    pub(crate) byte_limit: Option<ByteLimit>,
}

#[derive(Clone, Debug)]
pub(crate) enum Parameter {
    One(Value),
    /// Values of one type.
    List(Vec<Value>),
}

impl Query {
    /// Binds the next parameter.
    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.parameters.push(Parameter::One(value.into()));
        self
    }

    /// Binds the next parameter to a list of any length. The text must use it as `IN ($n)`.
    pub fn bind_list(mut self, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.parameters.push(Parameter::List(values.into_iter().map(Into::into).collect()));
        self
    }

    /// Appends text, in which each `?` stands for the next of `values`. For statements with optional clauses.
    pub fn and(mut self, clause: &str, values: impl IntoIterator<Item = Value>) -> Self {
        let mut clause = format!(" {clause}");
        for value in values {
            self.parameters.push(Parameter::One(value));
            clause = clause.replacen('?', &format!("${}", self.parameters.len()), 1);
        }
        self.text.to_mut().push_str(&clause);
        self
    }

    /// Puts text without parameters around the statement, to make it a subquery.
    pub fn within(self, before: &str, after: &str) -> Self {
        Self { text: format!("{before}{}{after}", self.text).into(), ..self }
    }

    /// Plans the statement anew each time, for when the best plan depends on the values.
    pub fn unprepared(self) -> Self {
        Self { prepared: false, ..self }
    }

    /// Returns only the first rows, through the one that reaches the limit.
    pub fn up_to(self, limit: ByteLimit) -> Self {
        Self { byte_limit: Some(limit), ..self }
    }

    pub(crate) fn for_postgres(self) -> Result<(Cow<'static, str>, PgArguments)> {
        macro_rules! array {
            ($values:ident, $variant:ident) => {
                $values
                    .into_iter()
                    .map(|v| if let Value::$variant(v) = v { v } else { None })
                    .collect::<Vec<_>>()
            };
        }
        let (mut text, mut arguments) = (self.text, PgArguments::default());
        for (n, parameter) in (1..).zip(self.parameters) {
            match parameter {
                Parameter::One(Value::Int(value)) => arguments.add(value),
                Parameter::One(Value::Text(value)) => arguments.add(value),
                Parameter::One(Value::Blob(value)) => arguments.add(value),
                Parameter::One(Value::Uuid(value)) => arguments.add(value),
                // An empty list has no type to compare with.
                Parameter::List(values) if values.is_empty() => {
                    text = replace_list(&text, n, &format!("IS NULL AND ${n}"));
                    arguments.add(false)
                }
                Parameter::List(values) => {
                    text = replace_list(&text, n, &format!("= ANY(${n})"));
                    match values[0] {
                        Value::Int(_) => arguments.add(array!(values, Int)),
                        Value::Text(_) => arguments.add(array!(values, Text)),
                        Value::Blob(_) => arguments.add(array!(values, Blob)),
                        Value::Uuid(_) => arguments.add(array!(values, Uuid)),
                    }
                }
            }
            .map_err(sqlx::Error::Encode)?;
        }
        Ok((text, arguments))
    }
}

pub(crate) fn replace_list(text: &str, n: usize, with: &str) -> Cow<'static, str> {
    text.replace(&format!("IN (${n})"), with).into()
}
