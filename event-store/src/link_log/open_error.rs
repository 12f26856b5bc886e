//! Why the link log could not be opened.

use crate::Error;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("this store keeps its link streams in EventStoreDB; pass --event-store-url")]
    StreamsInEventStoreDb,
    #[error(
        "this store keeps its link streams in SQL, so --event-store-url does not apply; to move them, make a backup and \
         restore it into an empty store with that flag"
    )]
    StreamsInSql,
    #[error(
        "this store's link streams are not in that EventStoreDB; check the server and namespace in --event-store-url"
    )]
    StreamsMissing,
    #[error(
        "the link streams in that EventStoreDB belong to another store; use its --database-url or --data-dir, or add \
         another namespace=NAME to --event-store-url, or if that store is lost, takeOver=true"
    )]
    StreamsTaken,
    #[error("--event-store-url is not valid: {0}")]
    Url(String),
    #[error(
        "this binary was built without EventStoreDB; use the container image, or build it with \
         `cargo build --release --features eventstore`"
    )]
    NotBuilt,
    #[error(transparent)]
    Store(#[from] Error),
}
