//! The links read model, in SQL and in Redis: what keeps it, what reads it, and what rebuilds it.

mod breaker;
mod eraser;
mod fold;
mod links;
mod projector;
mod rebuild;
mod redis;

pub use breaker::Breaker;
pub use fold::changed_since;
pub use links::{
    Answers, Candidates, Checkpoint, Cursor, Due, Filter, LinkPage, LinkRow, Links, Members, Membership,
    OffendingLink, StoredLink, Stretch, Tallied,
};
pub use projector::{Projector, Status};
pub use rebuild::{RebuildPhase, RebuildProgress, Rebuilt};

#[cfg(feature = "fuzzing")]
pub use self::redis::model::decode as decode_redis_value;
pub use self::redis::{Redis, RedisEntry, RedisKeys, RedisModel};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Log(#[from] linkstone_event_store::Error),
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
    #[error("Redis: {0}")]
    Redis(#[from] ::redis::RedisError),
    #[error("Redis is not answering")]
    RedisAway,
    #[error("a row of the links table is damaged ({0}); run `linkstone projection rebuild links`")]
    DamagedRow(&'static str),
    #[error("another rebuild of the links projection is running")]
    RebuildRunning,
    #[error("the links table has layout {0}, from a newer release of Linkstone; run that release")]
    NewerLayout(u64),
}
