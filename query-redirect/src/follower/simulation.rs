//! The redirect protocol on paused time. A seed fixes every delay, loss and stale answer, so a failure replays exactly:
//! `LINKSTONE_TEST_SEED=N cargo test simulation`.
//!
//! The follower, the lease and the fills are the real ones. The log, its commands and the tiers are made up.

use std::{cell::RefCell, time::Duration};

use linkstone_domain::{Destination, Domains, FileRef, LinkKey, Redirect, RedirectStatus, Target, Time};
use linkstone_event_store::{Change, Changes, Epoch, Error, Mark, Position, Result};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use uuid::Uuid;

use super::{Follower, Primary};
use crate::{
    CachePolicy, NodeSettings,
    clock::{Moment, NodeClock},
    fill::Fill,
    memory::Memory,
};

const SEEDS: u64 = 40;
const RUN_FOR: Duration = Duration::from_secs(20);
const LEASE: Duration = Duration::from_millis(1500);
const EPOCH: Epoch = 1;
const LINKS: [&str; 2] = ["/a", "/b"];

/// A safeguard that a run does without, to show that the simulation would notice.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    CommandsIgnoreLeases,
    TiersHideTheirAge,
    LeaseEndsLaterOnTheNode,
}

struct World {
    flaw: Flaw,
    rng: RefCell<StdRng>,
    /// Each entry changes one link. Its position is its index plus one.
    log: RefCell<Vec<usize>>,
    /// What the node has reported, and when its lease ends in the primary.
    lease: RefCell<Option<(Position, Instant)>>,
    /// For each link, the last change that a command has called enforced.
    enforced: RefCell<[Position; LINKS.len()]>,
    trace: RefCell<Trace>,
}

#[derive(Debug, Default, PartialEq)]
struct Trace {
    /// The link, the change that the answer showed, and the one that was enforced when the visit began.
    answers: Vec<(usize, Position, Position)>,
    refused_offers: u64,
    enforced_by_lease_end: u64,
}

impl World {
    /// Usually a few milliseconds; now and then longer than a lease.
    async fn delay(&self) {
        let longest_ms = if self.rng.borrow_mut().random_ratio(1, 40) { 4000 } else { 20 };
        let ms = self.rng.borrow_mut().random_range(0..longest_ms);
        sleep(Duration::from_millis(ms)).await;
    }

    /// The request travels, takes effect, and its answer travels back, unless that is lost.
    async fn call<T>(&self, effect: impl FnOnce() -> T) -> Result<T> {
        self.delay().await;
        let answer = effect();
        self.delay().await;
        let is_lost = self.rng.borrow_mut().random_ratio(1, 30);
        if is_lost { Err(Error::Unavailable(std::sync::Arc::new(std::fmt::Error))) } else { Ok(answer) }
    }

    fn head(&self) -> Position {
        self.log.borrow().len() as Position
    }

    fn changes_between(&self, after: Position, through: Position) -> Changes {
        let change = |position| Change { key: Some(key(self.log.borrow()[position as usize - 1])), position };
        let changes = (after + 1..=through).map(change).collect();
        let reached_head = through == self.head();
        Changes { changes, after, through: Mark { position: through, event_id: Uuid::nil() }, reached_head }
    }

    /// The link as it was at a position. Its id tells which change it shows.
    fn link_at(&self, link: usize, position: Position) -> Target {
        let last = self.log.borrow()[..position as usize].iter().rposition(|&changed| changed == link);
        Target::new(&Redirect {
            properties: Default::default(),
            id: Uuid::from_u128(last.map_or(0, |index| index as u128 + 1)),
            destination: Destination::from_stored("https://example.com/"),
            status: RedirectStatus::Temporary,
            forward_query: false,
            expires_at: None,
            stopped: false,
            version: 1,
        })
    }

    async fn command(&self, link: usize, hints: &watch::Sender<()>) {
        loop {
            self.delay().await;
            sleep(Duration::from_millis(100)).await;
            self.log.borrow_mut().push(link);
            let position = self.head();
            if self.rng.borrow_mut().random_bool(0.5) {
                hints.send_replace(());
            }
            let behind =
                || self.lease.borrow().filter(|(applied, _)| *applied < position).map(|(_, end)| end);
            while self.flaw != Flaw::CommandsIgnoreLeases && behind().is_some_and(|end| Instant::now() < end)
            {
                sleep(Duration::from_millis(5)).await;
            }
            self.trace.borrow_mut().enforced_by_lease_end += u64::from(behind().is_some());
            self.enforced.borrow_mut()[link] = position;
        }
    }

    /// A tier answers from any time in the past, and its answer may be slow, or overtake another.
    async fn tier(&self, link: usize, memory: &Memory) {
        loop {
            let as_of = self.head().saturating_sub(self.rng.borrow_mut().random_range(0..4));
            let target = self.link_at(link, as_of);
            self.delay().await;
            let claimed = if self.flaw == Flaw::TiersHideTheirAge { self.head() } else { as_of };
            let is_taken = memory.fills.offer(&key(link), target, EPOCH, claimed);
            self.trace.borrow_mut().refused_offers += u64::from(!is_taken);
            sleep(Duration::from_millis(30)).await;
        }
    }

    /// As the node does it. Without a lease it would read the log, which is always right.
    async fn visit(&self, link: usize, memory: &Memory) {
        loop {
            sleep(Duration::from_millis(15)).await;
            let enforced = self.enforced.borrow()[link];
            if memory.lease.covers(Moment::now())
                && let Ok(Fill::Link(target)) = memory.fills.join(&key(link)).0.await
            {
                self.trace.borrow_mut().answers.push((link, target.id().as_u128() as Position, enforced));
            }
        }
    }
}

impl Primary for World {
    async fn epoch(&self) -> Result<Epoch> {
        self.call(|| EPOCH).await
    }

    async fn end_epoch(&self, _: Epoch) -> Result<()> {
        unreachable!("this log is never rewound")
    }

    async fn recent_changes(&self, limit: usize) -> Result<Changes> {
        self.call(|| self.changes_between(self.head().saturating_sub(limit as u64), self.head())).await
    }

    async fn changes(&self, after: Mark, _: usize) -> Result<Changes> {
        self.call(|| self.changes_between(after.position, self.head().min(after.position + 8))).await
    }

    async fn holds(&self, _: Mark) -> Result<bool> {
        self.call(|| true).await
    }

    async fn domains(&self) -> Result<Domains> {
        self.call(Domains::default).await
    }

    async fn file(&self, _: &FileRef) -> Result<Option<Vec<u8>>> {
        self.call(|| None).await
    }

    async fn record_lease(&self, node: &NodeSettings, _: Epoch, applied: Mark) -> Result<()> {
        let lasts =
            if self.flaw == Flaw::LeaseEndsLaterOnTheNode { node.max_stale / 2 } else { node.max_stale };
        self.call(|| *self.lease.borrow_mut() = Some((applied.position, Instant::now() + lasts))).await
    }

    async fn time(&self) -> Result<Time> {
        self.call(|| Time::UNIX_EPOCH).await
    }

    fn poll_pause(&self, in_a_fleet: Duration) -> Duration {
        in_a_fleet
    }
}

fn key(link: usize) -> LinkKey {
    LinkKey::from_stored(LINKS[link])
}

fn run(seed: u64, flaw: Flaw) -> Trace {
    let (log, lease, enforced, trace) = Default::default();
    let world = World { flaw, rng: StdRng::seed_from_u64(seed).into(), log, lease, enforced, trace };
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let settings = NodeSettings {
            id: Uuid::nil(),
            name: String::new(),
            max_stale: LEASE,
            cache_bytes: 1 << 20,
            remembered_changes: 1 + seed as usize % 4,
            cache_policy: CachePolicy { permanent_max_age: Duration::ZERO, edge_max_age: Duration::ZERO },
        };
        let (memory, clock) =
            (&Memory::new(settings.cache_bytes, settings.remembered_changes), &NodeClock::default());
        let (hints, hinted) = watch::channel(());
        let around = async |link| {
            let tiers = async { tokio::join!(world.tier(link, memory), world.tier(link, memory)) };
            tokio::join!(world.command(link, &hints), tiers, world.visit(link, memory))
        };
        let follower = Follower { primary: &world, settings: &settings, memory, clock, lease_dir: None };
        timeout(RUN_FOR, async { tokio::join!(follower.run(hinted), around(0), around(1)) }).await.ok();
    });
    world.trace.into_inner()
}

fn has_stale_answer(trace: &Trace) -> bool {
    trace.answers.iter().any(|(_, shown, enforced)| shown < enforced)
}

#[test]
fn no_visit_sees_a_link_as_it_was_before_an_enforced_change() {
    let chosen = std::env::var("LINKSTONE_TEST_SEED").ok().map(|seed| seed.parse().expect("a number"));
    let (mut answers, mut refused_offers, mut lease_ends) = (0, 0, 0);
    for seed in chosen.map_or(0..SEEDS, |seed| seed..seed + 1) {
        let trace = run(seed, Flaw::None);
        assert!(!has_stale_answer(&trace), "a stale answer with LINKSTONE_TEST_SEED={seed}");
        answers += trace.answers.len();
        refused_offers += trace.refused_offers;
        lease_ends += trace.enforced_by_lease_end;
    }
    assert!(answers > 0 && refused_offers > 0 && lease_ends > 0, "the runs never came to the races");
}

#[test]
fn a_seed_replays_exactly() {
    assert_eq!(run(7, Flaw::None), run(7, Flaw::None));
    assert_ne!(run(7, Flaw::None), run(8, Flaw::None));
}

#[test]
fn each_missing_safeguard_is_noticed() {
    for flaw in [Flaw::CommandsIgnoreLeases, Flaw::TiersHideTheirAge, Flaw::LeaseEndsLaterOnTheNode] {
        assert!((0..SEEDS).any(|seed| has_stale_answer(&run(seed, flaw))));
    }
}
