//! Appending on Citus, where a stream or a key may have moved to a worker.
//!
//! The workers are asked before the log's lock is taken, so a slow one holds up no other process. The commit itself is the
//! coordinator's alone.

use foldhash::{HashMap, HashSet};
use linkstone_sql::{Db, Value, sql};

use super::{Existing, begin, look_up, write};
use crate::{
    Append, Appended, DOMAINS_STREAM, Error, Result,
    backup::Unacknowledged,
    shards::{EVENTS, IDEMPOTENCY_RECORDS},
};

const SELECT_HEAD: &str = "SELECT max(position) AS head FROM recent_events";
const SELECT_LAST_MOVE: &str =
    "SELECT max(through) FROM shard_moves WHERE name IN ('events', 'idempotency_records')";
const ATTEMPTS: usize = 4;

pub(super) async fn commit(db: &Db, appends: Vec<Append>) -> Result<Vec<Option<Appended>>> {
    for _ in 0..ATTEMPTS {
        // The coordinator first and the workers second, which finds all that was committed up to `seen`.
        let (mut tx, mut found) = (db.begin().await?, Existing::default());
        let seen = tx.fetch_one(sql(SELECT_HEAD)).await?.count("head")?;
        look_up(&mut tx, true, &appends, &mut found).await?;
        tx.commit().await?;
        let streams = look_up_streams(db, &appends, &mut found).await?;
        let keys = look_up_keys(db, &appends, &mut found).await?;

        let (mut tx, head) = begin(db, true, &appends).await?.ok_or(Unacknowledged::Closed)?;
        if head != seen {
            look_up(&mut tx, true, &appends, &mut found).await?;
            // What another process has appended since is still on the coordinator, unless a move has begun after that.
            if tx.fetch_one(sql(SELECT_LAST_MOVE)).await?.count(0)? > seen {
                tx.commit().await?;
                continue;
            }
        }
        let is_known = |append: &&Append| {
            append.streams().all(|stream| !streams.contains(stream))
                && append.claimed_key().is_none_or(|(_, key)| !keys.contains(key))
        };
        let known: Vec<_> = appends.iter().filter(is_known).collect();
        let mut outcomes = write(tx, true, head, found, known).await?.into_iter();
        return Ok(appends
            .iter()
            .map(|append| is_known(&append).then(|| outcomes.next()).flatten())
            .collect());
    }
    Err(Error::unavailable("the workers answer more slowly than rows are moved to them"))
}

/// Returns the streams that cannot be reached.
async fn look_up_streams<'a>(
    db: &Db,
    appends: &'a [Append],
    found: &mut Existing<'a>,
) -> Result<HashSet<String>> {
    let names: HashSet<&str> =
        appends.iter().flat_map(Append::streams).filter(|name| *name != DOMAINS_STREAM).collect();
    let select =
        |names| sql("SELECT stream, version FROM sharded_events WHERE stream IN ($1)").bind_list(names);
    let moved =
        db.fetch_from_shards(EVENTS.group, names.iter().map(|&name| name.into()).collect(), &select).await?;
    for row in &moved.rows {
        if let Some(name) = names.get(row.get::<&str>("stream")?) {
            found.raise_version(name, row.count("version")?);
        }
    }
    Ok(moved.unreachable.into_iter().filter_map(Value::into_text).collect())
}

/// Returns the idempotency keys that cannot be reached.
async fn look_up_keys<'a>(
    db: &Db,
    appends: &'a [Append],
    found: &mut Existing<'a>,
) -> Result<HashSet<String>> {
    let mut owners = HashMap::<&str, Vec<&str>>::default();
    for (owner, key) in appends.iter().filter_map(Append::claimed_key) {
        owners.entry(key).or_default().push(owner);
    }
    let select = |keys: Vec<Value>| {
        let keys: Vec<String> = keys.into_iter().filter_map(Value::into_text).collect();
        let pairs = keys.iter().flat_map(|key| owners[&**key].iter().map(move |owner| (*owner, &**key)));
        let (owners, keys): (Vec<_>, Vec<_>) = pairs.unzip();
        // The list of keys picks the shards. The join finds the pairs there.
        sql("SELECT owner, key FROM sharded_idempotency_records JOIN unnest($1, $2) AS wanted(owner, key) USING (owner, key)
             WHERE sharded_idempotency_records.key IN ($2)")
            .bind_list(owners)
            .bind_list(keys)
    };
    let keys = owners.keys().map(|&key| key.into()).collect();
    let moved = db.fetch_from_shards(IDEMPOTENCY_RECORDS.group, keys, &select).await?;
    for row in &moved.rows {
        let taken = (row.get::<&str>("owner")?, row.get::<&str>("key")?);
        found
            .taken_keys
            .extend(appends.iter().filter_map(Append::claimed_key).find(|claimed| *claimed == taken));
    }
    Ok(moved.unreachable.into_iter().filter_map(Value::into_text).collect())
}
