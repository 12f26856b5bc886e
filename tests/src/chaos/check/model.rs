//! One link, as a single machine that takes one command at a time would keep it.

use super::clocks::Skew;
use crate::chaos::history::{Answer, Command, Micros, State, Terms};

/// A command node carries a reading of the primary's clock forward, and so may be this far behind it.
const CLOCK_LAG: Micros = 102_000;

/// Version 0 is a free alias.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Link {
    pub version: u64,
    pub key: u64,
    pub disabled: bool,
    pub expired: bool,
    pub expires: Option<Micros>,
    pub destination: u64,
    pub terms: Terms,
    pub erased: bool,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub start: Micros,
    pub end: Micros,
    pub skew: Skew,
    pub command: Command,
    pub answer: Answer,
    /// The version under which the log has this call's event.
    pub logged: Option<u64>,
}

/// What the service made of a link's expiry time.
#[derive(Clone, Copy, PartialEq)]
enum Expiry {
    NotReached,
    /// The clock has passed it, but may just have jumped.
    Shown,
    /// It has certainly passed.
    Settled,
}

impl Link {
    /// The link after the event of a command.
    pub fn after(mut self, command: Command) -> Self {
        match command {
            Command::Create { key, expires, terms } => {
                self = Self { key, destination: key, expires, terms, ..self }
            }
            Command::Disable { .. } => self.disabled = true,
            Command::Enable { .. } => self.disabled = false,
            Command::Expire { .. } | Command::Lapse | Command::UsedUp => self.expired = true,
            Command::SetExpiry { expires } => self.expires = Some(expires),
            Command::SetStart { starts } => self.terms.starts = Some(starts),
            Command::Edit { tag } => self.destination = tag,
            Command::Freeze => self.terms.editable = false,
            // The title is an event, and a change of the password is a second.
            Command::SetPassword { tag } => {
                (self.terms.password, self.version) = (Some(tag), self.version + 1)
            }
            Command::ClearPassword { .. } => self.version += u64::from(self.terms.password.take().is_some()),
            Command::Erase => (self.erased, self.expired) = (true, true),
            Command::Read => {}
        }
        Self { version: self.version + 1, ..self }
    }

    pub fn is_expired_at(&self, time: Micros) -> bool {
        self.expired || self.expires.is_some_and(|expires| expires <= time)
    }

    pub fn has_started_at(&self, time: Micros) -> bool {
        self.terms.starts.is_none_or(|starts| starts <= time)
    }

    /// The link after a step, or `None` if the step cannot come next.
    pub fn take(self, step: &Step) -> Option<Self> {
        if let Command::Create { key, .. } = step.command {
            return match step.answer {
                Answer::Replayed { .. } => (self.version > 0 && self.key == key).then_some(self),
                Answer::AliasTaken => (self.version > 0 && self.key != key).then_some(self),
                _ => (self.version == 0 && step.logged == Some(1)).then(|| self.after(step.command)),
            };
        }
        // The service read its clock at some moment of the call.
        let Skew { behind, ahead, believed_ahead } = step.skew;
        let (earliest, latest) = (step.start - CLOCK_LAG - behind, step.end.saturating_add(ahead));
        // A start that is moved earlier may have come, while the old one has not.
        let between = match step.command {
            Command::SetStart { starts } => starts.clamp(earliest, latest),
            _ => latest,
        };
        let may_be = |expiry| match expiry {
            Expiry::NotReached => !self.is_expired_at(earliest),
            Expiry::Shown => !self.expired && self.is_expired_at(latest),
            Expiry::Settled => self.is_expired_at(step.end.saturating_add(believed_ahead)),
        };
        [Expiry::NotReached, Expiry::Settled, Expiry::Shown]
            .into_iter()
            .filter(|&expiry| self.version > 0 && may_be(expiry))
            .flat_map(|expiry| [earliest, between, latest].map(|now| self.judge(step, expiry, now)))
            .flatten()
            // Where either explains the step, the one that binds later steps less.
            .min_by_key(|next| next.expired)
    }

    /// Start times are judged by `now`.
    fn judge(self, step: &Step, expiry: Expiry, now: Micros) -> Option<Self> {
        let (expired, settled) = (expiry != Expiry::NotReached, expiry == Expiry::Settled);
        let unless = |refuses: bool| (!refuses, refuses);
        // A stop must hold when a fast clock is right again, so only a settled expiry can stand in for it.
        let (appends, refuses) = match step.command {
            // The run's token is an admin's, whose disable is recorded on an expired link too.
            Command::Disable { .. } => (!self.erased && !self.disabled, false),
            Command::Enable { .. } => (!expired && self.disabled, expired),
            Command::Expire { .. } => (!settled, false),
            Command::SetExpiry { .. } | Command::SetPassword { .. } => unless(expired),
            // Without a password to clear only the title changes, which an expired link allows.
            Command::ClearPassword { .. } => unless(self.erased || expired && self.terms.password.is_some()),
            Command::SetStart { .. } => unless(expired || self.has_started_at(now)),
            Command::Edit { .. } => unless(expired || !self.terms.editable),
            Command::Freeze => (!self.erased && self.terms.editable, self.erased),
            Command::Erase => (!self.erased, false),
            Command::Lapse => (settled, false),
            Command::UsedUp => (true, false),
            Command::Read | Command::Create { .. } => (false, false),
        };
        let mut next = if appends { self.after(step.command) } else { self };
        let state = match next {
            Self { erased: true, .. } => State::Erased,
            _ if expired || next.expired => State::Expired,
            Self { disabled: true, .. } => State::Disabled,
            _ if !next.has_started_at(now) => State::Scheduled,
            _ => State::Active,
        };
        // Once a command has relied on the expiry, nothing may move it.
        next.expired |= settled && step.command != Command::Read;
        let answered_so = match step.answer {
            Answer::Link { version, state: shown, destination, .. } => {
                // What an erased link shows has a rule of its own.
                let shows_its_destination = next.erased || destination == Some(next.destination);
                !refuses && (version, shown) == (next.version, state) && shows_its_destination
            }
            Answer::Refused => refuses,
            _ => true,
        };
        (answered_so && step.logged == appends.then_some(next.version)).then_some(next)
    }
}
