//! A link answers under every host of its domain and under no other, and a node keeps the certificates that it has shown.

use std::collections::HashMap;

use super::{Rule, Violation};
use crate::chaos::history::{History, HostAnswer, Micros, Seen, Shown, Visit};

/// Returns the visits that their links must answer for, and the violations among the others.
pub(super) fn sort_visits(history: &History) -> (Vec<&Visit>, Vec<Violation>) {
    let mut in_force = HashMap::from([("", 0)]);
    for change in &history.host_changes {
        let since = in_force.entry(&change.host).or_insert(Micros::MAX);
        if change.answer == HostAnswer::InForce {
            *since = change.end.min(*since);
        }
    }
    let mut visits = Vec::new();
    let mut found = Vec::new();
    for visit in &history.visits {
        let host = visit.host.strip_prefix("www.").unwrap_or(&visit.host);
        match (in_force.get(host), &visit.seen) {
            (Some(&since), Seen::NotFound) if visit.start < since => {}
            (Some(_), _) => visits.push(visit),
            (None, Seen::Redirect(_) | Seen::Page | Seen::WrongPassword) => {
                found.push(Rule::WrongHost.broken(format!("{visit:?}")));
            }
            (None, _) => {}
        }
    }
    (visits, found)
}

/// Judges the answers to changes of hosts, and to handshakes.
pub(super) fn check_answers(history: &History) -> Vec<Violation> {
    let strange =
        history.host_changes.iter().filter(|change| matches!(change.answer, HostAnswer::Unexpected(_)));
    let mut found =
        Vec::from_iter(strange.map(|change| Rule::UnexpectedAnswer.broken(format!("{change:?}"))));
    let mut first_shown = HashMap::new();
    for handshake in history.handshakes.iter().filter(|handshake| handshake.shown == Shown::Trusted) {
        let first = first_shown.entry((handshake.node, &handshake.host)).or_insert(handshake.end);
        *first = handshake.end.min(*first);
    }
    for handshake in &history.handshakes {
        let was_shown =
            first_shown.get(&(handshake.node, &handshake.host)).is_some_and(|&at| at < handshake.start);
        match handshake.shown {
            Shown::Alert if was_shown => found.push(Rule::CertificateLost.broken(format!("{handshake:?}"))),
            Shown::Unexpected(_) => found.push(Rule::UnexpectedAnswer.broken(format!("{handshake:?}"))),
            _ => {}
        }
    }
    found
}
