//! One link, as a single machine that takes one command at a time would keep it.

use crate::chaos::history::{Answer, Command, Micros, State};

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
}

#[derive(Clone, Debug)]
pub struct Step {
    pub start: Micros,
    pub end: Micros,
    pub command: Command,
    pub answer: Answer,
    /// The version under which the log has this call's event.
    pub logged: Option<u64>,
}

impl Link {
    /// The link after the event of a command.
    pub fn after(mut self, command: Command) -> Self {
        match command {
            Command::Create { key, expires } => (self.key, self.expires) = (key, expires),
            Command::Disable { .. } => self.disabled = true,
            Command::Enable { .. } => self.disabled = false,
            Command::Expire { .. } | Command::Lapse => self.expired = true,
            Command::SetExpiry { expires } => self.expires = Some(expires),
            Command::Read => {}
        }
        Self { version: self.version + 1, ..self }
    }

    pub fn is_expired_at(&self, time: Micros) -> bool {
        self.expired || self.expires.is_some_and(|expires| expires <= time)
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
        let may_be =
            |expired| self.is_expired_at(if expired { step.end } else { step.start - CLOCK_LAG }) == expired;
        [false, true]
            .into_iter()
            .filter(|&expired| self.version > 0 && may_be(expired))
            .find_map(|expired| self.judge(step, expired))
    }

    fn judge(self, step: &Step, expired: bool) -> Option<Self> {
        let (appends, refuses) = match step.command {
            Command::Disable { .. } => (!expired && !self.disabled, false),
            Command::Enable { .. } => (!expired && self.disabled, expired),
            Command::Expire { .. } => (!expired, false),
            Command::SetExpiry { .. } => (!expired, expired),
            Command::Lapse => (expired, false),
            Command::Read | Command::Create { .. } => (false, false),
        };
        let mut next = if appends { self.after(step.command) } else { self };
        let state = match next {
            _ if expired || next.expired => State::Expired,
            Self { disabled: true, .. } => State::Disabled,
            _ => State::Active,
        };
        // Once a command has relied on the expiry, nothing may move it.
        next.expired |= expired && step.command != Command::Read;
        let answered_so = match step.answer {
            Answer::Link { version, state: shown, .. } => {
                !refuses && (version, shown) == (next.version, state)
            }
            Answer::Expired => refuses,
            _ => true,
        };
        (answered_so && step.logged == appends.then_some(next.version)).then_some(next)
    }
}
