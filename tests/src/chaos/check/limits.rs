//! A link with a limit redirects no more forms than that, and loses a visit only with an answer that went wrong.

use std::collections::BTreeSet;

use super::{Rule, Story, Violation};
use crate::chaos::history::{Command, Micros, Seen, Visit, Visitor};

pub(super) fn check(story: &Story) -> Option<Violation> {
    let limit = story.versions().next()?.2.terms.max_visits?;
    let given = count_forms(story, |visit| matches!(visit.seen, Seen::Redirect(_)));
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
    count_forms(story, |visit| {
        visit.start <= time && matches!(visit.seen, Seen::Redirect(_) | Seen::Unavailable | Seen::NoAnswer)
    })
}

/// A form that was sent twice counts once.
pub(super) fn count_forms(story: &Story, is_wanted: impl Fn(&Visit) -> bool) -> usize {
    let mut forms = BTreeSet::new();
    for visit in &story.visits {
        if let Visitor::Continuer(form) = visit.visitor
            && is_wanted(visit)
        {
            forms.insert(form);
        }
    }
    forms.len()
}
