//! The write path on EventStoreDB.

use eventstore::StreamState;
use foldhash::HashSet;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Esdb, claims::PendingLink, read::CONCURRENT_REQUESTS, record};
use crate::{Append, Appended, Error, Position, Result, StoredEvent};

/// How many events of a restore are on their way at once.
const RESTORE_EVENTS: usize = 256;

impl Esdb {
    /// Appends run side by side, but one that shares a stream or a key with an earlier one waits for its outcome.
    pub(crate) async fn append(&self, appends: Vec<Append>) -> Result<Vec<Appended>> {
        let (mut outcomes, mut rest) = (Vec::new(), &appends[..]);
        while !rest.is_empty() {
            let round;
            (round, rest) = rest.split_at(independent(rest));
            let mut claimed =
                self.claim(round.iter().filter_map(PendingLink::of).collect()).await?.into_iter();
            let finishing: Vec<_> = round
                .iter()
                .map(|append| self.finish(append, append.creates.is_none() || claimed.next() == Some(true)))
                .collect();
            outcomes
                .extend(stream::iter(finishing).buffered(CONCURRENT_REQUESTS).try_collect::<Vec<_>>().await?);
        }
        Ok(outcomes)
    }

    /// Writes events in their order. The server passes over those that it has.
    pub(crate) async fn restore(&self, events: &[StoredEvent]) -> Result<()> {
        self.claim(events.iter().filter_map(PendingLink::past).collect()).await?;
        // An erasure comes first in its batch, since it may have to copy the events before it.
        let runs = events.chunk_by(|_, next| !next.is_erasure());
        for events in runs.flat_map(|run| run.chunks(RESTORE_EVENTS)) {
            let mut appends = Vec::new();
            for event in events {
                let copies =
                    if event.is_erasure() { self.copies_to_restore(event).await? } else { Vec::new() };
                appends.push((
                    self.namespace.stream(&event.stream),
                    revision(event.version.saturating_sub(1)),
                    record::to_send(event, &copies)?,
                ));
            }
            // The protocol does not promise that order.
            if !self.connection.append_in_order(&appends).await?.into_iter().flatten().is_sorted() {
                return Err(Error::unavailable("EventStoreDB wrote the events of a batch out of order"));
            }
        }
        Ok(())
    }

    pub(super) async fn claim(&self, creations: Vec<PendingLink>) -> Result<Vec<bool>> {
        if creations.is_empty() { Ok(Vec::new()) } else { self.claims.commit(creations).await }
    }

    async fn finish(&self, append: &Append, claimed: bool) -> Result<Appended> {
        if !claimed {
            return Ok(Appended::KeyTaken);
        }
        if let Some(position) = self.write(append).await? {
            return Ok(Appended::At(position));
        }
        let Some(creation) = PendingLink::of(append) else { return Ok(Appended::Conflict) };
        let Some(first) = self.events_of(&append.stream, 0, 1).await?.pop() else {
            return Err(Error::unavailable(format!("the stream {} was deleted or lost", append.stream)));
        };
        if first.created_link() != append.creates {
            self.releases.commit(vec![creation]).await?;
        } else if append.claim.is_some() {
            // Another attempt under this key made the link. As on SQL, the caller finds it through the claim, so only
            // one of them answers "created".
            return Ok(Appended::KeyTaken);
        }
        Ok(Appended::Conflict)
    }

    /// The position of the last event, or `None` if the stream is not at the expected version.
    async fn write(&self, append: &Append) -> Result<Option<Position>> {
        let Append { stream, expected_version, events, .. } = append;
        let erases = events.iter().any(StoredEvent::is_erasure);
        let earlier =
            if erases { self.events_of(stream, 0, *expected_version as usize).await? } else { Vec::new() };
        let records = events.iter().map(|event| record::to_send(event, &earlier)).collect::<Result<_>>()?;
        match self
            .connection
            .append(&self.namespace.stream(stream), revision(*expected_version), records)
            .await?
        {
            Some(0) => {
                let written = self.events_of(stream, *expected_version, events.len()).await?;
                let last = written.last().ok_or_else(|| Error::unavailable("EventStoreDB lost an append"))?;
                Ok(Some(last.position))
            }
            outcome => Ok(outcome),
        }
    }
}

/// Revisions count from 0, versions from 1.
fn revision(version: u64) -> StreamState {
    version.checked_sub(1).map_or(StreamState::NoStream, StreamState::StreamRevision)
}

/// How many of the first appends share no stream and no key.
fn independent<'a>(appends: &'a [Append]) -> usize {
    let (mut streams, mut keys) = (HashSet::default(), HashSet::default());
    let is_new = |append: &&'a Append| {
        streams.insert(&append.stream)
            && append.claim.as_ref().is_none_or(|claim| keys.insert((&claim.owner, &claim.key)))
    };
    appends.iter().take_while(is_new).count()
}
