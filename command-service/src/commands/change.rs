//! Commands on a link that exists: read its stream, decide, append at the version that was read, await the nodes.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use linkstone_domain::{Change, Command, Event, Link, Reason, Time, decide};
use linkstone_event_store::{Append, Appended, Enforcement, Position};
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;
use uuid::Uuid;

use super::evolve_all;
use crate::{
    Action, Caller, EnforcementView, LinkView, Problem, Result, Service, input, queries::LoadedLink,
    sweeper::lapse, within_deadline,
};

const ATTEMPTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Disable,
    Enable,
    Expire,
}

/// The versions that a command may apply to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum IfMatch {
    #[default]
    Any,
    OneOf(Vec<u64>),
}

/// Fields to replace. One that is absent stays as it is, and `null` clears it.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkChange {
    /// A time in the future.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, format = DateTime, example = "2035-06-01T00:00:00Z")]
    pub expires_at: Option<Option<String>>,
    /// One line, for owners only.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>, max_length = 512, example = "Summer sale")]
    pub title: Option<Option<String>>,
    /// Up to 32, of up to 64 characters each.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Vec<String>>, example = json!(["newsletter", "print"]))]
    pub tags: Option<Option<Vec<String>>>,
}

struct Committed {
    link: Link,
    /// What a node must have applied to answer rightly for the link, also if this command appended nothing.
    last_change: Position,
    at: Time,
}

impl Service {
    pub async fn transition(
        &self,
        caller: &Caller,
        id: Uuid,
        transition: Transition,
        reason: Option<&str>,
        if_match: &IfMatch,
    ) -> Result<LinkView> {
        caller.authorize(Action::WriteLinks)?;
        let reason =
            Reason::parse(reason.unwrap_or("")).map_err(|cause| Problem::invalid("reason", cause))?;
        let by_admin = caller.can(Action::TakeDown);
        let command = match transition {
            Transition::Disable => Command::Disable { by_admin, reason },
            Transition::Enable => Command::Enable { by_admin, reason },
            Transition::Expire => Command::Expire { reason },
        };
        self.enforced(within_deadline(self.execute(caller, id, command, if_match)).await?).await
    }

    pub async fn change(
        &self,
        caller: &Caller,
        id: Uuid,
        change: LinkChange,
        if_match: &IfMatch,
    ) -> Result<LinkView> {
        caller.authorize(Action::WriteLinks)?;
        let change = Change {
            expires_at: change.expires_at.map(|time| input::expiry(time.as_deref())).transpose()?,
            title: change.title.map(|title| input::title(title.as_deref())).transpose()?,
            tags: change.tags.map(|tags| input::tags(tags.as_deref())).transpose()?,
        };
        let names_expiry = change.expires_at.is_some();
        let committed = within_deadline(self.execute(caller, id, Command::Change(change), if_match)).await?;
        if names_expiry {
            self.enforced(committed).await
        } else {
            Ok(self.view(committed.link, committed.at).await)
        }
    }

    async fn execute(
        &self,
        caller: &Caller,
        id: Uuid,
        command: Command,
        if_match: &IfMatch,
    ) -> Result<Committed> {
        let _lock = self.link_locks.lock(id).await;
        for _ in 0..ATTEMPTS {
            let LoadedLink { key, history, link, now } = self.load(caller, id).await?;
            caller.authorize(Action::WriteLinksOf(&link.owner))?;
            let (log, settled) = (&self.stores.store.log, self.stores.store.settled_time().await?);
            // If the clock has just jumped, the link may only seem expired. A stop must hold when the clock is back.
            let stops = matches!(command, Command::Disable { .. } | Command::Expire { .. });
            let decision = decide(Some(&link), command.clone(), if stops { settled } else { now });
            let is_repeat = decision.as_ref().is_ok_and(Vec::is_empty);
            // A change of the expiry may be in flight, decided before the time passed. An answer that appends nothing
            // would not conflict with it, and the link would come back after a disable's 200. Recording the expiry does.
            if (is_repeat || decision.is_err())
                && let Some(lapse) = lapse(&key, &link, settled)
            {
                log.append(lapse).await?;
                continue;
            }
            if is_repeat {
                log.confirm_durable(history.last_mark()).await?;
                return Ok(Committed { link, last_change: history.last_change(), at: now });
            }
            if_match.check(link.version)?;
            let events = decision?;
            if let Command::Enable { .. } = command {
                self.check_policy(&link.destination).await?;
            }
            let append = Append::new(&key, link.version, &events, now, &caller.actor());
            if let Appended::At(end) = log.append(append).await? {
                let last_change =
                    if events.iter().any(Event::affects_redirects) { end } else { history.last_change() };
                return Ok(Committed { link: evolve_all(Some(link), events, now)?, last_change, at: now });
            }
        }
        Err(Problem::unavailable("a link is changed by too many commands at once"))
    }

    async fn enforced(&self, committed: Committed) -> Result<LinkView> {
        let copies_last = self.settings.copies_last(committed.link.status);
        let began = std::time::Instant::now();
        let wait = self.stores.store.enforcement(committed.last_change, Enforcement::WAIT);
        let (enforcement, view) = tokio::join!(wait, self.view(committed.link, committed.at));
        let enforced_by = match enforcement? {
            Enforcement::Enforced => None,
            Enforcement::Pending { by } => Some(by),
        };
        self.stats.pending_enforcements.fetch_add(enforced_by.is_some().into(), Relaxed);
        let in_force =
            enforced_by.unwrap_or(committed.at + Duration::from_secs(began.elapsed().as_secs() + 1));
        let enforcement = EnforcementView {
            state: if enforced_by.is_some() { "pending" } else { "enforced" },
            enforced_by,
            cached_until: (!copies_last.is_zero()).then(|| in_force + copies_last),
        };
        Ok(LinkView { enforcement: Some(enforcement), ..view })
    }
}

impl IfMatch {
    fn check(&self, version: u64) -> Result<()> {
        match self {
            Self::OneOf(versions) if !versions.contains(&version) => Err(Problem::out_of_date(version)),
            _ => Ok(()),
        }
    }
}

fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}
