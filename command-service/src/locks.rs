//! Lets this process's commands on one link wait for each other instead of conflicting. Between processes, the
//! conditional append decides.

use tokio::sync::{Mutex, MutexGuard};
use uuid::Uuid;

/// Links share this many locks.
const LOCKS: usize = 256;

pub(crate) struct LinkLocks(Vec<Mutex<()>>);

impl LinkLocks {
    pub(crate) fn new() -> Self {
        Self((0..LOCKS).map(|_| Mutex::new(())).collect())
    }

    pub(super) async fn lock(&self, id: Uuid) -> MutexGuard<'_, ()> {
        self.0[id.as_u128() as usize % LOCKS].lock().await
    }
}
