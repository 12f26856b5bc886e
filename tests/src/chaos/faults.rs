//! Carries out a plan of faults, and records which of them struck.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::{
    history::{History, Injected, Jump, Micros, now},
    schedule::{Kind, Planned, Target},
};

const TEND_EVERY: Duration = Duration::from_millis(50);

/// What faults are done to. A fault has struck if its beginning or its end says so. One that met nothing, such as a
/// lost reply on an idle connection, has not.
pub trait Victim {
    fn begin(&mut self, fault: Planned) -> bool;
    fn end(&mut self, fault: Planned) -> bool;
    /// Called all the while.
    fn tend(&mut self) {}
}

#[derive(Clone, Copy)]
pub struct Done {
    fault: Planned,
    start: Micros,
    in_effect: Micros,
    end: Micros,
    has_struck: bool,
}

/// Faults overlap, but one whose target is still under another is left out. One that begins late still lasts its time,
/// but all have ended when the run does.
pub fn inflict(victim: &mut impl Victim, plan: &[Planned], began: Instant, duration: Duration) -> Vec<Done> {
    let mut waiting = plan.iter().copied().peekable();
    let mut under_way = Vec::<(Duration, Done)>::new();
    let mut done = Vec::new();
    while began.elapsed() < duration || !under_way.is_empty() {
        victim.tend();
        let elapsed = began.elapsed();
        if let Some(due) = under_way.iter().position(|(ends, _)| *ends <= elapsed) {
            let (_, mut ended) = under_way.remove(due);
            ended.has_struck |= victim.end(ended.fault);
            done.push(Done { end: now(), ..ended });
        } else if let Some(fault) = waiting.next_if(|fault| fault.at <= elapsed) {
            if elapsed < duration && under_way.iter().all(|(_, other)| other.fault.target != fault.target) {
                let start = now();
                let has_struck = victim.begin(fault);
                let ends = duration.min(began.elapsed() + fault.lasts);
                under_way.push((ends, Done { fault, start, in_effect: now(), end: start, has_struck }));
            }
        } else {
            let times = under_way.iter().map(|(ends, _)| *ends).chain(waiting.peek().map(|fault| fault.at));
            thread::sleep(times.map(|time| time - elapsed).fold(TEND_EVERY, Duration::min));
        }
    }
    done
}

pub fn record(mut done: Vec<Done>, history: &mut History) {
    done.sort_by_key(|done| done.in_effect);
    for Done { fault: Planned { kind, target, jump, .. }, start, in_effect, end, has_struck } in done {
        match kind {
            Kind::JumpClock => {
                let process = if let Target::ClockOf(n) = target { Some(n) } else { None };
                history.jumps.push(Jump { start, end, offset: jump.num_milliseconds() * 1000, process });
            }
            Kind::Failover | Kind::FailoverAfterStandbyDown => history.failovers.push((start, end)),
            _ => {}
        }
        let killed_node = match (kind, target) {
            (Kind::RestartCutOff | Kind::RestartFromCopy, Target::LinkToPostgres(n)) => Some(n),
            (Kind::Kill, Target::Process(n)) => Some(n),
            _ => None,
        };
        let injected =
            Injected { at: in_effect, kind: format!("{kind:?}"), target: format!("{target:?}"), killed_node };
        if has_struck {
            history.faults.push(injected);
        } else {
            history.harmless.push(injected);
        }
    }
}
