//! What only reads. One link is read from its stream; lists, exports and reports come from the read models.

mod analytics;
mod events;
mod export;
mod limit;
mod link;
mod list;
mod matches;
mod projection_wait;
mod qr;
mod report;
mod tags;
mod view;

pub use analytics::{AnalyticsQuery, AnalyticsView, BucketView, ClickFigures};
pub use events::{EventActor, LinkEvent};
pub use export::ExportFormat;
pub(crate) use limit::QueryLimit;
pub(crate) use link::LoadedLink;
pub use link::{InForce, LinkHistory};
pub use list::{LinkList, ListFilter};
pub use matches::Walk;
pub(crate) use projection_wait::ProjectionWait;
pub use qr::QrFormat;
pub use report::{ReportFilter, ReportView, TagList, TagUse, TopLink};
pub use view::{EnforcementDetails, EnforcementView, LinkDetails, LinkView, Warning};
