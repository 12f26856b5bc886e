//! Counts the aliases that people ask for and that no link has. The counts are a hint: under a flood, and while the click
//! log is away, they fall short.

use std::{cmp::Reverse, time::Duration};

use foldhash::HashMap;
use linkstone_domain::LinkKey;
use linkstone_event_store::click_log::ClickLog;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

/// A key has a host and an alias of up to 255 bytes each, so this is about 2 MB at most.
const MAX_COUNTED: usize = 4096;
/// Only the most requested are sent, so a flood costs the database no more than this.
const MAX_SENT: usize = 256;
const SEND_EVERY: Duration = Duration::from_secs(2);
const SEND_TIMEOUT: Duration = Duration::from_secs(2);
const FORGET_EVERY: Duration = Duration::from_secs(3600);

/// The requests since the last sending.
#[derive(Default)]
pub(super) struct MissingAliases(Mutex<HashMap<LinkKey, u64>>);

impl MissingAliases {
    /// When the table is full, every count gives up one (Misra and Gries). What is asked for often therefore stays.
    pub fn count(&self, key: LinkKey) {
        let mut counts = self.0.lock();
        if counts.len() < MAX_COUNTED || counts.contains_key(&key) {
            *counts.entry(key).or_default() += 1;
            return;
        }
        counts.retain(|_, count| {
            *count -= 1;
            *count > 0
        });
    }

    /// Runs until `shutdown`, and then sends what is left.
    pub async fn send_until(&self, log: &ClickLog, shutdown: &CancellationToken) {
        let mut forget_at = Instant::now();
        loop {
            let is_last = shutdown.run_until_cancelled(sleep(SEND_EVERY)).await.is_none();
            // The shipper reports a click log that is away. A send that failed may have committed, and is not repeated.
            let requests = self.take_most_requested();
            if !requests.is_empty()
                && let Ok(Err(error)) = timeout(SEND_TIMEOUT, Box::pin(log.count_missing(&requests))).await
            {
                tracing::debug!(%error, "cannot count missing aliases");
            }
            if is_last {
                return;
            }
            if Instant::now() >= forget_at {
                let forget = timeout(SEND_TIMEOUT, Box::pin(log.forget_old_missing()));
                if let Some(Ok(Ok(()))) = shutdown.run_until_cancelled(forget).await {
                    forget_at = Instant::now() + FORGET_EVERY;
                }
            }
        }
    }

    fn take_most_requested(&self) -> Vec<(LinkKey, u64)> {
        let counts = std::mem::take(&mut *self.0.lock());
        let mut requests = Vec::from_iter(counts);
        requests.sort_unstable_by_key(|(_, count)| Reverse(*count));
        requests.truncate(MAX_SENT);
        requests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_distinct_aliases_stays_bounded_and_hides_no_frequent_one() {
        let missing = MissingAliases::default();
        for n in 0..200_000 {
            missing.count(LinkKey::from_stored(format!("/{n}")));
            if n % 500 == 0 {
                missing.count(LinkKey::from_stored("/poster"));
            }
            assert!(missing.0.lock().len() <= MAX_COUNTED);
        }
        let sent = missing.take_most_requested();
        assert_eq!((sent.len(), sent[0].0.as_str()), (MAX_SENT, "/poster"));
        assert!((350..=400).contains(&sent[0].1), "{}", sent[0].1);
        assert_eq!(missing.take_most_requested(), []);
    }
}
