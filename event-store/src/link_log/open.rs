//! Choosing the back end. The first choice is recorded: with any other, the store would seem to have no links, and
//! would give their aliases away.

use linkstone_sql::Db;

use super::{GroupCommit, LinkLog, Streams, sql_write::SqlWriter};
use crate::{OpenError, Settings};

const SETTING: &str = "streams";
const SQL: &str = "sql";

impl LinkLog {
    pub(crate) async fn open(db: Db, event_store_url: Option<&str>) -> Result<Self, OpenError> {
        let settings = Settings::new(db.clone());
        let streams = match event_store_url {
            Some(url) => in_eventstoredb(&db, &settings, url).await?,
            None if settings.set_once(SETTING, SQL).await? == SQL => {
                let writer = SqlWriter::default();
                Streams::Sql(GroupCommit::start(&db, move |db, appends| writer.clone().commit(db, appends))?)
            }
            None => return Err(OpenError::StreamsInEventStoreDb),
        };
        Ok(Self { db, streams, shared: Default::default() })
    }
}

#[cfg(feature = "eventstore")]
async fn in_eventstoredb(db: &Db, settings: &Settings, url: &str) -> Result<Streams, OpenError> {
    let chosen = settings.get(SETTING).await?;
    if chosen.as_deref() == Some(SQL) {
        return Err(OpenError::StreamsInSql);
    }
    let esdb = super::esdb::Esdb::open(db.clone(), url, chosen.is_some()).await?;
    // Recorded last, so that a mistyped URL commits the store to nothing.
    if settings.set_once(SETTING, "eventstoredb").await? == SQL {
        return Err(OpenError::StreamsInSql);
    }
    Ok(Streams::Esdb(esdb.into()))
}

#[cfg(not(feature = "eventstore"))]
async fn in_eventstoredb(_: &Db, _: &Settings, _: &str) -> Result<Streams, OpenError> {
    Err(OpenError::NotBuilt)
}
