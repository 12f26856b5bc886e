//! PostgreSQL shows a commit that its standby lacks once the wait for the standby is cancelled, or after a crash. So a
//! read can see a write that was never acknowledged, and that a failover then loses. No promise forbids that.

use crate::chaos::history::{Answer, Call, Command, History, Micros, Seen, Visit, Visitor, destination};

/// A commit from just before the fault may not have reached the standby either.
const BEFORE: Micros = 2_000_000;
/// A node that is cut off learns of the loss when its lease ends.
const AFTER: Micros = 4_000_000;

/// Forgets the reads, refusals and visits that such a write may explain. Acknowledgements all stay.
pub fn without_lost_commits(history: &History) -> History {
    let mut certain = history.clone();
    for &(start, end) in &history.failovers {
        let overlaps = |from, to, until| start - BEFORE <= to && from <= until;
        let unanswered = history.calls.iter().filter(|call| call.answer == Answer::Unknown);
        let lost: Vec<_> = unanswered
            .filter(|call| overlaps(call.start, call.end, end) && may_be_lost(call, history))
            .collect();
        let lost_before = |alias: Option<&str>, time| {
            let on_alias = lost.iter().filter(|call| call.alias.as_deref() == alias && call.start <= time);
            on_alias.map(|call| call.command).collect::<Vec<_>>()
        };
        for call in certain.calls.iter_mut().filter(|call| overlaps(call.start, call.end, end)) {
            let only_read =
                call.command == Command::Read || matches!(call.answer, Answer::AliasTaken | Answer::Refused);
            if only_read
                && !matches!(call.answer, Answer::Unexpected(_))
                && !lost_before(call.alias.as_deref(), call.end).is_empty()
            {
                call.answer = Answer::Unknown;
            }
        }
        for visit in certain.visits.iter_mut().filter(|visit| overlaps(visit.start, visit.end, end + AFTER)) {
            if lost_before(Some(&visit.alias), visit.end).into_iter().any(|command| explains(command, visit))
            {
                visit.seen = Seen::NoAnswer;
            }
        }
    }
    certain
}

/// A create or an erasure that is in the log may be there from a later try.
fn may_be_lost(call: &Call, history: &History) -> bool {
    let link = history.links.as_ref().zip(call.alias.as_ref()).and_then(|(links, alias)| links.get(alias));
    match call.command {
        Command::Read => false,
        Command::Create { .. } | Command::Erase => true,
        command => link.is_none_or(|link| link.events.iter().all(|event| event.1 != command)),
    }
}

fn explains(command: Command, visit: &Visit) -> bool {
    use Command::*;
    match (&visit.seen, command) {
        (Seen::Redirect(location), Create { key: number, .. } | Edit { tag: number }) => {
            *location == destination(number)
        }
        (Seen::Redirect(_), SetPassword { tag }) => visit.visitor == Visitor::Guesser(tag),
        (Seen::Redirect(_), Enable { .. } | SetExpiry { .. } | SetStart { .. } | ClearPassword { .. }) => {
            true
        }
        (Seen::NotFound, Disable { .. } | Expire { .. } | SetExpiry { .. } | SetStart { .. } | Erase) => true,
        (Seen::NotFound, ClearPassword { .. }) => matches!(visit.visitor, Visitor::Guesser(_)),
        (
            Seen::Page | Seen::WrongPassword,
            Create { .. } | Enable { .. } | SetExpiry { .. } | SetStart { .. } | SetPassword { .. },
        ) => true,
        _ => false,
    }
}
