//! People, their teams, their sign-ins and the tokens: stored on the primary, and changed one at a time.
//!
//! A method that takes a [`crate::Principal`] authorizes them itself. One that takes a right away returns only when no
//! process honours that right any more.

mod audit_log;
mod change;
mod groups;
mod invitations;
mod passwords;
mod people;
mod person;
mod sign_ins;
mod suspensions;
mod teams;
mod tokens;
mod upkeep;

use std::sync::Arc;

pub use audit_log::AuditEntry;
pub use groups::GroupRole;
pub use invitations::{Invitation, Invite, NewInvitation};
use linkstone_event_store::EventStore;
use linkstone_sql::Db;
pub use person::{Membership, Person};
pub use sign_ins::{Device, NewSignIn, SignIn};
pub use teams::Member;
pub use tokens::{NewToken, TokenDetails};
use tokio::sync::Semaphore;

/// Each takes a core and 19 MiB.
const HASHES_AT_ONCE: usize = 2;

/// Cheap to clone.
#[derive(Clone)]
pub struct Directory {
    store: EventStore,
    hashing: Arc<Semaphore>,
    /// Changes queue here and not in the database, so that however many wait, they hold one connection.
    changing: Arc<Semaphore>,
}

impl Directory {
    pub fn new(store: &EventStore) -> Self {
        Self {
            store: store.clone(),
            hashing: Arc::new(Semaphore::new(HASHES_AT_ONCE)),
            changing: Arc::new(Semaphore::new(1)),
        }
    }

    fn db(&self) -> &Db {
        self.store.db()
    }
}

/// Text from outside that is only compared with stored ids and names. PostgreSQL would refuse a NUL in it.
fn searchable(text: &str) -> &str {
    if text.contains('\0') { "" } else { text }
}
