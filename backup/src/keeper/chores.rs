//! When the shipper on duty does its upkeep. With nothing new in the chain, none of this makes a request.

use std::time::Duration;

use linkstone_domain::Time;
use linkstone_event_store::backup::Standing;
use tokio::time::{sleep, timeout};

use super::{Keeper, Shipping};
use crate::{Result, chain, segment::Header, state, upkeep};

/// R2 takes one write a second to one name.
const MARK_EVERY: Duration = Duration::from_millis(1100);
/// With more segments than this between two marks, a promotion may find no free number in time.
const BUSY_SEGMENTS: u64 = 2;
const PAUSE_FOR_PROMOTION: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const PACKED_AFTER: Duration = Duration::from_secs(60);
/// The pause after a failure doubles from the first to the longest.
const FIRST_RETRY_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(600);

impl Keeper {
    pub(super) async fn mark_the_end(&self, shipping: &Shipping) {
        let mut tips = shipping.tip.subscribe();
        let mut marked = 0;
        loop {
            tips.changed().await.ok();
            let Some(tip) = self.tip_on_duty(shipping) else { continue };
            let number = tip.number;
            // A failure here would also fail the next segment, which reports it.
            upkeep::mark_as_last(&shipping.bucket, tip).await.ok();
            let is_busy = marked > 0 && number > marked + BUSY_SEGMENTS;
            if is_busy && shipping.bucket.has(chain::PAUSE).await.unwrap_or(false) {
                let _no_rounds = shipping.shipper.lock().await;
                tracing::warn!("a restored store is being promoted; the backup rests for a moment");
                shipping.bucket.delete(vec![chain::PAUSE.to_owned()]).await.ok();
                sleep(PAUSE_FOR_PROMOTION).await;
            }
            marked = number;
            sleep(MARK_EVERY).await;
        }
    }

    pub(super) async fn make_bases(&self, shipping: &Shipping) {
        let mut tips = shipping.tip.subscribe();
        let mut retry_pause = FIRST_RETRY_PAUSE;
        loop {
            let is_due = |tip| upkeep::is_base_due(&tip, self.settings.retention, self.now());
            if self.tip_on_duty(shipping).is_some_and(is_due) {
                let made = upkeep::make_base(&self.store, &shipping.bucket, &shipping.shipper).await;
                self.report("make a base copy", made.map(|tip| shipping.note_tip(tip)), &mut retry_pause)
                    .await;
            }
            let known = shipping.tip.borrow().as_ref().map(|tip| tip.whole_from);
            timeout(LOOK_EVERY, tips.wait_for(|tip| tip.as_ref().map(|tip| tip.whole_from) != known))
                .await
                .ok();
        }
    }

    pub(super) async fn pack(&self, shipping: &Shipping) {
        let mut packed = 0;
        let mut retry_pause = FIRST_RETRY_PAUSE;
        loop {
            let below = self.tip_on_duty(shipping).map_or(0, |tip| tip.number);
            sleep(PACKED_AFTER).await;
            if let Some(tip) = self.tip_on_duty(shipping)
                && below.abs_diff(packed) > upkeep::PACK_FROM_SEGMENTS as u64
            {
                packed = below;
                let outcome = upkeep::pack(&shipping.bucket, below.min(tip.number), &tip).await;
                self.report("pack segments", outcome, &mut retry_pause).await;
            }
        }
    }

    pub(super) async fn prune(&self, shipping: &Shipping) {
        let mut pruned_with = None;
        let mut due = None;
        let mut retry_pause = FIRST_RETRY_PAUSE;
        loop {
            sleep(LOOK_EVERY).await;
            let Some(tip) = self.tip_on_duty(shipping) else { continue };
            if tip.base == pruned_with && due.is_none_or(|due| self.now() < due) {
                continue;
            }
            let prune = async {
                // By the settled time, since this cannot be undone.
                let now = self.store.events.settled_time().await?;
                due = upkeep::prune(&shipping.bucket, self.settings.retention, now).await?;
                pruned_with = tip.base;
                Ok(())
            };
            let outcome = prune.await;
            self.report("prune", outcome, &mut retry_pause).await;
        }
    }

    fn tip_on_duty(&self, shipping: &Shipping) -> Option<Header> {
        self.on_duty()?;
        let state = self.state()?;
        let tip = shipping.tip.borrow().clone()?;
        matches!(state.standing(), Standing::Open { writer, .. } if writer == tip.writer).then_some(tip)
    }

    fn now(&self) -> Time {
        self.store.events.clock.steady().unwrap_or_else(chrono::Utc::now)
    }

    /// Shows a chore's failure in the status until that chore succeeds, and rests after it.
    async fn report(&self, chore: &str, outcome: Result<()>, retry_pause: &mut Duration) {
        let db = self.store.primary();
        let failure = format!("cannot {chore}");
        let Err(error) = outcome else {
            *retry_pause = FIRST_RETRY_PAUSE;
            if self
                .state()
                .and_then(|state| state.upkeep_error)
                .is_some_and(|error| error.starts_with(&failure))
            {
                state::record_upkeep_error(db, None).await.ok();
            }
            return;
        };
        tracing::error!(%error, "the backup {failure}, and will try again");
        state::record_upkeep_error(db, Some(format!("{failure}: {error}"))).await.ok();
        sleep(*retry_pause).await;
        *retry_pause = LONGEST_RETRY_PAUSE.min(*retry_pause * 2);
    }
}
