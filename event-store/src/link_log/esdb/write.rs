//! The write path on EventStoreDB. No transaction spans it and SQL, so a creation is claimed in SQL first.
//!
//! A claim names one link id and one alias, and is released only when another link holds that alias, which is for good.
//! So however many requests act on a key, and wherever they stop, only one stream can ever get its link.

use eventstore::ExpectedRevision;
use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, TryStreamExt, stream};
use linkstone_domain::Event;
use linkstone_sql::{Rows, Tx, row, sql};
use uuid::Uuid;

use super::{Esdb, read::CONCURRENT_REQUESTS, record};
use crate::{Append, Appended, Claim, Error, Position, Result, StoredEvent, link_log::claims::INSERT};

impl Esdb {
    /// Appends run side by side, but one that shares a stream or a key with an earlier one waits for its outcome.
    pub(crate) async fn append(&self, appends: Vec<Append>) -> Result<Vec<Appended>> {
        let (mut outcomes, mut rest) = (Vec::new(), &appends[..]);
        while !rest.is_empty() {
            let round;
            (round, rest) = rest.split_at(independent(rest));
            let claimed = self.claim(round).await?;
            let finishing: Vec<_> =
                round.iter().zip(claimed).map(|(append, own)| self.finish(append, own)).collect();
            outcomes
                .extend(stream::iter(finishing).buffered(CONCURRENT_REQUESTS).try_collect::<Vec<_>>().await?);
        }
        Ok(outcomes)
    }

    /// Records the keys and ids of creations, and says of each append whether it may go ahead: its key was free, or
    /// holds this very claim, left by an attempt that crashed or is still running.
    async fn claim(&self, appends: &[Append]) -> Result<Vec<bool>> {
        if appends.iter().all(|append| append.creates.is_none()) {
            return Ok(vec![true; appends.len()]);
        }
        let mut claims: Vec<_> = appends.iter().filter_map(|append| append.claim.as_ref()).collect();
        claims.sort_unstable_by_key(|claim| key(claim));
        // The update changes nothing. It makes the statement answer with a record that was there before.
        let upsert = format!(
            "{INSERT} ON CONFLICT (owner, key) DO UPDATE SET alias = idempotency_records.alias
             RETURNING owner, key, link_id, alias"
        );

        let mut tx = self.db.begin().await?;
        let rows = tx.with_rows(&upsert, claims.into_iter().map(Claim::row).collect()).await?;
        let stored = rows
            .iter()
            .map(|row| Ok(((row.get(0)?, row.get(1)?), (row.get(2)?, row.get(3)?))))
            .collect::<Result<HashMap<(&str, &str), (Uuid, &str)>>>()?;
        let is_stored =
            |claim: &Claim| stored.get(&key(claim)) == Some(&(claim.link_id, claim.alias.as_str()));
        let claimed: Vec<_> =
            appends.iter().map(|append| append.claim.as_ref().is_none_or(is_stored)).collect();

        let going_ahead = appends.iter().zip(&claimed).filter_map(|(append, own)| own.then_some(append));
        index(&mut tx, going_ahead.filter_map(|append| Some((append.creates?, append.stream.as_str()))))
            .await?;
        tx.commit().await?;
        Ok(claimed)
    }

    async fn finish(&self, append: &Append, claimed: bool) -> Result<Appended> {
        if !claimed {
            return Ok(Appended::KeyTaken);
        }
        if let Some(position) = self.write(&append.stream, append.expected_version, &append.events).await? {
            return Ok(Appended::At(position));
        }
        let Some(id) = append.creates else { return Ok(Appended::Conflict) };
        let Some(first) = self.events_of(&append.stream, 0, 1).await?.pop() else {
            return Err(Error::unavailable(format!("the stream {} was deleted or lost", append.stream)));
        };
        if created_id(&first) != Some(id) {
            self.release(append, id).await?;
        } else if append.claim.is_some() {
            // Another attempt under this key made the link. As on SQL, the caller finds it through the claim, so only
            // one of them answers "created".
            return Ok(Appended::KeyTaken);
        }
        Ok(Appended::Conflict)
    }

    /// The position of the last event, or `None` if the stream is not at the expected version.
    pub(super) async fn write(
        &self,
        name: &str,
        expected: u64,
        events: &[StoredEvent],
    ) -> Result<Option<Position>> {
        // Revisions count from 0, versions from 1.
        let revision = expected.checked_sub(1).map_or(ExpectedRevision::NoStream, ExpectedRevision::Exact);
        let records = events.iter().map(record::to_send).collect::<Result<_>>()?;
        match self.connection.append(&self.namespace.stream(name), revision, records).await? {
            Some(0) => {
                let written = self.events_of(name, expected, events.len()).await?;
                let last = written.last().ok_or_else(|| Error::unavailable("EventStoreDB lost an append"))?;
                Ok(Some(last.position))
            }
            outcome => Ok(outcome),
        }
    }

    /// Deletes only what names this alias: another attempt may have moved on to the next generated one.
    async fn release(&self, append: &Append, id: Uuid) -> Result<()> {
        let mut tx = self.db.begin().await?;
        if let Some(claim) = &append.claim {
            let delete = sql(
                "DELETE FROM idempotency_records WHERE owner = $1 AND key = $2 AND link_id = $3 AND alias = $4",
            );
            let (owner, key) = key(claim);
            tx.execute(delete.bind(owner).bind(key).bind(id).bind(claim.alias.as_str())).await?;
        }
        let delete = sql("DELETE FROM link_ids WHERE id = $1 AND stream = $2");
        tx.execute(delete.bind(id).bind(append.stream.as_str())).await?;
        Ok(tx.commit().await?)
    }
}

/// Points link ids at their streams.
pub(super) async fn index<'a>(tx: &mut Tx, links: impl Iterator<Item = (Uuid, &'a str)>) -> Result<()> {
    let links: std::collections::BTreeMap<_, _> = links.collect();
    let rows: Rows = links.into_iter().map(|(id, stream)| row![id, stream]).collect();
    let upsert =
        "INSERT INTO link_ids (id, stream) {rows} ON CONFLICT (id) DO UPDATE SET stream = excluded.stream";
    tx.with_rows(upsert, rows).await?;
    Ok(())
}

pub(super) fn created_id(event: &StoredEvent) -> Option<Uuid> {
    if let Ok(Event::Created(link)) = event.event() { Some(link.id) } else { None }
}

/// How many of the first appends share no stream and no key.
fn independent(appends: &[Append]) -> usize {
    let (mut streams, mut keys) = (HashSet::default(), HashSet::default());
    let is_new = |append: &&Append| {
        let key = append.claim.as_ref().map(|claim| (claim.owner.clone(), claim.key.clone()));
        streams.insert(append.stream.clone()) && key.is_none_or(|key| keys.insert(key))
    };
    appends.iter().take_while(is_new).count()
}

fn key(claim: &Claim) -> (&str, &str) {
    (&claim.owner, &claim.key)
}
