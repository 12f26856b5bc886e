//! The streams in EventStoreDB. Idempotency records and the index by id stay in SQL.
//!
//! The server's log, `$all`, also holds its own events and other applications'. Those can be scavenged, and a mark
//! that vanished would look like a rewind. So every mark is at an event in Linkstone's namespace, where nothing is
//! ever deleted. Its position is that event's offset in the log.

mod connection;
mod hints;
mod ownership;
mod read;
mod record;
mod url;
mod write;

use linkstone_sql::Db;

use self::{connection::Connection, record::Namespace, url::Url};
use crate::OpenError;

pub(crate) struct Esdb {
    db: Db,
    connection: Connection,
    namespace: Namespace,
}

impl Esdb {
    /// `used_before` says that the SQL store has had its streams in EventStoreDB, so that they must be found there.
    pub(crate) async fn open(db: Db, url: &str, used_before: bool) -> Result<Self, OpenError> {
        let Url { settings, credentials, namespace, take_over } = Url::parse(url).map_err(OpenError::Url)?;
        let esdb = Self { db, connection: Connection::new(settings, credentials), namespace };
        if take_over {
            esdb.take_over().await?;
        } else {
            esdb.check_ownership(used_before).await?;
        }
        Ok(esdb)
    }
}
