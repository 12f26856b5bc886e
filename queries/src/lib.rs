//! What only reads. One link is read from its stream; lists, exports and reports come from the read models.

mod analytics;
mod export;
mod history;
mod link;
mod list;
mod matches;
mod qr;
mod report;
mod system;
mod tags;

use std::sync::Arc;

pub use export::ExportFormat;
pub use link::{InForce, Trial};
use linkstone_feeds::Purges;
use linkstone_service_core::Core;
pub use matches::Walk;
pub use qr::{QrFormat, qr_element};

/// Every method authorizes its caller. Cheap to clone.
#[derive(Clone)]
pub struct Queries {
    core: Arc<Core>,
    purges: Option<Arc<Purges>>,
}

impl Queries {
    /// `purges` is `None` without a CDN.
    pub fn new(core: Arc<Core>, purges: Option<Arc<Purges>>) -> Self {
        Self { core, purges }
    }
}
