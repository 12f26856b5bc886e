//! A pooled connection that goes back to its pool only in a known state.

use std::{mem::ManuallyDrop, sync::Arc, time::Duration};

use futures_util::{TryStreamExt, future::BoxFuture};
use sqlx::{AssertSqlSafe, Either, Executor, Postgres, Sqlite, pool::PoolConnection};

use crate::{Dialect, Error, Query, Result, Row, postgres::Kept};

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
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

/// The rows that a statement returned, and the number that it changed.
#[derive(Default)]
pub(crate) struct StatementResult {
    pub(crate) rows: Vec<Row>,
    pub(crate) changed: u64,
    /// Whether rows were left unread for their size.
    is_cut: bool,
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
        let persistent = query.prepared && self.keeps_statements;
        let byte_limit = query.byte_limit;
        // PostgreSQL sends every row whether it is read or not. To be spared the rest, the connection has to be closed.
        let is_postgres = self.dialect() == Dialect::Postgres;
        let must_read_all = is_postgres && self.in_transaction;
        macro_rules! gather {
            ($connection:ident, $encoded:expr, $row:path) => {{
                let (text, arguments) = $encoded?;
                let query = sqlx::query_with(AssertSqlSafe(text), arguments).persistent(persistent);
                let mut results = $connection.fetch_many(query);
                let mut outcome = StatementResult::default();
                let mut bytes = 0;
                while let Some(result) = results.try_next().await? {
                    match result {
                        Either::Left(done) => outcome.changed += done.rows_affected(),
                        Either::Right(row) if byte_limit.is_none_or(|limit| bytes < limit.bytes) => {
                            let row = outcome.rows.push_mut($row(row));
                            bytes += byte_limit.map_or(0, |limit| limit.bytes_of(row));
                        }
                        Either::Right(_) if must_read_all => {}
                        Either::Right(_) => {
                            outcome.is_cut = true;
                            break;
                        }
                    }
                }
                Ok(outcome)
            }};
        }
        Box::pin(async move {
            let gather = async move |pooled: &mut Pooled| match pooled {
                Pooled::Sqlite(connection) => gather!(connection, query.for_sqlite(), Row::Sqlite),
                Pooled::Postgres(connection) => gather!(connection, query.for_postgres(), Row::Postgres),
            };
            let outcome = self.call(gather).await?;
            self.in_call = is_postgres && outcome.is_cut;
            Ok(outcome)
        })
    }

    /// Runs statements without parameters, in one round trip. Returns the last row that they answer.
    pub(crate) fn script(&mut self, text: &str) -> BoxFuture<'_, Result<Option<Row>>> {
        let script = sqlx::raw_sql(AssertSqlSafe(text.to_owned()));
        Box::pin(self.call(async move |pooled| match pooled {
            Pooled::Sqlite(connection) => Ok(connection.fetch_all(script).await?.pop().map(Row::Sqlite)),
            Pooled::Postgres(connection) => Ok(connection.fetch_all(script).await?.pop().map(Row::Postgres)),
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
            // connection frees its place, and rolls back.
            _ => match pooled {
                Pooled::Sqlite(connection) => drop(connection.detach()),
                Pooled::Postgres(connection) => drop(connection.detach()),
            },
        }
    }
}
