//! What the first release exported and a later one replaced. Nothing in the workspace uses it.

#![allow(deprecated)]

use linkstone_event_store::{Lease, Scope};
use linkstone_identity::Action;

use crate::{Caller, Result, ServiceStats, ServiceStores};

#[deprecated(note = "use `Lease`")]
pub type Node = Lease;
#[deprecated(note = "use `ServiceStats`")]
pub type Stats = ServiceStats;
#[deprecated(note = "use `ServiceStores`")]
pub type Stores = ServiceStores;

impl Caller {
    #[deprecated(note = "use `can`")]
    pub fn may(&self, scope: Scope) -> bool {
        self.require(scope).is_ok()
    }

    #[deprecated(note = "use `authorize`")]
    pub fn require(&self, scope: Scope) -> Result<()> {
        self.authorize(match scope {
            Scope::Read => Action::ReadLinksOf(self.owner()),
            Scope::Write => Action::WriteLinks,
            Scope::Admin => Action::Operate,
        })
    }
}
