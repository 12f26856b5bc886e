//! Every answer to a visitor comes from a version of the link that the node was still allowed to use.

use super::{Rule, Story, Violation, clocks::Clocks, limits, model::Link};
use crate::chaos::history::{Answer, Command, Micros, Seen, Visit, Visitor, destination};

/// How long after its creation a node may still deny a link.
const MISS_LASTS: Micros = 1_000_000;
/// A node may judge a start by a reading of the clock that took as long to arrive as its lease lasts.
const START_LAG: Micros = 3_000_000;

pub(super) fn check(story: &Story, clocks: Clocks) -> Vec<Violation> {
    let versions = story.versions().map(|(at, command, link)| {
        let asked = story.calls.iter().filter(|call| call.command == command).map(|call| call.start).min();
        let time = match command {
            Command::Lapse => clocks.lapse_time(at),
            _ => asked.map_or(at, |asked| clocks.event_time(at, asked)),
        };
        (time, link)
    });
    let versions: Vec<_> = versions.collect();
    let in_force = story.calls.iter().filter_map(|call| match call.answer {
        Answer::Link { version, in_force: Some(time), .. } => {
            Some((clocks.in_force_time(call, time), version))
        }
        _ => None,
    });
    let in_force: Vec<_> = in_force.collect();
    story.visits.iter().filter_map(|visit| check_visit(visit, story, &versions, &in_force, clocks)).collect()
}

fn check_visit(
    visit: &Visit,
    story: &Story,
    versions: &[(Micros, Link)],
    in_force: &[(Micros, u64)],
    clocks: Clocks,
) -> Option<Violation> {
    let in_force = in_force.iter().filter(|(time, _)| *time < visit.start).map(|(_, version)| *version);
    let in_force = in_force.max().unwrap_or(0);
    let skew = clocks.skew(visit.start, visit.end);
    // A node that disagrees with the store's clock cannot know how old its reading is, and ends links by the worst case.
    let store_ahead = if skew.ahead > 0 { skew.ahead + START_LAG } else { 0 };
    let (earliest, latest) = (
        visit.start - skew.behind,
        visit.end + store_ahead + clocks.node_ahead(visit.node, visit.start, visit.end),
    );
    let usable = versions.iter().filter(|(at, link)| link.version >= in_force && *at <= visit.end);
    let usable: Vec<Link> = usable.map(|(_, link)| *link).collect();
    let may_be_open = |link: &Link| !link.disabled && !link.is_expired_at(earliest);
    // A jump of a node's own clock may end a link early, but never starts one.
    let may_have_started = |link: &Link| link.has_started_at(visit.end + skew.ahead);
    let admits = |link: &Link| link.terms.password.is_none_or(|it| visit.visitor == Visitor::Guesser(it));
    let withholds = |link: &Link| visit.visitor == Visitor::Person && link.terms.max_visits.is_some();
    let known_to_exist = || {
        story.calls.iter().any(|call| {
            matches!(call.answer, Answer::Created { .. } | Answer::Replayed { .. } | Answer::AliasTaken)
                && call.end + MISS_LASTS < visit.start
        })
    };
    let rule = match &visit.seen {
        Seen::Redirect(location) => {
            let leads_there = |link: &Link| destination(link.destination) == *location;
            if versions.iter().any(|(at, link)| leads_there(link) && (link.version == 1 || *at <= visit.end))
            {
                first_unmet(
                    usable,
                    &[
                        (&may_be_open, Rule::ForbiddenRedirect),
                        (&leads_there, Rule::OldDestination),
                        (&may_have_started, Rule::EarlyRedirect),
                        (&admits, Rule::PasswordBypassed),
                        (&|link| !withholds(link), Rule::FormSkipped),
                    ],
                )
            } else {
                Some(Rule::WrongDestination)
            }
        }
        Seen::Page | Seen::WrongPassword => {
            let shows_it = |link: &Link| {
                may_be_open(link) && may_have_started(link) && (!admits(link) || withholds(link))
            };
            (!usable.iter().any(shows_it)).then_some(Rule::WrongPage)
        }
        Seen::NotFound => {
            let may_deny = |link: &Link| {
                link.disabled
                    || link.is_expired_at(latest)
                    || !link.has_started_at(earliest - START_LAG)
                    || matches!(visit.visitor, Visitor::Guesser(_)) && link.terms.password.is_none()
                    || link
                        .terms
                        .max_visits
                        .is_some_and(|limit| limits::may_be_taken(story, clocks, visit.end) >= limit)
            };
            (!usable.iter().any(may_deny) && known_to_exist()).then_some(Rule::FalseNotFound)
        }
        _ => None,
    };
    Some(rule?.broken(format!("{visit:?} while version {in_force} was in force")))
}

type Condition<'a> = (&'a dyn Fn(&Link) -> bool, Rule);

/// One version must meet all conditions. Returns the rule of the condition that leaves none.
fn first_unmet(mut versions: Vec<Link>, conditions: &[Condition]) -> Option<Rule> {
    conditions.iter().find_map(|(holds, rule)| {
        versions.retain(holds);
        versions.is_empty().then_some(*rule)
    })
}
