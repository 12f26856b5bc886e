//! A connection to Redis, Valkey or a Redis Cluster that comes back by itself and never keeps a caller long.

pub(crate) mod model;
mod scan;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
pub use model::{RedisEntry, RedisKeys, RedisModel};
use parking_lot::Mutex;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, RedisResult, Value, aio::MultiplexedConnection,
    cluster::ClusterClient, cluster_async::ClusterConnection,
};
use tokio::time::timeout;

use crate::{Breaker, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const CALL_TIMEOUT: Duration = Duration::from_secs(1);

/// Cheap to clone.
#[derive(Clone)]
pub struct Redis(Arc<RedisState>);

struct RedisState {
    client: Client,
    connection: Mutex<Option<RedisConnection>>,
    breaker: Breaker,
}

#[derive(Clone)]
enum RedisConnection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Redis {
    /// Checks the URL. The connection is made on first use, so Redis need not be up.
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self(Arc::new(RedisState {
            client: Client::open(url)?,
            connection: Mutex::default(),
            breaker: Breaker::default(),
        })))
    }

    pub async fn call<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        Ok(T::from_redis_value(self.send(command).await?).map_err(redis::RedisError::from)?)
    }

    /// Boxed, like the next, so that the client is compiled here and not in each crate that calls it.
    fn send<'a>(&'a self, command: &'a Cmd) -> BoxFuture<'a, Result<Value>> {
        Box::pin(self.guarded(move |connection| async move {
            match connection {
                RedisConnection::Single(mut single) => command.query_async(&mut single).await,
                RedisConnection::Cluster(mut cluster) => command.query_async(&mut cluster).await,
            }
        }))
    }

    /// Sends commands without waiting between them. Each must name one key, so that a cluster can route it.
    fn call_all(&self, commands: Vec<Cmd>) -> BoxFuture<'_, Result<()>> {
        Box::pin(self.guarded(|connection| async move {
            match connection {
                RedisConnection::Single(mut single) => {
                    let mut pipeline = redis::Pipeline::with_capacity(commands.len());
                    commands.into_iter().for_each(|command| _ = pipeline.add_command(command).ignore());
                    pipeline.exec_async(&mut single).await
                }
                RedisConnection::Cluster(cluster) => {
                    let calls = commands.into_iter().map(|command| (command, cluster.clone()));
                    let calls = calls.map(|(command, mut cluster)| async move {
                        command.query_async::<Value>(&mut cluster).await
                    });
                    futures_util::future::try_join_all(calls).await.map(drop)
                }
            }
        }))
    }

    async fn guarded<T, F: Future<Output = RedisResult<T>>>(
        &self,
        call: impl FnOnce(RedisConnection) -> F,
    ) -> Result<T> {
        if !self.0.breaker.admits(Instant::now()) {
            return Err(Error::RedisAway);
        }
        let attempt = async {
            Ok(timeout(CALL_TIMEOUT, call(self.connection().await?))
                .await
                .map_err(|_| Error::RedisAway)??)
        };
        let result: Result<T> = attempt.await;
        if result.is_err() {
            *self.0.connection.lock() = None;
        }
        if let (true, Err(error)) = (self.0.breaker.record(result.is_ok()), &result) {
            tracing::warn!(%error, "going on without Redis until it answers again");
        }
        result
    }

    async fn connection(&self) -> Result<RedisConnection> {
        if let Some(connection) = self.0.connection.lock().clone() {
            return Ok(connection);
        }
        let connection =
            timeout(CONNECT_TIMEOUT, connect(&self.0.client)).await.map_err(|_| Error::RedisAway)??;
        Ok(self.0.connection.lock().get_or_insert(connection).clone())
    }
}

/// Asks the server whether it is part of a cluster, so that one URL scheme serves both.
fn connect(client: &Client) -> BoxFuture<'_, RedisResult<RedisConnection>> {
    Box::pin(async move {
        let config = AsyncConnectionConfig::new().set_response_timeout(Some(CALL_TIMEOUT));
        let mut single = client.get_multiplexed_async_connection_with_config(&config).await?;
        let info: RedisResult<String> = redis::cmd("INFO").arg("cluster").query_async(&mut single).await;
        if !info.is_ok_and(|info| info.contains("cluster_enabled:1")) {
            return Ok(RedisConnection::Single(single));
        }
        let cluster = ClusterClient::builder([client.get_connection_info().clone()]).retries(2).build()?;
        Ok(RedisConnection::Cluster(cluster.get_async_connection().await?))
    })
}
