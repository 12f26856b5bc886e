//! The store's side of the continuous backup: whether it takes commands, and the wait before one is acknowledged.
//!
//! The shipping itself is in `backup/`. Each process runs a keeper from there, which feeds this gate and answers it.

mod state;

use std::{sync::Arc, time::Duration};

use linkstone_sql::{Db, sql};
pub use state::{BackupPhase, BackupState};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use uuid::Uuid;

/// An expression that is 1 while the store may lack what its backup has. The gate can be a moment out of date, so whatever
/// must not act on such a store reads this in its own transaction.
pub const IS_CLOSED: &str = "(SELECT count(*) FROM closed_store)";
const FEED_POLL: Duration = Duration::from_millis(5);

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct BackupGate(Arc<Gate>);

#[derive(Default)]
struct Gate {
    standing: watch::Sender<Standing>,
    /// How many writes have begun to wait.
    asked: watch::Sender<u64>,
    /// How many of them the backup has, and under which writer it was found to.
    answered: watch::Sender<(u64, Uuid)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    NoBackup,
    /// The `writer` changes whenever the store may have lost commits.
    Open {
        writer: Uuid,
        wait: Duration,
    },
    Closed,
    InRecovery,
}

/// Taken before a write. It tells afterwards whether a failover may have come in between.
#[derive(Clone, Copy, Debug)]
pub struct Pass(Option<Uuid>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unacknowledged {
    #[error("the store was restored, and is in recovery until an operator runs `linkstone promote`")]
    InRecovery,
    #[error(
        "the store takes no commands until it is known to have all that its backup has; `linkstone backup-status` says why"
    )]
    Closed,
    #[error(
        "the backup has not confirmed the change in time; it may be in effect all the same, so check or repeat it"
    )]
    Late,
}

impl BackupGate {
    pub fn admit(&self) -> Result<Pass, Unacknowledged> {
        match *self.0.standing.borrow() {
            Standing::NoBackup => Ok(Pass(None)),
            Standing::Open { writer, .. } => Ok(Pass(Some(writer))),
            Standing::Closed => Err(Unacknowledged::Closed),
            Standing::InRecovery => Err(Unacknowledged::InRecovery),
        }
    }

    /// Returns once the backup has all that the primary and the link log had committed before this call.
    pub async fn acknowledge(&self, pass: Pass) -> Result<(), Unacknowledged> {
        let Some(wait) = self.wait()? else { return Ok(()) };
        let mut ticket = 0;
        self.0.asked.send_modify(|asked| {
            *asked += 1;
            ticket = *asked;
        });
        let mut answers = self.0.answered.subscribe();
        let mut standing = self.standing();
        let shipped_under = async {
            tokio::select! {
                answer = answers.wait_for(|(answered, _)| *answered >= ticket) => answer.ok().map(|answer| answer.1),
                _ = standing.wait_for(|standing| *standing == Standing::Closed) => None,
            }
        };
        match timeout(wait, shipped_under).await {
            Ok(Some(writer)) if pass.0.is_none_or(|admitted_by| admitted_by == writer) => Ok(()),
            _ => Err(Unacknowledged::Late),
        }
    }

    /// The same for the feeds' changes. They are in the click database, whose outage must not hold up other writes.
    pub async fn acknowledge_feeds(&self, clicks: &Db) -> Result<(), Unacknowledged> {
        let pass = self.admit()?;
        let Some(wait) = self.wait()? else { return Ok(()) };
        let deadline = Instant::now() + wait;
        let entry = async |select| {
            let row = clicks.fetch_one(sql(select)).await.map_err(|_| Unacknowledged::Late)?;
            row.get::<Option<i64>>(0).map_err(|_| Unacknowledged::Late)
        };
        let Some(newest) = entry("SELECT max(id) FROM feed_journal").await? else { return Ok(()) };
        while Instant::now() < deadline {
            self.acknowledge(pass).await?;
            if entry("SELECT min(id) FROM feed_journal").await?.is_none_or(|oldest| oldest > newest) {
                return Ok(());
            }
            sleep(FEED_POLL).await;
        }
        Err(Unacknowledged::Late)
    }

    pub fn standing(&self) -> watch::Receiver<Standing> {
        self.0.standing.subscribe()
    }

    /// For the keeper.
    pub fn set_standing(&self, standing: Standing) {
        self.0.standing.send_if_modified(|known| std::mem::replace(known, standing) != standing);
    }

    /// For the keeper: how many writes have begun to wait.
    pub fn asked(&self) -> watch::Receiver<u64> {
        self.0.asked.subscribe()
    }

    /// For the keeper, after a round of shipping that began when [`BackupGate::asked`] was at `ticket`.
    pub fn answer(&self, ticket: u64, writer: Uuid) {
        self.0.answered.send_replace((ticket, writer));
    }

    /// `None` if writes do not wait.
    fn wait(&self) -> Result<Option<Duration>, Unacknowledged> {
        self.admit()?;
        match *self.0.standing.borrow() {
            Standing::Open { wait, .. } if !wait.is_zero() => Ok(Some(wait)),
            Standing::Closed => Err(Unacknowledged::Closed),
            _ => Ok(None),
        }
    }
}

impl Standing {
    pub fn takes_commands(self) -> bool {
        matches!(self, Self::NoBackup | Self::Open { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(gate: &BackupGate, writer: u128, wait: Duration) -> Pass {
        gate.set_standing(Standing::Open { writer: Uuid::from_u128(writer), wait });
        gate.admit().unwrap()
    }

    async fn answered_by(gate: &BackupGate, pass: Pass, writer: u128) -> Result<(), Unacknowledged> {
        let mut asked = gate.asked();
        let keeper = async {
            asked.changed().await.unwrap();
            gate.answer(*asked.borrow(), Uuid::from_u128(writer));
        };
        tokio::join!(gate.acknowledge(pass), keeper).0
    }

    #[tokio::test]
    async fn a_write_is_acknowledged_only_under_the_writer_that_admitted_it() {
        let gate = BackupGate::default();
        let pass = open(&gate, 1, Duration::from_secs(60));
        assert_eq!(answered_by(&gate, pass, 1).await, Ok(()));
        assert_eq!(answered_by(&gate, pass, 2).await, Err(Unacknowledged::Late));
    }

    #[tokio::test]
    async fn an_earlier_round_answers_no_later_write() {
        let gate = BackupGate::default();
        let pass = open(&gate, 1, Duration::from_secs(60));
        answered_by(&gate, pass, 1).await.unwrap();
        open(&gate, 1, Duration::from_millis(1));
        assert_eq!(gate.acknowledge(pass).await, Err(Unacknowledged::Late));
    }
}
