//! Statements that commit together or not at all.

use crate::{Dialect, Query, Result, Row, Rows, connection::Connection};

/// An open transaction. Dropping it rolls back.
pub struct Tx(Connection);

impl Tx {
    pub(crate) async fn start(mut connection: Connection, begin: &str) -> Result<Self> {
        connection.script(begin).await?;
        connection.in_transaction = true;
        Ok(Self(connection))
    }

    pub fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    pub async fn fetch(&mut self, query: Query) -> Result<Vec<Row>> {
        Ok(self.0.run(query).await?.rows)
    }

    pub async fn fetch_optional(&mut self, query: Query) -> Result<Option<Row>> {
        Ok(self.fetch(query).await?.into_iter().next())
    }

    pub async fn fetch_one(&mut self, query: Query) -> Result<Row> {
        self.fetch_optional(query).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, query: Query) -> Result<u64> {
        Ok(self.0.run(query).await?.changed)
    }

    /// Runs `text`, which has `{rows}` and no parameters, over all rows. Returns the rows that it answers, if any.
    pub async fn with_rows(&mut self, text: &str, rows: Rows) -> Result<Vec<Row>> {
        let mut answered = Vec::new();
        for query in rows.into_queries(text, self.dialect()) {
            answered.append(&mut self.fetch(query).await?);
        }
        Ok(answered)
    }

    /// Runs statements that have no parameters.
    pub async fn script(&mut self, text: &str) -> Result<()> {
        self.0.script(text).await
    }

    /// After an error the transaction may have committed or not.
    pub async fn commit(mut self) -> Result<()> {
        self.0.script("COMMIT").await?;
        self.0.in_transaction = false;
        Ok(())
    }
}
