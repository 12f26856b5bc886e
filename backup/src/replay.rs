//! Applying segments to a store. Each step can be repeated, and can meet a store that has some of it already.

use linkstone_event_store::{Error as LogError, StoredEvent, click_log::EncodedBatch};
use linkstone_migrations::Schema;
use linkstone_operations::{
    archive::RowPage,
    events_in,
    tables::{ArchivedTable, CLICK_BATCHES, EVENTS, IDEMPOTENCY_RECORDS, TOKENS, VISIT_COUNTS},
};
use linkstone_sql::{Rows, Tx, Value};

use crate::{
    Error, Result, Store,
    journal::{has_key, is_journaled},
};

const PEOPLE: &str = "people";

pub(crate) fn has_rows(pages: &[RowPage]) -> bool {
    pages.iter().any(|page| is_journaled(page.table))
}

pub(crate) fn rows_of(pages: &[RowPage], table: &ArchivedTable) -> Vec<Vec<Value>> {
    pages.iter().filter(|page| page.table == table).flat_map(|page| page.rows.iter().cloned()).collect()
}

pub(crate) fn events_of(pages: &[RowPage]) -> Result<Vec<StoredEvent>> {
    Ok(events_in(rows_of(pages, &EVENTS))?)
}

/// A stream, for messages.
pub(crate) fn name_of(stream: &str) -> String {
    match stream.strip_prefix("link-") {
        Some(key) => format!("the link {}", key.trim_start_matches('/')),
        None => "the list of domains".to_owned(),
    }
}

/// The events, and the idempotency records of their links.
pub(crate) async fn events(store: &Store, pages: &[RowPage]) -> Result<()> {
    let events = events_of(pages)?;
    if events.is_empty() {
        return Ok(());
    }
    match store.events.log.restore(&events).await {
        Err(LogError::BadEvent { stream, .. }) => {
            return Err(Error::Diverged(name_of(&stream)));
        }
        restored => restored?,
    }
    let records = rows_of(pages, &IDEMPOTENCY_RECORDS);
    if !records.is_empty() {
        store.sources().insert(&IDEMPOTENCY_RECORDS, records).await?;
    }
    Ok(())
}

/// Puts each row in the place of the store's. The caller commits `primary`, and may have locked a row in it that keeps
/// others from replaying at the same time.
pub(crate) async fn rows(store: &Store, primary: &mut Tx, pages: &[RowPage]) -> Result<()> {
    let of = |schema| {
        Vec::from_iter(pages.iter().filter(|page| page.table.schema == schema && is_journaled(page.table)))
    };
    for page in of(Schema::Log) {
        replace(primary, page).await?;
    }
    let of_feeds = of(Schema::Clicks);
    if !of_feeds.is_empty() {
        let mut tx = store.clicks.db().begin().await?;
        for page in of_feeds {
            replace(&mut tx, page).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

/// For a store that is in use. Its projector may have passed the positions that the batches had, so they get new ones.
/// A click that the store has already is told by its id, and counted once.
pub(crate) async fn clicks_anew(store: &Store, pages: &[RowPage]) -> Result<()> {
    let mut batches = Vec::new();
    for row in rows_of(pages, &CLICK_BATCHES) {
        use Value::{Blob, Int};
        if let Ok([Int(Some(position)), Int(Some(clicks)), _, Int(Some(latest_ms)), Blob(Some(bytes))]) =
            <[Value; 5]>::try_from(row)
            && store.clicks.get(position.unsigned_abs()).await?.is_none()
        {
            batches.push(EncodedBatch { clicks: clicks.unsigned_abs(), latest_ms, bytes });
        }
    }
    if !batches.is_empty() {
        store.clicks.append(&batches, None).await?;
    }
    Ok(())
}

/// The rows that count even if they are from after the time that a restore goes back to: no visit is given back, no
/// revoked token or share works again, no forgotten person returns, and no signing key is lost or signs again.
pub(crate) fn binding_rows(pages: &[RowPage]) -> Vec<RowPage> {
    let mut binding = Vec::new();
    for RowPage { table, rows, are_deleted } in pages {
        if *are_deleted {
            if table.name == "shares" {
                binding.push(RowPage { table, are_deleted: true, rows: rows.clone() });
            }
            continue;
        }
        let binds = |row: &&Vec<Value>| {
            **table == VISIT_COUNTS
                || table.name == "signing_keys"
                || **table == TOKENS && table.cell(row, "revoked_at") != Some(&Value::Int(None))
                || table.name == PEOPLE && table.cell(row, "email") == Some(&Value::Text(None))
        };
        let rows = Vec::from_iter(rows.iter().filter(binds).cloned());
        if !rows.is_empty() {
            binding.push(RowPage { table, are_deleted: false, rows });
        }
    }
    binding
}

async fn replace(tx: &mut Tx, RowPage { table, are_deleted, rows }: &RowPage) -> Result<()> {
    let relation = table.relation();
    // The audit log takes no deletion, and none of its rows ever changes.
    if table.name != "audit_log" {
        let keys: Rows = rows.iter().map(|row| row[..table.key_columns].to_vec()).collect();
        tx.with_rows(&format!("DELETE FROM {relation} WHERE {}", has_key(table)), keys).await?;
    }
    if [PEOPLE, "second_factors"].contains(&table.name) {
        // Sign-ins are in no backup. One that a new password or second factor had ended must not outlive a failover.
        let ids: Rows = rows.iter().map(|row| [row[0].clone()]).collect();
        tx.with_rows("DELETE FROM sign_ins WHERE holder IN (SELECT * FROM ({rows}) AS changed)", ids).await?;
    }
    if *are_deleted {
        return Ok(());
    }
    if table.name == PEOPLE {
        // A base copy may have a later holder of the same address. A later segment then brings that person back.
        for column in ["email", "oidc_subject"] {
            let values: Rows =
                rows.iter().filter_map(|row| Some([table.cell(row, column)?.clone()])).collect();
            tx.with_rows(
                &format!("DELETE FROM people WHERE {column} IN (SELECT * FROM ({{rows}}) AS taken)"),
                values,
            )
            .await?;
        }
    }
    Ok(table.insert(tx, relation, rows.clone()).await?)
}
