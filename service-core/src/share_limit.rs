//! What strangers may spend on shared reports. None of it comes out of an owner's own allowances.

use std::{num::NonZeroU32, time::Duration};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::time::timeout;
use uuid::Uuid;

use crate::{Problem, Result, Slots, query_limit::QueryLimit};

/// For each share, in each process.
const VIEWS_PER_SECOND: NonZeroU32 = NonZeroU32::new(2).unwrap();
const VIEWS_AT_ONCE: NonZeroU32 = NonZeroU32::new(60).unwrap();
/// With more than this, the shares that have been quiet are forgotten.
const TRACKED_SHARES: usize = 10_000;
const REPORTS_AT_ONCE: usize = 2;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
const REPORT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ShareLimit {
    views: DefaultKeyedRateLimiter<Uuid>,
    /// One for each owner.
    slots: Slots,
}

impl Default for ShareLimit {
    fn default() -> Self {
        let quota = Quota::per_second(VIEWS_PER_SECOND).allow_burst(VIEWS_AT_ONCE);
        Self { views: RateLimiter::keyed(quota), slots: Slots::new(REPORTS_AT_ONCE, 1) }
    }
}

impl ShareLimit {
    /// Runs a shared report in its turn. Dropping the future cancels it.
    pub async fn run<T>(
        &self,
        queries: &QueryLimit,
        share: Uuid,
        owner: &str,
        report: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.views.len() > TRACKED_SHARES {
            self.views.retain_recent();
        }
        self.views.check_key(&share).map_err(|_| busy())?;
        let turn = async { (self.slots.acquire(owner).await, queries.wait_for_strangers_slot().await) };
        let _slots = timeout(QUEUE_TIMEOUT, turn).await.map_err(|_| busy())?;
        timeout(REPORT_TIMEOUT, report).await.map_err(Problem::unavailable)?
    }
}

fn busy() -> Problem {
    let detail = "this report is being asked for too often; try again in a moment";
    Problem::over_limit("rate_limited", detail, Duration::from_secs(1))
}
