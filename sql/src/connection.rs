//! A pooled connection that goes back to its pool only in a known state.

use std::{mem::ManuallyDrop, sync::Arc, time::Duration};

use futures_util::{TryStreamExt, future::BoxFuture};
use sqlx::{AssertSqlSafe, Either, Executor, Postgres, pool::PoolConnection};

use crate::{
    Dialect, Error, Query, Result, Row,
    postgres::Kept,
    row::StatementResult,
    sqlite::{
        Lent,
        statement::{self, Statement},
    },
};

pub(crate) struct Connection {
    /// Only [`Drop`] empties it, so that no other crate compiles the drivers' ways of returning to a pool.
    pooled: ManuallyDrop<Option<Pooled>>,
    timeout: Duration,
    /// False behind a transaction pooler, where the next transaction may get another server connection.
    pub(crate) keeps_statements: bool,
    pub(crate) in_transaction: bool,
    /// Where it goes after use, if not back to its pool.
    pub(crate) kept_in: Option<Arc<Kept>>,
    /// Stays true if a call is cancelled, leaves rows unread, or fails in a way that may have harmed the connection.
    in_call: bool,
}

pub(crate) enum Pooled {
    Sqlite(Lent),
    Postgres(PoolConnection<Postgres>),
}

impl Connection {
    pub(crate) fn new(pooled: Pooled, timeout: Duration, keeps_statements: bool) -> Self {
        let pooled = ManuallyDrop::new(Some(pooled));
        Self { pooled, timeout, keeps_statements, in_transaction: false, kept_in: None, in_call: false }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match *self.pooled {
            Some(Pooled::Postgres(_)) => Dialect::Postgres,
            _ => Dialect::Sqlite,
        }
    }

    pub(crate) fn run(&mut self, query: Query) -> BoxFuture<'_, Result<StatementResult>> {
        self.run_all(vec![query])
    }

    /// Runs statements in turn, until one fails. SQLite's thread gets them all in one call.
    pub(crate) fn run_all(&mut self, queries: Vec<Query>) -> BoxFuture<'_, Result<StatementResult>> {
        Box::pin(async move {
            let mut result = StatementResult::default();
            if self.dialect() == Dialect::Sqlite && !queries.is_empty() {
                return self.run_on_sqlite(queries).await;
            }
            for query in queries {
                self.run_on_postgres(query, &mut result).await?;
            }
            Ok(result)
        })
    }

    async fn run_on_sqlite(&mut self, queries: Vec<Query>) -> Result<StatementResult> {
        let statements = Vec::from_iter(queries.into_iter().map(Statement::of));
        self.call(async move |pooled| {
            let Pooled::Sqlite(lent) = pooled else { return Err(Error::Unreachable) };
            // The statements come back, because memory is freed fastest by the thread that took it.
            let (result, _statements) =
                lent.call(|connection| (statement::run_all(connection, &statements), statements)).await?;
            Ok(result?)
        })
        .await
    }

    /// Adds its rows and changes to `result`.
    async fn run_on_postgres(&mut self, query: Query, result: &mut StatementResult) -> Result<()> {
        let persistent = query.prepared && self.keeps_statements;
        let byte_limit = query.byte_limit;
        // PostgreSQL sends every row whether it is read or not. To be spared the rest, the connection has to be closed.
        let must_read_all = self.in_transaction;
        let leaves_rows_unread = self.call(async move |pooled| {
            let Pooled::Postgres(connection) = pooled else { return Err(Error::Unreachable) };
            let (text, arguments) = query.for_postgres()?;
            let query = sqlx::query_with(AssertSqlSafe(text), arguments).persistent(persistent);
            let mut answers = connection.fetch_many(query);
            let mut bytes = 0;
            while let Some(answer) = answers.try_next().await? {
                match answer {
                    Either::Left(done) => result.changed += done.rows_affected(),
                    Either::Right(row) if byte_limit.is_none_or(|limit| bytes < limit.bytes) => {
                        let row = result.rows.push_mut(Row::Postgres(row));
                        bytes += byte_limit.map_or(0, |limit| limit.bytes_of(row));
                    }
                    Either::Right(_) if must_read_all => {}
                    Either::Right(_) => return Ok(true),
                }
            }
            Ok(false)
        });
        self.in_call = leaves_rows_unread.await?;
        Ok(())
    }

    /// Runs statements without parameters, in one round trip. Returns the last row that they answer.
    pub(crate) fn script(&mut self, text: &str) -> BoxFuture<'_, Result<Option<Row>>> {
        let text = text.to_owned();
        Box::pin(self.call(async move |pooled| match pooled {
            Pooled::Sqlite(lent) => {
                Ok(lent.call(move |connection| statement::run_script(connection, &text)).await??)
            }
            Pooled::Postgres(connection) => {
                Ok(connection.fetch_all(sqlx::raw_sql(AssertSqlSafe(text))).await?.pop().map(Row::Postgres))
            }
        }))
    }

    async fn call<T>(&mut self, work: impl AsyncFnOnce(&mut Pooled) -> Result<T>) -> Result<T> {
        let pooled = self.pooled.as_mut().ok_or(Error::Unreachable)?;
        self.in_call = true;
        let result = tokio::time::timeout(self.timeout, work(pooled))
            .await
            .map_err(|_| Error::TimedOut(self.timeout))?;
        self.in_call = result.as_ref().is_err_and(|error| !error.is_duplicate());
        result
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(pooled) = self.pooled.take() else { return };
        match (self.in_call, self.in_transaction, tokio::runtime::Handle::try_current()) {
            (false, false, _) => {
                if let (Pooled::Postgres(connection), Some(kept)) = (pooled, &self.kept_in) {
                    kept.put(connection);
                }
            }
            (false, true, Ok(runtime)) => {
                let mut abandoned = Self::new(pooled, self.timeout, self.keeps_statements);
                abandoned.in_call = true;
                runtime.spawn(async move { abandoned.script("ROLLBACK").await.is_ok() });
            }
            // The pool would wait for the unfinished call, for ever if the network has gone silent. Closing the
            // connection frees its place, rolls back, and stops a read that nobody waits for.
            _ => match pooled {
                Pooled::Sqlite(lent) => lent.discard(),
                Pooled::Postgres(connection) => drop(connection.detach()),
            },
        }
    }
}
