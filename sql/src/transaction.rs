//! Statements that commit together or not at all.

use crate::{Dialect, Error, Query, Result, Row, Rows, connection::Connection, rows, sql};

/// An open transaction. Dropping it rolls back, and stops a statement that only reads. After an error nothing else may be
/// done with it.
pub struct Tx {
    connection: Connection,
    pub(crate) epilogue: Option<Box<Epilogue>>,
}

/// What takes the place of a plain `COMMIT` in a transaction that spans shards.
pub(crate) struct Epilogue {
    /// Answers a row unless there is this `failure`.
    pub commit_and_check: String,
    pub failure: &'static str,
    pub then: Option<String>,
}

impl Tx {
    /// Also returns the last row that `begin` answers.
    pub(crate) async fn start(mut connection: Connection, begin: &str) -> Result<(Self, Option<Row>)> {
        let row = connection.script(begin).await?;
        connection.in_transaction = true;
        Ok((Self { connection, epilogue: None }, row))
    }

    pub fn dialect(&self) -> Dialect {
        self.connection.dialect()
    }

    pub async fn fetch(&mut self, query: Query) -> Result<Vec<Row>> {
        Ok(self.connection.run(query).await?.rows)
    }

    pub async fn fetch_optional(&mut self, query: Query) -> Result<Option<Row>> {
        Ok(self.fetch(query).await?.into_iter().next())
    }

    pub async fn fetch_one(&mut self, query: Query) -> Result<Row> {
        self.fetch_optional(query).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    /// Returns the number of rows changed.
    pub async fn execute(&mut self, query: Query) -> Result<u64> {
        Ok(self.connection.run(query).await?.changed)
    }

    /// Runs `text`, which has `{rows}` and no parameters, over all rows. Returns the rows that it answers, if any.
    pub async fn with_rows(&mut self, text: &str, rows: Rows) -> Result<Vec<Row>> {
        let queries = match self.epilogue.is_some() && text.contains("ON CONFLICT") {
            true => rows.for_sharded_upsert(text),
            false => rows.into_queries(text, self.dialect()),
        };
        Ok(self.connection.run_all(queries).await?.rows)
    }

    /// Runs statements that have no parameters.
    pub async fn script(&mut self, text: &str) -> Result<()> {
        self.connection.script(text).await.map(drop)
    }

    /// Like [`Tx::with_rows`] for each insert and then [`Tx::commit`], in fewer calls. None may rely on another's rows.
    pub async fn commit_with(mut self, inserts: Vec<(&str, Rows)>) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            let inserts =
                inserts.into_iter().flat_map(|(text, rows)| rows.into_queries(text, Dialect::Sqlite));
            self.connection.run_all(inserts.chain([sql("COMMIT")]).collect()).await?;
            self.connection.in_transaction = false;
            return Ok(());
        }
        if let Some(query) = rows::join_for_postgres(inserts) {
            self.connection.run(query).await?;
        }
        self.commit().await
    }

    /// After an error the transaction may have committed or not.
    pub async fn commit(mut self) -> Result<()> {
        let Some(epilogue) = self.epilogue.take() else {
            self.connection.script("COMMIT").await?;
            self.connection.in_transaction = false;
            return Ok(());
        };
        let passed = self.connection.script(&epilogue.commit_and_check).await?;
        self.connection.in_transaction = false;
        passed.ok_or(Error::Shards(epilogue.failure))?;
        if let Some(script) = epilogue.then {
            self.connection.script(&script).await.ok();
        }
        Ok(())
    }

    /// Like [`Tx::script`], and returns the last row that the statements answer.
    pub(crate) async fn last_row(&mut self, text: &str) -> Result<Option<Row>> {
        self.connection.script(text).await
    }
}
