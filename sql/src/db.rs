//! A database: single statements, and the start of transactions.

use std::{convert::Infallible, future::pending, path::Path, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;

use crate::{
    Dialect, Durability, Query, Result, Row, Tuning, Tx,
    connection::{Connection, Pooled},
    postgres,
    row::StatementResult,
    sql, sqlite,
};

const LONG_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// A pool of connections to one database. Cheap to clone.
#[derive(Clone)]
pub struct Db {
    pub(crate) pools: Arc<Pools>,
    timeout: Duration,
}

pub(crate) enum Pools {
    Sqlite(sqlite::SqlitePools),
    Postgres(postgres::Pool),
}

impl Db {
    /// Opens a SQLite file, and creates it if it is missing.
    pub async fn sqlite(path: &Path, durability: Durability) -> Result<Self> {
        Self::sqlite_tuned(path, durability, Tuning::USUAL).await
    }

    pub fn sqlite_tuned(path: &Path, durability: Durability, tuning: Tuning) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let pools = sqlite::SqlitePools::open(path, durability, tuning).await?;
            Ok(Self { pools: Arc::new(Pools::Sqlite(pools)), timeout: sqlite::TIMEOUT })
        })
    }

    /// Opens a SQLite file on a full disk. Every write fails, and no other process can use the file until it is closed.
    pub fn sqlite_without_room(path: &Path) -> BoxFuture<'_, Result<Self>> {
        Box::pin(async move {
            let pools = sqlite::SqlitePools::open_without_room(path).await?;
            Ok(Self { pools: Arc::new(Pools::Sqlite(pools)), timeout: sqlite::TIMEOUT })
        })
    }

    /// Prepares a pool; connections are made on demand. `pgbouncer=true` in the URL declares a transaction pooler.
    pub fn postgres(url: &str, pool_size: u32) -> Result<Self> {
        Ok(Self::on_postgres(postgres::Pool::new(url, pool_size, false)?))
    }

    /// Like [`Db::postgres`], but no statement ever runs on a standby.
    pub fn postgres_primary(url: &str, pool_size: u32) -> Result<Self> {
        Ok(Self::on_postgres(postgres::Pool::new(url, pool_size, true)?))
    }

    fn on_postgres(pool: postgres::Pool) -> Self {
        Self { pools: Arc::new(Pools::Postgres(pool)), timeout: postgres::TIMEOUT }
    }

    /// Finds the server to use. It connects outside the pool, which would hide why a connection fails.
    pub fn check_connection(&self) -> BoxFuture<'_, Result<()>> {
        match &*self.pools {
            Pools::Sqlite(_) => Box::pin(async { Ok(()) }),
            Pools::Postgres(pool) => Box::pin(pool.choose_server()),
        }
    }

    /// The same database with a day for each statement, for migrations, index builds and backups.
    pub fn with_long_timeout(&self) -> Self {
        self.with_timeout(LONG_TIMEOUT)
    }

    /// The same database with this limit for each statement. A transaction that writes may rest for half as long.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The same database, for one user at a time on another runtime. A socket belongs to the runtime that opened it,
    /// so on PostgreSQL this has one connection of its own.
    pub fn dedicated(&self) -> Self {
        match &*self.pools {
            Pools::Sqlite(_) => self.clone(),
            Pools::Postgres(pool) => Self { pools: Arc::new(Pools::Postgres(pool.dedicated())), ..*self },
        }
    }

    pub fn dialect(&self) -> Dialect {
        match *self.pools {
            Pools::Sqlite(_) => Dialect::Sqlite,
            Pools::Postgres(_) => Dialect::Postgres,
        }
    }

    /// How many statements can read at the same time.
    pub fn read_connections(&self) -> usize {
        match &*self.pools {
            Pools::Sqlite(_) => sqlite::READERS,
            Pools::Postgres(pool) => pool.size(),
        }
    }

    /// Runs one statement that only reads.
    pub async fn fetch(&self, query: Query) -> Result<Vec<Row>> {
        Ok(self.run(query, false).await?.rows)
    }

    pub async fn fetch_optional(&self, query: Query) -> Result<Option<Row>> {
        Ok(self.fetch(query).await?.into_iter().next())
    }

    pub async fn fetch_one(&self, query: Query) -> Result<Row> {
        self.fetch_optional(query).await?.ok_or(sqlx::Error::RowNotFound.into())
    }

    pub async fn has_table(&self, name: &str) -> Result<bool> {
        let select = self.dialect().pick(
            "SELECT 1 FROM sqlite_schema WHERE name = $1",
            "SELECT 1 FROM pg_tables WHERE tablename = $1 AND schemaname = current_schema()",
        );
        Ok(self.fetch_optional(sql(select).bind(name)).await?.is_some())
    }

    /// Runs one statement that writes, and returns the number of rows changed.
    pub async fn execute(&self, query: Query) -> Result<u64> {
        Ok(self.run(query, true).await?.changed)
    }

    /// Starts a transaction that writes. Each statement sees what was committed before it.
    pub async fn begin(&self) -> Result<Tx> {
        Ok(self.begin_then(None, "").await?.0)
    }

    /// Like [`Db::begin`], but waits until no other transaction has the named lock, and keeps it until the commit is
    /// visible. In SQLite every writing transaction is exclusive already.
    pub async fn begin_locked(&self, name: &'static str) -> Result<Tx> {
        Ok(self.begin_then(Some(name), "").await?.0)
    }

    /// Like [`Db::begin_locked`] and then [`Tx::fetch_one`], in one round trip.
    pub async fn begin_locked_and_fetch(&self, name: &'static str, select: &str) -> Result<(Tx, Row)> {
        let (tx, row) = self.begin_then(Some(name), select).await?;
        Ok((tx, row.ok_or(sqlx::Error::RowNotFound)?))
    }

    /// Starts a transaction that only reads, and sees the database as of its first statement throughout.
    pub async fn snapshot(&self) -> Result<Tx> {
        let begin = self.begin_statement("ISOLATION LEVEL REPEATABLE READ READ ONLY");
        Ok(Tx::start(self.connection(false).await?, &begin).await?.0)
    }

    /// Calls `hint` whenever the channel is notified, and never returns. Hints get lost, and there are none from SQLite
    /// or through a pooler: poll as well.
    pub async fn listen(&self, channel: &str, hint: impl Fn() + Sync) -> Infallible {
        match &*self.pools {
            Pools::Postgres(pool) if !pool.behind_pooler => pool.listen(channel, &hint).await,
            _ => pending().await,
        }
    }

    /// Closes the connections. SQLite then folds its write-ahead log into the file.
    pub fn close(&self) -> BoxFuture<'_, ()> {
        match &*self.pools {
            Pools::Sqlite(pools) => Box::pin(async {
                pools.readers.close().await;
                pools.writer.close().await;
            }),
            Pools::Postgres(pool) => Box::pin(pool.close()),
        }
    }

    async fn begin_then(&self, lock: Option<&str>, statement: &str) -> Result<(Tx, Option<Row>)> {
        let is_long = self.timeout == LONG_TIMEOUT;
        let begin = match self.dialect() {
            Dialect::Sqlite => {
                let scratch = if is_long { sqlite::SCRATCH_IN_FILES } else { sqlite::SCRATCH_IN_MEMORY };
                format!("{scratch}; BEGIN IMMEDIATE; {statement}")
            }
            // The server ends the transaction of a client that is paused or cut off, so that its locks stall no one.
            Dialect::Postgres => format!(
                "{} SET LOCAL idle_in_transaction_session_timeout = {}; {} {} {statement}",
                self.begin_statement("ISOLATION LEVEL READ COMMITTED"),
                self.timeout.as_millis() / 2,
                if is_long { postgres::ALLOW_SCANS } else { "" },
                lock.map(|name| format!("SELECT pg_advisory_xact_lock({});", postgres::lock_key(name)))
                    .unwrap_or_default()
            ),
        };
        Tx::start(self.connection(true).await?, &begin).await
    }

    pub(crate) fn begin_statement(&self, characteristics: &str) -> String {
        match &*self.pools {
            Pools::Sqlite(_) => "BEGIN".to_owned(),
            Pools::Postgres(pool) => pool.begin(characteristics, self.timeout),
        }
    }

    fn run(&self, query: Query, writes: bool) -> BoxFuture<'_, Result<StatementResult>> {
        Box::pin(async move {
            let mut connection = self.connection(writes).await?;
            if connection.keeps_statements {
                return connection.run(query).await;
            }
            // sqlx parses and executes in two round trips. Only a transaction keeps both on one server connection.
            connection.in_transaction = true;
            connection.script(&self.begin_statement("ISOLATION LEVEL READ COMMITTED")).await?;
            let outcome = connection.run(query).await?;
            connection.script("COMMIT").await?;
            connection.in_transaction = false;
            Ok(outcome)
        })
    }

    pub(crate) fn connection(&self, writes: bool) -> BoxFuture<'_, Result<Connection>> {
        Box::pin(async move {
            match &*self.pools {
                Pools::Sqlite(sqlite::SqlitePools { writer, readers, written, .. }) => {
                    if writes {
                        written.notify_one();
                    }
                    let pooled = Pooled::Sqlite(if writes { writer } else { readers }.acquire().await?);
                    Ok(Connection::new(pooled, self.timeout, true))
                }
                Pools::Postgres(pool) => {
                    let pooled = Pooled::Postgres(pool.acquire().await?);
                    let mut connection = Connection::new(pooled, self.timeout, !pool.behind_pooler);
                    connection.kept_in = pool.kept.clone();
                    Ok(connection)
                }
            }
        })
    }
}
