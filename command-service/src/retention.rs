//! Erases the links of an owner with `erase_expired_after` once they have been expired for that long.
//!
//! An erasure cannot be undone. So the links table only proposes links, their streams decide, and the time is the settled
//! one, which ignores a clock that has just jumped.

use std::{
    collections::HashMap,
    error::Error,
    time::{Duration, Instant},
};

use linkstone_domain::{Actor, Command, LinkKey, Time, decide};
use linkstone_event_store::{
    Append, Appended, Position,
    consumer::{Consumer, Next},
};
use linkstone_identity::Retention;
use linkstone_service_core::Core;

const STEP_EVERY: Duration = Duration::from_secs(1);
/// In one step, so many owners each have so many links erased at most.
const OWNERS_PER_STEP: usize = 16;
const LINKS_PER_STEP: usize = 200;
/// An owner's links are gone through again after this long, or after their retention if that is shorter.
const PASS_EVERY: Duration = Duration::from_secs(3600);

/// It is only logged, and the step is tried again.
type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

pub(crate) struct Retainer<'a> {
    core: &'a Core,
    passes: HashMap<String, Pass>,
}

/// How far the job has come through one owner's links.
#[derive(Clone)]
struct Pass {
    retention: Retention,
    after: Position,
    due: Instant,
}

impl Consumer for Retainer<'_> {
    const NAME: &'static str = "the erasure of expired links";
    type Error = Box<dyn Error + Send + Sync>;

    async fn step(&mut self) -> Result<Next> {
        self.read_retentions().await?;
        let now = Instant::now();
        let mut due = Vec::new();
        for (owner, pass) in &self.passes {
            if pass.due <= now {
                due.push((owner.clone(), pass.clone()));
            }
        }
        due.sort_by_key(|(_, pass)| pass.due);
        due.truncate(OWNERS_PER_STEP);

        for (owner, mut pass) in due {
            // The owner goes to the end of the queue first, so that a failure holds up no other.
            pass.due = Instant::now();
            self.passes.insert(owner.clone(), pass.clone());
            let next = self.erase_some(&owner, &pass).await?;
            pass.after = next.unwrap_or_default();
            if next.is_none() {
                pass.due += pass.retention.length().min(PASS_EVERY);
            }
            self.passes.insert(owner, pass);
        }
        Ok(Next::Pause(STEP_EVERY))
    }
}

impl<'a> Retainer<'a> {
    pub(crate) fn new(core: &'a Core) -> Self {
        Self { core, passes: HashMap::new() }
    }

    /// A retention that is new, or has changed, starts a pass at once.
    async fn read_retentions(&mut self) -> Result<()> {
        let retentions = self.core.directory.retentions().await?;
        let mut earlier = std::mem::take(&mut self.passes);
        for (owner, retention) in retentions {
            let pass = match earlier.remove(&owner) {
                Some(pass) if pass.retention == retention => pass,
                _ => Pass { retention, after: 0, due: Instant::now() },
            };
            self.passes.insert(owner, pass);
        }
        Ok(())
    }

    /// Returns where to go on, unless the pass has ended.
    async fn erase_some(&self, owner: &str, pass: &Pass) -> Result<Option<Position>> {
        let stores = &self.core.stores;
        let expired_by = stores.store.settled_time().await? - pass.retention.length();
        let (keys, next) = stores.links.expired_by(owner, expired_by, pass.after, LINKS_PER_STEP).await?;
        if keys.is_empty() {
            return Ok(next);
        }
        let erasures = self.erasures(owner, &keys, expired_by).await?;
        // An admin may have taken the retention back meanwhile.
        let settings = self.core.directory.owner_settings(owner).await?;
        if erasures.is_empty() || settings.erase_expired_after.as_ref() != Some(&pass.retention) {
            return Ok(next);
        }
        // A link that has just been changed, as by the sweeper, is tried again in the next step and not in the next pass.
        let outcomes = stores.store.log.append_all(erasures).await?;
        if outcomes.iter().any(|outcome| matches!(outcome, Appended::Conflict)) {
            return Ok(Some(pass.after));
        }
        Ok(next)
    }

    async fn erasures(&self, owner: &str, keys: &[LinkKey], expired_by: Time) -> Result<Vec<Append>> {
        let store = &self.core.stores.store;
        let now = store.clock.now().await?;
        let mut histories = store.log.histories(keys).await?;
        let mut erasures = Vec::new();
        for key in keys {
            let Some((link, _)) = histories.take_readable(key).await? else { continue };
            if link.owner != owner || link.expires_at.is_none_or(|expiry| expiry > expired_by) {
                continue;
            }
            let events = decide(Some(&link), Command::EraseOwn, now).unwrap_or_default();
            if !events.is_empty() {
                erasures.push(Append::new(key, link.version, &events, now, &Actor::system("retention")));
            }
        }
        Ok(erasures)
    }
}
