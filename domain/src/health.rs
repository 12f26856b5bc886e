//! What checks of a link's destinations mean. One failure says little, so a link is broken only after several in a row.

use crate::{Link, State, Time};

/// Checks are about a day apart.
const FAILURES_UNTIL_BROKEN: u32 = 3;

/// The outcome of one check. The worse is the greater. A reason never holds any part of a URL or of an answer's text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Works,
    /// A visitor may well get the page: the site only keeps programs out, or could not be asked.
    Unknown(String),
    Fails(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HealthState {
    Ok,
    Unknown,
    Failing,
    Broken,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Health {
    pub state: HealthState,
    pub reason: Option<String>,
    /// The rule whose destination the reason is about, counted from 1. `None` is the main destination.
    pub rule: Option<u32>,
    pub checked_at: Time,
    /// Since the link last worked. An unknown outcome neither adds to them nor ends them.
    pub failures: u32,
    pub failing_since: Option<Time>,
}

impl Health {
    /// The health after one more check.
    pub fn after(before: Option<&Self>, verdict: Verdict, rule: Option<u32>, now: Time) -> Self {
        let failures = before.map_or(0, |before| before.failures);
        let failing_since = before.and_then(|before| before.failing_since);
        let unknown = Self {
            state: HealthState::Unknown,
            reason: None,
            rule,
            checked_at: now,
            failures,
            failing_since,
        };
        match verdict {
            Verdict::Works => {
                Self { state: HealthState::Ok, rule: None, failures: 0, failing_since: None, ..unknown }
            }
            Verdict::Unknown(reason) => Self { reason: Some(reason), ..unknown },
            Verdict::Fails(reason) => {
                let failures = failures.saturating_add(1);
                let state = if failures >= FAILURES_UNTIL_BROKEN {
                    HealthState::Broken
                } else {
                    HealthState::Failing
                };
                let failing_since = failing_since.or(Some(now));
                Self { state, reason: Some(reason), failures, failing_since, ..unknown }
            }
        }
    }

    /// True after the one check that makes a link broken, and not again until the link has worked.
    pub fn has_just_broken(&self) -> bool {
        self.state == HealthState::Broken && self.failures == FAILURES_UNTIL_BROKEN
    }
}

impl HealthState {
    pub fn parse(text: &str) -> Option<Self> {
        [Self::Ok, Self::Unknown, Self::Failing, Self::Broken]
            .into_iter()
            .find(|state| state.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unknown => "unknown",
            Self::Failing => "failing",
            Self::Broken => "broken",
        }
    }
}

impl Link {
    /// The destination of a link with a password or a limit may be a secret, or may work only once.
    pub fn may_be_checked(&self, now: Time) -> bool {
        matches!(self.state(now), State::Active | State::Scheduled)
            && !self.properties.protects_destinations()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a day's verdict. A `!` follows the day on which the link is announced as broken.
    fn states(days: &str) -> String {
        let mut health = None;
        let mut states = Vec::new();
        for day in days.chars() {
            let verdict = match day {
                'w' => Verdict::Works,
                'u' => Verdict::Unknown("403".into()),
                _ => Verdict::Fails("404".into()),
            };
            let after = Health::after(health.as_ref(), verdict, None, Time::UNIX_EPOCH);
            states.push([after.state.as_str(), if after.has_just_broken() { "!" } else { "" }].concat());
            health = Some(after);
        }
        states.join(" ")
    }

    #[test]
    fn a_link_is_broken_after_three_failures_in_a_row_and_announced_once() {
        assert_eq!(states("wffff"), "ok failing failing broken! broken");
        assert_eq!(states("ffwff"), "failing failing ok failing failing");
        assert_eq!(states("fffwfff"), "failing failing broken! ok failing failing broken!");
    }

    #[test]
    fn an_unknown_outcome_never_breaks_a_link_nor_mends_one() {
        assert_eq!(states("uuuu"), "unknown unknown unknown unknown");
        assert_eq!(states("fuffuf"), "failing unknown failing broken! unknown broken");
    }
}
