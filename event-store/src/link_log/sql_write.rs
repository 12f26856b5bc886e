//! The write path on SQL: one transaction for a batch of appends, with an outcome for each.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};
use linkstone_sql::{Db, Dialect, Result, Rows, Tx, Value, row};
use parking_lot::Mutex;

use super::{
    Append, Appended, CHANGES_CHANNEL, Claim, Position, StoredEvent, claims, sql_read::EVENT_COLUMNS,
};

/// A batch of at least this many creations is inserted without a look-up first. With fewer, the writer has time to
/// look, which keeps failed statements out of PostgreSQL's log.
const SKIP_LOOKUP_FROM_APPENDS: usize = 4;
/// After a unique violation, look up before inserting for this long, so that repeated conflicts cost one rollback.
const LOOK_UP_AFTER_VIOLATION_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub(super) struct SqlWriter {
    last_violation: Arc<Mutex<Option<Instant>>>,
}

/// What a batch of appends finds in the log.
#[derive(Default)]
struct Existing<'a> {
    /// Of the streams that exist.
    versions: HashMap<&'a str, u64>,
    taken_keys: HashSet<(&'a str, &'a str)>,
}

impl SqlWriter {
    /// Under load, a batch of creations is presumed to find its streams and keys free. If one is not, a unique index
    /// refuses the whole transaction, and the second attempt looks first.
    pub(super) async fn commit(self, db: Db, appends: Vec<Append>) -> crate::Result<Vec<Appended>> {
        if appends.len() >= SKIP_LOOKUP_FROM_APPENDS
            && appends.iter().all(|append| append.expected_version == 0)
            && self.last_violation.lock().is_none_or(|then| then.elapsed() >= LOOK_UP_AFTER_VIOLATION_FOR)
        {
            let (tx, head) = begin(&db).await?;
            match write(tx, head, Existing::default(), &appends).await {
                Err(error) if error.is_duplicate() => *self.last_violation.lock() = Some(Instant::now()),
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
    let (tx, head) =
        db.begin_locked_and_fetch("link log", "SELECT max(position) AS head FROM events").await?;
    Ok((tx, head.count("head")?))
}

async fn look_up<'a>(tx: &mut Tx, appends: &'a [Append]) -> Result<Existing<'a>> {
    // A subquery for each row leaves the planner no choice but one probe of an index, whatever its statistics say.
    let select = "SELECT column1 AS n, (SELECT max(version) FROM events WHERE stream = column2) AS version,
            (SELECT count(*) FROM idempotency_records WHERE owner = column3 AND key = column4) AS key_taken
        FROM ({rows}) AS wanted";
    let wanted = appends.iter().enumerate().map(|(n, append)| {
        let (owner, key) = append.claimed_key().unzip();
        row![n, append.stream.as_str(), owner, key]
    });
    let mut found = Existing::default();
    for row in tx.with_rows(select, wanted.collect()).await? {
        let append = &appends[row.count("n")? as usize];
        if let version @ 1.. = row.count("version")? {
            found.versions.insert(&append.stream, version);
        }
        if row.flag("key_taken")? {
            found.taken_keys.extend(append.claimed_key());
        }
    }
    Ok(found)
}

async fn write<'a>(
    mut tx: Tx,
    mut head: Position,
    mut found: Existing<'a>,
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
        (creation_inserts(&accepted), format!("INSERT INTO events ({EVENT_COLUMNS}) {{rows}}"));
    tx.commit_with(vec![ids, claims, (&insert, events)]).await?;
    Ok(outcomes)
}

/// The index by id, and the idempotency records.
fn creation_inserts(appends: &[&Append]) -> [(&'static str, Rows); 2] {
    let ids = appends.iter().filter_map(|append| Some(row![append.creates?, append.stream.as_str()]));
    let claims = appends.iter().filter_map(|append| append.claim.as_ref().map(Claim::row));
    [("INSERT INTO link_ids (id, stream) {rows}", ids.collect()), (claims::INSERT, claims.collect())]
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
