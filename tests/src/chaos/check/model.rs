//! One link, as a single machine that takes one command at a time would keep it.

use super::clocks::Skew;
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
        let Skew { behind, ahead, believed_ahead } = step.skew;
        let may_be = |expiry| match expiry {
            Expiry::NotReached => !self.is_expired_at(step.start - CLOCK_LAG - behind),
            Expiry::Shown => !self.expired && self.is_expired_at(step.end.saturating_add(ahead)),
            Expiry::Settled => self.is_expired_at(step.end.saturating_add(believed_ahead)),
        };
        [Expiry::NotReached, Expiry::Settled, Expiry::Shown]
            .into_iter()
            .filter(|&expiry| self.version > 0 && may_be(expiry))
            .filter_map(|expiry| self.judge(step, expiry))
            // Where either explains the step, the one that binds later steps less.
            .min_by_key(|next| next.expired)
    }

    fn judge(self, step: &Step, expiry: Expiry) -> Option<Self> {
        let (expired, settled) = (expiry != Expiry::NotReached, expiry == Expiry::Settled);
        // A stop must hold when a fast clock is right again, so only a settled expiry can stand in for it.
        let (appends, refuses) = match step.command {
            Command::Disable { .. } => (!settled && !self.disabled, false),
            Command::Enable { .. } => (!expired && self.disabled, expired),
            Command::Expire { .. } => (!settled, false),
            Command::SetExpiry { .. } => (!expired, expired),
            Command::Lapse => (settled, false),
            Command::Read | Command::Create { .. } => (false, false),
        };
        let mut next = if appends { self.after(step.command) } else { self };
        let state = match next {
            _ if expired || next.expired => State::Expired,
            Self { disabled: true, .. } => State::Disabled,
            _ => State::Active,
        };
        // Once a command has relied on the expiry, nothing may move it.
        next.expired |= settled && step.command != Command::Read;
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
