//! What appends to the log: a command reads a link's stream, lets the domain decide, and appends at the version it read.

mod batch;
mod bulk;
mod change;
mod create;
mod locks;
mod passwords;
mod policy;

pub use batch::BatchItem;
pub use bulk::BulkChange;
pub use change::{IfMatch, Transition};
pub use create::CreatedLink;
use linkstone_domain::{Event, Link, Time, evolve};
pub(crate) use locks::LinkLocks;
pub(crate) use passwords::PasswordHasher;
pub(crate) use policy::check_destinations;

use crate::{Problem, Result};

/// The link after events that `decide` has just given for it.
pub(crate) fn evolve_all(state: Option<Link>, events: Vec<Event>, at: Time) -> Result<Link> {
    let link = events.into_iter().try_fold(state, |state, event| evolve(state, event, at).map(Some));
    link.map_err(Problem::unavailable)?.ok_or_else(Problem::no_such_link)
}
