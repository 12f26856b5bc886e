//! Walking the keys that match a pattern, on one server or on each primary of a cluster.

use redis::{
    FromRedisValue,
    cluster_routing::{MultipleNodeRoutingInfo, RoutingInfo, SingleNodeRoutingInfo},
};

use super::RedisConnection;
use crate::{Redis, Result};

const KEYS_PER_CALL: usize = 1000;

/// Gives every key that exists from its start to its end, and seldom one twice.
pub(super) struct Scan {
    pattern: String,
    /// The servers that are left. The cursor belongs to the last.
    servers: Vec<SingleNodeRoutingInfo>,
    cursor: u64,
}

impl Scan {
    pub(super) async fn start(redis: &Redis, pattern: String) -> Result<Self> {
        let servers = redis.guarded(|connection| async move {
            let RedisConnection::Cluster(mut cluster) = connection else {
                return Ok(vec![SingleNodeRoutingInfo::Random]);
            };
            let everyone = RoutingInfo::MultiNode((MultipleNodeRoutingInfo::AllMasters, None));
            let answers = cluster.route_command(redis::cmd("PING"), everyone).await?;
            let by_address = std::collections::HashMap::<String, String>::from_redis_value(answers)?;
            Ok(by_address.keys().filter_map(|address| route_to(address)).collect())
        });
        Ok(Self { pattern, servers: servers.await?, cursor: 0 })
    }

    /// Some more keys, perhaps none, or `None` at the end.
    pub(super) async fn next(&mut self, redis: &Redis) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(server) = self.servers.last().cloned() else { return Ok(None) };
        let mut command = redis::cmd("SCAN");
        command.arg(self.cursor).arg("MATCH").arg(&self.pattern).arg("COUNT").arg(KEYS_PER_CALL);
        let page = redis.guarded(|connection| async move {
            match connection {
                RedisConnection::Single(mut single) => command.query_async(&mut single).await,
                RedisConnection::Cluster(mut cluster) => {
                    let page = cluster.route_command(command, RoutingInfo::SingleNode(server)).await?;
                    Ok(FromRedisValue::from_redis_value(page)?)
                }
            }
        });
        let (cursor, keys) = page.await?;
        self.cursor = cursor;
        if cursor == 0 {
            self.servers.pop();
        }
        Ok(Some(keys))
    }
}

fn route_to(address: &str) -> Option<SingleNodeRoutingInfo> {
    let (host, port) = address.rsplit_once(':')?;
    Some(SingleNodeRoutingInfo::ByAddress { host: host.to_owned(), port: port.parse().ok()? })
}
