//! Which fault strikes what, and when: a function of the seed alone.

use std::{collections::HashMap, time::Duration};

use chrono::TimeDelta;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{Mode, Run};

pub const CLUSTER_ROLES: [&str; 6] =
    ["command", "command", "redirect", "redirect", "projector,analytics", "projector,analytics"];
/// The longest outlast a lease.
const LASTS_MS: [u64; 6] = [200, 500, 1000, 1500, 2500, 4500];
/// How far a clock jumps, in either direction.
const JUMPS_SECONDS: [i64; 4] = [3, 40, 3 * 3600, 365 * 86_400];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kill,
    Terminate,
    Pause,
    Cut,
    BlackHole,
    Slow,
    LoseReplies,
    LoseCommitReply,
    Crash,
    Flush,
    RollBack,
    RebuildLinks,
    RebuildClicks,
    JumpClock,
    PauseReplay,
    StandbyDown,
    Failover,
    /// The standby is down, and takes over with what it had then.
    FailoverAfterStandbyDown,
    /// A redirect node is cut off from the primary, killed and started again, and so has to resume its lease.
    RestartCutOff,
    /// The same, after its saved lease has been overwritten with an older copy.
    RestartFromCopy,
    /// A worker is paused when it has prepared a transaction, and crashes.
    CrashInCommit,
    /// The same, but it goes on.
    PauseInCommit,
    /// The first adds a worker. Later ones take its shards away, and give it some again.
    Rebalance,
}

/// Numbers name processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Process(usize),
    LinkToPostgres(usize),
    LinkToRedis(usize),
    LinkFromOwners(usize),
    ClockOf(usize),
    StoreClock,
    /// The primary and its standby.
    Postgres,
    Replica,
    Redis,
    Operator,
    Worker(usize),
    Shards,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub at: Duration,
    pub kind: Kind,
    pub target: Target,
    /// For [`Kind::JumpClock`].
    pub jump: TimeDelta,
    /// Whether the fault begins here, or ends.
    pub begins: bool,
}

/// Faults overlap, but not on one target. All have ended by the end of the run.
pub fn draw(run: Run) -> Vec<Step> {
    let (mut random, menu) = (StdRng::seed_from_u64(run.seed), menu(run));
    let (mut steps, mut busy_until, mut at) = (Vec::new(), HashMap::new(), Duration::ZERO);
    loop {
        at += Duration::from_millis(random.random_range(200..if run.is_embedded() { 6000 } else { 2000 }));
        if at >= run.duration {
            steps.sort_by_key(|step: &Step| step.at);
            return steps;
        }
        let &(_, kind, target) = menu.choose_weighted(&mut random, |choice| choice.0).expect("a menu");
        let end = run.duration.min(at + Duration::from_millis(*LASTS_MS.choose(&mut random).expect("times")));
        let sign = if random.random_bool(0.5) { 1 } else { -1 };
        let jump = TimeDelta::seconds(sign * JUMPS_SECONDS.choose(&mut random).expect("sizes"));
        if busy_until.get(&target).is_none_or(|&busy| busy < at) {
            busy_until.insert(target, end);
            steps.extend([(at, true), (end, false)].map(|(at, begins)| Step {
                at,
                kind,
                target,
                jump,
                begins,
            }));
        }
    }
}

/// Every possible fault, with its weight.
fn menu(run: Run) -> Vec<(u32, Kind, Target)> {
    use {Kind::*, Target::*};
    let roles: &[&str] = if run.is_embedded() { &["command,redirect"] } else { &CLUSTER_ROLES };
    let rebuilds = if run.is_embedded() { 2 } else { 6 };
    let mut menu = vec![(rebuilds, RebuildLinks, Operator), (rebuilds, RebuildClicks, Operator)];
    menu.push((if run.is_embedded() { 4 } else { 7 }, JumpClock, StoreClock));
    for (n, roles) in roles.iter().enumerate() {
        // Even seeds kill no redirect node, so that every click has to be counted.
        let spared = roles.contains("redirect") && run.seed.is_multiple_of(2);
        menu.extend([(if spared { 0 } else { 3 }, Kill, Process(n)), (1, Terminate, Process(n))]);
        menu.push((2, Pause, Process(n)));
        if roles.contains("command") {
            menu.extend([Cut, BlackHole, Slow, LoseReplies].map(|kind| (1, kind, LinkFromOwners(n))));
        }
        if !run.is_embedded() {
            let weights = [(2, Cut), (2, BlackHole), (3, Slow), (1, LoseReplies), (5, LoseCommitReply)];
            menu.extend(weights.map(|(weight, kind)| (weight, kind, LinkToPostgres(n))));
            menu.push((2, JumpClock, ClockOf(n)));
            if *roles == "redirect" && !spared {
                menu.extend([(8, RestartCutOff, LinkToPostgres(n)), (3, RestartFromCopy, LinkToPostgres(n))]);
            }
            if *roles != "command" {
                menu.extend([Cut, BlackHole, Slow].map(|kind| (1, kind, LinkToRedis(n))));
            }
        }
    }
    if !run.is_embedded() {
        menu.extend([(4, Crash, Postgres), (5, Flush, Redis), (7, RollBack, Redis)]);
    }
    if run.mode == Mode::Citus {
        menu.push((12, Rebalance, Shards));
        for worker in [Worker(0), Worker(1)] {
            menu.extend(
                [(2, Crash), (6, CrashInCommit), (4, PauseInCommit)]
                    .map(|(weight, kind)| (weight, kind, worker)),
            );
        }
    } else if run.mode == Mode::Cluster {
        menu.extend([(6, PauseReplay, Replica), (2, StandbyDown, Postgres)]);
        menu.extend([(1, Failover, Postgres), (2, FailoverAfterStandbyDown, Postgres)]);
    }
    menu
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_seed_fixes_the_faults_and_each_one_ends_before_the_next_on_its_target() {
        let schedule = |seed| draw(Run { seed, duration: Duration::from_secs(600), mode: Mode::Cluster });
        assert_eq!(schedule(1), schedule(1));
        assert_ne!(schedule(1), schedule(3));
        let mut struck = HashMap::new();
        for step in schedule(1) {
            assert_eq!(struck.insert(step.target, step.begins).unwrap_or(false), !step.begins, "{step:?}");
        }
        assert!(!struck.is_empty() && !struck.into_values().any(|still| still));
    }
}
