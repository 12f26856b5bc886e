//! The write path on SQL: one transaction for a batch of appends, with an outcome for each.

use foldhash::{HashMap, HashSet};
use linkstone_sql::{Db, Dialect, Rows, Tx, row};

use super::{Append, Appended, CHANGES_CHANNEL, Position, claims, sql_read::EVENT_COLUMNS};
use crate::Result;

pub(super) async fn commit(db: Db, appends: Vec<Append>) -> Result<Vec<Appended>> {
    // Positions are given out under a lock that is held until the commit is visible. With a sequence, a slow
    // transaction could commit a low position after a reader had passed it.
    let mut tx = db.begin_locked("link log").await?;
    let Before { mut head, mut versions, mut taken_keys } = before(&mut tx, &appends).await?;

    let (mut outcomes, mut accepted) = (Vec::new(), Vec::new());
    for mut append in appends {
        let key = append.claimed_key();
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

/// What a batch of appends finds in the log.
#[derive(Default)]
struct Before {
    head: Position,
    /// Of the streams that exist.
    versions: HashMap<String, u64>,
    taken_keys: HashSet<(String, String)>,
}

async fn before(tx: &mut Tx, appends: &[Append]) -> Result<Before> {
    // A subquery for each row leaves the planner no choice but one probe of an index, whatever its statistics say.
    let select = "SELECT column1, (SELECT max(position) FROM events),
            (SELECT max(version) FROM events WHERE stream = column2),
            (SELECT count(*) FROM idempotency_records WHERE owner = column3 AND key = column4)
        FROM ({rows}) AS wanted";
    let wanted = appends.iter().enumerate().map(|(n, append)| {
        let (owner, key) = append.claimed_key().unzip();
        row![n, append.stream.as_str(), owner, key]
    });
    let mut before = Before::default();
    for row in tx.with_rows(select, wanted.collect()).await? {
        let append = &appends[row.count(0)? as usize];
        before.head = row.count(1)?;
        if let version @ 1.. = row.count(2)? {
            before.versions.insert(append.stream.clone(), version);
        }
        if row.flag(3)? {
            before.taken_keys.extend(append.claimed_key());
        }
    }
    Ok(before)
}
