//! What is kept of a visit: its link and time, a hash that tells people apart for a day, and a value in each dimension.

mod applied;
mod browser;
mod country;
mod dictionary;
mod dimension;
mod referrer;
mod route;
mod source;
mod user_agent;

use std::num::NonZeroU32;

pub use applied::Applied;
pub use browser::browser_of;
pub use country::Country;
pub use dictionary::{Dictionaries, Dictionary, Renumbering, Values};
pub use dimension::{ByDimension, Description, Dimension, OTHER, UNKNOWN};
pub use referrer::Referrer;
pub use route::Route;
pub use source::Source;
pub use user_agent::{Device, Os, Visitor};

/// A keyed hash of an address and a user agent. Its key lasts for one UTC day, and is then destroyed.
pub type VisitorHash = NonZeroU32;

/// One redirect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Click {
    pub link: uuid::Uuid,
    /// Milliseconds since the Unix epoch.
    pub at_ms: i64,
    pub is_bot: bool,
    /// `None` for a bot, and where visitors are not counted.
    pub visitor: Option<VisitorHash>,
    /// Numbers in the dictionaries of the batch that carries this click.
    pub values: Values,
}
