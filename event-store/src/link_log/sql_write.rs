//! The write path on SQL: one transaction for a batch of appends, with an outcome for each.

mod moved;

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
use crate::{
    backup::{IS_CLOSED, Unacknowledged},
    shards::{EVENTS, IDEMPOTENCY_RECORDS, LINK_IDS},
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
    /// An append has no outcome, and was not written, if its stream or its key is on a worker that is dead.
    pub(super) async fn commit(self, db: Db, appends: Vec<Append>) -> crate::Result<Vec<Option<Appended>>> {
        if !EVENTS.is_sharded(&db) {
            match self.commit_unsharded(&db, &appends).await {
                Err(error) if EVENTS.was_renamed(&db, &error).await => {}
                outcomes => {
                    return Ok(outcomes?.ok_or(Unacknowledged::Closed)?.into_iter().map(Some).collect());
                }
            }
        }
        Box::pin(moved::commit(&db, appends)).await
    }

    /// Under load, a batch of creations is presumed to find its streams and keys free. If one is not, a unique index
    /// refuses the whole transaction, and the second attempt looks first. `None` if the store is closed.
    async fn commit_unsharded(&self, db: &Db, appends: &[Append]) -> Result<Option<Vec<Appended>>> {
        if appends.len() >= SKIP_LOOKUP_FROM_APPENDS
            && appends.iter().all(|append| append.expected_version == 0 && append.free_streams.is_empty())
            && self.last_violation.lock().is_none_or(|then| then.elapsed() >= LOOK_UP_AFTER_VIOLATION_FOR)
        {
            let Some((tx, head)) = begin(db, false, appends).await? else { return Ok(None) };
            match write(tx, false, head, Existing::default(), appends).await {
                Err(error) if error.is_duplicate() => *self.last_violation.lock() = Some(Instant::now()),
                outcomes => return outcomes.map(Some),
            }
        }
        let Some((mut tx, head)) = begin(db, false, appends).await? else { return Ok(None) };
        let mut found = Existing::default();
        look_up(&mut tx, false, appends, &mut found).await?;
        write(tx, false, head, found, appends).await.map(Some)
    }
}

impl<'a> Existing<'a> {
    fn raise_version(&mut self, stream: &'a str, version: u64) {
        let known = self.versions.entry(stream).or_default();
        *known = version.max(*known);
    }
}

/// Positions are given out under a lock that is held until the commit is visible. With a sequence, a slow transaction
/// could commit a low position after a reader had passed it.
///
/// `None` if the store may be behind its backup. An alias that looks free may then be taken.
async fn begin(db: &Db, is_sharded: bool, appends: &[Append]) -> Result<Option<(Tx, Position)>> {
    let events = EVENTS.name(is_sharded);
    let select = format!("SELECT (SELECT max(position) FROM {events}) AS head, {IS_CLOSED} AS closed");
    let (tx, found) = db.begin_locked_and_fetch("link log", &select).await?;
    if found.flag("closed")? && !appends.iter().all(|append| append.is_replay) {
        return Ok(None);
    }
    Ok(Some((tx, found.count("head")?)))
}

async fn look_up<'a>(
    tx: &mut Tx,
    is_sharded: bool,
    appends: &'a [Append],
    found: &mut Existing<'a>,
) -> Result<()> {
    let [events, records] = [EVENTS, IDEMPOTENCY_RECORDS].map(|table| table.name(is_sharded));
    // A subquery for each row leaves the planner no choice but one probe of an index, whatever its statistics say.
    let select = format!(
        "SELECT column1 AS n, (SELECT max(version) FROM {events} WHERE stream = column2) AS version,
            (SELECT count(*) FROM {records} WHERE owner = column3 AND key = column4) AS key_taken
        FROM ({{rows}}) AS wanted"
    );
    let streams: Vec<_> =
        appends.iter().flat_map(|append| append.streams().map(move |stream| (append, stream))).collect();
    let wanted = streams.iter().enumerate().map(|(n, (append, stream))| {
        let (owner, key) = append.claimed_key().unzip();
        row![n, *stream, owner, key]
    });
    for row in tx.with_rows(&select, wanted.collect()).await? {
        let (append, stream) = streams[row.count("n")? as usize];
        if let version @ 1.. = row.count("version")? {
            found.raise_version(stream, version);
        }
        if row.flag("key_taken")? {
            found.taken_keys.extend(append.claimed_key());
        }
    }
    Ok(())
}

async fn write<'a>(
    mut tx: Tx,
    is_sharded: bool,
    mut head: Position,
    mut found: Existing<'a>,
    appends: impl IntoIterator<Item = &'a Append>,
) -> Result<Vec<Appended>> {
    let (mut outcomes, mut accepted, mut events) = (Vec::new(), Vec::new(), Rows::default());
    for append in appends {
        let key = append.claimed_key();
        let is_taken =
            |stream: &String| found.versions.get(stream.as_str()).is_some_and(|&version| version > 0);
        let is_crowded = append.free_streams.iter().any(is_taken);
        let version = found.versions.entry(&append.stream).or_default();
        if key.is_some_and(|key| found.taken_keys.contains(&key)) {
            outcomes.push(Appended::KeyTaken);
        } else if *version != append.expected_version || is_crowded {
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
    let ids =
        accepted.iter().filter_map(|append| Some(row![append.creates?, append.stream.as_str()])).collect();
    let records = accepted.iter().filter_map(|append| append.claim.as_ref().map(Claim::row)).collect();
    let [into_ids, into_records, into_events] =
        [(LINK_IDS, "id, stream"), (IDEMPOTENCY_RECORDS, claims::COLUMNS), (EVENTS, EVENT_COLUMNS)]
            .map(|(table, columns)| format!("INSERT INTO {} ({columns}) {{rows}}", table.name(is_sharded)));
    tx.commit_with(vec![(&into_ids, ids), (&into_records, records), (&into_events, events)]).await?;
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
