//! What owners can ask of a link, and the one function that judges it.

use crate::{Created, DisabledBy, Event, Link, Reason, State, Tags, Time, Title, link::has_passed};

/// Every command replays its link's stream, so its length is bounded. Disable and expire are never refused for it.
const MAX_EVENTS: u64 = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Create(Box<Created>),
    Disable {
        by_admin: bool,
        reason: Option<Reason>,
    },
    Enable {
        by_admin: bool,
        reason: Option<Reason>,
    },
    Expire {
        reason: Option<Reason>,
    },
    Change(Change),
    /// The sweeper asks to record an expiry time that has passed.
    Sweep,
}

/// Fields to replace. An outer `None` leaves the field as it is; an inner `None` clears it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub expires_at: Option<Option<Time>>,
    pub title: Option<Option<Title>>,
    pub tags: Option<Tags>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the alias is taken, and an alias is never freed or reassigned")]
    AliasTaken,
    #[error("there is no such link")]
    NoSuchLink,
    #[error("the link has expired, which is final; create a new link instead")]
    Expired,
    #[error("an admin disabled the link, and only an admin can enable it")]
    DisabledByAdmin,
    #[error("the expiry time has already passed")]
    ExpiryInThePast,
    #[error("the link has {MAX_EVENTS} events, and can only be disabled or expired")]
    TooManyEvents,
}

/// The events that a command adds to a link. None at all means that it is a repeat: the link is already as asked.
pub fn decide(state: Option<&Link>, command: Command, now: Time) -> Result<Vec<Event>, Refusal> {
    let Some(link) = state else {
        return match command {
            // An import may bring an expired link, to keep its alias reserved.
            Command::Create(new) if new.imported.is_none() && has_passed(new.expires_at, now) => {
                Err(Refusal::ExpiryInThePast)
            }
            Command::Create(new) => Ok(vec![Event::Created(new)]),
            _ => Err(Refusal::NoSuchLink),
        };
    };
    let expired = link.state(now) == State::Expired;
    match command {
        Command::Create(_) => Err(Refusal::AliasTaken),
        Command::Enable { .. } | Command::Change(_) if link.version >= MAX_EVENTS => {
            Err(Refusal::TooManyEvents)
        }

        // An admin's disable goes on top of the owner's, or the owner could lift a takedown.
        Command::Disable { by_admin, .. } if expired || link.disabled >= Some(DisabledBy::of(by_admin)) => {
            Ok(vec![])
        }
        Command::Disable { by_admin, reason } => Ok(vec![Event::Disabled { by_admin, reason }]),

        Command::Enable { .. } if expired => Err(Refusal::Expired),
        Command::Enable { by_admin, reason } => match link.disabled {
            None => Ok(vec![]),
            Some(DisabledBy::Admin) if !by_admin => Err(Refusal::DisabledByAdmin),
            Some(_) => Ok(vec![Event::Enabled { reason }]),
        },

        Command::Expire { .. } if expired => Ok(vec![]),
        Command::Expire { reason } => Ok(vec![Event::Expired { reason }]),

        Command::Sweep if expired && !link.expiry_recorded => Ok(vec![Event::Lapsed]),
        Command::Sweep => Ok(vec![]),

        Command::Change(change) => {
            let expires_at = change.expires_at.filter(|new| *new != link.expires_at);
            match expires_at {
                Some(_) if expired => return Err(Refusal::Expired),
                Some(new) if has_passed(new, now) => return Err(Refusal::ExpiryInThePast),
                _ => {}
            }
            let events = [
                change.title.filter(|new| *new != link.title).map(|title| Event::TitleChanged { title }),
                change.tags.filter(|new| *new != link.tags).map(|tags| Event::TagsChanged { tags }),
                // Last, because the command waits for the nodes to report its last position, and they report changes only.
                expires_at.map(|expires_at| Event::ExpiryChanged { expires_at }),
            ];
            Ok(events.into_iter().flatten().collect())
        }
    }
}

#[cfg(test)]
mod tests;
