//! What appends to the link log. A command reads a link's stream, lets the domain decide, and appends at the version that
//! it read.

mod batch;
mod bulk;
mod change;
mod checked_link;
mod create;
mod dead_letters;
mod domains;
mod draft;
mod external_id;
mod import;
mod locks;
mod passwords;
mod policy;
mod retention;
mod reuse;
mod shadows;
mod sweeper;

use std::sync::{Arc, atomic::AtomicU64};

pub use batch::BatchItem;
pub use bulk::{BulkChange, ChangedLink};
pub use change::{IfMatch, Transition};
pub use create::CreatedLink;
pub use external_id::Erasures;
pub use import::{ImportOptions, ImportOutcome, ImportQuestion, ImportTopic, Upload};
use linkstone_abuse::Abuse;
use linkstone_domain::{AliasCase, Event, Link, Time, evolve};
use linkstone_event_store::Coalesced;
use linkstone_feeds::Purges;
use linkstone_service_core::{Core, Problem, Result};

use crate::{import::ImportSlots, locks::LinkLocks, passwords::PasswordHasher};

/// Every method that takes a caller authorizes them.
pub struct Commands {
    core: Arc<Core>,
    abuse: Arc<Abuse>,
    purges: Option<Arc<Purges>>,
    passwords: PasswordHasher,
    link_locks: LinkLocks,
    imports: ImportSlots,
    default_case: Coalesced<Result<AliasCase>>,
    /// How many commands had to answer before every redirect node had confirmed them.
    pub pending_enforcements: AtomicU64,
}

impl Commands {
    /// `purges` is `None` without a CDN.
    pub fn new(core: Arc<Core>, abuse: Arc<Abuse>, purges: Option<Arc<Purges>>) -> Self {
        Self {
            core,
            abuse,
            purges,
            passwords: PasswordHasher::new(),
            link_locks: LinkLocks::new(),
            imports: ImportSlots::new(),
            default_case: Coalesced::default(),
            pending_enforcements: AtomicU64::default(),
        }
    }
}

/// The link after events that `decide` has just given for it.
fn evolve_all(mut state: Option<Link>, events: Vec<Event>, at: Time) -> Result<Link> {
    for event in events {
        state = Some(evolve(state, event, at).map_err(Problem::unavailable)?);
    }
    state.ok_or_else(Problem::no_such_link)
}
