//! Rate limits, by owner, address and browser. Each process keeps its own; a fleet also shares one.

use std::{net::IpAddr, num::NonZeroU32, pin::Pin, sync::Arc, time::Duration};

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use linkstone_domain::subscriber_network;
use quick_cache::sync::Cache;

use crate::Denied;

const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).unwrap();
const TRACKED_CALLERS: usize = 50_000;

/// The allowances that the processes of a fleet draw on together.
pub trait SharedLimit: Send + Sync {
    /// Takes `cost` from the allowance with this key, which holds `burst` at most and refills as time passes. Answers how
    /// long to wait if there is too little. If it cannot tell, it answers `None`, and the local limit is the only one.
    fn take<'a>(
        &'a self,
        key: &'a str,
        cost: Duration,
        burst: Duration,
    ) -> Pin<Box<dyn Future<Output = Option<Duration>> + Send + 'a>>;
}

pub(crate) struct RateLimits {
    per_second: Option<NonZeroU32>,
    local: Cache<String, Arc<DefaultDirectRateLimiter>>,
    shared: Option<Box<dyn SharedLimit>>,
}

impl RateLimits {
    pub(crate) fn new(per_second: u32, shared: Option<Box<dyn SharedLimit>>) -> Self {
        Self { per_second: NonZeroU32::new(per_second), local: Cache::new(TRACKED_CALLERS), shared }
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

    pub(crate) async fn admit_browser(&self, hash: &str) -> Result<(), Denied> {
        self.admit("browser", hash, NonZeroU32::MIN).await
    }

    async fn admit(&self, subject: &'static str, name: &str, requests: NonZeroU32) -> Result<(), Denied> {
        let Some(rate) = self.per_second else { return Ok(()) };
        let key = format!("linkstone:rate:{subject}:{name}");
        let mut wait = self.local_wait(&key, rate, requests);
        if wait.is_none()
            && let Some(shared) = &self.shared
        {
            let cost = Duration::from_secs(requests.get().into()) / rate.get();
            wait = shared.take(&key, cost, Duration::from_secs(BURST_SECONDS.get().into())).await;
        }
        match wait {
            Some(wait) => Err(Denied::RateLimited { subject, per_second: rate, wait }),
            None => Ok(()),
        }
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
}
