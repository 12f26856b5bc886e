//! The keys with which this node hashes visitors. They are the fleet's, or its own while the click log is away.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use linkstone_event_store::click_log::{ClickLog, VisitorKey, utc_day};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::clock::{Moment, NodeClock};

const TICK: Duration = Duration::from_secs(1);
/// Clicks wait in their buffers meanwhile, if the node has no key for today.
const FETCH_TIMEOUT: Duration = Duration::from_secs(1);
/// A key is compared with the log's this often, since a failover empties its table.
const CONFIRM_EVERY: Duration = Duration::from_secs(10);
/// Tomorrow's key is fetched this long before midnight.
const FETCH_AHEAD_MS: i64 = 3_600_000;
/// Yesterday's stays in memory this long, for the visits that were under way at midnight.
const KEEP_AFTER_MS: i64 = 60_000;

/// By UTC day. A clone shares them.
#[derive(Clone, Default)]
pub(super) struct Keys(Arc<Mutex<BTreeMap<i64, HeldKey>>>);

struct HeldKey {
    key: VisitorKey,
    confirmed_at: Option<Instant>,
}

impl Keys {
    /// Makes one up if the day has none yet.
    pub fn of_day(&self, day: i64) -> VisitorKey {
        self.0.lock().entry(day).or_insert_with(|| HeldKey { key: rand::random(), confirmed_at: None }).key
    }

    /// Returns at once, except after a start or a jump of the clock. A key that was made up then would count people twice.
    pub async fn prepare(&self, log: &ClickLog, now_ms: i64) {
        let today = utc_day(now_ms);
        if !self.0.lock().contains_key(&today) {
            self.fetch(log, today).await;
        }
    }

    /// Fetches keys ahead and forgets old ones. It never returns.
    pub async fn keep_current(&self, log: &ClickLog, clock: &NodeClock) {
        loop {
            sleep(TICK).await;
            let now_ms = clock.time_ms(Moment::now());
            let last_day = utc_day(now_ms + FETCH_AHEAD_MS);
            let kept_days = utc_day(now_ms - KEEP_AFTER_MS)..=last_day;
            self.0.lock().retain(|day, _| kept_days.contains(day));
            for day in utc_day(now_ms)..=last_day {
                let confirmed_at = self.0.lock().get(&day).and_then(|held| held.confirmed_at);
                if confirmed_at.is_none_or(|at| at.elapsed() >= CONFIRM_EVERY) {
                    self.fetch(log, day).await;
                }
            }
        }
    }

    /// The node proposes the key that it has. So if no other node was first, the hashes that it has made stay good.
    async fn fetch(&self, log: &ClickLog, day: i64) {
        let proposed = self.0.lock().get(&day).map_or_else(rand::random, |held| held.key);
        let agreed = timeout(FETCH_TIMEOUT, Box::pin(log.agree_on_visitor_key(day, proposed))).await;
        let mut keys = self.0.lock();
        if let Ok(Ok(key)) = agreed {
            keys.insert(day, HeldKey { key, confirmed_at: Some(Instant::now()) });
        } else {
            // The shipper reports that the log is away.
            keys.entry(day).or_insert(HeldKey { key: proposed, confirmed_at: None });
        }
    }
}
