//! The record of a run. Times are Unix microseconds on the true clock, but for those that the service has named.

use std::collections::BTreeMap;

use chrono::Utc;
use serde::{Deserialize, Serialize};

pub type Micros = i64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub calls: Vec<Call>,
    pub visits: Vec<Visit>,
    /// Those that struck something.
    pub faults: Vec<Injected>,
    /// Faults that met nothing, and an operator's work that was not interrupted.
    #[serde(default)]
    pub harmless: Vec<Injected>,
    /// The first is the host that the links' domain had from the start.
    #[serde(default)]
    pub host_changes: Vec<HostChange>,
    #[serde(default)]
    pub handshakes: Vec<Handshake>,
    /// Those of the link [`REPORTED`], one after another.
    #[serde(default)]
    pub reports: Vec<Report>,
    /// How many layers of clicks were merged into others before the faults ended.
    #[serde(default)]
    pub merged_layers: u64,
    #[serde(default)]
    pub moved_shards: usize,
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
    /// The items of a feed of everything, which began before the first call.
    #[serde(default)]
    pub feed: Option<Vec<FeedItem>>,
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

/// Keys, tags and times are each used once and end up in the link's events. So the log tells afterwards whether a call
/// without an answer took effect. A freeze and an erasure carry no tag, and only one owner asks for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Create {
        key: u64,
        expires: Option<Micros>,
        terms: Terms,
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
    SetStart {
        starts: Micros,
    },
    /// Sends visitors to the [`destination`] of the tag.
    Edit {
        tag: u64,
    },
    Freeze,
    /// The tag is the password. No history shows a password, so this and `ClearPassword` also set the title.
    SetPassword {
        tag: u64,
    },
    ClearPassword {
        tag: u64,
    },
    Erase,
    Read,
    /// The service's own record that an expiry time has passed.
    Lapse,
    /// The service's own record that a link has given out its last visit.
    UsedUp,
}

/// What a create asks for beyond a plain link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Terms {
    pub editable: bool,
    pub starts: Option<Micros>,
    pub password: Option<u64>,
    pub max_visits: Option<usize>,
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
        /// The number of the [`destination`] that it shows.
        destination: Option<u64>,
    },
    /// The link's state forbids the command.
    Refused,
    /// A time was in the past, or a start was not before the expiry.
    BadTime,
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
    Scheduled,
    Erased,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Visit {
    pub start: Micros,
    pub end: Micros,
    pub node: usize,
    /// Empty for the node's address.
    #[serde(default)]
    pub host: String,
    pub alias: String,
    pub visitor: Visitor,
    pub seen: Seen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visitor {
    Person,
    /// A person who posts the Continue form with this number, and may post it again. Visits only links with a limit.
    Continuer(u64),
    /// A person who posts this password.
    Guesser(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seen {
    Redirect(String),
    /// For a guess, it is the 405 that an unknown link and one without a password share.
    NotFound,
    /// A page without the destination: the password form, or what a bot gets in place of a visit.
    Page,
    WrongPassword,
    /// A 503, a 429 for too many guesses, or a refused connection.
    Unavailable,
    /// The node may have served it.
    NoAnswer,
    Unexpected(String),
}

/// A call that gives the links' domain one more host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostChange {
    pub end: Micros,
    pub host: String,
    pub answer: HostAnswer,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HostAnswer {
    InForce,
    Pending,
    Unknown,
    Unexpected(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Handshake {
    pub start: Micros,
    pub end: Micros,
    pub node: usize,
    pub host: String,
    pub shown: Shown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shown {
    /// A certificate for the host, from the run's authority.
    Trusted,
    /// The node said that it has none.
    Alert,
    /// The connection was refused, or broke.
    NoAnswer,
    Unexpected(String),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Report {
    pub start: Micros,
    pub end: Micros,
    /// `None` if there was no answer.
    pub total: Option<u64>,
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
    /// Oldest first, each with the time at which it was decided. The events of one command count as one.
    pub events: Vec<(Micros, Command)>,
    /// Its lifetime total, which is kept in a row.
    pub clicks: u64,
    /// The total of its report, which is read from the segments.
    #[serde(default)]
    pub reported: Option<u64>,
    /// Whether a destination is anywhere in its history or its item in the list.
    pub shows_destination: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeedItem {
    pub id: String,
    pub link: String,
    pub what: Fed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fed {
    /// With the time at which it was decided.
    Event(Micros),
    /// A person's.
    Click,
}

pub fn now() -> Micros {
    Utc::now().timestamp_micros()
}

/// The alias of a link that never changes, and whose report is read all the time.
pub const REPORTED: &str = "reported";
pub const DESTINATION_PREFIX: &str = "https://example.com/";

/// Each idempotency key and each edit has a destination of its own.
pub fn destination(number: u64) -> String {
    format!("{DESTINATION_PREFIX}{number}")
}

pub fn destination_number(destination: &serde_json::Value) -> Option<u64> {
    destination.as_str()?.strip_prefix(DESTINATION_PREFIX)?.parse().ok()
}

impl History {
    pub fn redirects(&self) -> usize {
        self.visits.iter().filter(|visit| matches!(visit.seen, Seen::Redirect(_))).count()
    }
}
