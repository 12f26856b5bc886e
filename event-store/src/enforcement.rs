//! The acknowledgement rule: a change is in force once every node that may answer from memory has applied it.

use std::time::Duration;

use linkstone_domain::Time;
use tokio::time::{Instant, sleep, timeout_at};

use crate::{Error, EventStore, Lease, Position, Result};

/// Poll less often as the wait grows: sleep the time elapsed, divided by this.
const PAUSE_DIVISOR: u32 = 10;
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
/// How long one read of the leases may take beyond the wait itself.
const READ_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Enforced,
    /// Some node has not confirmed. By this time it has either applied the change or lost its lease.
    Pending {
        by: Time,
        nodes: Vec<Lease>,
    },
}

impl Enforcement {
    /// How long a command waits for the nodes.
    pub const WAIT: Duration = Duration::from_secs(2);

    pub fn pending_until(&self) -> Option<Time> {
        if let Self::Pending { by, .. } = self { Some(*by) } else { None }
    }
}

impl EventStore {
    /// Waits up to `wait` for the nodes to apply a committed position.
    ///
    /// A node that takes or renews its lease after this has looked needs no waiting for: it reads the head only after
    /// it has recorded the lease, and so sees the commit.
    pub async fn enforcement(&self, position: Position, wait: Duration) -> Result<Enforcement> {
        let began = Instant::now();
        let deadline = began + wait;
        let mut known = Err(Error::unavailable("the redirect nodes' leases could not be read in time"));
        loop {
            match timeout_at(deadline + READ_TIMEOUT, self.unconfirmed(position)).await {
                Ok(Ok(nodes)) => {
                    let Some(by) = nodes.iter().map(|lease| lease.ends_at).max() else {
                        return Ok(Enforcement::Enforced);
                    };
                    let are_all_silent = nodes.iter().all(|lease| lease.silent);
                    known = Ok(Enforcement::Pending { by, nodes });
                    if are_all_silent {
                        return known;
                    }
                }
                Ok(Err(error)) => known = known.or(Err(error)),
                Err(_) => {}
            }
            if Instant::now() >= deadline {
                return known;
            }
            sleep((began.elapsed() / PAUSE_DIVISOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        }
    }

    async fn unconfirmed(&self, position: Position) -> Result<Vec<Lease>> {
        let leases = self.leases.live().await?;
        let (confirming, mut behind): (Vec<_>, Vec<_>) =
            leases.into_iter().partition(|lease| lease.applied.position >= position);
        // A position from before a rewind confirms nothing, even if the node has yet to notice the rewind.
        if !confirming.is_empty() {
            let marks: Vec<_> = confirming.iter().map(|lease| lease.applied).collect();
            let (epoch, held) = tokio::try_join!(self.settings.epoch(), self.log.holds(&marks))?;
            behind.extend(confirming.into_iter().filter(|lease| !held || lease.epoch != epoch));
        }
        Ok(behind)
    }
}
