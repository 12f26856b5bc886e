//! The write path on SQL: one transaction for a batch of appends, with an outcome for each.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};
use linkstone_sql::{Db, Dialect, Result, Rows, Tx, Value, row};
use parking_lot::Mutex;

use super::{Append, Appended, CHANGES_CHANNEL, Position, StoredEvent, claims, sql_read::EVENT_COLUMNS};

/// A smaller batch shows that the writer has time to look, and that keeps failed statements out of PostgreSQL's log.
const PRESUME_FROM_APPENDS: usize = 4;
/// So a stream of taken aliases or repeated keys wastes one transaction in this time, and not every other.
const WARY_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(super) struct Writer {
    last_wrong: Arc<Mutex<Option<Instant>>>,
}

/// What a batch of appends finds in the log.
#[derive(Default)]
struct Found<'a> {
    /// Of the streams that exist.
    versions: HashMap<&'a str, u64>,
    taken_keys: HashSet<(&'a str, &'a str)>,
}

impl Writer {
    /// Under load, a batch of creations is presumed to find its streams and keys free. If one is not, a unique index
    /// refuses the whole transaction, and the second attempt looks first.
    pub(super) async fn commit(self, db: Db, appends: Vec<Append>) -> crate::Result<Vec<Appended>> {
        if appends.len() >= PRESUME_FROM_APPENDS
            && appends.iter().all(|append| append.expected_version == 0)
            && self.last_wrong.lock().is_none_or(|then| then.elapsed() >= WARY_FOR)
        {
            let (tx, head) = begin(&db).await?;
            match write(tx, head, Found::default(), &appends).await {
                Err(error) if error.is_duplicate() => *self.last_wrong.lock() = Some(Instant::now()),
                outcomes => return Ok(outcomes?),
            }
        }
        let (mut tx, head) = begin(&db).await?;
        let found = look_up(&mut tx, &appends).await?;
        Ok(write(tx, head, found, &appends).await?)
    }
}

/// Positions are given out under a lock that is held until the commit is visible. With a sequence, a slow transaction
/// could commit a low position after a reader had passed it.
async fn begin(db: &Db) -> Result<(Tx, Position)> {
    let (tx, head) = db.begin_locked_and_fetch("link log", "SELECT max(position) FROM events").await?;
    Ok((tx, head.count(0)?))
}

async fn look_up<'a>(tx: &mut Tx, appends: &'a [Append]) -> Result<Found<'a>> {
    // A subquery for each row leaves the planner no choice but one probe of an index, whatever its statistics say.
    let select = "SELECT column1, (SELECT max(version) FROM events WHERE stream = column2),
            (SELECT count(*) FROM idempotency_records WHERE owner = column3 AND key = column4)
        FROM ({rows}) AS wanted";
    let wanted = appends.iter().enumerate().map(|(n, append)| {
        let (owner, key) = append.claimed_key().unzip();
        row![n, append.stream.as_str(), owner, key]
    });
    let mut found = Found::default();
    for row in tx.with_rows(select, wanted.collect()).await? {
        let append = &appends[row.count(0)? as usize];
        if let version @ 1.. = row.count(1)? {
            found.versions.insert(&append.stream, version);
        }
        if row.flag(2)? {
            found.taken_keys.extend(append.claimed_key());
        }
    }
    Ok(found)
}

async fn write<'a>(
    mut tx: Tx,
    mut head: Position,
    mut found: Found<'a>,
    appends: &'a [Append],
) -> Result<Vec<Appended>> {
    let (mut outcomes, mut accepted, mut events) = (Vec::new(), Vec::new(), Rows::default());
    for append in appends {
        let key = append.claimed_key();
        let version = found.versions.entry(&append.stream).or_default();
        if key.is_some_and(|key| found.taken_keys.contains(&key)) {
            outcomes.push(Appended::KeyTaken);
        } else if *version != append.expected_version {
            outcomes.push(Appended::Conflict);
        } else {
            for event in &append.events {
                (head, *version) = (head + 1, event.version);
                events.push(event_row(event, head));
            }
            found.taken_keys.extend(key);
            outcomes.push(Appended::At(head));
            accepted.push(append);
        }
    }

    if tx.dialect() == Dialect::Postgres && accepted.iter().any(|append| append.affects_redirects()) {
        tx.script(&format!("NOTIFY {CHANGES_CHANNEL}")).await?;
    }
    let ([ids, claims], insert) =
        (claims::inserts(&accepted), format!("INSERT INTO events ({EVENT_COLUMNS}) {{rows}}"));
    tx.commit_with(vec![ids, claims, (&insert, events)]).await?;
    Ok(outcomes)
}

fn event_row(event: &StoredEvent, position: Position) -> [Value; 11] {
    row![
        position,
        event.id,
        &*event.stream,
        event.version,
        &*event.kind,
        event.schema_version,
        event.at,
        &*event.actor.owner,
        event.actor.token_id.as_deref(),
        &*event.data,
        event.affects_redirects
    ]
}
