//! The write path on SQL: one transaction for a batch of appends, with an outcome for each.

use foldhash::HashMap;
use linkstone_sql::{Db, Dialect, Rows, Tx, row, sql};

use super::{Append, Appended, CHANGES_CHANNEL, Position, claims, sql_read::EVENT_COLUMNS};
use crate::Result;

pub(super) async fn commit(db: Db, appends: Vec<Append>) -> Result<Vec<Appended>> {
    // Positions are given out under a lock that is held until the commit is visible. With a sequence, a slow
    // transaction could commit a low position after a reader had passed it.
    let mut tx = db.begin_locked("link log").await?;
    let (mut head, mut versions) = versions(&mut tx, &appends).await?;
    let mut taken_keys = claims::taken_keys(&mut tx, &appends).await?;

    let (mut outcomes, mut accepted) = (Vec::new(), Vec::new());
    for mut append in appends {
        let key = append.claim.as_ref().map(|claim| (claim.owner.clone(), claim.key.clone()));
        let version = versions.entry(append.stream.clone()).or_default();
        if key.as_ref().is_some_and(|key| taken_keys.contains(key)) {
            outcomes.push(Appended::KeyTaken);
        } else if *version != append.expected_version {
            outcomes.push(Appended::Conflict);
        } else {
            for event in &mut append.events {
                head += 1;
                (event.position, *version) = (head, event.version);
            }
            taken_keys.extend(key);
            outcomes.push(Appended::At(head));
            accepted.push(append);
        }
    }

    claims::record(&mut tx, &accepted).await?;
    if tx.dialect() == Dialect::Postgres && accepted.iter().any(Append::affects_redirects) {
        tx.script(&format!("NOTIFY {CHANGES_CHANNEL}")).await?;
    }
    let events = accepted.into_iter().flat_map(|append| append.events).map(|e| {
        let (actor, token_id) = (e.actor.owner, e.actor.token_id);
        row![
            e.position,
            e.id,
            e.stream,
            e.version,
            e.kind,
            e.schema_version,
            e.at,
            actor,
            token_id,
            e.data,
            e.affects_redirects
        ]
    });
    tx.with_rows(&format!("INSERT INTO events ({EVENT_COLUMNS}) {{rows}}"), events.collect::<Rows>()).await?;
    tx.commit().await?;
    Ok(outcomes)
}

/// The head of the log, and the version of each stream that exists.
async fn versions(tx: &mut Tx, appends: &[Append]) -> Result<(Position, HashMap<String, u64>)> {
    let query = sql("SELECT stream, max(version) FROM events WHERE stream IN ($1) GROUP BY stream
         UNION ALL SELECT '', max(position) FROM events")
    .bind_list(appends.iter().map(|append| append.stream.as_str()));
    let rows = tx.fetch(query).await?;
    let mut versions =
        rows.iter().map(|row| Ok((row.get(0)?, row.count(1)?))).collect::<Result<HashMap<String, _>>>()?;
    Ok((versions.remove("").unwrap_or(0), versions))
}
