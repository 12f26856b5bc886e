//! Commands on a link that exists: read its stream, decide, append at the version that was read, await the nodes.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use linkstone_api_types::{EnforcementDetails, LinkDetails, LinkEdit, UnconfirmedNode};
use linkstone_domain::{Command, Edit, Event, Link, Refusal, Time, check_room_for, decide};
use linkstone_event_store::{Append, Appended, Enforcement, Position};
use linkstone_feeds::EdgeState;
use linkstone_identity::Action;
use linkstone_service_core::{Caller, LoadedLink, Problem, Result, input, within_deadline};

use uuid::Uuid;

use super::evolve_all;
use crate::{Commands, draft, sweeper::lapse};

const ATTEMPTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    Disable,
    /// Disables even a link that has expired.
    Withdraw,
    Enable,
    Expire,
    /// It takes no reason, since it removes them all.
    Erase,
}

/// The versions that a command may apply to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum IfMatch {
    #[default]
    Any,
    OneOf(Vec<u64>),
    /// The one that the link had when the log ended at this position.
    AsAt(Position),
}

pub(super) struct Committed {
    pub link: Link,
    /// What a node must have applied to answer rightly for the link, also if this command appended nothing.
    pub last_change: Position,
    pub at: Time,
    /// Whether the link was as the command wants it, so that nothing was appended.
    pub is_repeat: bool,
}

impl Commands {
    pub async fn switch_link(
        &self,
        caller: &Caller,
        id: Uuid,
        transition: Transition,
        reason: Option<&str>,
        if_match: &IfMatch,
    ) -> Result<LinkDetails> {
        caller.authorize(Action::WriteLinks)?;
        let command = transition.command(caller, reason)?;
        self.enforced(caller, within_deadline(self.execute(caller, id, command, if_match)).await?).await
    }

    pub async fn edit_link(
        &self,
        caller: &Caller,
        id: Uuid,
        request: LinkEdit,
        if_match: &IfMatch,
    ) -> Result<LinkDetails> {
        caller.authorize(Action::WriteLinks)?;
        let password = match request.password.clone().flatten() {
            Some(password) => {
                let link = within_deadline(Box::pin(self.core.load(caller, id))).await?.link;
                Some(self.passwords.hash(caller, password, link.properties.password).await?)
            }
            None => None,
        };
        let edit = draft::edit(&request, password, &self.core.settings.more_schemes)?;
        let concerns_visitors = edit.concerns_visitors();
        let committed = within_deadline(self.execute(caller, id, Command::Edit(edit), if_match)).await?;
        if concerns_visitors {
            self.enforced(caller, committed).await
        } else {
            self.core.view(committed.link, committed.at).await
        }
    }

    /// Ends a split test. The winner is named by its destination, which means the same whatever has changed meanwhile.
    pub async fn choose_winner(
        &self,
        caller: &Caller,
        id: Uuid,
        destination: &str,
        if_match: &IfMatch,
    ) -> Result<LinkDetails> {
        caller.authorize(Action::WriteLinks)?;
        let winner = draft::destination(destination, &self.core.settings.more_schemes)?;
        let committed =
            within_deadline(self.execute(caller, id, Command::EndSplit { winner }, if_match)).await?;
        self.enforced(caller, committed).await
    }

    /// Makes an editable link fixed, for good.
    pub async fn freeze_link(&self, caller: &Caller, id: Uuid, if_match: &IfMatch) -> Result<LinkDetails> {
        caller.authorize(Action::WriteLinks)?;
        self.enforced(caller, within_deadline(self.execute(caller, id, Command::Freeze, if_match)).await?)
            .await
    }

    /// Gives a link to another owner. Visitors notice nothing, so no node is waited for.
    pub async fn transfer_link(
        &self,
        caller: &Caller,
        id: Uuid,
        owner: &str,
        if_match: &IfMatch,
    ) -> Result<LinkDetails> {
        caller.authorize(Action::TransferLink)?;
        let command = Command::Transfer { to: input::owner(owner)?.to_string() };
        let committed = within_deadline(self.execute(caller, id, command, if_match)).await?;
        self.core.view(committed.link, committed.at).await
    }

    /// Ends a link for good. From this event on no answer shows its texts; the stores are scrubbed afterwards.
    pub async fn erase_link(&self, caller: &Caller, id: Uuid, if_match: &IfMatch) -> Result<LinkDetails> {
        let command = Transition::Erase.command(caller, None)?;
        self.enforced(caller, within_deadline(self.execute(caller, id, command, if_match)).await?).await
    }

    pub(super) async fn execute(
        &self,
        caller: &Caller,
        id: Uuid,
        command: Command,
        if_match: &IfMatch,
    ) -> Result<Committed> {
        let _lock = self.link_locks.lock(id).await;
        for _ in 0..ATTEMPTS {
            let LoadedLink { key, history, mut link, now, _room } = self.core.load(caller, id).await?;
            caller.authorize(Action::WriteLinksOf(&link.owner))?;
            // A link whose visits are used up has expired, though its stream may not say so yet.
            if let Some(limit) = link.properties.max_visits {
                link.expiry_recorded |=
                    self.core.visits_used(&[&link]).await?.get(&id).is_some_and(|used| *used >= limit.into());
            }
            let (log, settled) = (&self.core.stores.store.log, self.core.stores.store.settled_time().await?);
            // If the clock has just jumped, the link may only seem expired. A stop must hold when the clock is back.
            let stops = matches!(
                command,
                Command::Disable { .. } | Command::Withdraw { .. } | Command::Expire { .. }
            );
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
                return Ok(Committed { link, last_change: history.last_change(), at: now, is_repeat });
            }
            if_match.check(link.version, history.last_mark().position)?;
            let events = decision.map_err(|refusal| refused(&command, refusal))?;
            check_room_for(&command, history.bytes())?;
            match &command {
                Command::Enable { .. } => {
                    self.check_policy(Some(&link.destination), Some(&link.properties.rules)).await?
                }
                Command::Edit(edit) => {
                    self.check_policy(edit.destination.as_ref(), edit.rules.as_ref()).await?
                }
                Command::EndSplit { winner } => self.check_policy(Some(winner), None).await?,
                _ => {}
            }
            let append = Append::new(&key, link.version, &events, now, &caller.actor());
            if let Appended::At(end) = log.append(append).await? {
                let last_change =
                    if events.iter().any(Event::affects_redirects) { end } else { history.last_change() };
                return Ok(Committed {
                    link: evolve_all(Some(link), events, now)?,
                    last_change,
                    at: now,
                    is_repeat,
                });
            }
        }
        Err(Problem::unavailable("a link is changed by too many commands at once"))
    }

    async fn enforced(
        &self,
        caller: &Caller,
        Committed { link, last_change, at, .. }: Committed,
    ) -> Result<LinkDetails> {
        let status = link.status;
        let (spread, view) =
            tokio::join!(self.await_nodes(caller, last_change, at), self.core.view(link, at));
        let (spread, mut view) = (spread?, view?);
        view.enforcement = Some(spread.view(self.core.settings.copies_last(status)));
        Ok(view)
    }

    /// Waits for the redirect nodes to confirm every change up to `last_change`, which was committed `at` that time,
    /// and with what is left of the wait for the CDN.
    pub(super) async fn await_nodes(
        &self,
        caller: &Caller,
        last_change: Position,
        at: Time,
    ) -> Result<Spread> {
        let began = std::time::Instant::now();
        let enforcement = self.core.stores.store.enforcement(last_change, Enforcement::WAIT).await?;
        let enforced_by = enforcement.pending_until();
        self.pending_enforcements.fetch_add(enforced_by.is_some().into(), Relaxed);
        let in_force = enforced_by.unwrap_or(at + Duration::from_secs(began.elapsed().as_secs() + 1));
        let left = if enforced_by.is_some() {
            Duration::ZERO
        } else {
            Enforcement::WAIT.saturating_sub(began.elapsed())
        };
        let edge = match &self.purges {
            Some(purges) => Box::pin(purges.state(last_change, left)).await,
            None => None,
        };
        let mut waiting_for = Vec::new();
        if let Enforcement::Pending { nodes, .. } = enforcement {
            for lease in nodes.into_iter().take(NAMED_NODES) {
                let name = caller.can(Action::Operate).then_some(lease.name);
                waiting_for.push(UnconfirmedNode { id: lease.id, name });
            }
        }
        Ok(Spread { is_pending: enforced_by.is_some(), in_force, waiting_for, edge })
    }
}

/// How many nodes a pending answer names.
const NAMED_NODES: usize = 16;

/// How far a change has come.
pub(super) struct Spread {
    is_pending: bool,
    /// At the latest.
    in_force: Time,
    waiting_for: Vec<UnconfirmedNode>,
    edge: Option<EdgeState>,
}

impl Spread {
    pub(super) fn view(&self, copies_last: Duration) -> EnforcementDetails {
        EnforcementDetails {
            state: if self.is_pending { "pending" } else { "enforced" }.to_owned(),
            enforced_by: self.is_pending.then_some(self.in_force),
            waiting_for: self.waiting_for.clone(),
            cached_until: (!copies_last.is_zero()).then(|| self.in_force + copies_last),
            edge: self.edge.map(|edge| edge.as_str().to_owned()),
        }
    }
}

impl Transition {
    pub(super) fn command(self, caller: &Caller, reason: Option<&str>) -> Result<Command> {
        let reason = input::reason(reason)?;
        let by_admin = caller.can(Action::TakeDown);
        Ok(match self {
            Self::Disable => Command::Disable { by_admin, reason },
            Self::Withdraw => Command::Withdraw { by_admin, reason },
            Self::Enable => Command::Enable { by_admin, reason },
            Self::Expire => Command::Expire { reason },
            Self::Erase => {
                caller.authorize(Action::EraseLink)?;
                if reason.is_some() {
                    return Err(Problem::invalid("reason", "does not go with an erasure, which keeps none"));
                }
                if by_admin { Command::Erase } else { Command::EraseOwn }
            }
        })
    }
}

fn refused(command: &Command, refusal: Refusal) -> Problem {
    match (command, refusal) {
        (Command::Edit(Edit { destination: None, .. }), Refusal::Fixed) => {
            Problem::invalid("rules", format_args!("cannot change: {refusal}"))
        }
        (Command::EndSplit { .. }, Refusal::Fixed) => Problem::conflict(
            "link_fixed",
            "the link is fixed, so its split goes on for good; create a new link to the winner instead",
        ),
        _ => refusal.into(),
    }
}

impl IfMatch {
    pub(super) fn check(&self, version: u64, position: Position) -> Result<()> {
        match self {
            Self::OneOf(versions) if !versions.contains(&version) => Err(Problem::out_of_date(version)),
            Self::AsAt(head) if position > *head => Err(Problem::out_of_date(version)),
            _ => Ok(()),
        }
    }
}
