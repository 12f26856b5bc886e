//! Which fault strikes what, and when: a function of the seed alone.

use std::time::Duration;

use chrono::TimeDelta;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{Mode, Run};

pub const CLUSTER_ROLES: [&str; 6] =
    ["command", "command", "redirect", "redirect", "projector,analytics", "projector,analytics"];
/// The longest outlast a lease.
const LASTS_MS: [u64; 6] = [200, 500, 1000, 1500, 2500, 4500];
const BRIEF_LASTS_MS: [u64; 5] = [60, 100, 150, 250, 400];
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
    /// The primary or the coordinator, and its standby.
    Postgres,
    Replica,
    Redis,
    Operator,
    Worker(usize),
    Shards,
}

impl Target {
    /// Whether it is a database or work on one, and no part of a Linkstone server's machine or network.
    pub fn is_store(self) -> bool {
        matches!(
            self,
            Self::Postgres | Self::Replica | Self::Redis | Self::Operator | Self::Worker(_) | Self::Shards
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Planned {
    pub at: Duration,
    pub lasts: Duration,
    pub kind: Kind,
    pub target: Target,
    /// For [`Kind::JumpClock`].
    pub jump: TimeDelta,
}

/// In order of time. A higher pace keeps the faults of a lower one, and adds brief ones.
pub fn draw(run: Run) -> Vec<Planned> {
    let mut random = StdRng::seed_from_u64(run.seed);
    let menu = menu(run);
    let brief = menu.iter().filter(|&&(_, kind, target)| may_be_frequent(kind, target));
    let brief = Vec::from_iter(brief.map(|&(weight, kind, target)| (weight * cheapness(kind), kind, target)));
    let mut plan = draw_from(&menu, &LASTS_MS, run, &mut random);
    for _ in 1..run.pace {
        plan.extend(draw_from(&brief, &BRIEF_LASTS_MS, run, &mut random));
    }
    plan.sort_by_key(|fault| fault.at);
    plan
}

fn draw_from(menu: &[(u32, Kind, Target)], lasts_ms: &[u64], run: Run, random: &mut StdRng) -> Vec<Planned> {
    let longest_gap_ms = if run.is_embedded() { 6000 } else { 2000 };
    let mut plan = Vec::new();
    let mut at = Duration::ZERO;
    loop {
        at += Duration::from_millis(random.random_range(200..longest_gap_ms));
        if at >= run.duration {
            return plan;
        }
        let &(_, kind, target) = menu.choose_weighted(random, |choice| choice.0).expect("a menu");
        let lasts = Duration::from_millis(*lasts_ms.choose(random).expect("times"));
        let sign = if random.random_bool(0.5) { 1 } else { -1 };
        let jump = TimeDelta::seconds(sign * JUMPS_SECONDS.choose(random).expect("sizes"));
        plan.push(Planned { at, lasts, kind, target, jump });
    }
}

/// A wrong clock or a failover excuses some answers for seconds, so more of them would blind the checker. The other
/// faults that are left out cannot be brief.
fn may_be_frequent(kind: Kind, target: Target) -> bool {
    match (kind, target) {
        (Kind::JumpClock, Target::ClockOf(n)) => CLUSTER_ROLES[n] != "redirect",
        (Kind::JumpClock | Kind::RestartCutOff | Kind::RestartFromCopy, _) => false,
        _ => !target.is_store() || matches!(target, Target::Redis | Target::Replica),
    }
}

/// New processes and connections take so much CPU that many of them would leave none for the clients.
fn cheapness(kind: Kind) -> u32 {
    match kind {
        Kind::Kill
        | Kind::Terminate
        | Kind::Cut
        | Kind::LoseReplies
        | Kind::LoseCommitReply
        | Kind::RollBack => 1,
        _ => 6,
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
    }
    if run.mode == Mode::CitusWithStandbys {
        menu.extend([(5, Failover, Postgres), (5, Failover, Worker(0))]);
    }
    if matches!(run.mode, Mode::Citus | Mode::CitusWithStandbys) {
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
    fn the_seed_fixes_the_faults_and_the_pace_adds_only_brief_ones() {
        let plan =
            |seed, pace| draw(Run { seed, duration: Duration::from_secs(600), mode: Mode::Cluster, pace });
        assert_eq!(plan(1, 1), plan(1, 1));
        assert_ne!(plan(1, 1), plan(3, 1));
        let slow = plan(1, 1);
        let (kept, added): (Vec<_>, Vec<_>) = plan(1, 3).into_iter().partition(|fault| slow.contains(fault));
        assert_eq!(kept, slow);
        assert!(added.len() > slow.len());
        assert!(
            added.iter().all(|fault| fault.lasts.as_millis() <= 400 && fault.target != Target::StoreClock)
        );
    }
}
