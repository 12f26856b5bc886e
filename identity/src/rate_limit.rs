//! Rate limits, by owner and by address. Each process keeps its own; with Redis they also share one.

use std::{
    net::IpAddr,
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use linkstone_domain::subscriber_network;
use linkstone_projector::{Breaker, Redis};
use quick_cache::sync::Cache;

use crate::Denied;

const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).unwrap();
const TRACKED_CALLERS: usize = 50_000;
const REDIS_TIMEOUT: Duration = Duration::from_millis(200);

/// The generic cell rate algorithm, as `governor` runs it, in microseconds on Redis's clock. The key holds the time at
/// which the caller's allowance is full again. Returns 0, or how long to wait.
const SHARED_LIMIT: &str = "local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local full = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + ARGV[1]
if full - now > tonumber(ARGV[2]) then return full - now - ARGV[2] end
redis.call('SET', KEYS[1], string.format('%.0f', full), 'PX', ARGV[2] / 1000)
return 0";

pub(crate) struct RateLimits {
    per_second: Option<NonZeroU32>,
    local: Cache<String, Arc<DefaultDirectRateLimiter>>,
    redis: Option<Redis>,
    /// For a Redis that is slow rather than down.
    breaker: Breaker,
}

impl RateLimits {
    pub(crate) fn new(per_second: u32, redis: Option<Redis>) -> Self {
        Self {
            per_second: NonZeroU32::new(per_second),
            local: Cache::new(TRACKED_CALLERS),
            redis,
            breaker: Breaker::default(),
        }
    }

    pub(crate) async fn admit_owner(&self, owner: &str) -> Result<(), Denied> {
        self.admit("owner", owner, NonZeroU32::MIN).await
    }

    /// Counts more for a request that has been admitted. A retry has to be admitted again, so the wait allows for that.
    pub(crate) async fn admit_more(&self, owner: &str, requests: NonZeroU32) -> Result<(), Denied> {
        let mut verdict = self.admit("owner", owner, requests).await;
        if let Err(Denied::RateLimited { per_second, wait, .. }) = &mut verdict {
            *wait += Duration::from_secs(1) / per_second.get();
        }
        verdict
    }

    pub(crate) async fn admit_address(&self, address: IpAddr) -> Result<(), Denied> {
        self.admit("address", &subscriber_network(address).to_string(), NonZeroU32::MIN).await
    }

    async fn admit(&self, subject: &'static str, name: &str, requests: NonZeroU32) -> Result<(), Denied> {
        let Some(rate) = self.per_second else { return Ok(()) };
        let key = format!("linkstone:rate:{subject}:{name}");
        let wait = match self.local_wait(&key, rate, requests) {
            None if self.redis.is_some() => Box::pin(self.shared_wait(&key, rate, requests)).await,
            wait => wait,
        };
        wait.map_or(Ok(()), |wait| Err(Denied::RateLimited { subject, per_second: rate, wait }))
    }

    fn local_wait(&self, key: &str, rate: NonZeroU32, requests: NonZeroU32) -> Option<Duration> {
        let quota = Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS));
        let limiter =
            self.local.get_or_insert_with(key, || Ok::<_, ()>(Arc::new(RateLimiter::direct(quota)))).ok()?;
        limiter
            .check_n(requests.min(quota.burst_size()))
            .ok()?
            .err()
            .map(|until| until.wait_time_from(limiter.clock().now()))
    }

    /// While Redis is away, the local limit is the only one.
    async fn shared_wait(&self, key: &str, rate: NonZeroU32, requests: NonZeroU32) -> Option<Duration> {
        let redis = self.redis.as_ref().filter(|_| self.breaker.admits(Instant::now()))?;
        let mut command = redis::cmd("EVAL");
        command
            .arg(SHARED_LIMIT)
            .arg(1)
            .arg(key)
            .arg(u64::from(requests.get()) * 1_000_000 / u64::from(rate.get()))
            .arg(BURST_SECONDS.get() * 1_000_000);
        let redis = redis.clone();
        // Spawned, so that a slow connect goes on after this request has stopped waiting for it.
        let answer = tokio::time::timeout(
            REDIS_TIMEOUT,
            tokio::spawn(async move { redis.call::<u64>(&command).await }),
        )
        .await;
        self.breaker.record(answer.is_ok());
        answer.ok()?.ok()?.ok().filter(|&micros| micros > 0).map(Duration::from_micros)
    }
}
