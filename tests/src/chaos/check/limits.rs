//! A link with a limit redirects no more people than that, and loses a visit only with an answer that went wrong.

use super::{Rule, Story, Violation};
use crate::chaos::history::{Command, Micros, Seen, Visit, Visitor};

pub(super) fn check(story: &Story) -> Option<Violation> {
    let limit = story.versions().next()?.2.terms.max_visits?;
    let given = people(story).filter(|visit| matches!(visit.seen, Seen::Redirect(_))).count();
    let taken = may_be_taken(story, Micros::MAX);
    if given > limit {
        Some(Rule::ExtraVisit.broken(format!("{given} redirects for a limit of {limit}")))
    } else {
        let is_used_up = story.events().iter().any(|(_, command)| *command == Command::UsedUp);
        (is_used_up && taken < limit)
            .then(|| Rule::EarlyLapse.broken(format!("used up after at most {taken} of {limit} visits")))
    }
}

/// The most visits that the link can have given out by then. After a 503, or without an answer, one may be gone.
pub(super) fn may_be_taken(story: &Story, time: Micros) -> usize {
    let may_take =
        |visit: &&Visit| matches!(visit.seen, Seen::Redirect(_) | Seen::Unavailable | Seen::NoAnswer);
    people(story).filter(|visit| visit.start <= time).filter(may_take).count()
}

fn people<'h>(story: &Story<'h>) -> impl Iterator<Item = &'h Visit> {
    story.visits.iter().copied().filter(|visit| visit.visitor != Visitor::Bot)
}
