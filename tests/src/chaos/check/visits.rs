//! Every answer to a visitor comes from a version of the link that the node was still allowed to use.

use super::{Rule, Story, Violation, clocks::Clocks, model::Link};
use crate::chaos::history::{Answer, Command, Micros, Seen, Visit, destination};

/// How long after its creation a node may still deny a link.
const MISS_LASTS: Micros = 1_000_000;

pub(super) fn check(story: &Story, clocks: Clocks) -> Vec<Violation> {
    let versions = story.events().iter().scan(Link::default(), |link, &(at, command)| {
        *link = link.after(command);
        let asked = story.calls.iter().filter(|call| call.command == command).map(|call| call.start).min();
        let time = match command {
            Command::Lapse => clocks.lapse_time(at),
            _ => asked.map_or(at, |asked| clocks.event_time(at, asked)),
        };
        Some((time, *link))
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
    let (earliest, latest) = (
        visit.start - skew.behind,
        visit.end + skew.ahead + clocks.node_ahead(visit.node, visit.start, visit.end),
    );
    let mut usable = versions
        .iter()
        .filter(|(at, link)| link.version >= in_force && *at <= visit.end)
        .map(|(_, link)| link);
    let known_to_exist = || {
        story.calls.iter().any(|call| {
            matches!(call.answer, Answer::Created { .. } | Answer::Replayed { .. } | Answer::AliasTaken)
                && call.end + MISS_LASTS < visit.start
        })
    };
    let rule = match &visit.seen {
        Seen::Redirect(location)
            if versions.first().is_none_or(|(_, link)| destination(link.key) != *location) =>
        {
            Some(Rule::WrongDestination)
        }
        Seen::Redirect(_) => usable
            .all(|link| link.disabled || link.is_expired_at(earliest))
            .then_some(Rule::ForbiddenRedirect),
        Seen::NotFound => (usable.all(|link| !link.disabled && !link.is_expired_at(latest))
            && known_to_exist())
        .then_some(Rule::FalseNotFound),
        _ => None,
    };
    Some(rule?.broken(format!("{visit:?} while version {in_force} was in force")))
}
