//! What only reads. One link is read from its stream; lists, exports and reports come from the read models.
//!
//! Shares are made here too, since all that they grant is a report.

mod analytics;
mod broken;
mod click_export;
mod destinations;
mod export;
mod history;
mod link;
mod list;
mod matches;
mod qr;
mod report;
mod shared_report;
mod shares;
mod split;
mod suggestions;
mod system;
mod tags;

use std::sync::Arc;

pub use click_export::ClickFile;
pub use export::ExportFormat;
pub use link::{InForce, Trial};
use linkstone_feeds::Purges;
use linkstone_service_core::{Core, Slots};
pub use matches::Walk;
pub use qr::{QrFormat, qr_element};
pub use report::ListLengths;
pub use shared_report::SharedReport;
use tokio::sync::Semaphore;

const CLICK_EXPORTS_AT_ONCE: usize = 4;
const CLICK_EXPORTS_PER_OWNER: usize = 2;
const QR_DRAWINGS_AT_ONCE: usize = 2;

/// Every method authorizes its caller. Cheap to clone.
#[derive(Clone)]
pub struct Queries {
    core: Arc<Core>,
    purges: Option<Arc<Purges>>,
    /// One for each file of clicks, from its first row until it has been sent.
    click_exports: Arc<Slots>,
    qr_drawings: Arc<Semaphore>,
}

impl Queries {
    /// `purges` is `None` without a CDN.
    pub fn new(core: Arc<Core>, purges: Option<Arc<Purges>>) -> Self {
        Self {
            core,
            purges,
            qr_drawings: Arc::new(Semaphore::new(QR_DRAWINGS_AT_ONCE)),
            click_exports: Arc::new(Slots::new(CLICK_EXPORTS_AT_ONCE, CLICK_EXPORTS_PER_OWNER)),
        }
    }
}
