//! Keeps lists, searches, exports and analytics from taking the connections that commands, token lookups and redirects
//! need, and keeps one owner's from taking the rest.

use std::time::Duration;

use tokio::time::timeout;

use crate::{Caller, Problem, Result, Slot, Slots};

const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
const QUERY_TIMEOUT: Duration = Duration::from_secs(30);
/// No owner has this name.
const STRANGERS: &str = "";

pub struct QueryLimit(Slots);

impl QueryLimit {
    /// Queries get half of the connections, and one owner half of those. A query uses one connection at a time.
    pub fn new(connections: usize) -> Self {
        let total = (connections / 2).max(1);
        Self(Slots::new(total, (total / 2).max(1)))
    }

    /// Runs a query in its turn. Dropping the future cancels it.
    pub async fn run<T>(&self, caller: &Caller, query: impl Future<Output = Result<T>>) -> Result<T> {
        let _slot =
            timeout(QUEUE_TIMEOUT, self.wait_for_slot(caller)).await.map_err(|_| self.busy(caller))?;
        timeout(QUERY_TIMEOUT, query).await.map_err(Problem::unavailable)?
    }

    /// For work that has a deadline of its own.
    pub async fn wait_for_slot(&self, caller: &Caller) -> Slot {
        self.0.acquire(caller.owner()).await
    }

    /// The readers of all shared reports together get as much as one owner.
    pub(crate) async fn wait_for_strangers_slot(&self) -> Slot {
        self.0.acquire(STRANGERS).await
    }

    fn busy(&self, caller: &Caller) -> Problem {
        if !self.0.is_share_taken(caller.owner()) {
            return Problem::unavailable("other owners' queries keep every slot for queries busy");
        }
        let detail = "this owner has too many lists, searches, exports or reports under way";
        Problem::over_limit("rate_limited", detail, Duration::from_secs(1))
    }
}
