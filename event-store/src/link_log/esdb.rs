//! The streams in EventStoreDB. Idempotency records and the index by id stay in SQL.
//!
//! The server's log, `$all`, also holds its own events and other applications'. Those can be scavenged, and a mark
//! that vanished would look like a rewind. So every mark is at an event in Linkstone's namespace, where only an
//! erasure deletes anything. Its position is that event's offset in the log.

mod claims;
mod connection;
mod credentials;
mod erasure;
mod hints;
mod ownership;
mod read;
mod record;
mod url;
mod write;

use linkstone_sql::Db;

use self::{claims::PendingLink, connection::EsdbConnection, record::Namespace, url::Url};
use super::GroupCommit;
use crate::{Coalesced, Mark, OpenError, Page, Result, Settings};

pub(crate) struct Esdb {
    connection: EsdbConnection,
    namespace: Namespace,
    db: Db,
    settings: Settings,
    claims: GroupCommit<PendingLink, bool>,
    releases: GroupCommit<PendingLink, ()>,
    /// Nearly every command reads these two.
    head: Coalesced<Result<Mark>>,
    domains: Coalesced<Result<Option<Page>>>,
}

impl Esdb {
    /// `used_before` says that the SQL store has had its streams in EventStoreDB, so that they must be found there.
    pub(crate) async fn open(db: Db, url: &str, used_before: bool) -> Result<Self, OpenError> {
        let Url { settings, namespace, take_over } = Url::parse(url).map_err(OpenError::Url)?;
        let esdb = Self {
            connection: EsdbConnection::new(settings),
            namespace,
            db: db.clone(),
            settings: Settings::new(db.clone()),
            claims: GroupCommit::start(&db, claims::record)?,
            releases: GroupCommit::start(&db, claims::release)?,
            head: Coalesced::default(),
            domains: Coalesced::default(),
        };
        if take_over {
            esdb.take_over().await?;
        } else {
            esdb.check_ownership(used_before).await?;
        }
        Ok(esdb)
    }
}
