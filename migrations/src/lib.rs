//! The database schemas and their upgrades.
//!
//! A schema's version is the number of its migrations that have run. A released migration is never edited: add the
//! next file in both dialects, and list it in [`Schema::migrations`].

use linkstone_sql::{Db, Dialect, Tx, sql};

/// A group of tables that live together: a file each in SQLite, side by side in PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    /// Link events, idempotency records, tokens and leases.
    Log,
    /// The links read model.
    Links,
    /// The click log.
    Clicks,
    /// Click aggregates.
    Analytics,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the store was written by a newer release of Linkstone (its {schema} schema has version {found}, this release \
         knows {known}); it was left untouched, so run the newer release"
    )]
    Newer { schema: &'static str, found: usize, known: usize },
    #[error(transparent)]
    Sql(#[from] linkstone_sql::Error),
}

/// Brings a schema up to date. Safe when several processes start at once: they take turns under a lock, and each
/// upgrade is one transaction.
pub async fn migrate(db: &Db, schema: Schema) -> Result<(), Error> {
    let migrations = schema.migrations(db.dialect());
    if version(db, schema).await? == migrations.len() {
        return Ok(());
    }
    let mut tx = db.patient().begin_locked("migrations").await?;
    tx.script("CREATE TABLE IF NOT EXISTS schema_versions (name TEXT PRIMARY KEY, version BIGINT NOT NULL)")
        .await?;
    for migration in &migrations[read_version(&mut tx, schema).await?..] {
        tx.script(migration).await?;
    }
    let record = "INSERT INTO schema_versions VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET version = excluded.version";
    tx.execute(sql(record).bind(schema.name()).bind(migrations.len())).await?;
    Ok(tx.commit().await?)
}

/// The stored version of a schema, 0 if it is absent. Writes nothing, and refuses a version that it does not know.
pub async fn version(db: &Db, schema: Schema) -> Result<usize, Error> {
    let mut tx = db.snapshot().await?;
    let table = db.dialect().pick(
        "SELECT 1 FROM sqlite_schema WHERE name = 'schema_versions'",
        "SELECT 1 FROM pg_tables WHERE tablename = 'schema_versions' AND schemaname = current_schema()",
    );
    let version =
        if tx.fetch(sql(table)).await?.is_empty() { 0 } else { read_version(&mut tx, schema).await? };
    tx.commit().await?;
    Ok(version)
}

async fn read_version(tx: &mut Tx, schema: Schema) -> Result<usize, Error> {
    let row = tx
        .fetch_one(sql("SELECT max(version) FROM schema_versions WHERE name = $1").bind(schema.name()))
        .await?;
    let (found, known) = (row.count(0)? as usize, schema.migrations(tx.dialect()).len());
    if found > known { Err(Error::Newer { schema: schema.name(), found, known }) } else { Ok(found) }
}

impl Schema {
    pub fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Links => "links",
            Self::Clicks => "clicks",
            Self::Analytics => "analytics",
        }
    }

    fn migrations(self, dialect: Dialect) -> &'static [&'static str] {
        macro_rules! files {
            ($($file:literal),+) => {
                dialect.pick(&[$(include_str!(concat!("../sqlite/", $file))),+], &[$(include_str!(concat!("../postgres/", $file))),+])
            };
        }
        match self {
            Self::Log => files!("log/0001.sql"),
            Self::Links => files!("links/0001.sql"),
            Self::Clicks => files!("clicks/0001.sql"),
            Self::Analytics => files!("analytics/0001.sql"),
        }
    }
}
