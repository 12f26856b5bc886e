//! The record of a run. Times are Unix microseconds on the true clock, but for those that the service has named.

use std::{collections::BTreeMap, fmt};

use chrono::Utc;
use serde::{Deserialize, Serialize};

pub type Micros = i64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub calls: Vec<Call>,
    pub visits: Vec<Visit>,
    pub faults: Vec<Injected>,
    #[serde(default)]
    pub jumps: Vec<Jump>,
    /// For each failover, from when the standby may have lacked a commit until it had taken over.
    #[serde(default)]
    pub failovers: Vec<(Micros, Micros)>,
    /// When the links had been read for the last time.
    #[serde(default)]
    pub ended: Option<Micros>,
    /// Every link after the faults, by alias. `None` if the system never became well enough to say.
    pub links: Option<BTreeMap<String, StoredLink>>,
    /// What did not recover.
    pub failures: Vec<String>,
}

/// One request to the API. A retry is a call of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub start: Micros,
    pub end: Micros,
    /// `None` for a create that leaves the alias to the service.
    pub alias: Option<String>,
    pub command: Command,
    pub answer: Answer,
}

/// Keys, tags and expiry times are each used once and end up in the link's events. So the log tells afterwards whether a
/// call without an answer took effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Create {
        key: u64,
        expires: Option<Micros>,
    },
    Disable {
        tag: u64,
    },
    Enable {
        tag: u64,
    },
    Expire {
        tag: u64,
    },
    SetExpiry {
        expires: Micros,
    },
    Read,
    /// The service's own record that an expiry time has passed.
    Lapse,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    Created {
        id: String,
    },
    Replayed {
        id: String,
    },
    AliasTaken,
    /// `in_force` is the end of the call for a 200, and `enforced_by` for a 202.
    Link {
        version: u64,
        state: State,
        in_force: Option<Micros>,
    },
    Expired,
    ExpiryInThePast,
    /// A 503, a time-out or a broken connection: it may take effect, even later.
    Unknown,
    Unexpected(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Active,
    Disabled,
    Expired,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Visit {
    pub start: Micros,
    pub end: Micros,
    pub node: usize,
    pub alias: String,
    pub seen: Seen,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seen {
    Redirect(String),
    NotFound,
    /// A 503 or a refused connection.
    Unavailable,
    /// The node may have served it.
    NoAnswer,
    Unexpected(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Injected {
    /// When it had taken effect.
    pub at: Micros,
    pub kind: String,
    pub target: String,
    /// The redirect node whose unsent clicks died with it.
    pub killed_node: Option<usize>,
}

/// A time during which a clock was wrong.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Jump {
    pub start: Micros,
    pub end: Micros,
    pub offset: Micros,
    /// `None` for the store's clock: the primary's, or that of an embedded run's one machine.
    pub process: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredLink {
    pub id: String,
    /// Version 1 first, each with the time at which it was decided.
    pub events: Vec<(Micros, Command)>,
    pub clicks: u64,
}

pub fn now() -> Micros {
    Utc::now().timestamp_micros()
}

/// Each idempotency key has a destination of its own.
pub fn destination(key: u64) -> String {
    format!("https://example.com/{key}")
}

impl History {
    pub fn redirects(&self) -> usize {
        self.visits.iter().filter(|visit| matches!(visit.seen, Seen::Redirect(_))).count()
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let unknown = self.calls.iter().filter(|call| call.answer == Answer::Unknown).count();
        let pending = self.calls.iter().filter(
            |call| matches!(call.answer, Answer::Link { in_force: Some(time), .. } if time != call.end),
        );
        writeln!(
            f,
            "calls: {} ({unknown} of unknown outcome, {} pending)",
            self.calls.len(),
            pending.count()
        )?;
        writeln!(f, "visits: {} ({} redirected)", self.visits.len(), self.redirects())?;
        let links = || self.links.iter().flat_map(BTreeMap::values);
        let events: usize = links().map(|link| link.events.len()).sum();
        let clicks: u64 = links().map(|link| link.clicks).sum();
        writeln!(f, "links: {} ({events} events, {clicks} clicks)", links().count())?;
        let mut kinds = BTreeMap::<&str, usize>::new();
        self.faults.iter().for_each(|fault| *kinds.entry(&fault.kind).or_default() += 1);
        let kinds: Vec<_> = kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        write!(f, "faults: {} ({})", self.faults.len(), kinds.join(", "))
    }
}
