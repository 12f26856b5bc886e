//! One alias, replayed from the event log alone.

use linkstone_domain::{Alias, Host, Link, Time, evolve};
use linkstone_event_store::{LinkLog, Recorded};

use crate::{Error, Result};

/// What had happened to an alias by some time. No steps means that it was free.
#[derive(Clone, Debug)]
pub struct Audit {
    pub steps: Vec<AuditStep>,
    /// Events after that time.
    pub later_events: usize,
}

/// An event, and the link after it.
#[derive(Clone, Debug)]
pub struct AuditStep {
    pub recorded: Recorded,
    pub link: Link,
}

/// Replays an alias up to a time, or all of it.
pub async fn audit(
    log: &LinkLog,
    domain: Option<&Host>,
    alias: &Alias,
    until: Option<Time>,
) -> Result<Audit> {
    let history = match (log.domains().await?.key(domain, alias), domain) {
        (Some(key), _) => log.history(&key).await?,
        (None, Some(host)) => return Err(Error::UnknownDomain(host.clone())),
        // The default domain is recorded with its first link.
        (None, None) => Default::default(),
    };
    let all_events = history.events.len();
    let mut steps = Vec::<AuditStep>::new();
    for recorded in history.until(until.unwrap_or(Time::MAX_UTC)).events {
        let before = steps.last().map(|step| step.link.clone());
        let link = evolve(before, recorded.event.clone(), recorded.stored.at);
        steps.push(AuditStep { link: link.map_err(|cause| recorded.stored.bad(cause))?, recorded });
    }
    Ok(Audit { later_events: all_events - steps.len(), steps })
}
