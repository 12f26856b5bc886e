//! What owners can ask of a link, and the one function that judges it.

use crate::{
    Contradiction, Created, Destination, DisabledBy, Event, Link, PasswordHash, Reason, Rules, State, Tags,
    Time, Title, evolve, link::has_passed, split,
};

/// Every command replays its link's stream, so its length is bounded. What stops a link is never refused for it.
const MAX_EVENTS: u64 = 10_000;
const MAX_STREAM_MIB: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Create(Box<Created>),
    Disable {
        by_admin: bool,
        reason: Option<Reason>,
    },
    /// A disable that is recorded even if the link has expired, for clients to which a disabled link is a deleted one.
    Withdraw {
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
    Edit(Edit),
    /// An edit that ends a split test in favour of one of its destinations.
    EndSplit {
        winner: Destination,
    },
    Freeze,
    Transfer {
        to: String,
    },
    Erase,
    /// An erasure by the owner, or by their retention. It leaves what an admin has disabled, which may be evidence.
    EraseOwn,
    /// The sweeper asks to record an expiry time that has passed.
    Sweep,
}

/// Fields to replace. An outer `None` leaves the field as it is; an inner `None` clears it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub expires_at: Option<Option<Time>>,
    pub title: Option<Option<Title>>,
    pub tags: Option<Tags>,
    pub destination: Option<Destination>,
    pub rules: Option<Rules>,
    pub starts_at: Option<Option<Time>>,
    pub password: Option<Option<PasswordHash>>,
}

impl Edit {
    /// Whether it names anything but the title and the tags, which only owners see.
    pub fn concerns_visitors(&self) -> bool {
        let Self { title: _, tags: _, expires_at, destination, rules, starts_at, password } = self;
        expires_at.is_some()
            || destination.is_some()
            || rules.is_some()
            || starts_at.is_some()
            || password.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the alias is taken, and an alias is never freed or reassigned")]
    AliasTaken,
    #[error("there is no such link")]
    NoSuchLink,
    #[error("the link has expired, which is final; create a new link instead")]
    Expired,
    #[error("an admin disabled the link, and only an admin can enable or erase it")]
    DisabledByAdmin,
    #[error(
        "the link had a password that its import could not bring along; first set a password, or remove it to open the link to everyone"
    )]
    PasswordLost,
    #[error("the expiry time has already passed")]
    ExpiryInThePast,
    #[error("the link has {MAX_EVENTS} events, and can only be disabled, expired, frozen or erased")]
    TooManyEvents,
    #[error(
        "the link's history has grown to {MAX_STREAM_MIB} MiB, so it can only be disabled, expired, frozen or erased"
    )]
    HistoryTooLarge,
    #[error("the link is fixed, so where it leads can never change; create a new link instead")]
    Fixed,
    #[error("that is neither the link's destination nor that of one of its shares")]
    NotInSplit,
    #[error("the link has started, so its start time cannot change; disable it instead")]
    Started,
    #[error("the link has been erased, which is final")]
    Erased,
    #[error("{field} {0}", field = .0.field())]
    Contradiction(Contradiction),
}

/// The events that a command adds to a link. None at all means that it is a repeat: the link is already as asked.
pub fn decide(state: Option<&Link>, command: Command, now: Time) -> Result<Vec<Event>, Refusal> {
    let Some(link) = state else {
        return match command {
            // An import may bring an expired link, to keep its alias reserved.
            Command::Create(new) if new.imported.is_none() && has_passed(new.expires_at, now) => {
                Err(Refusal::ExpiryInThePast)
            }
            Command::Create(new) => {
                let checked = new.properties.check(&new.alias, &new.destination, new.status, new.expires_at);
                checked.map(|()| vec![Event::Created(new)]).map_err(Refusal::Contradiction)
            }
            _ => Err(Refusal::NoSuchLink),
        };
    };
    let expired = matches!(link.state(now), State::Expired | State::Erased);
    match command {
        Command::Create(_) => Err(Refusal::AliasTaken),
        Command::Erase | Command::EraseOwn if link.is_erased() => Ok(vec![]),
        Command::EraseOwn if link.disabled == Some(DisabledBy::Admin) => Err(Refusal::DisabledByAdmin),
        Command::Erase | Command::EraseOwn => Ok(vec![Event::Erased]),
        Command::Enable { .. }
        | Command::Edit(_)
        | Command::EndSplit { .. }
        | Command::Freeze
        | Command::Transfer { .. }
            if link.is_erased() =>
        {
            Err(Refusal::Erased)
        }
        Command::Freeze if link.properties.editable => Ok(vec![Event::Frozen]),
        Command::Freeze => Ok(vec![]),
        Command::Transfer { to } if to == link.owner => Ok(vec![]),
        Command::Enable { .. } | Command::Edit(_) | Command::EndSplit { .. } | Command::Transfer { .. }
            if link.version >= MAX_EVENTS =>
        {
            Err(Refusal::TooManyEvents)
        }
        Command::Transfer { to } => Ok(vec![Event::Transferred { from: link.owner.clone(), to }]),

        // An admin's disable goes on top of the owner's, or the owner could lift a takedown.
        Command::Disable { by_admin, .. } | Command::Withdraw { by_admin, .. }
            if link.is_erased() || link.disabled >= Some(DisabledBy::of(by_admin)) =>
        {
            Ok(vec![])
        }
        // An admin's is recorded on an expired link too, since it also keeps the owner from erasing it.
        Command::Disable { by_admin: false, .. } if expired => Ok(vec![]),
        Command::Disable { by_admin, reason } | Command::Withdraw { by_admin, reason } => {
            Ok(vec![Event::Disabled { by_admin, reason }])
        }

        Command::Enable { .. } if expired => Err(Refusal::Expired),
        Command::Enable { by_admin, reason } => match link.disabled {
            None => Ok(vec![]),
            Some(DisabledBy::Admin) if !by_admin => Err(Refusal::DisabledByAdmin),
            Some(_) if link.properties.password.as_ref().is_some_and(PasswordHash::is_lost) => {
                Err(Refusal::PasswordLost)
            }
            Some(_) => Ok(vec![Event::Enabled { reason }]),
        },

        Command::Expire { .. } if expired => Ok(vec![]),
        Command::Expire { reason } => Ok(vec![Event::Expired { reason }]),

        Command::Sweep if expired && !link.expiry_recorded => Ok(vec![Event::Lapsed]),
        Command::Sweep => Ok(vec![]),

        Command::Edit(change) => edit(link, change, now),
        Command::EndSplit { winner } => {
            let (destination, rules) = split::ended(&link.destination, &link.properties.rules, &winner)
                .ok_or(Refusal::NotInSplit)?;
            if !link.properties.rules.has_split() {
                return Ok(vec![]);
            }
            edit(link, Edit { destination: Some(destination), rules: Some(rules), ..Edit::default() }, now)
        }
    }
}

/// Refuses an edit of a link whose stream has so many bytes of data. An enable counts as one, since it lets a disable with another
/// reason follow.
pub fn check_room_for(command: &Command, stream_bytes: usize) -> Result<(), Refusal> {
    if matches!(command, Command::Edit(_) | Command::Enable { .. }) && stream_bytes >= MAX_STREAM_MIB << 20 {
        return Err(Refusal::HistoryTooLarge);
    }
    Ok(())
}

fn edit(link: &Link, edit: Edit, now: Time) -> Result<Vec<Event>, Refusal> {
    let properties = &link.properties;
    if !properties.editable && (edit.destination.is_some() || edit.rules.is_some()) {
        return Err(Refusal::Fixed);
    }
    let destination = edit.destination.filter(|new| new.as_str() != link.destination.as_str());
    let expires_at = edit.expires_at.filter(|new| *new != link.expires_at);
    let starts_at = edit.starts_at.filter(|new| *new != properties.starts_at);
    let events = [
        edit.title.filter(|new| *new != link.title).map(|title| Event::TitleChanged { title }),
        edit.tags.filter(|new| *new != link.tags).map(|tags| Event::TagsChanged { tags }),
        // Those that affect redirects come last: the command waits for the nodes to report its last position, and they
        // report no others. A new password comes before what it guards, and an old one goes after it.
        edit.password
            .clone()
            .flatten()
            .filter(|new| Some(new) != properties.password.as_ref())
            .map(|hash| Event::PasswordChanged { password: Some(hash) }),
        destination.map(|destination| Event::DestinationChanged { destination }),
        edit.rules.filter(|new| *new != properties.rules).map(|rules| Event::RulesChanged { rules }),
        (edit.password == Some(None) && properties.password.is_some())
            .then_some(Event::PasswordChanged { password: None }),
        starts_at.map(|starts_at| Event::StartChanged { starts_at }),
        expires_at.map(|expires_at| Event::ExpiryChanged { expires_at }),
    ];
    let events: Vec<Event> = events.into_iter().flatten().collect();

    if !events.iter().any(Event::affects_redirects) {
        return Ok(events);
    } else if link.state(now) == State::Expired {
        return Err(Refusal::Expired);
    } else if expires_at.is_some_and(|new| has_passed(new, now)) {
        return Err(Refusal::ExpiryInThePast);
    } else if starts_at.is_some() && properties.starts_at.is_none_or(|start| start <= now) {
        return Err(Refusal::Started);
    }
    let after = events.iter().try_fold(link.clone(), |link, event| evolve(Some(link), event.clone(), now));
    let after = after.map_err(|_| Refusal::NoSuchLink)?;
    let checked = after.properties.check(&after.alias, &after.destination, after.status, after.expires_at);
    checked.map(|()| events).map_err(Refusal::Contradiction)
}

#[cfg(test)]
mod tests;
