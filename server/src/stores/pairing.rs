//! Keeps the parts of a store together. With the wrong log, a projection would be wiped and its aliases given away.
//!
//! Each part records the id of the log that it belongs to, and the log records the id of its click log. The checks write
//! nothing. They read first what a first start writes last, so that they pass beside one.

use std::{fs, io, path::Path};

use linkstone_event_store::shards::EVENTS;
use linkstone_migrations::{Schema, version};
use linkstone_sql::{Db, sql};
use uuid::Uuid;

use crate::{Error, Result, StoreSettings};

/// Marks the data directory of a server that runs on PostgreSQL.
const POSTGRES_MARK: &str = "store-is-in-postgresql";
const CLICK_LOG: &str = "click log";
const EXPECTED_CLICK_LOG: &str = "expected click log";
const WAYS_BACK: &str = "Nothing was changed. Put back the files or databases that belong together, or run \
    `linkstone restore` on a backup into a new data directory or database. \"Mismatched stores\" in \
    docs/operations.md has more";

pub(super) fn file_name(schema: Schema) -> &'static str {
    match schema {
        Schema::Log => "links.db",
        Schema::Links => "projection.db",
        Schema::Clicks => "clicks.db",
        Schema::Analytics => "analytics.db",
    }
}

/// Where a schema is, for messages.
pub(super) fn place(settings: &StoreSettings, schema: Schema) -> String {
    match (&settings.database_url, &settings.analytics_url, schema) {
        (None, ..) => settings.data_dir.join(file_name(schema)).display().to_string(),
        (_, Some(_), Schema::Clicks | Schema::Analytics) => "the database at --analytics-url".to_owned(),
        _ => "the database at --database-url".to_owned(),
    }
}

/// Refuses a directory that has lost its log. Opening the file would make a new one, and drop its write-ahead log.
pub(super) fn has_log_file(dir: &Path) -> Result<bool> {
    let has = |name: &str| match dir.join(name).metadata() {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            Err(io::Error::new(cause.kind(), format!("cannot read {}: {cause}", dir.display())))
        }
        file => Ok(file.is_ok_and(|file| file.len() > 0)),
    };
    let others = [Schema::Links, Schema::Clicks, Schema::Analytics].map(file_name);
    let left: Vec<_> =
        others.into_iter().chain(["links.db-wal"]).filter(|name| has(name).unwrap_or(false)).collect();
    if has(file_name(Schema::Log))? {
        Ok(true)
    } else if !left.is_empty() {
        Err(Error::Mismatch(format!(
            "links.db in {} is missing or empty, but the rest of a store is there ({}), and may be the last copy of its \
             links. {WAYS_BACK}",
            dir.display(),
            left.join(", ")
        )))
    } else if has(POSTGRES_MARK)? {
        Err(Error::Mismatch(format!(
            "there is no store in {}: its server ran on PostgreSQL, but --database-url is not set. For a new store on \
             SQLite, choose another --data-dir, or delete the file {POSTGRES_MARK} there",
            dir.display()
        )))
    } else {
        Ok(false)
    }
}

/// Without the mark, a server that lost its `--database-url` would make an empty store and give every alias away.
pub(crate) fn mark_as_postgres(dir: &Path) -> io::Result<()> {
    let path = dir.join(POSTGRES_MARK);
    if path.is_file() {
        return Ok(());
    }
    match fs::write(&path, "Linkstone makes no SQLite store in a directory that has this file.\n") {
        // No store can be made there either. A projector needs no files, and may have such a directory.
        Err(cause)
            if matches!(
                cause.kind(),
                io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied
            ) =>
        {
            Ok(())
        }
        written => written.map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot write {}: {cause}", path.display()))
        }),
    }
}

/// Refuses a part that another log has filled, or a newer release.
pub(super) async fn check_part(settings: &StoreSettings, log: &Db, part: &Db, schema: Schema) -> Result<()> {
    let (belongs_to, is_there) = (get(part, schema.name()).await?, version(part, schema).await? > 0);
    let has_log = version(log, Schema::Log).await? > 0
        && (log.has_table("events").await? || log.has_table(EVENTS.recent).await?);
    let (log_place, place) = (place(settings, Schema::Log), place(settings, schema));
    if is_there && !has_log {
        Err(Error::Mismatch(format!(
            "{log_place} has no link log, but {place} holds a store's data. {WAYS_BACK}"
        )))
    } else if belongs_to.is_some() && belongs_to != get(log, Schema::Log.name()).await? {
        Err(Error::Mismatch(format!("{place} belongs to another store than {log_place}. {WAYS_BACK}")))
    } else {
        Ok(())
    }
}

/// Refuses a projection that has events which the log lacks. A log in SQL is synced before it is projected, so only an
/// older copy of it, or another store's, can be behind. EventStoreDB may fail over with loss, and is not checked.
pub(super) async fn check_not_ahead(settings: &StoreSettings, log: &Db, links: &Db) -> Result<()> {
    if version(links, Schema::Links).await? == 0 {
        return Ok(());
    }
    let checkpoint = links.fetch_one(sql("SELECT position, event_id FROM links_checkpoint")).await?;
    let (position, id) = (checkpoint.count("position")?, checkpoint.get::<Option<Uuid>>("event_id")?);
    let is_sharded = log.check_sharded(EVENTS.group).await?;
    let held = sql(format!(
        "SELECT 1 FROM {} WHERE position = $1 AND id = $2
         UNION ALL SELECT 1 FROM settings WHERE name = 'streams' AND value <> 'sql'",
        EVENTS.name(is_sharded)
    ));
    if position == 0
        || log.fetch_optional(held.bind(position).bind(id)).await?.is_some()
        || is_sharded && position <= EVENTS.moved_through(log).await?
    {
        return Ok(());
    }
    Err(Error::Mismatch(format!(
        "the links table in {} has links or changes that the log in {} lacks, so that log is an older copy, or another \
         store's. {WAYS_BACK}",
        place(settings, Schema::Links),
        place(settings, Schema::Log)
    )))
}

/// Refuses another click log than the one that the store has used so far. A rebuild from it would wipe the aggregates,
/// and clicks that go there would never be counted.
pub(super) async fn check_click_log(
    settings: &StoreSettings,
    log: &Db,
    clicks: &Db,
    analytics: &Db,
) -> Result<()> {
    let is_own = match get(log, EXPECTED_CLICK_LOG).await? {
        Some(expected) => get(clicks, CLICK_LOG).await? == Some(expected),
        None => {
            version(analytics, Schema::Analytics).await? == 0 || version(clicks, Schema::Clicks).await? > 0
        }
    };
    if is_own { Ok(()) } else { Err(missing_click_log(settings)) }
}

/// Like [`check_click_log`], before the file would be made anew.
pub(super) fn check_click_file(settings: &StoreSettings) -> Result<()> {
    let has = |schema| settings.data_dir.join(file_name(schema)).metadata().is_ok_and(|file| file.len() > 0);
    let is_lost = has(Schema::Analytics) && !has(Schema::Clicks);
    if is_lost && !settings.new_click_log { Err(missing_click_log(settings)) } else { Ok(()) }
}

fn missing_click_log(settings: &StoreSettings) -> Error {
    Error::Mismatch(format!(
        "this store's click log is not in {}. Put clicks.db back, or give every process the same --analytics-url. To go \
         on without the old raw clicks, start one server with --new-click-log",
        place(settings, Schema::Clicks)
    ))
}

/// Records that a part belongs to the log.
pub(super) async fn pair(log: &Db, part: &Db, schema: Schema) -> Result<()> {
    let store = set_once(log, Schema::Log.name(), &Uuid::new_v4().to_string()).await?;
    set_once(part, schema.name(), &store).await.map(drop)
}

pub(super) async fn pair_click_side(log: &Db, clicks: &Db, analytics: &Db) -> Result<()> {
    pair(log, clicks, Schema::Clicks).await?;
    pair(log, analytics, Schema::Analytics).await?;
    let id = set_once(clicks, CLICK_LOG, &Uuid::new_v4().to_string()).await?;
    if set_once(log, EXPECTED_CLICK_LOG, &id).await? != id {
        log.execute(sql("UPDATE store_ids SET id = $2 WHERE name = $1").bind(EXPECTED_CLICK_LOG).bind(id))
            .await?;
    }
    Ok(())
}

async fn get(db: &Db, name: &str) -> Result<Option<String>> {
    if !db.has_table("store_ids").await? {
        return Ok(None);
    }
    let row = db.fetch_optional(sql("SELECT id FROM store_ids WHERE name = $1").bind(name)).await?;
    Ok(row.map(|row| row.get("id")).transpose()?)
}

async fn set_once(db: &Db, name: &str, id: &str) -> Result<String> {
    if let Some(stored) = get(db, name).await? {
        return Ok(stored);
    }
    let insert = sql("INSERT INTO store_ids VALUES ($1, $2) ON CONFLICT (name) DO NOTHING");
    db.execute(insert.bind(name).bind(id)).await?;
    Ok(get(db, name).await?.unwrap_or_default())
}
