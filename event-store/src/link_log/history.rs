//! A link's stream, read and replayed.

use foldhash::{HashMap, HashSet};
use linkstone_domain::{Link, LinkKey, Time, evolve};
use uuid::Uuid;

use super::{
    LinkLog, Mark, Position, Recorded, StoredEvent, dead_worker,
    event::{key_of, stream_of},
};
use crate::Result;

/// The events of one link, oldest first. Empty if the alias is free.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    pub events: Vec<Recorded>,
}

/// The histories of several links, read at one moment.
#[derive(Clone, Debug)]
pub struct Histories {
    streams: HashMap<String, Vec<StoredEvent>>,
    unreachable: HashSet<String>,
    /// The histories lack no event up to here, and have none beyond.
    pub as_of: Mark,
}

impl LinkLog {
    pub async fn history(&self, key: &LinkKey) -> Result<History> {
        self.histories([key]).await?.take(key)
    }

    pub async fn histories(&self, keys: impl IntoIterator<Item = &LinkKey>) -> Result<Histories> {
        let histories = self.reachable_histories(keys).await?;
        if histories.unreachable.is_empty() { Ok(histories) } else { Err(dead_worker()) }
    }

    /// Like [`LinkLog::histories`], but a dead Citus worker fails only [`Histories::take`], for its own links.
    pub async fn reachable_histories(&self, keys: impl IntoIterator<Item = &LinkKey>) -> Result<Histories> {
        let (page, unreachable) = self.reachable_streams(keys.into_iter().map(stream_of).collect()).await?;
        let mut streams = HashMap::<_, Vec<_>>::default();
        for event in page.events {
            streams.entry(event.stream.clone()).or_default().push(event);
        }
        Ok(Histories { streams, unreachable, as_of: page.through })
    }

    /// Finds a link by its id without any read model, so it works the moment the link exists.
    pub async fn history_by_id(&self, id: Uuid) -> Result<Option<(LinkKey, History)>> {
        let Some(key) = self.key_by_id(id).await? else { return Ok(None) };
        let history = self.history(&key).await?;
        // Where the index is written ahead of the stream, it may name an alias that another create won.
        Ok(history.link()?.is_some_and(|link| link.id == id).then_some((key, history)))
    }

    /// Like [`LinkLog::history_by_id`] for many links, in two reads. Those that the log lacks are left out.
    pub async fn links_by_id(
        &self,
        ids: impl IntoIterator<Item = Uuid>,
    ) -> Result<HashMap<Uuid, (Link, History)>> {
        let (ids, mut links) = (Vec::from_iter(ids), HashMap::default());
        if ids.is_empty() {
            return Ok(links);
        }
        let keys: Vec<_> = self.streams_by_id(&ids).await?.values().filter_map(|name| key_of(name)).collect();
        let mut histories = self.histories(&keys).await?;
        for key in &keys {
            let history = histories.take(key)?;
            links.extend(history.link()?.map(|link| (link.id, (link, history))));
        }
        Ok(links)
    }
}

impl Histories {
    /// Decodes one history. A damaged event spoils its own link only. That of an erased link comes masked.
    pub fn take(&mut self, key: &LinkKey) -> Result<History> {
        let name = stream_of(key);
        if self.unreachable.contains(&name) {
            return Err(dead_worker());
        }
        let mut stored = self.streams.remove(&name).unwrap_or_default();
        if stored.last().is_some_and(StoredEvent::is_erasure) {
            stored = stored.into_iter().map(StoredEvent::masked).collect::<Result<_>>()?;
        }
        let events = stored.into_iter().map(|stored| Ok(Recorded { event: stored.event()?, stored }));
        Ok(History { events: events.collect::<Result<_>>()? })
    }
}

impl History {
    /// The link after all of these events.
    pub fn link(&self) -> Result<Option<Link>> {
        self.events.iter().try_fold(None, |state, Recorded { event, stored }| {
            evolve(state, event.clone(), stored.at).map(Some).map_err(|cause| stored.bad(cause))
        })
    }

    pub fn is_erased(&self) -> bool {
        self.events.last().is_some_and(|recorded| recorded.stored.is_erasure())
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
