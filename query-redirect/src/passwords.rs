//! Checks visitors' guesses at passwords, so that a flood of them slows no other link and finds no password.
//!
//! One thread of low priority checks one guess at a time, which bounds the memory to that of one hash.

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock, mpsc},
    thread,
    time::Duration,
};

use linkstone_domain::{PasswordHash, subscriber_network};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::{sync::oneshot, time::Instant};
use uuid::Uuid;

/// About two seconds of work.
const WAITING_GUESSES: usize = 64;
const THREAD_NICENESS: i32 = 10;
const TRACKED_LIMITS: usize = 20_000;
/// Wrong guesses at one link from one address, and from all together.
const PER_ADDRESS: Limit = Limit { burst: 10, interval: Duration::from_secs(6) };
const PER_LINK: Limit = Limit { burst: 100, interval: Duration::from_millis(500) };

pub(crate) struct Passwords {
    /// Started by the first guess. `None` if the system refused the thread.
    checker: OnceLock<Option<mpsc::SyncSender<Guess>>>,
    /// When each allowance is whole again.
    allowances: Cache<(Uuid, Option<IpAddr>), Arc<Mutex<Instant>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Right,
    Wrong,
    TryAgainIn(Duration),
}

struct Guess {
    hash: PasswordHash,
    text: String,
    reply: oneshot::Sender<bool>,
}

#[derive(Clone, Copy)]
struct Limit {
    burst: u32,
    interval: Duration,
}

impl Passwords {
    pub(crate) fn new() -> Self {
        Self { checker: OnceLock::new(), allowances: Cache::new(TRACKED_LIMITS) }
    }

    pub(crate) async fn check(
        &self,
        link: Uuid,
        address: IpAddr,
        hash: &PasswordHash,
        text: String,
    ) -> Verdict {
        let network = subscriber_network(address);
        // A guess is charged first, so that many at once cannot pass the limit, and refunded unless it was wrong.
        let (mut charged, mut verdict) = (Vec::new(), None);
        for (key, limit) in [((link, Some(network)), PER_ADDRESS), ((link, None), PER_LINK)] {
            let Ok(whole_at) = self.allowances.get_or_insert_with(&key, || {
                Ok::<_, std::convert::Infallible>(Arc::new(Instant::now().into()))
            });
            if let Err(wait) = limit.charge(&mut whole_at.lock()) {
                verdict = Some(Verdict::TryAgainIn(wait));
                break;
            }
            charged.push((whole_at, limit));
        }
        let verdict = match verdict {
            Some(refused) => refused,
            None => self.ask_checker(hash.clone(), text).await,
        };
        for (whole_at, limit) in charged.into_iter().filter(|_| verdict != Verdict::Wrong) {
            *whole_at.lock() -= limit.interval;
        }
        verdict
    }

    async fn ask_checker(&self, hash: PasswordHash, text: String) -> Verdict {
        let (reply, is_right) = oneshot::channel();
        if let Some(checker) = self.checker.get_or_init(start_checker) {
            checker.try_send(Guess { hash, text, reply }).ok();
        } else {
            drop(reply);
        }
        match is_right.await {
            Ok(true) => Verdict::Right,
            Ok(false) => Verdict::Wrong,
            Err(_) => Verdict::TryAgainIn(Duration::from_secs(2)),
        }
    }
}

impl Limit {
    /// Fails with the time to wait.
    fn charge(self, whole_at: &mut Instant) -> Result<(), Duration> {
        let now = Instant::now();
        let after = (*whole_at).max(now) + self.interval;
        match (after - now).saturating_sub(self.interval * self.burst) {
            Duration::ZERO => {
                *whole_at = after;
                Ok(())
            }
            wait => Err(wait),
        }
    }
}

fn start_checker() -> Option<mpsc::SyncSender<Guess>> {
    let (checker, guesses) = mpsc::sync_channel::<Guess>(WAITING_GUESSES);
    let check = move || {
        // On Linux this holds for the calling thread alone.
        rustix::process::setpriority_process(None, THREAD_NICENESS).ok();
        for Guess { hash, text, reply } in guesses.into_iter().filter(|guess| !guess.reply.is_closed()) {
            reply.send(hash.accepts(&text)).ok();
        }
    };
    thread::Builder::new().name("passwords".into()).spawn(check).ok().map(|_| checker)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_wrong_guesses_use_up_an_allowance() {
        let (passwords, hash) = (Passwords::new(), PasswordHash::new("right", [1; 16]).unwrap());
        let guess = |address: &str, text: &str| {
            passwords.check(Uuid::nil(), address.parse().unwrap(), &hash, text.into())
        };
        for _ in 0..PER_ADDRESS.burst {
            assert_eq!(guess("2001:db8::1", "right").await, Verdict::Right);
            assert_eq!(guess("2001:db8::1", "").await, Verdict::Wrong);
        }
        assert_eq!(guess("2001:db8::2", "right").await, Verdict::TryAgainIn(PER_ADDRESS.interval));
        assert_eq!(guess("192.0.2.1", "right").await, Verdict::Right);

        for host in PER_ADDRESS.burst..PER_LINK.burst {
            assert_eq!(guess(&format!("192.0.2.{host}"), "").await, Verdict::Wrong);
        }
        assert_eq!(guess("192.0.2.1", "right").await, Verdict::TryAgainIn(PER_LINK.interval));
        tokio::time::advance(PER_ADDRESS.interval).await;
        assert_eq!(guess("2001:db8::1", "right").await, Verdict::Right);
    }
}
