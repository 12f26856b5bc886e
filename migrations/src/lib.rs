//! The database schemas and their upgrades.
//!
//! A schema's version is the number of its migrations that have run. A released migration is never edited: add the
//! next file in both dialects, and list it in [`Schema::migrations`].
//!
//! An older release refuses a schema version that it does not know. So a change that an older release can ignore, such
//! as a new table or a column with a default, is an *addition* instead. Additions are counted apart from the version.

use linkstone_sql::{Db, Dialect, Tx, sql};

/// A group of tables that live together: a file each in SQLite, side by side in PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schema {
    /// Link events, idempotency records, tokens, people and leases.
    Log,
    /// The links read model.
    Links,
    /// The click log, and feeds.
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
    let (migrations, additions) = (schema.migrations(db.dialect()), schema.additions(db.dialect()));
    let (version, added) = stored_state(db, schema).await?;
    if version == migrations.len() && added >= additions.len() {
        return Ok(());
    }
    let mut tx = db.with_long_timeout().begin_locked("migrations").await?;
    tx.script("CREATE TABLE IF NOT EXISTS schema_versions (name TEXT PRIMARY KEY, version BIGINT NOT NULL)")
        .await?;
    let (version, added) = read_state(&mut tx, schema).await?;
    for script in migrations[version..].iter().chain(additions.iter().skip(added)) {
        tx.script(script).await?;
    }
    let record = "INSERT INTO schema_versions VALUES ($1, $2), ($3, $4)
                  ON CONFLICT (name) DO UPDATE SET version = excluded.version";
    let record = sql(record).bind(schema.name()).bind(migrations.len());
    tx.execute(record.bind(schema.additions_name()).bind(added.max(additions.len()))).await?;
    Ok(tx.commit().await?)
}

/// The stored version of a schema, 0 if it is absent. Writes nothing, and refuses a version that it does not know.
pub async fn version(db: &Db, schema: Schema) -> Result<usize, Error> {
    Ok(stored_state(db, schema).await?.0)
}

async fn stored_state(db: &Db, schema: Schema) -> Result<(usize, usize), Error> {
    if !db.has_table("schema_versions").await? {
        return Ok((0, 0));
    }
    let mut tx = db.snapshot().await?;
    let state = read_state(&mut tx, schema).await?;
    tx.commit().await?;
    Ok(state)
}

/// The version, and the number of additions.
async fn read_state(tx: &mut Tx, schema: Schema) -> Result<(usize, usize), Error> {
    let select = sql("SELECT (SELECT version FROM schema_versions WHERE name = $1) AS version,
                             (SELECT version FROM schema_versions WHERE name = $2) AS additions");
    let row = tx.fetch_one(select.bind(schema.name()).bind(schema.additions_name())).await?;
    let (found, known) = (row.count("version")? as usize, schema.migrations(tx.dialect()).len());
    match found {
        // A read model that an operator has removed is made anew, with all its additions.
        0 => Ok((0, 0)),
        _ if found > known => Err(Error::Newer { schema: schema.name(), found, known }),
        _ => Ok((found, row.count("additions")? as usize)),
    }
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

    fn additions_name(self) -> String {
        format!("{} additions", self.name())
    }

    fn additions(self, dialect: Dialect) -> Vec<&'static str> {
        macro_rules! file {
            ($name:literal) => {
                include_str!(concat!("../additions/", $name))
            };
        }
        match self {
            Self::Log => vec![
                file!("store_ids.sql"),
                file!("lease_formats.sql"),
                file!("visit_counts.sql"),
                file!("erasures.sql"),
                dialect.pick(file!("sqlite/erasable_events.sql"), file!("postgres/erasable_events.sql")),
                file!("people.sql"),
                dialect.pick(file!("sqlite/audit_log.sql"), file!("postgres/audit_log.sql")),
                file!("blocks.sql"),
                file!("purges.sql"),
            ],
            Self::Links => vec![file!("store_ids.sql")],
            Self::Clicks => vec![
                file!("store_ids.sql"),
                dialect.pick(file!("sqlite/feeds.sql"), file!("postgres/feeds.sql")),
            ],
            Self::Analytics => vec![
                file!("store_ids.sql"),
                dialect.pick(file!("sqlite/quarter_hours.sql"), file!("postgres/quarter_hours.sql")),
                dialect.pick(file!("sqlite/report_index.sql"), file!("postgres/report_index.sql")),
            ],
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
