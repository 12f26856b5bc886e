//! People, their teams, their sign-ins and the tokens: stored on the primary, and changed one at a time.
//!
//! A method that takes a [`crate::Principal`] authorizes them itself. One that takes a right away returns only when no
//! process honours that right any more.

mod audit_log;
mod change;
mod domain_owners;
mod feeds;
mod groups;
mod invitations;
mod joining;
mod known_browsers;
mod owners;
mod passwords;
mod people;
mod person;
mod second_factors;
mod shares;
mod sign_ins;
mod signing_keys;
mod single_sign_on;
mod suspensions;
mod teams;
mod tokens;
mod upkeep;

use std::sync::Arc;

pub use audit_log::AuditEntry;
pub use domain_owners::DomainOwners;
pub use feeds::{FeedAct, FeedKeeper};
pub use groups::GroupRole;
pub use invitations::{Invite, NewInvitation, Offer};
pub use joining::{Invitation, PasswordStep};
pub use known_browsers::{BROWSER_KNOWN_FOR, Device};
use linkstone_event_store::EventStore;
use linkstone_sql::Db;
pub use owners::{OwnerEdit, OwnerSettings};
pub use person::{Membership, Person};
pub use second_factors::Enrolment;
pub use shares::{Share, Shared};
pub use sign_ins::{NewSignIn, SignIn};
pub use teams::{Joined, Member, TeamName};
pub use tokens::{NewToken, Token, TokenDetails};
use tokio::sync::Semaphore;

use crate::SignInRules;

/// Each takes a core and 19 MiB. The two kinds queue apart, so that a flood of guesses holds up no known browser.
const STRANGERS_HASHES_AT_ONCE: usize = 2;
const KNOWN_HASHES_AT_ONCE: usize = 1;

/// Cheap to clone.
#[derive(Clone)]
pub struct Directory {
    pub rules: SignInRules,
    store: EventStore,
    hashing_for_strangers: Arc<Semaphore>,
    hashing_for_known: Arc<Semaphore>,
    /// Changes queue here and not in the database, so that however many wait, they hold one connection.
    changing: Arc<Semaphore>,
}

impl Directory {
    pub fn new(store: &EventStore) -> Self {
        Self {
            rules: SignInRules::default(),
            store: store.clone(),
            hashing_for_strangers: Arc::new(Semaphore::new(STRANGERS_HASHES_AT_ONCE)),
            hashing_for_known: Arc::new(Semaphore::new(KNOWN_HASHES_AT_ONCE)),
            changing: Arc::new(Semaphore::new(1)),
        }
    }

    pub fn with_rules(self, rules: SignInRules) -> Self {
        Self { rules, ..self }
    }

    fn db(&self) -> &Db {
        self.store.db()
    }
}

/// Text from outside that is only compared with stored ids and names. PostgreSQL would refuse a NUL in it.
fn searchable(text: &str) -> &str {
    if text.contains('\0') { "" } else { text }
}
