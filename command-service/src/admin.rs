//! What admins see and do beyond links: the state of the pipeline, and dead letters.

use linkstone_analytics_projector::Error as ClicksError;
pub use linkstone_analytics_projector::{ClicksStatus, DeadLetter};
use linkstone_event_store::Lease;
use linkstone_projector::Projector;
pub use linkstone_projector::Status as LinksStatus;

use crate::{Action, Caller, Problem, Result, Service, within_deadline};

impl Service {
    pub async fn links_status(&self, caller: &Caller) -> Result<LinksStatus> {
        let projector =
            Projector { store: self.stores.store.clone(), links: self.stores.links.clone(), redis: None };
        authorized(caller, Action::Operate, async { Ok(projector.status().await?) }).await
    }

    pub async fn clicks_status(&self, caller: &Caller) -> Result<ClicksStatus> {
        authorized(caller, Action::Operate, async {
            self.stores.analytics.status(&self.stores.click_log).await.map_err(refusal)
        })
        .await
    }

    /// The redirect nodes that hold a lease.
    pub async fn nodes(&self, caller: &Caller) -> Result<Vec<Lease>> {
        authorized(caller, Action::Operate, async { Ok(self.stores.store.leases.live().await?) }).await
    }

    /// The oldest dead letters, as many as one page holds.
    pub async fn dead_letters(&self, caller: &Caller) -> Result<Vec<DeadLetter>> {
        authorized(caller, Action::Operate, async {
            self.stores.analytics.dead_letters(0).await.map_err(refusal)
        })
        .await
    }

    pub async fn retry_dead_letter(&self, caller: &Caller, position: u64) -> Result<()> {
        let retry = self.stores.analytics.retry_dead_letter(&self.stores.click_log, position);
        authorized(caller, Action::Operate, async { retry.await.map(drop).map_err(refusal) }).await
    }

    pub async fn discard_dead_letter(&self, caller: &Caller, position: u64) -> Result<()> {
        authorized(caller, Action::Operate, async {
            self.stores.analytics.discard_dead_letter(position).await.map_err(refusal)
        })
        .await
    }
}

async fn authorized<T>(
    caller: &Caller,
    action: Action<'_>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    caller.authorize(action)?;
    within_deadline(work).await
}

fn refusal(error: ClicksError) -> Problem {
    match error {
        ClicksError::NoDeadLetter(_) => Problem::not_found(error.to_string()),
        ClicksError::Rebuilding | ClicksError::StillUnreadable { .. } => {
            Problem::conflict("conflict", error.to_string())
        }
        error => Problem::unavailable(error),
    }
}
