//! What admins set up: domains, owners, members, people and tokens, and the audit log of it all.
//!
//! It needs only the store. So the API, the dashboard and the operator commands run the same code, and get the API's answers.

mod audit_log;
mod brand_edit;
mod certificates;
mod domain_edit;
mod domain_view;
mod domains;
mod keys;
mod members;
mod missing;
mod owners;
mod paging;
mod people;
mod tokens;

pub use domain_view::DEFAULT_DOMAIN;
pub use domains::Unconfirmed;
pub use keys::key_set;
use linkstone_domain::Host;
use linkstone_event_store::EventStore;
use linkstone_identity::Directory;
use linkstone_service_core::Result;
pub use people::PersonChange;

/// Every method authorizes its caller.
#[derive(Clone)]
pub struct Management {
    store: EventStore,
    directory: Directory,
}

/// The outcome of a `PUT`.
pub struct Put<T> {
    pub view: T,
    pub is_new: bool,
}

impl Management {
    pub fn new(store: EventStore, directory: Directory) -> Self {
        Self { store, directory }
    }

    /// As the server was last started. `None` before its first start.
    async fn base_host(&self) -> Result<Option<Host>> {
        let base_url = self.store.settings.base_url().await?.and_then(|url| url.parse().ok());
        Ok(base_url.as_ref().and_then(Host::of))
    }
}
