//! What leaves the service by itself: feeds of link events and clicks, the webhooks that post them, CDN purges, and checks of
//! destinations.
//!
//! The collector follows both logs, and sorts what happens into each feed. It stores references only, and a link's texts
//! are read from its stream whenever an item is read. So an erasure has nothing to remove here.

mod audience;
mod broken;
mod change;
mod checkpoint;
mod checks;
mod collector;
mod delivery;
mod feed;
mod items;
mod message;
mod outbound;
mod purge;
mod retention;
mod rewind;
mod segment;
mod sender;
mod service;
mod status;

pub use broken::BROKEN;
pub use change::{FeedChange, NewFeed};
pub use checks::Checks;
pub use delivery::{DeliveryStats, Webhooks};
pub use feed::{ANY_TYPE, CLICKED, Feed, Pause};
pub use items::{Cursor, Happened, Item, ItemPage};
use linkstone_event_store::{EventStore, click_log::ClickLog};
use linkstone_identity::Directory;
use linkstone_sql::Db;
pub use outbound::WebhookSettings;
pub use purge::{Cdn, EdgeState, PurgeSettings, PurgeStats, Purges};
pub use segment::Broken;
#[cfg(feature = "fuzzing")]
pub use segment::decode as decode_segment;
pub use service::{FeedService, ITEM_TYPES};
pub use status::FeedsStatus;

/// Every change of the checkpoint or of the set of feeds takes it.
const LOCK: &str = "feeds";

/// All feeds of a store. Cheap to clone.
#[derive(Clone)]
pub struct Feeds {
    db: Db,
    store: EventStore,
    clicks: ClickLog,
    directory: Directory,
}

impl Feeds {
    pub fn new(store: EventStore, clicks: ClickLog) -> Self {
        Self { db: clicks.db().clone(), directory: Directory::new(&store), store, clicks }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} may have {1} feeds at most; delete one first")]
    TooManyFeeds(&'static str, u64),
    #[error("the feed has no url to post to")]
    NoWebhook,
    #[error("there is no feed with this id")]
    NoSuchFeed,
    #[error(transparent)]
    Identity(#[from] linkstone_identity::Error),
    #[error("items after this cursor are no longer kept; read without a cursor for the oldest that are")]
    ItemsGone,
    #[error("items of a feed are damaged, or were stored by a newer release")]
    UnreadableSegment,
    #[error(transparent)]
    Log(#[from] linkstone_event_store::Error),
    #[error(transparent)]
    Links(#[from] linkstone_projector::Error),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// The lowest number that an item stored at this time can have.
fn item_number_at(time: linkstone_domain::Time) -> u64 {
    time.timestamp_micros().try_into().unwrap_or(0)
}
