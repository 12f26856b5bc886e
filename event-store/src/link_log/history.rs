//! A link's stream, read and replayed.

use foldhash::{HashMap, HashSet};
use linkstone_domain::{Event, Link, LinkKey, Time, evolve};
use uuid::Uuid;

use super::{
    LinkLog, Mark, Position, Reading, Recorded, StoredEvent, dead_worker,
    event::{key_of, stream_of},
};
use crate::{Error, Result};

/// The events of one link, oldest first. Empty if the alias is free.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    pub events: Vec<Recorded>,
}

/// The histories of several links at one moment.
pub struct Histories {
    source: Source,
    /// The histories lack no event up to here. They have none beyond, but for an erasure.
    pub as_of: Mark,
}

enum Source {
    Read {
        streams: HashMap<String, Vec<StoredEvent>>,
        unreachable: HashSet<String>,
    },
    /// Together they are too large to hold, so each is read when it is taken.
    OneByOne(LinkLog),
}

/// Like [`Histories`], for links that are known by their ids.
pub struct HistoriesById {
    keys: HashMap<Uuid, LinkKey>,
    histories: Histories,
}

impl LinkLog {
    pub async fn history(&self, key: &LinkKey) -> Result<History> {
        decode(self.streams(vec![stream_of(key)]).await?.events)
    }

    pub async fn histories(&self, keys: impl IntoIterator<Item = &LinkKey>) -> Result<Histories> {
        let histories = self.reachable_histories(keys).await?;
        match &histories.source {
            Source::Read { unreachable, .. } if !unreachable.is_empty() => Err(dead_worker()),
            _ => Ok(histories),
        }
    }

    /// Like [`LinkLog::histories`], but a dead Citus worker fails only [`Histories::take`], for its own links.
    pub async fn reachable_histories(&self, keys: impl IntoIterator<Item = &LinkKey>) -> Result<Histories> {
        let names = keys.into_iter().map(stream_of).collect();
        let Some((page, unreachable)) = self.reachable_streams(names, Reading::Bounded).await? else {
            return Ok(Histories {
                source: Source::OneByOne(self.clone()),
                as_of: Box::pin(self.head()).await?,
            });
        };
        let mut streams = HashMap::<_, Vec<_>>::default();
        for event in page.events {
            streams.entry(event.stream.clone()).or_default().push(event);
        }
        Ok(Histories { source: Source::Read { streams, unreachable }, as_of: page.through })
    }

    /// Finds a link by its id without any read model, so it works the moment the link exists.
    pub async fn history_by_id(&self, id: Uuid) -> Result<Option<(LinkKey, History)>> {
        let Some(key) = self.key_by_id(id).await? else { return Ok(None) };
        let history = self.history(&key).await?;
        // Where the index is written ahead of the stream, it may name an alias that another create won.
        Ok(history.link()?.is_some_and(|link| link.id == id).then_some((key, history)))
    }

    /// Like [`LinkLog::history_by_id`] for many links, usually in two reads.
    pub async fn histories_by_id(&self, ids: &[Uuid]) -> Result<HistoriesById> {
        let streams = self.streams_by_id(ids).await?.into_iter();
        let keys: HashMap<_, _> = streams.filter_map(|(id, name)| Some((id, key_of(&name)?))).collect();
        Ok(HistoriesById { histories: self.histories(Vec::from_iter(keys.values())).await?, keys })
    }
}

impl Histories {
    /// One history, once. A damaged event spoils its own link only, with [`crate::Error::BadEvent`].
    pub async fn take(&mut self, key: &LinkKey) -> Result<History> {
        match &mut self.source {
            Source::Read { streams, unreachable } => {
                let name = stream_of(key);
                if unreachable.contains(&name) {
                    return Err(dead_worker());
                }
                decode(streams.remove(&name).unwrap_or_default())
            }
            Source::OneByOne(log) => {
                let history = Box::pin(log.history(key)).await?;
                Ok(if history.is_erased() { history } else { history.through(self.as_of.position) })
            }
        }
    }

    /// The link with its history, for work that passes a damaged link by. `None` for such a link, and for a free alias.
    pub async fn take_readable(&mut self, key: &LinkKey) -> Result<Option<(Link, History)>> {
        let taken = self.take(key).await.and_then(|history| Ok(history.link()?.map(|link| (link, history))));
        match taken {
            Err(error @ Error::BadEvent { .. }) => {
                tracing::warn!(%error, "passing by a link that cannot be read");
                Ok(None)
            }
            taken => taken,
        }
    }
}

impl HistoriesById {
    /// `None` for a link that the log lacks, or that has been taken.
    pub async fn take(&mut self, id: Uuid) -> Result<Option<(Link, History)>> {
        let Some(key) = self.keys.remove(&id) else { return Ok(None) };
        let history = self.histories.take(&key).await?;
        Ok(history.link()?.filter(|link| link.id == id).map(|link| (link, history)))
    }
}

/// The history of an erased link comes masked.
fn decode(mut stored: Vec<StoredEvent>) -> Result<History> {
    if stored.last().is_some_and(StoredEvent::is_erasure) {
        stored = stored.into_iter().map(StoredEvent::masked).collect::<Result<_>>()?;
    }
    let events = stored.into_iter().map(|stored| Ok(Recorded { event: stored.event()?, stored }));
    Ok(History { events: events.collect::<Result<_>>()? })
}

impl History {
    /// The times at which the link's destination or its rules were changed, oldest first.
    pub fn moves(&self) -> Vec<Time> {
        let mut times = Vec::new();
        for recorded in &self.events {
            if matches!(recorded.event, Event::DestinationChanged { .. } | Event::RulesChanged { .. }) {
                times.push(recorded.stored.at);
            }
        }
        // One edit may change both.
        times.dedup();
        times
    }

    /// The link after all of these events.
    pub fn link(&self) -> Result<Option<Link>> {
        self.events.iter().try_fold(None, |state, Recorded { event, stored }| {
            evolve(state, event.clone(), stored.at).map(Some).map_err(|cause| stored.bad(cause))
        })
    }

    pub fn is_erased(&self) -> bool {
        self.events.last().is_some_and(|recorded| recorded.stored.is_erasure())
    }

    /// The size of its events' data as they are stored.
    pub fn bytes(&self) -> usize {
        self.events.iter().map(|recorded| recorded.stored.data.len()).sum()
    }

    /// The history as it stood at a time. An event that a wrong clock dated too late is kept if an earlier time follows it.
    pub fn until(mut self, time: Time) -> Self {
        let last = self.events.iter().rposition(|recorded| recorded.stored.at <= time);
        self.events.truncate(last.map_or(0, |index| index + 1));
        self
    }

    /// The history as it stood at a position.
    pub fn through(mut self, position: Position) -> Self {
        self.events.truncate(self.events.partition_point(|recorded| recorded.stored.position <= position));
        self
    }

    /// Where the last event is in the log.
    pub fn last_mark(&self) -> Mark {
        self.events.last().map_or(Mark::START, |recorded| recorded.stored.mark())
    }

    /// The position of the last event that affects redirects, or 0.
    pub fn last_change(&self) -> Position {
        self.events
            .iter()
            .rfind(|recorded| recorded.stored.affects_redirects)
            .map_or(0, |recorded| recorded.stored.position)
    }
}
