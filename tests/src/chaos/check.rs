//! Judges a history against the promises. It shares no code with the service.

mod clocks;
mod commands;
mod failovers;
mod feed;
mod hosts;
mod limits;
mod model;
mod reports;
mod visits;

use std::{collections::BTreeMap, fmt};

use self::clocks::{Clocks, LARGEST_BELIEVED};
pub use self::{failovers::without_lost_commits, feed::check_feed, reports::check_final_reports};
use super::history::{Answer, Call, Command, History, Micros, Seen, State, StoredLink, Visit, Visitor};

#[derive(Clone, Debug)]
pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub enum Rule {
    NotLinearizable,
    LostWrite,
    AliasGivenTwice,
    RevokedTokenWorks,
    UnaskedWrite,
    KeyMadeTwoLinks,
    EarlyLapse,
    WrongDestination,
    OldDestination,
    FixedLinkChanged,
    ForbiddenRedirect,
    EarlyRedirect,
    PasswordBypassed,
    FormSkipped,
    ExtraVisit,
    ErasedDestinationShown,
    WrongPage,
    FalseNotFound,
    WrongHost,
    CertificateLost,
    ReportDiffers,
    ExtraClicks,
    LostClicks,
    FeedRepeats,
    FeedDiffers,
    UnexpectedAnswer,
    NoRecovery,
}

/// All that happened to one alias.
#[derive(Default)]
struct Story<'h> {
    calls: Vec<&'h Call>,
    visits: Vec<&'h Visit>,
    link: Option<&'h StoredLink>,
}

pub fn check(history: &History) -> Vec<Violation> {
    let (history, clocks) = (&without_lost_commits(history), Clocks(&history.jumps));
    let mut found: Vec<_> = history.failures.iter().map(|failure| Rule::NoRecovery.broken(failure)).collect();
    let calls = history.calls.iter().filter(|call| matches!(call.answer, Answer::Unexpected(_)));
    found.extend(calls.map(|call| Rule::UnexpectedAnswer.broken(format!("{call:?}"))));
    let visits = history.visits.iter().filter(|visit| matches!(visit.seen, Seen::Unexpected(_)));
    found.extend(visits.map(|visit| Rule::UnexpectedAnswer.broken(format!("{visit:?}"))));
    let (visits, under_wrong_hosts) = hosts::sort_visits(history);
    found.extend(under_wrong_hosts);
    found.extend(hosts::check_answers(history));
    found.extend(reports::check(history, clocks));
    found.extend(check_final_reports(history));
    let Some(links) = &history.links else { return found };
    found.extend(history.feed.iter().flat_map(|feed| check_feed(links, feed)));

    let mut stories = BTreeMap::<&str, Story>::new();
    let mut made_by_key = BTreeMap::new();
    for (alias, link) in links {
        stories.entry(alias).or_default().link = Some(link);
        if let Some((_, Command::Create { key, .. })) = link.events.first()
            && let Some(other) = made_by_key.insert(*key, alias.as_str())
        {
            found.push(Rule::KeyMadeTwoLinks.broken(format!("key {key} made {other} and {alias}")));
        }
    }
    for call in &history.calls {
        let generated = match call.command {
            Command::Create { key, .. } => made_by_key.get(&key).copied(),
            _ => None,
        };
        stories
            .entry(call.alias.as_deref().or(generated).unwrap_or("no alias"))
            .or_default()
            .calls
            .push(call);
    }
    for visit in visits {
        stories.entry(&visit.alias).or_default().visits.push(visit);
    }

    let owed = clicks_owed(history);
    for (alias, story) in &stories {
        let violations = commands::check(story, clocks)
            .into_iter()
            .chain(visits::check(story, clocks))
            .chain(check_lapse(story, history.ended))
            .chain(limits::check(story, clocks))
            .chain(check_edits(story))
            .chain(check_erasure(story))
            .chain(check_clicks(story, clocks, owed.get(alias).copied().unwrap_or(0)));
        found.extend(violations.map(|Violation { rule, detail }| rule.broken(format!("{alias}: {detail}"))));
    }
    found
}

/// For each alias, the redirects of nodes that were not killed afterwards.
pub fn clicks_owed(history: &History) -> BTreeMap<&str, u64> {
    let last_kills: BTreeMap<_, _> =
        history.faults.iter().filter_map(|fault| Some((fault.killed_node?, fault.at))).collect();
    let is_owed = |visit: &Visit| {
        matches!(visit.seen, Seen::Redirect(_))
            && last_kills.get(&visit.node).is_none_or(|&killed| killed < visit.start)
    };
    let mut owed = BTreeMap::new();
    let mut forms = BTreeMap::new();
    for visit in &history.visits {
        if let Visitor::Continuer(form) = visit.visitor {
            // Any one of the form's posts may be the one that counts.
            *forms.entry((visit.alias.as_str(), form)).or_insert(true) &= is_owed(visit);
        } else if is_owed(visit) {
            *owed.entry(visit.alias.as_str()).or_default() += 1;
        }
    }
    for ((alias, _), is_owed) in forms {
        *owed.entry(alias).or_default() += u64::from(is_owed);
    }
    owed
}

/// A lapse is for good, so it must not rest on a clock that was far ahead.
fn check_lapse(story: &Story, run_ended: Option<Micros>) -> Option<Violation> {
    let mut link = model::Link::default();
    for &(at, command) in story.events() {
        let is_early = link.expires.is_none_or(|expires| at < expires)
            || run_ended.is_some_and(|ended| at > ended + LARGEST_BELIEVED);
        if command == Command::Lapse && is_early {
            return Some(Rule::EarlyLapse.broken(format!("{link:?} lapsed at {at}")));
        }
        link = link.after(command);
    }
    None
}

fn check_edits(story: &Story) -> Option<Violation> {
    let (_, edit, _) = story
        .versions()
        .find(|(_, command, link)| matches!(command, Command::Edit { .. }) && !link.terms.editable)?;
    Some(Rule::FixedLinkChanged.broken(format!("the log has {edit:?}")))
}

fn check_erasure(story: &Story) -> Option<Violation> {
    let shows_it = |call: &&&Call| {
        matches!(call.answer, Answer::Link { state: State::Erased, destination: Some(_), .. })
    };
    if let Some(call) = story.calls.iter().find(shows_it) {
        return Some(Rule::ErasedDestinationShown.broken(format!("{call:?}")));
    }
    (story.link?.shows_destination && story.versions().last()?.2.erased)
        .then(|| Rule::ErasedDestinationShown.broken("in its history or in the list"))
}

fn check_clicks(story: &Story, clocks: Clocks, owed: u64) -> Option<Violation> {
    let counted = story.link?.clicks;
    let may_count = |visit: &Visit| matches!(visit.seen, Seen::Redirect(_) | Seen::NoAnswer);
    let is_form = |visit: &Visit| matches!(visit.visitor, Visitor::Continuer(_));
    let others = story.visits.iter().filter(|visit| may_count(visit) && !is_form(visit)).count();
    let at_most = (others + limits::count_forms(story, clocks, may_count)) as u64;
    if counted > at_most {
        Some(Rule::ExtraClicks.broken(format!("{counted} clicks for at most {at_most} redirects")))
    } else {
        (counted < owed).then(|| Rule::LostClicks.broken(format!("{counted} clicks for {owed} redirects")))
    }
}

impl Story<'_> {
    fn events(&self) -> &[(i64, Command)] {
        self.link.map_or(&[], |link| &link.events)
    }

    /// Each event, with the link after it.
    fn versions(&self) -> impl Iterator<Item = (Micros, Command, model::Link)> {
        self.events().iter().scan(model::Link::default(), |link, &(at, command)| {
            *link = link.after(command);
            Some((at, command, *link))
        })
    }
}

impl Rule {
    fn broken(self, detail: impl Into<String>) -> Violation {
        Violation { rule: self, detail: detail.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.detail)
    }
}

#[cfg(test)]
mod tests;
