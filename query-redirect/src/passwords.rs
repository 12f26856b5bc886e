//! Checks visitors' guesses at passwords, so that a flood of them keeps nobody else out and finds no password.
//!
//! One guess is hashed at a time, which bounds the memory to that of one hash. To get there, a guess waits in a row of
//! lanes, each of which lets one through at a time, in order of arrival:
//!
//! ```text
//! its network's ─► the one for all networks with as bad a record ─► its link's ─► the hasher's
//! ```
//!
//! So a network, all guessers together, and a link each hold one place in front of anybody else, however much they send.

use std::{
    convert::Infallible,
    hash::Hash,
    net::IpAddr,
    num::NonZeroU32,
    sync::{Arc, LazyLock},
    time::Duration,
};

use governor::{
    Quota, RateLimiter,
    clock::DefaultClock,
    middleware::StateInformationMiddleware,
    state::{InMemoryState, NotKeyed},
};
use linkstone_domain::{PasswordHash, subscriber_network};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, oneshot},
    time::{Instant, sleep, timeout_at},
};
use uuid::Uuid;

/// How many guesses may wait: in all, and in each kind of lane. A waiting guess holds a request of a few kilobytes.
const WAITING_IN_ALL: usize = 2048;
const WAITING_PER_NETWORK: usize = 32;
const WAITING_PER_RECORD: usize = 64;
const WAITING_PER_LINK: usize = 256;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const BUSY: Verdict = Verdict::TryAgainIn(Duration::from_secs(2));
/// Guessers rest before each hash, so that they take about a quarter of one core at most.
const GUESSERS_REST: Duration = Duration::from_millis(100);
/// On one core, the hasher itself rests this many times as long as a wrong guess took. Guesses from ever new networks
/// would otherwise take half of the core from redirects.
const RESTS_PER_WRONG_HASH: u32 = 3;
static HAS_ONE_CORE: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1));

/// How many networks, links, and pairs of both are remembered.
const TRACKED: usize = 20_000;
/// A network's record is clean again this long after its last wrong guess.
const RECORD_LASTS: Duration = Duration::from_secs(3600);

/// Wrong guesses at one link from one network.
const PER_NETWORK: Limit = Limit::new(10, Duration::from_secs(6));
/// Wrong guesses at one link from all networks with the same record. Guessers use up only their own allowance.
const PER_LINK_IF_CLEAN: Limit = Limit::new(300, Duration::from_secs(1));
const PER_LINK_OTHERWISE: Limit = Limit::new(100, Duration::from_secs(2));

pub(crate) struct Passwords {
    places: Semaphore,
    networks: Cache<IpAddr, Arc<Network>>,
    mistaken: Lane,
    guessers: Lane,
    links: Cache<Uuid, Arc<Lane>>,
    hasher: Lane,
    network_allowances: Cache<(Uuid, IpAddr), Arc<Allowance>>,
    link_allowances: Cache<(Uuid, Record), Arc<Allowance>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Right,
    Wrong,
    TryAgainIn(Duration),
}

/// How a network has guessed lately, at any link.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Record {
    Clean,
    /// It has been wrong once or twice, as people are.
    Mistaken,
    Guessing,
}

struct Network {
    lane: Lane,
    /// The number of wrong guesses, and the time of the last.
    wrong: Mutex<(u32, Instant)>,
}

struct Lane {
    places: Semaphore,
    turn: Arc<Semaphore>,
}

#[derive(Clone, Copy)]
struct Limit {
    burst: NonZeroU32,
    interval: Duration,
}

/// Only wrong guesses are charged, which is known only afterwards. So the one that takes the last of it closes it.
struct Allowance {
    limiter: RateLimiter<NotKeyed, InMemoryState, DefaultClock, StateInformationMiddleware>,
    interval: Duration,
    closed_until: Mutex<Instant>,
}

impl Passwords {
    pub(crate) fn new() -> Self {
        Self {
            places: Semaphore::new(WAITING_IN_ALL),
            networks: Cache::new(TRACKED),
            mistaken: Lane::new(WAITING_PER_RECORD),
            guessers: Lane::new(WAITING_PER_RECORD),
            links: Cache::new(TRACKED),
            hasher: Lane::new(WAITING_IN_ALL),
            network_allowances: Cache::new(TRACKED),
            link_allowances: Cache::new(TRACKED),
        }
    }

    pub(crate) async fn check(
        &self,
        link: Uuid,
        address: IpAddr,
        hash: &PasswordHash,
        guess: &str,
    ) -> Verdict {
        self.check_in_turn(link, subscriber_network(address), hash, guess).await.unwrap_or(BUSY)
    }

    /// `None` if a lane is full or too slow.
    async fn check_in_turn(
        &self,
        link: Uuid,
        address: IpAddr,
        hash: &PasswordHash,
        guess: &str,
    ) -> Option<Verdict> {
        let _place = self.places.try_acquire().ok()?;
        let deadline = Instant::now() + LONGEST_WAIT;

        let network = tracked(&self.networks, address, Network::new);
        let _network_turn = network.lane.enter(deadline).await?;
        let record = network.record();
        let link_limit = if record == Record::Clean { PER_LINK_IF_CLEAN } else { PER_LINK_OTHERWISE };
        let allowances = [
            tracked(&self.network_allowances, (link, address), || Allowance::new(PER_NETWORK)),
            tracked(&self.link_allowances, (link, record), || Allowance::new(link_limit)),
        ];
        if let Some(refusal) = refusal(&allowances) {
            return Some(refusal);
        }

        let _record_turn = match record {
            Record::Clean => None,
            Record::Mistaken => Some(self.mistaken.enter(deadline).await?),
            Record::Guessing => Some(self.guessers.enter(deadline).await?),
        };
        if record == Record::Guessing {
            sleep(GUESSERS_REST).await;
        }
        let link_lane = tracked(&self.links, link, || Lane::new(WAITING_PER_LINK));
        let _link_turn = link_lane.enter(deadline).await?;
        // The guesses that went first may have used the link's allowance up. None can until this one is charged.
        if let Some(refusal) = refusal(&allowances) {
            return Some(refusal);
        }

        if self.accepts(hash, guess, deadline).await? {
            return Some(Verdict::Right);
        }
        network.note_wrong_guess();
        allowances.iter().for_each(|allowance| allowance.charge());
        Some(Verdict::Wrong)
    }

    async fn accepts(&self, hash: &PasswordHash, guess: &str, deadline: Instant) -> Option<bool> {
        let turn = self.hasher.enter(deadline).await?;
        let hash = hash.clone();
        let guess = guess.to_owned();
        let (verdict, is_right) = oneshot::channel();
        let check = move || {
            // The turn lasts as long as the hash does, even if nobody waits for it any more.
            let began = Instant::now();
            let is_right = hash.accepts(&guess);
            verdict.send(is_right).ok();
            if !is_right && *HAS_ONE_CORE {
                std::thread::sleep(began.elapsed() * RESTS_PER_WRONG_HASH);
            }
            drop(turn);
        };
        tokio::task::spawn_blocking(check);
        is_right.await.ok()
    }
}

impl Network {
    fn new() -> Self {
        Self { lane: Lane::new(WAITING_PER_NETWORK), wrong: Mutex::new((0, Instant::now())) }
    }

    fn record(&self) -> Record {
        match self.recent_wrong_guesses() {
            0 => Record::Clean,
            1 | 2 => Record::Mistaken,
            _ => Record::Guessing,
        }
    }

    fn note_wrong_guess(&self) {
        let count = self.recent_wrong_guesses().saturating_add(1);
        *self.wrong.lock() = (count, Instant::now());
    }

    fn recent_wrong_guesses(&self) -> u32 {
        let (count, last) = *self.wrong.lock();
        if last.elapsed() < RECORD_LASTS { count } else { 0 }
    }
}

impl Lane {
    fn new(places: usize) -> Self {
        Self { places: Semaphore::new(places), turn: Arc::new(Semaphore::new(1)) }
    }

    async fn enter(&self, deadline: Instant) -> Option<OwnedSemaphorePermit> {
        let _place = self.places.try_acquire().ok()?;
        timeout_at(deadline, self.turn.clone().acquire_owned()).await.ok()?.ok()
    }
}

impl Limit {
    const fn new(burst: u32, interval: Duration) -> Self {
        Self { burst: NonZeroU32::new(burst).expect("a limit allows something"), interval }
    }
}

impl Allowance {
    fn new(Limit { burst, interval }: Limit) -> Self {
        let quota = Quota::with_period(interval).expect("no limit's interval is zero").allow_burst(burst);
        let limiter = RateLimiter::direct(quota).with_middleware();
        Self { limiter, interval, closed_until: Mutex::new(Instant::now()) }
    }

    fn charge(&self) {
        let is_any_left = self.limiter.check().is_ok_and(|state| state.remaining_burst_capacity() > 0);
        if !is_any_left {
            *self.closed_until.lock() = Instant::now() + self.interval;
        }
    }
}

fn refusal(allowances: &[Arc<Allowance>]) -> Option<Verdict> {
    let opens_at = allowances.iter().map(|allowance| *allowance.closed_until.lock()).max()?;
    let wait = opens_at.saturating_duration_since(Instant::now());
    (!wait.is_zero()).then_some(Verdict::TryAgainIn(wait))
}

fn tracked<K: Clone + Eq + Hash, V>(cache: &Cache<K, Arc<V>>, key: K, new: impl FnOnce() -> V) -> Arc<V> {
    let Ok(value) = cache.get_or_insert_with(&key, || Ok::<_, Infallible>(Arc::new(new())));
    value
}

#[cfg(test)]
mod tests {
    use argon2::{Argon2, Params, PasswordHasher};
    use futures_util::future::join_all;

    use super::*;

    /// The cheapest hash of `right` that Argon2 allows, so that no allowance grows back while a test runs.
    fn cheap_hash() -> PasswordHash {
        let argon2 = Argon2::from(Params::new(8, 1, 1, None).unwrap());
        PasswordHash::from_stored(argon2.hash_password_with_salt(b"right", &[1; 16]).unwrap().to_string())
    }

    /// Sends all guesses at once, each as a link's number, a network's and a text. Returns their verdicts in the order
    /// in which they come, each with its guess's index.
    async fn send(passwords: &Passwords, guesses: &[(u128, u32, &str)]) -> Vec<(usize, Verdict)> {
        let hash = cheap_hash();
        let verdicts = Mutex::new(Vec::new());
        let guess = async |(index, &(link, network, text)): (usize, &(u128, u32, &str))| {
            let verdict =
                passwords.check(Uuid::from_u128(link), network.to_be_bytes().into(), &hash, text).await;
            verdicts.lock().push((index, verdict));
        };
        // The hasher is held until all have arrived: a paused clock moves on only once nothing else can.
        let held = passwords.hasher.turn.acquire().await;
        let release = async {
            sleep(Duration::from_millis(1)).await;
            drop(held);
        };
        // Each must get as far as its lane before the next one sets out.
        let all = tokio::task::unconstrained(join_all(guesses.iter().enumerate().map(guess)));
        tokio::join!(all, release);
        verdicts.into_inner()
    }

    fn count(verdicts: &[(usize, Verdict)], wanted: Verdict) -> usize {
        verdicts.iter().filter(|(_, verdict)| *verdict == wanted).count()
    }

    /// How many guesses were hashed before this one, which must be right.
    fn hashed_before(verdicts: &[(usize, Verdict)], index: usize) -> usize {
        let at = verdicts.iter().position(|seen| *seen == (index, Verdict::Right)).expect("it gets in");
        count(&verdicts[..at], Verdict::Right) + count(&verdicts[..at], Verdict::Wrong)
    }

    #[tokio::test(start_paused = true)]
    async fn only_wrong_guesses_use_up_an_allowance() {
        let passwords = Passwords::new();
        assert_eq!(count(&send(&passwords, &[(1, 1, "right"); 20]).await, Verdict::Right), 20);
        assert_eq!(count(&send(&passwords, &[(1, 1, "wrong"); 20]).await, Verdict::Wrong), 10);
        assert_eq!(
            send(&passwords, &[(1, 1, "right")]).await[0].1,
            Verdict::TryAgainIn(PER_NETWORK.interval)
        );
        assert_eq!(count(&send(&passwords, &[(1, 2, "right"), (2, 1, "right")]).await, Verdict::Right), 2);

        tokio::time::advance(PER_NETWORK.interval).await;
        assert_eq!(count(&send(&passwords, &[(1, 1, "wrong"); 20]).await, Verdict::Wrong), 1);
    }

    #[tokio::test(start_paused = true)]
    async fn a_network_or_a_link_that_floods_holds_one_place() {
        let from_one_network = Vec::from_iter((0..500).map(|link| (link, 1, "right")));
        let at_one_link = Vec::from_iter((0..500).map(|network| (1, network, "right")));
        for mut guesses in [from_one_network, at_one_link] {
            guesses.push((1000, 1000, "right"));
            assert!(hashed_before(&send(&Passwords::new(), &guesses).await, 500) <= 2);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn guessers_keep_neither_a_newcomer_nor_a_person_who_mistypes_out() {
        let passwords = Passwords::new();
        let round = Vec::from_iter((0..20).map(|network| (1, network, "wrong")));
        let mut wrong = 0;
        for _ in 0..10 {
            wrong += count(&send(&passwords, &round).await, Verdict::Wrong);
        }
        assert!(wrong < 200, "the link's allowance ends before the networks' do");

        let verdicts = send(&passwords, &[round.as_slice(), &[(1, 100, "right")]].concat()).await;
        assert!(hashed_before(&verdicts, 20) <= 1);
        let verdicts = send(&passwords, &[(1, 101, "wrong"), (1, 101, "right")]).await;
        assert_eq!(verdicts, [(0, Verdict::Wrong), (1, Verdict::Right)]);
    }

    #[tokio::test(start_paused = true)]
    async fn new_addresses_bring_no_end_of_guesses() {
        let passwords = Passwords::new();
        let mut wrong = 0;
        for network in 0..1000 {
            wrong += count(&send(&passwords, &[(1, network, "wrong")]).await, Verdict::Wrong);
        }
        assert!((300..1000).contains(&wrong), "{wrong}");
    }
}
