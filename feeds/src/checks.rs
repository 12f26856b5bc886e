//! Link health: asks for the destinations of owners who want that, about daily, and tells their feeds of those that have died.
//!
//! Each owner's links are gone through in a *pass*, a slice at a time. Several owners' slices run side by side, so a slow
//! site holds up only those who link to it.

mod leader;
mod pace;
mod pass;
mod probe;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use linkstone_event_store::consumer::{self, Consumer, Next};
use linkstone_service_core::Core;
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use self::{leader::Leader, pass::Passes, probe::Prober};
use crate::{Error, Result, WebhookSettings};

const OWNERS_AT_ONCE: usize = 8;
/// The list of owners is read this often.
const POLL: Duration = Duration::from_secs(2);
/// After a pass has reached the newest link, newer ones are looked for this often.
const LOOK_FOR_NEW_LINKS_EVERY: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(10);

pub struct Checks {
    core: Arc<Core>,
    passes: Passes,
    every: Duration,
}

struct Checker<'a> {
    checks: &'a Checks,
    leader: Leader,
}

impl Checks {
    /// A link is checked once in `every`.
    pub fn new(core: Arc<Core>, settings: WebhookSettings, every: Duration) -> Self {
        let prober = Prober::new(settings, core.base_url());
        Self { passes: Passes::new(&core.stores, prober, every), core, every }
    }

    /// Any number of processes may run it: one checks, and the others stand by.
    pub async fn run(self: Arc<Self>, shutdown: CancellationToken) {
        let leader = Leader::new(self.core.stores.store.db().clone());
        let mut checker = Checker { checks: &self, leader };
        shutdown.run_until_cancelled(Box::pin(consumer::follow(&mut checker, None))).await;
    }

    /// Returns once no owner wants checks.
    async fn check_while_wanted(&self) -> Result<()> {
        let mut due: HashMap<String, Instant> = HashMap::new();
        let mut busy = HashSet::new();
        let mut slices = JoinSet::new();
        loop {
            let owners = self.core.directory.owners_with_checks().await?;
            if owners.is_empty() {
                return Ok(());
            }
            let now = Instant::now();
            due =
                owners.into_iter().map(|owner| (owner.clone(), due.remove(&owner).unwrap_or(now))).collect();
            let mut waiting =
                Vec::from_iter(due.iter().filter(|(owner, at)| **at <= now && !busy.contains(*owner)));
            waiting.sort_by_key(|(_, at)| **at);
            for (owner, _) in waiting.into_iter().take(OWNERS_AT_ONCE - busy.len()) {
                busy.insert(owner.clone());
                slices.spawn(self.passes.clone().check_slice(owner.clone()));
            }

            if slices.is_empty() {
                tokio::time::sleep(POLL.min(self.every)).await;
            } else if let Ok(Some(finished)) = timeout(POLL, slices.join_next()).await {
                let (owner, has_more) = finished?;
                let pause = match has_more {
                    Ok(true) => Duration::ZERO,
                    Ok(false) => LOOK_FOR_NEW_LINKS_EVERY.min(self.every / 4),
                    Err(error) => {
                        tracing::warn!(%error, owner, "could not check destinations");
                        RETRY_AFTER
                    }
                };
                busy.remove(&owner);
                due.insert(owner, Instant::now() + pause);
            }
        }
    }
}

impl Consumer for Checker<'_> {
    const NAME: &'static str = "the check of destinations";
    type Error = Error;

    async fn step(&mut self) -> Result<Next> {
        let is_wanted = !self.checks.core.directory.owners_with_checks().await?.is_empty();
        if is_wanted && self.leader.try_to_lead().await? {
            tokio::select! {
                outcome = self.leader.keep_leading() => outcome?,
                outcome = self.checks.check_while_wanted() => outcome?,
            }
        }
        Ok(Next::Pause(POLL))
    }
}
