//! Hashing links' passwords, away from the threads that answer requests.

use linkstone_api_types::Password;
use linkstone_domain::PasswordHash;
use linkstone_service_core::{Caller, Problem, Result, Slots, within_deadline};

/// Each takes a core and 19 MiB. Further requests wait their turn, and get 503 when their deadline passes.
const HASHES_AT_ONCE: usize = 2;
const HASHES_AT_ONCE_PER_OWNER: usize = 1;

pub(crate) struct PasswordHasher(Slots);

impl PasswordHasher {
    pub(crate) fn new() -> Self {
        Self(Slots::new(HASHES_AT_ONCE, HASHES_AT_ONCE_PER_OWNER))
    }

    /// Gives `current` back if it is this password's hash, so that a repeated request changes nothing.
    pub(super) async fn hash(
        &self,
        caller: &Caller,
        password: Password,
        current: Option<PasswordHash>,
    ) -> Result<PasswordHash> {
        let hash = move || match current.filter(|hash| hash.accepts(password.expose())) {
            Some(hash) => Ok(hash),
            None => PasswordHash::new(password.expose(), rand::random()),
        };
        self.run(caller, hash).await?.map_err(|cause| Problem::invalid("password", cause))
    }

    pub(super) async fn verify(
        &self,
        caller: &Caller,
        password: Password,
        hash: PasswordHash,
    ) -> Result<bool> {
        self.run(caller, move || hash.accepts(password.expose())).await
    }

    async fn run<T: Send + 'static>(
        &self,
        caller: &Caller,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        within_deadline(async {
            let slot = self.0.acquire(caller.owner()).await;
            // The thread holds the slot, since it goes on when the request is dropped.
            let thread = tokio::task::spawn_blocking(move || {
                let _slot = slot;
                work()
            });
            thread.await.map_err(Problem::unavailable)
        })
        .await
    }
}
