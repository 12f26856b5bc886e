//! The connections to a PostgreSQL server, or to whichever of several has the wanted role.

mod relay;
mod route;
mod servers;
mod tls;

use std::{
    collections::BTreeSet,
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use sqlx::{
    Connection, Executor, PgConnection, PgPool, Postgres,
    pool::PoolConnection,
    postgres::{PgListener, PgPoolOptions},
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use self::servers::{ServerState, Servers};
use crate::{Error, Result};

pub(crate) const TIMEOUT: Duration = Duration::from_secs(5);
/// A pool that has handed out no connection for this long counts as down. Short, so that callers get a quick error.
const STALLED_AFTER: Duration = Duration::from_secs(1);
/// A connection that has rested this long is tried before use: the server may have restarted.
const PING_AFTER: Duration = Duration::from_millis(500);
/// A firewall may forget a connection that rests longer, and trying it would then hang.
const KEPT_AT_MOST: Duration = Duration::from_secs(60);
const LISTEN_RETRY_PAUSE: Duration = Duration::from_secs(1);
/// How long the search for another server waits for a silent one.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(2);
/// A prepared statement keeps its plan. One made while a table was small would scan it, ever more slowly, until the
/// next ANALYZE. JIT compilation would take the penalty that this gives to scans for a sign of much work.
const PREFER_INDEXES: &str = "SET enable_seqscan = off; SET jit = off";
/// With `synchronous_commit` off, a crash would lose writes that were acknowledged.
const SYNC_COMMITS: &str = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
/// An abandoned call closes its connection. With this, the server notices and stops the statement.
const STOP_WHEN_ABANDONED: &str = "SET client_connection_check_interval = 200";
/// For long transactions, which do read whole tables.
pub(crate) const ALLOW_SCANS: &str = "SET LOCAL enable_seqscan = on;";

pub(crate) struct Pool {
    pub behind_pooler: bool,
    pub kept: Option<Arc<Kept>>,
    choice: Arc<Choice>,
    /// One for each route. Only the chosen one is asked for connections.
    pools: Vec<PgPool>,
    handed_out: AtomicU64,
}

/// Which route, and so which server, is in use.
struct Choice {
    servers: Servers,
    chosen: AtomicUsize,
    searching: Arc<tokio::sync::Mutex<()>>,
    /// Why the last new connection was refused. The driver's pool would report only a time-out.
    refusal: Mutex<Option<String>>,
    cluster: Cluster,
}

/// What this process has learnt about a Citus cluster.
#[derive(Default)]
pub(crate) struct Cluster {
    /// The names of the groups that are sharded.
    pub sharded: Mutex<BTreeSet<String>>,
    /// Sent after each round of probes.
    pub dead_workers: watch::Sender<BTreeSet<i64>>,
    pub wants_probe: AtomicBool,
    pub probing: Arc<tokio::sync::Mutex<()>>,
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
    pub fn new(url: &str, size: u32, needs_primary: bool) -> Result<Self> {
        let servers = Servers::parse(url, needs_primary)?;
        let (chosen, searching, refusal, cluster) = Default::default();
        Ok(Self::on(Arc::new(Choice { servers, chosen, searching, refusal, cluster }), size))
    }

    /// One connection to the same server, which is kept between transactions.
    pub fn dedicated(&self) -> Self {
        Self { kept: Some(Arc::default()), ..Self::on(self.choice.clone(), 1) }
    }

    fn on(choice: Arc<Choice>, size: u32) -> Self {
        let preparing = choice.clone();
        let options = PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(TIMEOUT)
            .test_before_acquire(false)
            .after_connect(move |connection, _| Box::pin(preparing.clone().prepare(connection)))
            .before_acquire(|connection, age| {
                Box::pin(async move { Ok(age.idle_for < PING_AFTER || connection.ping().await.is_ok()) })
            });
        let pools = choice
            .servers
            .routes
            .iter()
            .map(|route| options.clone().connect_lazy_with(route.options.clone()));
        let (pools, behind_pooler) = (pools.collect(), choice.servers.behind_pooler);
        Self { behind_pooler, kept: None, choice, pools, handed_out: AtomicU64::new(0) }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.choice.cluster
    }

    pub fn size(&self) -> usize {
        self.pools[0].options().get_max_connections() as usize
    }

    /// The start of a transaction, up to its first statement.
    pub fn begin(&self, characteristics: &str, timeout: Duration) -> String {
        // A pooler can move a connection to another server. A standby refuses READ WRITE.
        let needs_check = self.behind_pooler && self.choice.servers.target.needs_primary();
        let mode = if needs_check { " READ WRITE; SET TRANSACTION" } else { "" };
        // Whoever waits for a lock leaves with their client, also on a silent network, so that none pile up.
        format!("BEGIN{mode} {characteristics}; SET LOCAL statement_timeout = {};", timeout.as_millis())
    }

    pub async fn acquire(&self) -> Result<PoolConnection<Postgres>> {
        if let Some(connection) = self.kept.as_ref().and_then(|kept| kept.take()) {
            return Ok(connection);
        }
        self.wait_for_turn().await.map_err(|error| {
            if self.choice.servers.has_several() || route::may_another_do(&error) {
                self.choice.search();
            }
            let refusal = self.choice.refusal.lock().clone();
            refusal.map_or(error, |cause| Error::Driver(sqlx::Error::Configuration(cause.into())))
        })
    }

    /// Waits for as long as the queue moves: a burst of requests is no outage, and should be served late rather than
    /// refused.
    async fn wait_for_turn(&self) -> Result<PoolConnection<Postgres>> {
        let mut turn = pin!(self.pools[self.choice.chosen.load(Relaxed)].acquire());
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

    pub async fn choose_server(&self) -> Result<()> {
        self.choice.chosen.store(self.choice.servers.choose(TIMEOUT).await?, Relaxed);
        Ok(())
    }

    pub async fn close(&self) {
        for pool in &self.pools {
            pool.close().await;
        }
    }

    /// Listens on a connection of its own, outside the pool.
    pub fn listen<'a>(&'a self, channel: &'a str, hint: &'a (dyn Fn() + Sync)) -> BoxFuture<'a, Infallible> {
        Box::pin(async move {
            loop {
                let server = self.choice.servers.routes[self.choice.chosen.load(Relaxed)].options.clone();
                let own = PgPoolOptions::new().max_connections(1).acquire_timeout(TIMEOUT);
                if let Ok(mut listener) = PgListener::connect_with(&own.connect_lazy_with(server)).await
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

impl Choice {
    /// Checks a new connection. A primary becomes a standby only by a restart, which ends the connection.
    async fn prepare(self: Arc<Self>, connection: &mut PgConnection) -> sqlx::Result<()> {
        let checked = ServerState::of(connection).await.map(|role| self.servers.target.check(role));
        *self.refusal.lock() = match &checked {
            Ok(Err(refusal)) => Some(refusal.to_string()),
            _ => None,
        };
        checked.flatten().map_err(|cause| sqlx::Error::Configuration(cause.into()))?;
        // Behind a pooler nothing is prepared, and a setting would stay with some other client.
        if !self.servers.behind_pooler {
            connection.execute(sqlx::AssertSqlSafe(format!("{PREFER_INDEXES}; {SYNC_COMMITS}"))).await?;
            // PostgreSQL 13 and servers on Windows refuse this one.
            connection.execute(STOP_WHEN_ABANDONED).await.ok();
        }
        Ok(())
    }

    /// Looks for a server that will do, in the background and once at a time.
    fn search(self: &Arc<Self>) {
        let Ok(turn) = self.searching.clone().try_lock_owned() else { return };
        let choice = self.clone();
        tokio::spawn(async move {
            if let Ok(index) = choice.servers.choose(SEARCH_TIMEOUT).await {
                choice.chosen.store(index, Relaxed);
            }
            drop(turn);
        });
    }
}

/// Advisory locks span the database; the schema keeps two installations in it apart.
pub(crate) fn lock_key(name: &str) -> String {
    format!("hashtext(current_schema()), hashtext('linkstone {name}')")
}
