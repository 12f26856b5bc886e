//! A link with a limit redirects no more forms than that, and loses a visit only with an answer that went wrong.

use std::collections::BTreeSet;

use super::{Rule, Story, Violation, clocks::Clocks};
use crate::chaos::history::{Command, Micros, Seen, Visit, Visitor};

pub(super) fn check(story: &Story, clocks: Clocks) -> Option<Violation> {
    let limit = story.versions().next()?.2.terms.max_visits?;
    let given = count_forms(story, Clocks::default(), |visit| matches!(visit.seen, Seen::Redirect(_)));
    let taken = may_be_taken(story, clocks, Micros::MAX);
    if given > limit {
        Some(Rule::ExtraVisit.broken(format!("{given} redirects for a limit of {limit}")))
    } else {
        let is_used_up = story.events().iter().any(|(_, command)| *command == Command::UsedUp);
        (is_used_up && taken < limit)
            .then(|| Rule::EarlyLapse.broken(format!("used up after at most {taken} of {limit} visits")))
    }
}

/// The most visits that the link can have given out by then. After a 503, or without an answer, one may be gone.
pub(super) fn may_be_taken(story: &Story, clocks: Clocks, time: Micros) -> usize {
    count_forms(story, clocks, |visit| {
        visit.start <= time && matches!(visit.seen, Seen::Redirect(_) | Seen::Unavailable | Seen::NoAnswer)
    })
}

/// A form that was sent twice counts once. The store's clock says whether a repeat is in time, so one that meets a jump of
/// it may count again.
pub(super) fn count_forms(story: &Story, clocks: Clocks, is_wanted: impl Fn(&Visit) -> bool) -> usize {
    let mut forms = BTreeSet::new();
    for (n, visit) in story.visits.iter().enumerate() {
        if let Visitor::Continuer(form) = visit.visitor
            && is_wanted(visit)
        {
            let skew = clocks.skew(visit.start, visit.end);
            forms.insert((form, (skew.ahead + skew.behind > 0).then_some(n)));
        }
    }
    forms.len()
}
