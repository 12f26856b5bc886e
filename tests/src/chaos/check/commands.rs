//! One alias's commands are linearizable, and its log holds what was acknowledged and nothing else.

use std::time::Duration;

use porcupine_rs::{CheckResult, Model, Operation, check_operations_timeout};

use super::{
    Rule, Story, Violation,
    clocks::{Clocks, Skew},
    model::{Link, Step},
};
use crate::chaos::history::{Answer, Call, Command, Micros};

const SEARCH_TIMEOUT: Duration = Duration::from_secs(60);
/// A call that its client gave up on may still be on its way, through a silent link and a paused process.
const TAKES_EFFECT_WITHIN: Micros = 15_000_000;

#[derive(Clone)]
struct OneLink;

impl Model for OneLink {
    type State = Link;
    type Op = Step;
    type Metadata = ();

    fn init() -> Link {
        Link::default()
    }

    fn step(link: &Link, step: &Step) -> (bool, Link) {
        link.take(step).map_or((false, *link), |next| (true, next))
    }
}

pub(super) fn check(story: &Story, clocks: Clocks) -> Vec<Violation> {
    let lost = story.calls.iter().filter(|call| is_lost(call, story));
    let mut found: Vec<_> = lost.map(|call| Rule::LostWrite.broken(format!("{call:?}"))).collect();

    let (mut logged, mut steps) = (vec![None; story.calls.len()], Vec::new());
    for (at, command, Link { version, .. }) in story.versions() {
        if matches!(command, Command::Lapse | Command::UsedUp) {
            steps.push(Step {
                // The visits, and no clock, say whether a link was used up too early.
                start: if command == Command::Lapse { clocks.lapse_time(at) } else { 0 },
                skew: Skew::default(),
                end: Micros::MAX,
                command,
                answer: Answer::Unknown,
                logged: Some(version),
            });
        } else if let Some(author) = author(story, command).filter(|&author| logged[author].is_none()) {
            logged[author] = Some(version);
        } else {
            found.push(Rule::UnaskedWrite.broken(format!("version {version} is {command:?}")));
        }
    }
    for (&call, logged) in story.calls.iter().zip(logged) {
        let Call { start, end, command, answer, .. } = call.clone();
        let skew =
            clocks.skew(start, if answer == Answer::Unknown { end + TAKES_EFFECT_WITHIN } else { end });
        match answer {
            // It may have taken effect at any time after it was sent. If the log lacks it, it did nothing.
            Answer::Unknown if logged.is_some() => {
                steps.push(Step { start, end: Micros::MAX, skew, command, answer, logged })
            }
            Answer::Unknown | Answer::BadTime | Answer::Unexpected(_) => {}
            _ => steps.push(Step { start, end, skew, command, answer, logged }),
        }
    }

    let operation = |op: Step| Operation::<OneLink> {
        client_id: None,
        call_time: op.start,
        return_time: op.end,
        op,
        metadata: None,
    };
    let operations: Vec<_> = steps.into_iter().map(operation).collect();
    let detail = match check_operations_timeout(&operations, SEARCH_TIMEOUT) {
        CheckResult::Ok => return found,
        CheckResult::Illegal => "no order explains its",
        CheckResult::Unknown => "the search ran out of time on its",
    };
    found.push(Rule::NotLinearizable.broken(format!("{detail} {} calls", operations.len())));
    found
}

/// The call that wrote an event. Among the tries of one command, that is the one that says so, or else the first that
/// got no answer.
fn author(story: &Story, command: Command) -> Option<usize> {
    let find = |wanted: fn(&Answer) -> bool| {
        story.calls.iter().position(|call| call.command == command && wanted(&call.answer))
    };
    find(|answer| matches!(answer, Answer::Created { .. } | Answer::Link { .. }))
        .or_else(|| find(|answer| *answer == Answer::Unknown))
}

fn is_lost(call: &Call, story: &Story) -> bool {
    match &call.answer {
        Answer::Created { id } | Answer::Replayed { id } => story.link.is_none_or(|link| link.id != *id),
        Answer::Link { version, .. } => {
            *version > story.versions().last().map_or(0, |(.., link)| link.version)
        }
        _ => false,
    }
}
