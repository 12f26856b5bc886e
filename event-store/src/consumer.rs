//! Following a log: the loop that every projection and background job runs.
//!
//! A [`Consumer`] applies one page at a time, and commits its checkpoint with the page by compare-and-set. So any
//! number of processes may run it. [`follow`] adds the rest: pauses, standing by, retries and error reports.

use std::{convert::Infallible, fmt::Display, future::Future, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{Epoch, EventStore, LocalCommits, Mark, Position, Result};

/// The pause after a failure doubles from the first to the longest. Retries never end.
const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(1);
/// An error that repeats is logged this often.
const REPEAT_LOG_AFTER: Duration = Duration::from_secs(30);
const STANDBY_POLL: Duration = Duration::from_millis(500);
/// Beyond this many events, lag is estimated from the positions.
const MAX_COUNTED_LAG: usize = 10_000;

/// Work that [`follow`] repeats. One that every process may do at once needs only a name and [`Consumer::step`].
pub trait Consumer: Send {
    /// For the log, such as "the links projection".
    const NAME: &str;
    /// A standby takes over once the checkpoint has not moved for this long.
    const TAKEOVER_AFTER: Duration = Duration::from_secs(1);
    type Error: Display + Send;

    /// Applies the page after the checkpoint. After an error, the next call must start from the stored checkpoint.
    fn step(&mut self) -> impl Future<Output = Result<Next, Self::Error>> + Send;

    /// Reads the checkpoint, while standing by.
    fn lead(&mut self) -> impl Future<Output = Result<Lead, Self::Error>> + Send {
        async { Ok(Lead { progress: 0, is_vacant: true }) }
    }

    /// Claims the lead that [`Consumer::lead`] has just shown, if the checkpoint names its leader.
    fn take_over(&mut self, _seen: Lead) -> impl Future<Output = Result<(), Self::Error>> + Send {
        async { Ok(()) }
    }

    /// Stores an error where other processes can show it as the consumer's status.
    fn record_error(&mut self, _error: &str) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// What follows a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// More is waiting.
    Continue,
    Pause(Duration),
    /// Nothing is waiting. A commit by this process ends the pause early.
    Idle(Duration),
    /// Another process has moved the checkpoint.
    StandBy,
}

/// What a standby sees in the checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lead {
    /// A number that changes while a leader works.
    pub progress: u64,
    /// The checkpoint says that no other process leads, by the store's clock.
    pub is_vacant: bool,
}

/// Runs a consumer until the future is dropped. `commits` wakes it from [`Next::Idle`].
pub async fn follow<C: Consumer>(
    consumer: &mut C,
    mut commits: Option<watch::Receiver<LocalCommits>>,
) -> Infallible {
    let (mut retry_pause, mut logged) = (FIRST_RETRY_PAUSE, None::<(String, Instant)>);
    loop {
        // Before the step, so that a commit during it is not slept through.
        if let Some(commits) = &mut commits {
            commits.mark_unchanged();
        }
        let outcome = match consumer.step().await {
            Ok(Next::StandBy) => stand_by(consumer).await,
            Ok(next) => {
                retry_pause = FIRST_RETRY_PAUSE;
                match (next, &mut commits) {
                    (Next::Idle(pause), Some(commits)) => drop(timeout(pause, commits.changed()).await),
                    (Next::Idle(pause) | Next::Pause(pause), _) => sleep(pause).await,
                    (Next::Continue | Next::StandBy, _) => {}
                }
                Ok(())
            }
            Err(error) => Err(error),
        };
        let Err(error) = outcome.map_err(|error| error.to_string()) else { continue };
        if logged.as_ref().is_none_or(|(last, at)| *last != error || at.elapsed() >= REPEAT_LOG_AFTER) {
            tracing::error!(%error, "{} has stopped, and keeps retrying", C::NAME);
            logged = Some((error.clone(), Instant::now()));
        }
        consumer.record_error(&error).await;
        sleep(retry_pause).await;
        retry_pause = LONGEST_RETRY_PAUSE.min(retry_pause * 2);
    }
}

async fn stand_by<C: Consumer>(consumer: &mut C) -> Result<(), C::Error> {
    let mut election = Election::new(C::TAKEOVER_AFTER);
    loop {
        let lead = consumer.lead().await?;
        if election.may_take_over(lead) {
            return consumer.take_over(lead).await;
        }
        sleep(STANDBY_POLL).await;
    }
}

/// Decides when a standby may take over. Leading only saves the others from doing the same work: the checkpoint's
/// compare-and-set keeps the data right, so an early takeover costs one repeated read.
pub struct Election {
    takeover_after: Duration,
    /// The leader's progress, and when this process first saw it.
    watched: Option<(u64, Instant)>,
}

impl Election {
    pub fn new(takeover_after: Duration) -> Self {
        Self { takeover_after, watched: None }
    }

    /// A wrong clock may have stored a lead that ends far in the future. So a leader also loses the lead when it makes
    /// no progress, which is timed on this machine's monotonic clock.
    pub fn may_take_over(&mut self, lead: Lead) -> bool {
        self.watched.take_if(|(progress, _)| *progress != lead.progress);
        let (_, since) = self.watched.get_or_insert((lead.progress, Instant::now()));
        lead.is_vacant || since.elapsed() >= self.takeover_after
    }
}

/// How far a checkpoint trails the link log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lag {
    pub head: Position,
    /// Exact up to 10,000 events or 4 MiB, and estimated beyond.
    pub events: u64,
    /// The age of the oldest event that is not applied.
    pub age: Duration,
}

pub async fn lag(store: &EventStore, checkpoint: Mark) -> Result<Lag> {
    let waiting = store.log.read(checkpoint, MAX_COUNTED_LAG).await?;
    let (head, now) = (store.log.head().await?.position, store.clock.now().await?);
    let age = waiting.events.first().and_then(|oldest| (now - oldest.at).to_std().ok()).unwrap_or_default();
    let distance = |to: Position| u128::from(to.saturating_sub(checkpoint.position).max(1));
    let mut events = waiting.events.len() as u64;
    if waiting.is_full {
        events = (u128::from(events) * distance(head) / distance(waiting.through.position)) as u64;
    }
    Ok(Lag { head, events, age })
}

/// Call it when a read of the link log fails with [`crate::Error::Rewound`].
///
/// If the log lost only what came after the checkpoint, this returns false and a retry goes on from there. Otherwise
/// the consumer has applied events that no longer exist. This then ends their epoch and returns true: a read model
/// must be rebuilt, and a consumer that sends events elsewhere must move its checkpoint without sending them again.
pub async fn confirm_rewind(store: &EventStore, epoch: Epoch, checkpoint: Mark) -> Result<bool> {
    if store.log.holds(&[checkpoint]).await? {
        return Ok(false);
    }
    store.settings.end_epoch(epoch).await?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Gives prepared answers, and notes when each step began by the paused clock.
    #[derive(Default)]
    struct Scripted {
        steps: VecDeque<Result<Next, &'static str>>,
        leads: VecDeque<Lead>,
        stepped_at: Vec<Instant>,
        errors: Vec<String>,
    }

    impl Consumer for Scripted {
        const NAME: &str = "the test";
        type Error = &'static str;

        async fn step(&mut self) -> Result<Next, &'static str> {
            self.stepped_at.push(Instant::now());
            self.steps.pop_front().unwrap_or(Ok(Next::Pause(Duration::from_secs(3600))))
        }

        async fn lead(&mut self) -> Result<Lead, &'static str> {
            self.leads.pop_front().ok_or("no checkpoint")
        }

        async fn record_error(&mut self, error: &str) {
            self.errors.push(error.to_owned());
        }
    }

    async fn pauses_ms(consumer: &mut Scripted) -> Vec<u128> {
        timeout(Duration::from_secs(60), follow(consumer, None)).await.unwrap_err();
        consumer.stepped_at.windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn retries_back_off_to_a_bound_and_start_again_after_a_success() {
        let steps = [Err("a"), Err("a"), Err("a"), Err("b"), Ok(Next::Continue), Err("c")];
        let mut consumer = Scripted { steps: steps.into(), ..Scripted::default() };
        assert_eq!(pauses_ms(&mut consumer).await, [250, 500, 1000, 1000, 0, 250]);
        assert_eq!(consumer.errors, ["a", "a", "a", "b", "c"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_standby_takes_over_when_the_checkpoint_stops_or_the_lead_is_vacant() {
        let held = [1, 2, 3, 3, 3, 4].map(|progress| Lead { progress, is_vacant: false });
        let leads = held.into_iter().chain([Lead { progress: 5, is_vacant: true }]).collect();
        let mut consumer = Scripted { steps: [Ok(Next::StandBy); 2].into(), leads, ..Scripted::default() };
        assert_eq!(pauses_ms(&mut consumer).await, [2000, 500]);
        assert!(consumer.errors.is_empty());
    }
}
