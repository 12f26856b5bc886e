//! What is kept of a visit: its link and time, a device class, a country and a referrer's host name.

mod applied;
mod country;
mod referrer;
mod user_agent;

pub use applied::Applied;
pub use country::Country;
pub use referrer::Referrer;
pub use user_agent::{Device, Os, Visitor};

/// One redirect. It holds nothing that identifies the visitor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Click {
    pub link: uuid::Uuid,
    /// Milliseconds since the Unix epoch.
    pub at_ms: i64,
    pub visitor: Visitor,
    pub country: Country,
    /// An index into the referrers of the batch that carries this click.
    pub referrer: u16,
}
