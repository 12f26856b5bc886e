//! A limit on concurrent work, of which no single owner can take all.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct Slots {
    all: Arc<Semaphore>,
    per_owner: usize,
    /// An entry lives while its owner holds or awaits a slot.
    owners: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// Free again when dropped.
pub struct Slot {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Slots {
    pub fn new(total: usize, per_owner: usize) -> Self {
        Self { all: Arc::new(Semaphore::new(total)), per_owner, owners: Mutex::default() }
    }

    /// Waits in the owner's queue first. So however many requests an owner sends, no more than their share stand before
    /// another owner's in the common queue.
    pub async fn acquire(&self, owner: &str) -> Slot {
        const OPEN: &str = "the semaphores are never closed";
        let own = self.share_of(owner).acquire_owned().await.expect(OPEN);
        Slot { _permits: [own, self.all.clone().acquire_owned().await.expect(OPEN)] }
    }

    pub fn try_acquire(&self, owner: &str) -> Option<Slot> {
        let own = self.share_of(owner).try_acquire_owned().ok()?;
        Some(Slot { _permits: [own, self.all.clone().try_acquire_owned().ok()?] })
    }

    pub fn is_share_taken(&self, owner: &str) -> bool {
        self.share_of(owner).available_permits() == 0
    }

    fn share_of(&self, owner: &str) -> Arc<Semaphore> {
        let mut owners = self.owners.lock();
        owners.get(owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            owners.retain(|_, share| share.strong_count() > 0);
            let share = Arc::new(Semaphore::new(self.per_owner));
            owners.insert(owner.to_owned(), Arc::downgrade(&share));
            share
        })
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn an_owner_gets_a_share_and_all_owners_together_the_total() {
        let slots = Slots::new(3, 2);
        let held = ["ada", "ada", "ada", "bob", "eve"].map(|owner| slots.try_acquire(owner));
        assert_eq!(held.each_ref().map(Option::is_some), [true, true, false, true, false]);
        assert!(slots.is_share_taken("ada") && !slots.is_share_taken("eve"));
        drop(held);
        let _held = slots.try_acquire("ida").unwrap();
        assert_eq!(slots.owners.lock().len(), 1, "owners without a slot are forgotten");
    }

    #[test]
    fn a_long_queue_of_one_owner_delays_another_by_one_turn() {
        let slots = Slots::new(1, 1);
        let running = slots.try_acquire("ada").unwrap();
        let mut waiting = ["ada", "ada", "ada", "bob"].map(|owner| Box::pin(slots.acquire(owner)));
        assert!(waiting.iter_mut().all(|turn| turn.now_or_never().is_none()));
        drop(running);
        let admitted = waiting.each_mut().map(|turn| turn.now_or_never());
        assert_eq!(admitted.map(|slot| slot.is_some()), [false, false, false, true]);
    }
}
