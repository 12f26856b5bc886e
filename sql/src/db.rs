//! Opening a database, and getting at its connections.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use sqlx::{
    ConnectOptions, Connection as _, PgPool, Postgres, SqlitePool,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{
    Error, Query, Result, Row, Tx,
    connection::{Connection, Outcome, Pooled},
    sql,
};

const POSTGRES_TIMEOUT: Duration = Duration::from_secs(5);
/// A pool that has handed out no connection for this long counts as down. Short, so that callers get a quick error.
const POSTGRES_STALLED_AFTER: Duration = Duration::from_secs(1);
/// A connection that has rested this long is tried before use: the server may have restarted.
const POSTGRES_PING_AFTER: Duration = Duration::from_millis(500);
const SQLITE_TIMEOUT: Duration = Duration::from_secs(60);
const SQLITE_READERS: u32 = 4;
const LONG_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// A pool of connections to one database. Cheap to clone.
#[derive(Clone)]
pub struct Db {
    pools: Arc<Pools>,
    timeout: Duration,
}

enum Pools {
    /// One writer, so that transactions of this process queue fairly instead of spinning on SQLite's lock.
    Sqlite {
        path: PathBuf,
        writer: SqlitePool,
        readers: SqlitePool,
    },
    Postgres {
        pool: PgPool,
        behind_pooler: bool,
        handed_out: AtomicU64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

/// What a power cut may do to a SQLite file. Neither choice lets it be corrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Nothing: each commit is synced.
    Full,
    /// Undo the last commits. For data that is derived.
    Relaxed,
}

/// An exclusive lock across processes, released when dropped or when its process dies.
pub struct Hold {
    _file: Option<File>,
    transaction: Option<Tx>,
}

impl Db {
    /// Opens a SQLite file, and creates it if it is missing.
    pub async fn sqlite(path: &Path, durability: Durability) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(if durability == Durability::Full {
                SqliteSynchronous::Full
            } else {
                SqliteSynchronous::Normal
            })
            .busy_timeout(SQLITE_TIMEOUT)
            .statement_cache_capacity(200)
            .row_buffer_size(4096)
            .disable_statement_logging();
        let writing = options
            .clone()
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .pragma("cache_size", "-8192")
            .pragma("wal_autocheckpoint", "8000")
            .pragma("journal_size_limit", "67108864");
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(SQLITE_TIMEOUT)
                .test_before_acquire(false)
        };
        let writer = pool(1).idle_timeout(None).max_lifetime(None).connect_with(writing).await?;
        let readers = pool(SQLITE_READERS).connect_lazy_with(options.pragma("query_only", "true"));
        Ok(Self {
            pools: Arc::new(Pools::Sqlite { path: path.to_owned(), writer, readers }),
            timeout: SQLITE_TIMEOUT,
        })
    }

    /// Prepares a pool; connections are made on demand. `pgbouncer=true` in the URL declares a transaction pooler.
    pub fn postgres(url: &str, pool_size: u32) -> Result<Self> {
        let mut url = url::Url::parse(url).map_err(|cause| Error::Url(cause.to_string()))?;
        if !matches!(url.scheme(), "postgres" | "postgresql") {
            return Err(Error::Url("it must start with postgres://".into()));
        }
        let (pooler, rest): (Vec<_>, Vec<_>) =
            url.query_pairs().into_owned().partition(|(key, _)| key == "pgbouncer");
        url.query_pairs_mut().clear().extend_pairs(rest);
        let options = PgConnectOptions::from_url(&url).map_err(|cause| Error::Url(cause.to_string()))?;
        let name = options.get_application_name().unwrap_or("linkstone").to_owned();
        let pool = PgPoolOptions::new()
            .max_connections(pool_size)
            .acquire_timeout(POSTGRES_TIMEOUT)
            .test_before_acquire(false)
            .before_acquire(|connection, age| {
                Box::pin(
                    async move { Ok(age.idle_for < POSTGRES_PING_AFTER || connection.ping().await.is_ok()) },
                )
            })
            .connect_lazy_with(
                options.application_name(&name).extra_float_digits(None).disable_statement_logging(),
            );
        let behind_pooler = pooler.iter().any(|(_, value)| value == "true");
        let pools = Pools::Postgres { pool, behind_pooler, handed_out: AtomicU64::new(0) };
        Ok(Self { pools: Arc::new(pools), timeout: POSTGRES_TIMEOUT })
    }

    /// Connects once outside the pool, which would hide why a connection fails.
    pub async fn check_connection(&self) -> Result<()> {
        if let Pools::Postgres { pool, .. } = &*self.pools {
            let connect =
                tokio::time::timeout(POSTGRES_TIMEOUT, async { pool.connect_options().connect().await })
                    .await;
            connect.map_err(|_| Error::TimedOut(POSTGRES_TIMEOUT))??.close().await?;
        }
        Ok(())
    }

    /// The same database with a day for each statement, for migrations, index builds and backups.
    pub fn patient(&self) -> Self {
        Self { timeout: LONG_TIMEOUT, ..self.clone() }
    }

    pub fn dialect(&self) -> Dialect {
        match *self.pools {
            Pools::Sqlite { .. } => Dialect::Sqlite,
            Pools::Postgres { .. } => Dialect::Postgres,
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

    /// Runs one statement that writes, and returns the number of rows changed.
    pub async fn execute(&self, query: Query) -> Result<u64> {
        Ok(self.run(query, true).await?.changed)
    }

    /// Starts a transaction that writes. Each statement sees what was committed before it.
    pub async fn begin(&self) -> Result<Tx> {
        self.begin_then("").await
    }

    /// Like [`Db::begin`], but waits until no other transaction has the named lock, and keeps it until the commit is
    /// visible. In SQLite every writing transaction is exclusive already.
    pub async fn begin_locked(&self, name: &'static str) -> Result<Tx> {
        self.begin_then(&format!("SELECT pg_advisory_xact_lock({})", lock_key(name))).await
    }

    /// Starts a transaction that only reads, and sees the database as of its first statement throughout.
    pub async fn snapshot(&self) -> Result<Tx> {
        let begin = self.dialect().pick("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        Tx::start(self.connection(false).await?, begin).await
    }

    /// Takes the named lock for as long as the result lives, or returns `None` if it is taken.
    pub async fn try_hold(&self, name: &'static str) -> Result<Option<Hold>> {
        if let Pools::Sqlite { path, .. } = &*self.pools {
            let path = path.with_file_name(format!("{name}.lock"));
            let file = File::create(&path).map_err(|cause| Error::LockFile(path.clone(), cause))?;
            return match file.try_lock() {
                Ok(()) => Ok(Some(Hold { _file: Some(file), transaction: None })),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(cause)) => Err(Error::LockFile(path, cause)),
            };
        }
        // A transaction's lock, not a session's, so that it works through a pooler.
        let mut tx = self.patient().begin().await?;
        let lock = sql(format!("SELECT pg_try_advisory_xact_lock({})", lock_key(name)));
        let taken: bool = tx.fetch_one(lock).await?.get(0)?;
        Ok(taken.then_some(Hold { _file: None, transaction: Some(tx) }))
    }

    /// Calls `hint` whenever the channel is notified, and never returns. Hints get lost, and there are none from SQLite
    /// or through a pooler: poll as well.
    pub async fn listen(&self, channel: &str, hint: impl Fn()) -> std::convert::Infallible {
        let Pools::Postgres { pool, behind_pooler: false, .. } = &*self.pools else {
            return std::future::pending().await;
        };
        let own =
            PgPoolOptions::new().max_connections(1).connect_lazy_with((*pool.connect_options()).clone());
        loop {
            if let Ok(mut listener) = PgListener::connect_with(&own).await
                && listener.listen(channel).await.is_ok()
            {
                while listener.recv().await.is_ok() {
                    hint();
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Puts every commit so far beyond the reach of a power cut, whatever the [`Durability`]. Needs readers to pause.
    pub async fn sync(&self) -> Result<()> {
        if self.dialect() == Dialect::Sqlite {
            self.execute(sql("PRAGMA wal_checkpoint(FULL)")).await?;
        }
        Ok(())
    }

    /// Closes the connections. SQLite then folds its write-ahead log into the file.
    pub async fn close(&self) {
        match &*self.pools {
            Pools::Sqlite { writer, readers, .. } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres { pool, .. } => pool.close().await,
        }
    }

    async fn begin_then(&self, postgres_statement: &str) -> Result<Tx> {
        let begin = match self.dialect() {
            Dialect::Sqlite => "BEGIN IMMEDIATE".to_owned(),
            // The server ends the transaction of a client that is paused or cut off, so that its locks stall no one.
            Dialect::Postgres => format!(
                "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = {}; {postgres_statement}",
                self.timeout.as_millis() / 2
            ),
        };
        Tx::start(self.connection(true).await?, &begin).await
    }

    async fn run(&self, query: Query, writes: bool) -> Result<Outcome> {
        let mut connection = self.connection(writes).await?;
        if connection.keeps_statements {
            return connection.run(query).await;
        }
        // sqlx parses and executes in two round trips. Only a transaction keeps both on one server connection.
        connection.in_transaction = true;
        connection.script("BEGIN").await?;
        let outcome = connection.run(query).await?;
        connection.script("COMMIT").await?;
        connection.in_transaction = false;
        Ok(outcome)
    }

    async fn connection(&self, writes: bool) -> Result<Connection> {
        let (pooled, keeps_statements) = match &*self.pools {
            Pools::Sqlite { writer, readers, .. } => {
                (Pooled::Sqlite(if writes { writer } else { readers }.acquire().await?), true)
            }
            Pools::Postgres { pool, behind_pooler, handed_out } => {
                (Pooled::Postgres(acquire(pool, handed_out).await?), !behind_pooler)
            }
        };
        Ok(Connection {
            pooled: Some(pooled),
            timeout: self.timeout,
            keeps_statements,
            in_transaction: false,
            in_call: false,
        })
    }
}

impl Hold {
    /// Fails unless the lock is still held. On PostgreSQL it goes with its connection, while the process lives on.
    pub async fn confirm(&mut self) -> Result<()> {
        let Some(transaction) = &mut self.transaction else { return Ok(()) };
        let answer = tokio::time::timeout(POSTGRES_TIMEOUT, transaction.script("SELECT 1")).await;
        answer.map_err(|_| Error::TimedOut(POSTGRES_TIMEOUT))?
    }
}

impl Dialect {
    pub fn pick<T>(self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite => sqlite,
            Self::Postgres => postgres,
        }
    }
}

/// Waits for as long as the queue moves: a burst of requests is no outage, and should be served late rather than refused.
async fn acquire(pool: &PgPool, handed_out: &AtomicU64) -> Result<PoolConnection<Postgres>> {
    let mut turn = pin!(pool.acquire());
    loop {
        let before = handed_out.load(Relaxed);
        match tokio::time::timeout(POSTGRES_STALLED_AFTER, &mut turn).await {
            Ok(connection) => return Ok(connection.inspect(|_| _ = handed_out.fetch_add(1, Relaxed))?),
            Err(_) if handed_out.load(Relaxed) == before => return Err(Error::Unreachable),
            Err(_) => {}
        }
    }
}

/// Advisory locks span the database; the schema keeps two installations in it apart.
fn lock_key(name: &str) -> String {
    format!("hashtext(current_schema()), hashtext('linkstone {name}')")
}
