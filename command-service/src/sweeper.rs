//! Housekeeping. No promise waits for it: redirects and commands check expiry against the clock themselves.

use std::time::{Duration, Instant};

use linkstone_domain::{Actor, Command, Link, LinkKey, Time, decide};
use linkstone_event_store::Append;
use tokio_util::sync::CancellationToken;

use crate::Service;

const SWEEP_EVERY: Duration = Duration::from_secs(1);
const SWEEP_LINKS: usize = 500;
const PRUNE_EVERY: Duration = Duration::from_secs(60);

impl Service {
    /// Records expiries in the log, and drops old idempotency records and ended leases. Any number of processes may run
    /// it: the appends are conditional.
    pub async fn sweep(&self, shutdown: CancellationToken) {
        let (mut prune_due, mut failing) = (Instant::now(), false);
        let rounds = async {
            loop {
                let mut result = self.record_expiries().await;
                if result.is_ok() && Instant::now() >= prune_due {
                    prune_due = Instant::now() + PRUNE_EVERY;
                    result = self.prune().await.map(|()| false);
                }
                if let (Err(error), false) = (&result, failing) {
                    tracing::warn!(%error, "the sweeper failed, and retries every second");
                }
                failing = result.is_err();
                // A full round is followed by the next as soon as the projector can have seen it.
                tokio::time::sleep(if result.unwrap_or(false) { SWEEP_EVERY / 20 } else { SWEEP_EVERY })
                    .await;
            }
        };
        shutdown.run_until_cancelled(rounds).await;
    }

    /// Says whether more may be due.
    async fn record_expiries(&self) -> linkstone_projector::Result<bool> {
        let store = &self.stores.store;
        let now = store.clock.now().await?;
        let due = self.stores.links.due_to_lapse(now, SWEEP_LINKS).await?;
        if due.is_empty() {
            return Ok(false);
        }
        let (mut histories, mut appends) = (store.log.histories(&due).await?, Vec::new());
        for key in &due {
            let history = histories.take(key)?;
            if let Some(link) = history.link()?
                && history.events.iter().all(|recorded| recorded.stored.at <= now)
            {
                appends.extend(lapse(key, &link, now));
            }
        }
        Ok(!appends.is_empty() && store.log.append_all(appends).await?.len() == SWEEP_LINKS)
    }

    async fn prune(&self) -> linkstone_projector::Result<()> {
        let store = &self.stores.store;
        store.leases.prune_ended().await?;
        Ok(store.log.prune_claims(store.clock.now().await?).await?)
    }
}

/// The append that records a link's expiry, if its time has passed and the log does not say so yet.
pub(crate) fn lapse(key: &LinkKey, link: &Link, now: Time) -> Option<Append> {
    let events = decide(Some(link), Command::Sweep, now).ok().filter(|events| !events.is_empty())?;
    Some(Append::new(key, link.version, &events, now, &Actor::system("sweeper")))
}
