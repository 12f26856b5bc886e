//! The memory that requests and answers may hold, with a share for each owner.
//!
//! Bytes are counted as they travel. Read into structs they take about three times as much, for a moment.

use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};

use linkstone_domain::subscriber_network;
use parking_lot::Mutex;

use crate::{Problem, ProblemKind, Result};

const TOTAL_MIB: usize = 48;
const OWNER_MIB: usize = 12;
/// Those who are not signed in send only small forms. Each network has a share, and all of them together one more.
const NETWORK_MIB: usize = 1;
const STRANGERS_MIB: usize = 8;
/// An owner may hold this much even while others have used the total up.
const OWNER_MINIMUM_BYTES: usize = 256 << 10;
/// A request or an answer of up to this size costs no more than its connection's buffers, and is not counted.
pub const UNCOUNTED_BYTES: usize = 16 << 10;

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Budget(Arc<Mutex<Held>>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Payer {
    Owner(String),
    Stranger(IpAddr),
}

/// Given back when it is dropped.
#[derive(Default)]
pub struct Room(Option<(Budget, Payer, usize)>);

#[derive(Default)]
struct Held {
    by_payer: HashMap<Payer, usize>,
    by_owners: usize,
    by_strangers: usize,
}

impl Budget {
    /// Refuses at once, since a request that waited would hold its connection and its bytes meanwhile. One who holds
    /// nothing gets any size, so that no link is too large to be stopped.
    pub fn reserve(&self, payer: &Payer, bytes: usize) -> Result<Room> {
        if bytes <= UNCOUNTED_BYTES {
            return Ok(Room::default());
        }
        let mut held = self.0.lock();
        let own = held.by_payer.get(payer).copied().unwrap_or(0);
        let (share_mib, is_crowded) = match payer {
            Payer::Owner(_) => {
                (OWNER_MIB, held.by_owners >= TOTAL_MIB << 20 && own + bytes > OWNER_MINIMUM_BYTES)
            }
            Payer::Stranger(_) => (NETWORK_MIB, held.by_strangers >= STRANGERS_MIB << 20),
        };
        if own > 0 && own + bytes > share_mib << 20 {
            let detail = format!(
                "your requests and unread answers already hold their {share_mib} MiB of the server's memory; \
                 send fewer large ones at once"
            );
            return Err(Problem::over_limit("over_budget", detail, Duration::from_secs(1)));
        }
        if is_crowded {
            let detail =
                "others' requests hold all the memory that is kept for large ones; try again shortly";
            let problem = Problem::new(ProblemKind::Unavailable, "over_budget", detail);
            return Err(Problem { retry_after: Some(Duration::from_secs(1)), ..problem });
        }
        Ok(self.take(&mut held, payer, bytes))
    }

    /// For the answer to a command that has been carried out, which must not be withheld.
    pub fn overdraw(&self, payer: &Payer, bytes: usize) -> Room {
        self.take(&mut self.0.lock(), payer, bytes)
    }

    fn take(&self, held: &mut Held, payer: &Payer, bytes: usize) -> Room {
        *held.by_payer.entry(payer.clone()).or_default() += bytes;
        *held.sum_for(payer) += bytes;
        Room(Some((self.clone(), payer.clone(), bytes)))
    }
}

impl Payer {
    pub fn stranger(address: IpAddr) -> Self {
        Self::Stranger(subscriber_network(address))
    }
}

impl Held {
    fn sum_for(&mut self, payer: &Payer) -> &mut usize {
        match payer {
            Payer::Owner(_) => &mut self.by_owners,
            Payer::Stranger(_) => &mut self.by_strangers,
        }
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        let Some((budget, payer, bytes)) = self.0.take() else { return };
        let mut held = budget.0.lock();
        *held.sum_for(&payer) -= bytes;
        if let Some(own) = held.by_payer.remove(&payer).filter(|own| *own > bytes) {
            held.by_payer.insert(payer, own - bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn owner(n: usize) -> Payer {
        Payer::Owner(n.to_string())
    }

    fn kind(refused: Result<Room>) -> Option<ProblemKind> {
        refused.err().map(|problem| problem.kind)
    }

    #[test]
    fn an_owner_gets_a_share_and_has_it_back_afterwards() {
        let budget = Budget::default();
        let first = budget.reserve(&owner(0), 8 * MIB).unwrap();
        assert_eq!(kind(budget.reserve(&owner(0), 8 * MIB)), Some(ProblemKind::OverLimit));
        assert_eq!(kind(budget.reserve(&owner(1), 8 * MIB)), None);
        drop(first);
        assert_eq!(kind(budget.reserve(&owner(0), 100 * MIB)), None);
        assert!(budget.0.lock().by_payer.is_empty());
    }

    #[test]
    fn many_owners_together_leave_another_room_for_ordinary_work() {
        let budget = Budget::default();
        let _held: Vec<_> = (0..4).map(|n| budget.reserve(&owner(n), 12 * MIB).unwrap()).collect();
        assert_eq!(kind(budget.reserve(&owner(4), MIB)), Some(ProblemKind::Unavailable));
        assert_eq!(kind(budget.reserve(&owner(4), 128 << 10)), None);
        assert_eq!(kind(budget.reserve(&Payer::stranger([192, 0, 2, 1].into()), 128 << 10)), None);
    }
}
