//! Opens the SQLite file or the PostgreSQL pool of each schema.

use std::{
    fs::DirBuilder,
    os::unix::fs::{DirBuilderExt, MetadataExt, lchown},
    path::Path,
};

use linkstone_migrations::{Schema, version};
use linkstone_sql::{Db, Durability, Hold, Tuning};

use super::pairing;
use crate::{Error, Result, StoreSettings};

/// Aliases and idempotency keys come in no order, so each rewrites a page of its index, and that is most of what a
/// busy store writes. Pages any smaller would waste much room on events.
const LOG_TUNING: Tuning = Tuning { page_bytes: 2048, cache_mb: 8, checkpoint_mb: 64 };
const PROJECTION_TUNING: Tuning = Tuning { cache_mb: 24, ..LOG_TUNING };

/// Only `serve` and `restore` make a store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Existing,
    /// Also keeps every other such process out of an embedded store.
    CreateAndOwn,
    /// The same, and takes a store that a restore has left unfinished.
    Restore,
}

/// In PostgreSQL several are the same pool.
#[derive(Clone)]
pub struct Databases {
    pub log: Db,
    pub links: Db,
    pub clicks: Db,
    pub analytics: Db,
}

impl Databases {
    /// Also returns the lock that makes this process the one server of an embedded store.
    pub(super) async fn open(settings: &StoreSettings, opening: Opening) -> Result<(Self, Option<Hold>)> {
        let log = open_log(settings, opening).await?;
        if settings.database_url.is_some() {
            let clicks = match &settings.analytics_url {
                Some(url) => primary(settings, "--analytics-url", url)?,
                None => log.clone(),
            };
            return Ok((Self { links: log.clone(), log, analytics: clicks.clone(), clicks }, None));
        }
        if settings.replica_url.is_some() || settings.analytics_url.is_some() {
            return Err(Error::NeedsPostgres);
        }
        pairing::check_click_file(settings)?;
        let dir = &settings.data_dir;
        let sole_owner = match opening {
            Opening::Existing => None,
            _ => Some(log.try_hold("server").await?.ok_or_else(|| Error::StoreInUse(dir.clone()))?),
        };
        let databases = Self {
            log,
            links: open_file(dir, Schema::Links).await?,
            clicks: open_file(dir, Schema::Clicks).await?,
            analytics: open_file(dir, Schema::Analytics).await?,
        };
        Ok((databases, sole_owner))
    }

    /// An embedded store on a full disk, for reading.
    pub(super) async fn open_without_room(dir: &Path) -> Result<Self> {
        let open = async |schema| Db::sqlite_without_room(&dir.join(pairing::file_name(schema))).await;
        let clicks = open(Schema::Clicks).await?;
        Ok(Self {
            log: open(Schema::Log).await?,
            links: open(Schema::Links).await?,
            analytics: clicks.clone(),
            clicks,
        })
    }

    /// Connects to a store's PostgreSQL servers, whether or not there is a store, and changes nothing.
    pub async fn connect(settings: &StoreSettings) -> Result<Self> {
        if settings.database_url.is_none() {
            return Err(Error::NeedsPostgres);
        }
        Ok(Self::open(settings, Opening::CreateAndOwn).await?.0)
    }

    pub async fn close(&self) {
        for db in [&self.log, &self.links, &self.clicks, &self.analytics] {
            db.close().await;
        }
    }
}

pub(super) async fn open_log(settings: &StoreSettings, opening: Opening) -> Result<Db> {
    let (dir, may_create) = (&settings.data_dir, opening != Opening::Existing);
    let no_store = || Error::NoStore(pairing::place(settings, Schema::Log));
    let log = if let Some(url) = &settings.database_url {
        let log = primary(settings, "--database-url", url)?;
        let cannot_connect =
            |cause| Error::Database("cannot connect to PostgreSQL at --database-url".into(), cause);
        log.check_connection().await.map_err(cannot_connect)?;
        log
    } else {
        match (pairing::has_log_file(dir)?, may_create) {
            (true, _) => {}
            (false, true) if opening == Opening::Restore => create_data_dir_for_restore(dir)?,
            (false, true) => create_data_dir(dir)?,
            (false, false) => return Err(no_store()),
        }
        open_file(dir, Schema::Log).await?
    };
    if may_create || version(&log, Schema::Log).await? > 0 { Ok(log) } else { Err(no_store()) }
}

/// The PostgreSQL that takes clicks, for a node that runs before the store is open. Nothing is connected to or checked.
pub(crate) fn click_database_unchecked(settings: &StoreSettings) -> Result<Db> {
    match (&settings.analytics_url, &settings.database_url) {
        (Some(url), _) => primary(settings, "--analytics-url", url),
        (None, Some(url)) => primary(settings, "--database-url", url),
        (None, None) => Err(Error::NeedsPostgres),
    }
}

pub(crate) fn create_data_dir(dir: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .map_err(|cause| Error::DataDir(dir.into(), cause))
}

/// Where root restores into a new directory, that goes to the owner of the one above it, who will run the server.
fn create_data_dir_for_restore(dir: &Path) -> Result<()> {
    let is_new = !dir.exists();
    create_data_dir(dir)?;
    if is_new && let Ok(above) = dir.join("..").metadata() {
        // Only root can, and anybody else owns the directory rightly.
        lchown(dir, Some(above.uid()), Some(above.gid())).ok();
    }
    Ok(())
}

/// A file for each schema, so that neither clicks nor a projection ever queue ahead of a disable.
async fn open_file(dir: &Path, schema: Schema) -> Result<Db> {
    let (durability, tuning) = match schema {
        Schema::Log => (Durability::Full, LOG_TUNING),
        Schema::Links => (Durability::Relaxed, PROJECTION_TUNING),
        Schema::Clicks => (Durability::Full, Tuning::USUAL),
        Schema::Analytics => (Durability::Relaxed, Tuning::USUAL),
    };
    let name = pairing::file_name(schema);
    let opened = Db::sqlite_tuned(&dir.join(name), durability, tuning).await;
    opened.map_err(|cause| Error::Database(format!("cannot open {name} in {}", dir.display()), cause))
}

fn primary(settings: &StoreSettings, flag: &str, url: &str) -> Result<Db> {
    Db::postgres_primary(url, settings.pool_size).map_err(|cause| Error::Database(flag.into(), cause))
}
