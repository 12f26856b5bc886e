//! The rate limit that a fleet's processes share in Redis.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use linkstone_identity::SharedLimit;
use linkstone_projector::{Breaker, Redis};

const TIMEOUT: Duration = Duration::from_millis(200);

/// The generic cell rate algorithm, as `governor` runs it, in microseconds on Redis's clock. The key holds the time at
/// which the caller's allowance is full again. Returns 0, or how long to wait.
const SCRIPT: &str = "local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local full = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + ARGV[1]
if full - now > tonumber(ARGV[2]) then return full - now - ARGV[2] end
redis.call('SET', KEYS[1], string.format('%.0f', full), 'PX', ARGV[2] / 1000)
return 0";

struct LimitInRedis {
    redis: Redis,
    /// For a Redis that is slow rather than down.
    breaker: Breaker,
}

pub fn in_redis(redis: Redis) -> Box<dyn SharedLimit> {
    Box::new(LimitInRedis { redis, breaker: Breaker::default() })
}

impl SharedLimit for LimitInRedis {
    fn take<'a>(&'a self, key: &'a str, cost: Duration, burst: Duration) -> BoxFuture<'a, Option<Duration>> {
        Box::pin(async move {
            if !self.breaker.admits(Instant::now()) {
                return None;
            }
            let mut command = redis::cmd("EVAL");
            command.arg(SCRIPT).arg(1).arg(key).arg(cost.as_micros() as u64).arg(burst.as_micros() as u64);
            let redis = self.redis.clone();
            // Spawned, so that a slow connect goes on after this request has stopped waiting for it.
            let call = tokio::spawn(async move { redis.call::<u64>(&command).await });
            let answer = tokio::time::timeout(TIMEOUT, call).await;
            self.breaker.record(answer.is_ok());
            match answer {
                Ok(Ok(Ok(micros @ 1..))) => Some(Duration::from_micros(micros)),
                _ => None,
            }
        })
    }
}
