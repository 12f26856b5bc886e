//! Which rows have changed, in the tables that are no log.
//!
//! Triggers note each changed row's key in its own transaction, so no writer can forget to. The shipper reads the rows as
//! they are by then, and deletes the entries that it has shipped. The triggers exist only while there is a backup.

use std::collections::BTreeSet;

use linkstone_event_store::backup::BackupState;
use linkstone_migrations::Schema;
use linkstone_operations::{
    archive::RowPage,
    tables::{ArchivedTable, ColumnKind, LOCAL_SETTINGS, SETTINGS, TABLES},
};
use linkstone_sql::{Db, Dialect, Rows, Tx, Value, row, sql};
use uuid::Uuid;

use crate::Result;

/// The logs are followed by their positions instead, and a producer's watermark says nothing after a restore.
const UNJOURNALED: [&str; 4] = ["events", "idempotency_records", "click_batches", "click_producers"];

#[derive(Clone, Copy)]
pub(crate) struct Journal {
    name: &'static str,
    schema: Schema,
    page_entries: usize,
}

/// Its rows have a few kilobytes at most.
pub(crate) const PRIMARY: Journal =
    Journal { name: "backup_journal", schema: Schema::Log, page_entries: 4096 };
/// A run of a feed's items has up to about 100 KB.
pub(crate) const FEEDS: Journal = Journal { name: "feed_journal", schema: Schema::Clicks, page_entries: 256 };

/// The oldest entries, and their rows at one moment.
#[derive(Default)]
pub(crate) struct Changed {
    pub pages: Vec<RowPage>,
    pub entries: Rows,
    /// More entries may follow.
    pub is_full: bool,
}

pub(crate) fn is_journaled(table: &ArchivedTable) -> bool {
    table.schema != Schema::Analytics && !UNJOURNALED.contains(&table.name)
}

impl Journal {
    /// Adds the triggers that are missing. That waits for the tables' open transactions, so none goes unnoted.
    pub async fn start(self, db: &Db) -> Result<()> {
        for table in self.tables() {
            let mut tx = db.begin_locked("journal").await?;
            let select = tx.dialect().pick(
                "SELECT 1 FROM sqlite_schema WHERE name = $1",
                "SELECT 1 FROM pg_trigger WHERE tgname = $1 AND tgrelid = to_regclass($2)",
            );
            let mut select = sql(select).bind(format!("journal_{}_insert", table.name));
            if tx.dialect() == Dialect::Postgres {
                select = select.bind(table.relation());
            }
            if tx.fetch_optional(select).await?.is_none() {
                tx.script(&self.triggers(table, tx.dialect())).await?;
            }
            tx.commit().await?;
        }
        Ok(())
    }

    /// It does nothing more once another process has turned the backup on again.
    pub async fn stop(self, db: &Db, primary: &Db) -> Result<()> {
        let drop = |ArchivedTable { name, .. }: &ArchivedTable| match db.dialect() {
            Dialect::Postgres => format!("DROP FUNCTION IF EXISTS journal_{name} CASCADE"),
            Dialect::Sqlite => ["insert", "update", "delete"]
                .map(|kind| format!("DROP TRIGGER IF EXISTS journal_{name}_{kind};"))
                .concat(),
        };
        for statement in
            self.tables().map(drop).chain([format!("DELETE FROM {}", self.name)]).collect::<Vec<_>>()
        {
            let mut tx = db.begin_locked("journal").await?;
            if BackupState::read(primary).await?.is_some_and(|state| state.is_on()) {
                break;
            }
            tx.script(&statement).await?;
            tx.commit().await?;
        }
        Ok(())
    }

    pub async fn read(self, db: &Db) -> Result<Changed> {
        if db.fetch_optional(sql(format!("SELECT 1 FROM {} ORDER BY id LIMIT 1", self.name))).await?.is_none()
        {
            return Ok(Changed::default());
        }
        let mut tx = db.snapshot().await?;
        let select =
            format!("SELECT id, nonce, relation, key1, key2 FROM {} ORDER BY id LIMIT $1", self.name);
        let entries = tx.fetch(sql(select).bind(self.page_entries)).await?;
        let mut changed = Changed { is_full: entries.len() == self.page_entries, ..Changed::default() };
        let mut keys = BTreeSet::<(&str, &str, Option<&str>)>::new();
        for entry in &entries {
            changed.entries.push(row![entry.get::<i64>("id")?, entry.get::<i64>("nonce")?]);
            keys.insert((entry.get("relation")?, entry.get("key1")?, entry.get("key2")?));
        }
        for table in self.tables() {
            let own = keys.iter().filter(|(relation, ..)| *relation == table.name);
            let own = Vec::from_iter(own.map(|&(_, first, second)| key_of(table, [Some(first), second])));
            if !own.is_empty() {
                changed.pages.extend(present_rows(&mut tx, table, own).await?);
            }
        }
        tx.commit().await?;
        Ok(changed)
    }

    pub async fn forget(self, tx: &mut Tx, entries: Rows) -> Result<()> {
        let delete =
            format!("DELETE FROM {} WHERE (id, nonce) IN (SELECT * FROM ({{rows}}) AS shipped)", self.name);
        tx.with_rows(&delete, entries).await?;
        Ok(())
    }

    fn tables(self) -> impl Iterator<Item = &'static ArchivedTable> {
        TABLES.iter().filter(move |table| table.schema == self.schema && is_journaled(table))
    }

    fn triggers(self, table: &ArchivedTable, dialect: Dialect) -> String {
        let name = table.name;
        let relation = table.relation();
        // Columns that are not archived, such as a job's progress, change often and mean nothing to a restore.
        let update = format!("UPDATE OF {}", table.column_names().join(", "));
        let note = |row: &str| {
            let key = |index: usize| match (table.columns[..table.key_columns].get(index), dialect) {
                (None, _) => "NULL".to_owned(),
                (Some((column, ColumnKind::Id)), Dialect::Sqlite) => format!("hex({row}.{column})"),
                (Some((column, _)), _) => format!("CAST({row}.{column} AS TEXT)"),
            };
            let mut note = format!(
                "INSERT INTO {} (relation, key1, key2) SELECT '{name}', {}, {}",
                self.name,
                key(0),
                key(1)
            );
            if *table == SETTINGS {
                // The settled time changes each minute, and would keep an idle server writing.
                note += &format!(
                    " WHERE {row}.name NOT IN ('{}', 'settled_time', 'restoring')",
                    LOCAL_SETTINGS.join("', '")
                );
            }
            note
        };
        let old = note("OLD");
        let new = note("NEW");
        match dialect {
            Dialect::Sqlite => format!(
                "CREATE TRIGGER journal_{name}_insert AFTER INSERT ON {relation} BEGIN {new}; END;
                 CREATE TRIGGER journal_{name}_update AFTER {update} ON {relation} BEGIN {old}; {new}; END;
                 CREATE TRIGGER journal_{name}_delete AFTER DELETE ON {relation} BEGIN {old}; END"
            ),
            Dialect::Postgres => format!(
                "CREATE OR REPLACE FUNCTION journal_{name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                     IF TG_OP <> 'INSERT' THEN {old}; END IF;
                     IF TG_OP <> 'DELETE' THEN {new}; END IF;
                     RETURN NULL;
                 END $$;
                 CREATE TRIGGER journal_{name}_insert AFTER INSERT OR {update} OR DELETE ON {relation}
                 FOR EACH ROW EXECUTE FUNCTION journal_{name}()"
            ),
        }
    }
}

/// The condition that a row has one of the keys in `{rows}`.
pub(crate) fn has_key(table: &ArchivedTable) -> String {
    format!(
        "({}) IN (SELECT * FROM ({{rows}}) AS wanted)",
        table.column_names()[..table.key_columns].join(", ")
    )
}

fn key_of(table: &ArchivedTable, texts: [Option<&str>; 2]) -> Vec<Value> {
    let value = |((_, kind), text): (&(&str, ColumnKind), Option<&str>)| match kind {
        ColumnKind::Int => Value::Int(text.and_then(|text| text.parse().ok())),
        ColumnKind::Id => Value::Uuid(text.and_then(|text| Uuid::try_parse(text).ok())),
        _ => text.into(),
    };
    table.columns[..table.key_columns].iter().zip(texts).map(value).collect()
}

/// First the keys whose rows are gone, and then the rows of the others.
async fn present_rows(
    tx: &mut Tx,
    table: &'static ArchivedTable,
    mut keys: Vec<Vec<Value>>,
) -> Result<Vec<RowPage>> {
    let select = format!(
        "SELECT {} FROM {} WHERE {}",
        table.column_names().join(", "),
        table.relation(),
        has_key(table)
    );
    let mut rows = Vec::new();
    for row in tx.with_rows(&select, keys.iter().cloned().collect()).await? {
        rows.push(table.read(&row)?);
    }
    let present = BTreeSet::from_iter(rows.iter().map(|row| &row[..table.key_columns]));
    keys.retain(|key| !present.contains(&key[..]));
    let pages =
        [RowPage { table, are_deleted: true, rows: keys }, RowPage { table, are_deleted: false, rows }];
    Ok(pages.into_iter().filter(|page| !page.rows.is_empty()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_journaled_table_has_a_key_that_an_entry_can_hold() {
        for table in TABLES.iter().filter(|table| is_journaled(table)) {
            assert!((1..=2).contains(&table.key_columns), "{}", table.name);
            for (column, kind) in &table.columns[..table.key_columns] {
                assert!(
                    matches!(kind, ColumnKind::Int | ColumnKind::Id | ColumnKind::Text),
                    "{}.{column}",
                    table.name
                );
            }
        }
    }
}
