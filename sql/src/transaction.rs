//! Statements that commit together or not at all.

use crate::{Dialect, Query, Result, Row, Rows, connection::Connection, rows};

/// An open transaction. Dropping it rolls back, and after an error nothing else may be done with it.
pub struct Tx(Connection);

impl Tx {
    /// Also returns the last row that `begin` answers.
    pub(crate) async fn start(mut connection: Connection, begin: &str) -> Result<(Self, Option<Row>)> {
        let row = connection.script(begin).await?;
        connection.in_transaction = true;
        Ok((Self(connection), row))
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
        self.0.script(text).await.map(drop)
    }

    /// Like [`Tx::with_rows`] for each insert and then [`Tx::commit`], in fewer calls. None may rely on another's rows.
    pub async fn commit_with(mut self, inserts: Vec<(&str, Rows)>) -> Result<()> {
        let mut queries = rows::join(inserts, self.dialect());
        if self.dialect() == Dialect::Sqlite && queries.len() == 1 {
            self.0.run(queries.remove(0).and("; COMMIT", [])).await?;
            self.0.in_transaction = false;
            return Ok(());
        }
        for query in queries {
            self.0.run(query).await?;
        }
        self.commit().await
    }

    /// After an error the transaction may have committed or not.
    pub async fn commit(mut self) -> Result<()> {
        self.0.script("COMMIT").await?;
        self.0.in_transaction = false;
        Ok(())
    }
}
