//! The database schemas and their upgrades.
//!
//! A schema's version is the number of its migrations that have run. A released migration is never edited: add the
//! next file, in `both/` or in each dialect's folder, and list it in [`Schema::migrations`].
//!
//! Upgrades only go forward. A release refuses a version that it does not know.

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
    let migrations = schema.migrations(db.dialect());
    if stored_version(db, schema).await?.recorded == migrations.len() {
        return Ok(());
    }
    let mut tx = db.with_long_timeout().begin_locked("migrations").await?;
    tx.script("CREATE TABLE IF NOT EXISTS schema_versions (name TEXT PRIMARY KEY, version BIGINT NOT NULL)")
        .await?;
    let version = read_version(&mut tx, schema).await?;
    for script in &migrations[version.total()..] {
        tx.script(script).await?;
    }
    let forget = sql("DELETE FROM schema_versions WHERE name IN ($1, $2)");
    tx.execute(forget.bind(schema.name()).bind(schema.name_of_additions())).await?;
    let record = sql("INSERT INTO schema_versions VALUES ($1, $2)");
    tx.execute(record.bind(schema.name()).bind(migrations.len())).await?;
    Ok(tx.commit().await?)
}

/// The stored version of a schema, 0 if it is absent. Writes nothing, and refuses a version that it does not know.
pub async fn version(db: &Db, schema: Schema) -> Result<usize, Error> {
    Ok(stored_version(db, schema).await?.total())
}

/// A store of format 2 says that it has version 1, and counts the migrations after the first in a second row.
#[derive(Clone, Copy, Default)]
struct Version {
    recorded: usize,
    additions: usize,
}

impl Version {
    fn total(self) -> usize {
        self.recorded + self.additions
    }
}

async fn stored_version(db: &Db, schema: Schema) -> Result<Version, Error> {
    if !db.has_table("schema_versions").await? {
        return Ok(Version::default());
    }
    let mut tx = db.snapshot().await?;
    let version = read_version(&mut tx, schema).await?;
    tx.commit().await?;
    Ok(version)
}

async fn read_version(tx: &mut Tx, schema: Schema) -> Result<Version, Error> {
    let select = sql("SELECT (SELECT version FROM schema_versions WHERE name = $1) AS version,
                             (SELECT version FROM schema_versions WHERE name = $2) AS additions");
    let row = tx.fetch_one(select.bind(schema.name()).bind(schema.name_of_additions())).await?;
    let version =
        Version { recorded: row.count("version")? as usize, additions: row.count("additions")? as usize };
    // A read model that an operator has removed is made anew, from its first migration.
    if version.recorded == 0 {
        return Ok(Version::default());
    }
    let known = schema.migrations(tx.dialect()).len();
    if version.total() > known {
        return Err(Error::Newer { schema: schema.name(), found: version.total(), known });
    }
    Ok(version)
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

    fn name_of_additions(self) -> String {
        format!("{} additions", self.name())
    }

    fn migrations(self, dialect: Dialect) -> Vec<&'static str> {
        macro_rules! both {
            ($file:literal) => {
                include_str!(concat!("../both/", $file))
            };
        }
        macro_rules! each {
            ($file:literal) => {
                dialect.pick(
                    include_str!(concat!("../sqlite/", $file)),
                    include_str!(concat!("../postgres/", $file)),
                )
            };
        }
        match self {
            Self::Log => vec![
                each!("log/0001.sql"),
                both!("0002_store_ids.sql"),
                both!("log/0003_lease_formats.sql"),
                both!("log/0004_visit_counts.sql"),
                both!("log/0005_erasures.sql"),
                each!("log/0006_erasable_events.sql"),
                both!("log/0007_people.sql"),
                each!("log/0008_audit_log.sql"),
                both!("log/0009_blocks.sql"),
                both!("log/0010_purges.sql"),
                both!("log/0011_identity.sql"),
                each!("log/0012_visits.sql"),
                both!("log/0013_lock_out.sql"),
                both!("log/0014_backup.sql"),
                each!("log/0015_backup_journal.sql"),
                both!("log/0016_certificates.sql"),
                both!("log/0017_management.sql"),
                both!("log/0018_second_factors.sql"),
                both!("log/0019_shares.sql"),
                both!("log/0020_link_health.sql"),
                both!("log/0021_signing_keys.sql"),
                each!("log/0022_domain_files.sql"),
                both!("log/0023_reserved_aliases.sql"),
                both!("log/0024_sign_in_ways.sql"),
            ],
            Self::Links => vec![
                each!("links/0001.sql"),
                both!("0002_store_ids.sql"),
                both!("links/0003_searchable_through.sql"),
            ],
            Self::Clicks => vec![
                each!("clicks/0001.sql"),
                both!("0002_store_ids.sql"),
                each!("clicks/0003_feeds.sql"),
                each!("clicks/0004_feed_makers.sql"),
                each!("clicks/0005_feed_journal.sql"),
                each!("clicks/0006_visitor_keys.sql"),
                each!("clicks/0007_missing_aliases.sql"),
            ],
            Self::Analytics => vec![
                each!("analytics/0001.sql"),
                both!("0002_store_ids.sql"),
                each!("analytics/0003_quarter_hours.sql"),
                each!("analytics/0004_report_index.sql"),
                each!("analytics/0005_facts.sql"),
            ],
        }
    }
}
