//! The connections to a PostgreSQL server.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::{
    ConnectOptions, Connection, Executor, PgPool, Postgres,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tokio::time::{sleep, timeout};

use crate::{Error, Result};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(5);
/// A pool that has handed out no connection for this long counts as down. Short, so that callers get a quick error.
const STALLED_AFTER: Duration = Duration::from_secs(1);
/// A connection that has rested this long is tried before use: the server may have restarted.
const PING_AFTER: Duration = Duration::from_millis(500);
/// A firewall may forget a connection that rests longer, and trying it would then hang.
const KEPT_AT_MOST: Duration = Duration::from_secs(60);
const LISTEN_RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A prepared statement keeps its plan. One made while a table was small would scan it, ever more slowly, until the
/// next ANALYZE. JIT compilation would take the penalty that this gives to scans for a sign of much work.
const PREFER_INDEXES: &str = "SET enable_seqscan = off; SET jit = off";
/// For long transactions, which do read whole tables.
pub(crate) const ALLOW_SCANS: &str = "SET LOCAL enable_seqscan = on;";

pub(crate) struct Pool {
    pub connections: PgPool,
    pub behind_pooler: bool,
    pub kept: Option<Arc<Kept>>,
    handed_out: AtomicU64,
}

/// Holds the connection of a lone user between its transactions. sqlx tries each one that it gets back, and the next
/// transaction would have to wait for that round trip.
#[derive(Default)]
pub(crate) struct Kept(Mutex<Option<(PoolConnection<Postgres>, Instant)>>);

impl Kept {
    pub fn put(&self, connection: PoolConnection<Postgres>) {
        *self.0.lock() = Some((connection, Instant::now()));
    }

    /// One that has rested goes back to the pool after all, to be tried, or else is closed.
    fn take(&self) -> Option<PoolConnection<Postgres>> {
        let (connection, since) = self.0.lock().take()?;
        let rested = since.elapsed();
        if rested >= KEPT_AT_MOST {
            drop(connection.detach());
            return None;
        }
        (rested < PING_AFTER).then_some(connection)
    }
}

impl Pool {
    pub fn new(url: &str, size: u32) -> Result<Self> {
        let mut url = url::Url::parse(url).map_err(|cause| Error::Url(cause.to_string()))?;
        if !matches!(url.scheme(), "postgres" | "postgresql") {
            return Err(Error::Url("it must start with postgres://".into()));
        }
        let (pooler, rest): (Vec<_>, Vec<_>) =
            url.query_pairs().into_owned().partition(|(key, _)| key == "pgbouncer");
        url.query_pairs_mut().clear().extend_pairs(rest);
        let options = PgConnectOptions::from_url(&url).map_err(|cause| Error::Url(cause.to_string()))?;
        let name = options.get_application_name().unwrap_or("linkstone").to_owned();
        let behind_pooler = pooler.iter().any(|(_, value)| value == "true");
        let connections = PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(TIMEOUT)
            .test_before_acquire(false)
            .after_connect(move |connection, _| {
                Box::pin(async move {
                    // Behind a pooler nothing is prepared, and a setting would stay with some other client.
                    if !behind_pooler {
                        connection.execute(PREFER_INDEXES).await?;
                    }
                    Ok(())
                })
            })
            .before_acquire(|connection, age| {
                Box::pin(async move { Ok(age.idle_for < PING_AFTER || connection.ping().await.is_ok()) })
            })
            .connect_lazy_with(
                options.application_name(&name).extra_float_digits(None).disable_statement_logging(),
            );

        Ok(Self { connections, behind_pooler, kept: None, handed_out: AtomicU64::new(0) })
    }

    pub fn apart(&self) -> Self {
        let (pool, options) =
            (self.connections.options().clone(), (*self.connections.connect_options()).clone());
        let connections = pool.max_connections(1).connect_lazy_with(options);
        Self { connections, kept: Some(Arc::default()), handed_out: AtomicU64::new(0), ..*self }
    }

    /// Waits for as long as the queue moves: a burst of requests is no outage, and should be served late rather than
    /// refused.
    pub async fn acquire(&self) -> Result<PoolConnection<Postgres>> {
        if let Some(connection) = self.kept.as_ref().and_then(|kept| kept.take()) {
            return Ok(connection);
        }
        let mut turn = pin!(self.connections.acquire());
        loop {
            let before = self.handed_out.load(Relaxed);
            match timeout(STALLED_AFTER, &mut turn).await {
                Ok(connection) => {
                    return Ok(connection.inspect(|_| _ = self.handed_out.fetch_add(1, Relaxed))?);
                }
                Err(_) if self.handed_out.load(Relaxed) == before => return Err(Error::Unreachable),
                Err(_) => {}
            }
        }
    }

    pub async fn connect_once(&self) -> Result<()> {
        let options = self.connections.connect_options();
        let connection =
            timeout(TIMEOUT, options.connect()).await.map_err(|_| Error::TimedOut(TIMEOUT))??;
        Ok(connection.close().await?)
    }

    /// Listens on a connection of its own, outside the pool.
    pub fn listen<'a>(&self, channel: &'a str, hint: &'a (dyn Fn() + Sync)) -> BoxFuture<'a, Infallible> {
        let options = (*self.connections.connect_options()).clone();
        let own = PgPoolOptions::new().max_connections(1).connect_lazy_with(options);
        Box::pin(async move {
            loop {
                if let Ok(mut listener) = PgListener::connect_with(&own).await
                    && listener.listen(channel).await.is_ok()
                {
                    while listener.recv().await.is_ok() {
                        hint();
                    }
                }
                sleep(LISTEN_RETRY_PAUSE).await;
            }
        })
    }
}

/// Advisory locks span the database; the schema keeps two installations in it apart.
pub(crate) fn lock_key(name: &str) -> String {
    format!("hashtext(current_schema()), hashtext('linkstone {name}')")
}
