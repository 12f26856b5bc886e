//! No transaction spans EventStoreDB and SQL, so a creation's key and id are recorded in SQL first.
//!
//! A claim names one link id and one alias, and is released only when another link holds that alias, which is for good.
//! So however many requests act on a key, and wherever they stop, only one stream can ever get its link.

use foldhash::HashSet;
use linkstone_sql::{Db, Rows, row};
use uuid::Uuid;

use crate::{Append, Claim, Result, StoredEvent, link_log::claims::COLUMNS};

/// Keeps the transactions of two processes from waiting for each other's rows.
const LOCK: &str = "claims";

/// What SQL knows of a link that is to be created.
pub(super) struct PendingLink {
    id: Uuid,
    stream: String,
    claim: Option<Claim>,
}

impl PendingLink {
    pub(super) fn of(append: &Append) -> Option<Self> {
        Some(Self { id: append.creates?, stream: append.stream.clone(), claim: append.claim.clone() })
    }

    pub(super) fn past(event: &StoredEvent) -> Option<Self> {
        Some(Self { id: event.created_link()?, stream: event.stream.clone(), claim: None })
    }
}

/// Says of each creation whether it may go ahead: its key was free, or holds this very claim, left by an attempt that
/// crashed or is still running.
pub(super) async fn record(db: Db, creations: Vec<PendingLink>) -> Result<Vec<bool>> {
    let claims = || creations.iter().filter_map(|creation| creation.claim.as_ref());
    let mut tx = db.begin_locked(LOCK).await?;
    let insert = format!("INSERT INTO idempotency_records ({COLUMNS}) {{rows}} ON CONFLICT DO NOTHING");
    tx.with_rows(&insert, claims().map(Claim::row).collect()).await?;
    let select = "SELECT column1 AS owner, column2 AS key, column3 AS link_id, column4 AS alias
        FROM ({rows}) AS wanted WHERE (column3, column4) =
        (SELECT link_id, alias FROM idempotency_records WHERE owner = column1 AND key = column2)";
    let rows = tx.with_rows(select, identities(claims())).await?;
    let stored = rows
        .iter()
        .map(|row| Ok((row.get("owner")?, row.get("key")?, row.get("link_id")?, row.get("alias")?)));
    let stored = stored.collect::<Result<HashSet<_>>>()?;
    let may_go_ahead = |creation: &PendingLink| {
        creation.claim.as_ref().is_none_or(|claim| stored.contains(&identity(claim)))
    };

    // An id that is tried on a second alias moves there. PostgreSQL wants each id once in a statement.
    let going_ahead = creations.iter().filter(|creation| may_go_ahead(creation));
    let ids: foldhash::HashMap<_, _> = going_ahead.map(|creation| (creation.id, &*creation.stream)).collect();
    let index = "INSERT INTO link_ids (id, stream) {rows}
         ON CONFLICT (id) DO UPDATE SET stream = excluded.stream WHERE link_ids.stream <> excluded.stream";
    tx.with_rows(index, ids.into_iter().map(|(id, stream)| row![id, stream]).collect()).await?;
    tx.commit().await?;
    Ok(creations.iter().map(may_go_ahead).collect())
}

/// Deletes only what names the alias that was lost: another attempt may have moved on to the next generated one.
pub(super) async fn release(db: Db, lost: Vec<PendingLink>) -> Result<Vec<()>> {
    let claims = identities(lost.iter().filter_map(|creation| creation.claim.as_ref()));
    let ids: Rows = lost.iter().map(|creation| row![creation.id, &*creation.stream]).collect();

    let mut tx = db.begin_locked(LOCK).await?;
    let delete = "DELETE FROM idempotency_records WHERE (owner, key, link_id, alias) IN (SELECT * FROM ({rows}) AS lost)";
    tx.with_rows(delete, claims).await?;
    tx.with_rows("DELETE FROM link_ids WHERE (id, stream) IN (SELECT * FROM ({rows}) AS lost)", ids).await?;
    tx.commit().await?;
    Ok(vec![(); lost.len()])
}

fn identities<'c>(claims: impl Iterator<Item = &'c Claim>) -> Rows {
    claims.map(identity).map(|(owner, key, id, alias)| row![owner, key, id, alias]).collect()
}

fn identity(claim: &Claim) -> (&str, &str, Uuid, &str) {
    (&claim.owner, &claim.key, claim.link_id, claim.alias.as_str())
}
