//! The read path on EventStoreDB. The client cannot filter a read of `$all`, so whatever is not Linkstone's is read too.

use eventstore::{RecordedEvent, StreamPosition, StreamState};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::{Esdb, record};
use crate::{
    Change, Changes, DOMAINS_STREAM, Error, Mark, Page, Result, StoredEvent,
    link_log::sql_read::{READ_BYTES, Reading, STREAM_ATTEMPTS},
};

pub(super) const CONCURRENT_REQUESTS: usize = 32;
const PAGE_RECORDS: usize = 512;
/// How far back from the end of the log the head is looked for: first a little, which is nearly always enough.
const HEAD_SEARCH_RECORDS: [usize; 2] = [8, 128];
/// How far back a node that starts looks for changes. Answers older than that are checked against their streams.
const RECENT_RECORDS: usize = 16 * 1024;
const BOOKMARKS_STREAM: &str = "bookmarks";

impl Esdb {
    /// Up to `limit` of the wanted events after a mark. Fewer mean that the read came to the end of the log, unless
    /// the page says that it is full by its bytes.
    pub(crate) async fn page(
        &self,
        after: Mark,
        limit: usize,
        wanted: fn(&StoredEvent) -> bool,
    ) -> Result<Page> {
        let mut page = Page { events: Vec::new(), through: after, is_full: false };
        let mut from = if after == Mark::START { self.first_position().await? } else { after.position };
        let mut bytes = 0;
        let mut unconfirmed = (after != Mark::START).then_some(after);
        loop {
            let records = self.connection.read_from(from, PAGE_RECORDS).await?;
            let first = records.first();
            if unconfirmed
                .take()
                .is_some_and(|mark| first.and_then(|at| self.namespace.mark(at)) != Some(mark))
            {
                return Err(Error::Rewound(after.position));
            }
            for record in &records {
                if page.events.len() == limit {
                    return Ok(page);
                }
                if bytes >= READ_BYTES.bytes {
                    return Ok(Page { is_full: true, ..page });
                }
                // Each read starts with the record that the last one ended with.
                if let Some(mark) = self.namespace.mark(record).filter(|mark| *mark > page.through) {
                    page.through = mark;
                    if let Some(event) = self.namespace.event(record).filter(wanted) {
                        bytes += event.data.len();
                        page.events.push(event);
                    }
                }
            }
            match records.last() {
                Some(last) if records.len() == PAGE_RECORDS => from = last.position.prepare,
                Some(_) => return Ok(page),
                None => return Err(Error::unavailable("the log of EventStoreDB changed under a read")),
            }
        }
    }

    pub(crate) async fn changes(&self, after: Mark, limit: usize) -> Result<Changes> {
        let Page { events, through, is_full } =
            self.page(after, limit, |event| event.affects_redirects).await?;
        let changes: Vec<_> = events.iter().map(change).collect();
        Ok(Changes {
            reached_head: !is_full && changes.len() < limit,
            changes,
            after: after.position,
            through,
        })
    }

    pub(crate) async fn recent_changes(&self, limit: usize) -> Result<Changes> {
        let (first, through) = (self.first_position().await?, self.head().await?);
        let mut records = self.connection.read_from(through.position, 1).await?;
        let (mut changes, mut searched) = (Vec::new(), 0);
        let after = 'search: loop {
            let Some(oldest) = records.last().map(|record| record.position.prepare) else {
                return Err(Error::Rewound(through.position));
            };
            for found in records.iter().filter_map(|record| self.change_in(record)) {
                if changes.len() == limit {
                    break 'search found.position;
                }
                changes.push(found);
            }
            searched += records.len();
            if oldest <= first {
                break 0;
            } else if searched >= RECENT_RECORDS {
                changes.retain(|change| change.position > oldest);
                break oldest;
            }
            records = self.connection.read_before(Some(oldest), PAGE_RECORDS).await?;
        };
        changes.reverse();
        Ok(Changes { changes, after, through, reached_head: true })
    }

    /// `None` if they are too large for `reading`.
    pub(crate) async fn streams(&self, names: Vec<String>, reading: Reading) -> Result<Option<Page>> {
        if names == [DOMAINS_STREAM] {
            return self.domains.read(self.read_streams(names, Reading::Whole)).await;
        }
        self.read_streams(names, reading).await
    }

    /// The head comes first: what the streams gain while they are read is cut off.
    async fn read_streams(&self, mut names: Vec<String>, reading: Reading) -> Result<Option<Page>> {
        names.sort_unstable();
        names.dedup();
        for _ in 0..STREAM_ATTEMPTS {
            let through = self.head().await?;
            let mut streams = stream::iter(names.clone())
                .map(|name| async move { self.events_of(&name, 0, usize::MAX).await })
                .buffer_unordered(CONCURRENT_REQUESTS);
            let mut events = Vec::new();
            let mut bytes = 0;
            while let Some(stream) = streams.try_next().await? {
                bytes += stream.iter().map(|event| event.data.len()).sum::<usize>();
                if reading == Reading::Bounded && bytes >= READ_BYTES.bytes {
                    return Ok(None);
                }
                events.extend(stream);
            }
            // An erasure cannot be cut off. The masked copies that it brings would pass for a link without a password.
            if events.iter().any(|event| event.is_erasure() && event.position > through.position) {
                continue;
            }
            events.retain(|event| event.position <= through.position);
            events.sort_unstable_by_key(|event| event.position);
            return Ok(Some(Page { events, through, is_full: false }));
        }
        Err(Error::unavailable("links were being erased while they were read"))
    }

    pub(crate) async fn holds(&self, mut marks: Vec<Mark>) -> Result<bool> {
        marks.sort_unstable();
        marks.dedup();
        let held = stream::iter(marks).map(|mark| async move {
            let records = self.connection.read_from(mark.position, 1).await?;
            Ok(records.first().and_then(|record| self.namespace.mark(record)) == Some(mark))
        });
        held.buffer_unordered(CONCURRENT_REQUESTS).try_all(std::future::ready).await
    }

    pub(super) async fn head(&self) -> Result<Mark> {
        self.head.read(self.read_head()).await
    }

    /// The last event in the namespace. When others have written much since, a bookmark is appended to be that event,
    /// which bounds this search and every follower's next read.
    async fn read_head(&self) -> Result<Mark> {
        for count in HEAD_SEARCH_RECORDS {
            let newest = self.connection.read_before(None, count).await?;
            if let Some(head) = newest.iter().find_map(|record| self.namespace.mark(record)) {
                return Ok(head);
            }
        }
        let (stream, bookmark) =
            (self.namespace.stream(BOOKMARKS_STREAM), record::note("bookmark", json!({})));
        self.connection.append(&stream, StreamState::Any, vec![bookmark]).await?;
        let last = self.connection.read_stream(&stream, StreamPosition::End, 1).await?;
        last.first()
            .and_then(|record| self.namespace.mark(record))
            .ok_or_else(|| Error::unavailable(format!("EventStoreDB does not keep the stream {stream}")))
    }

    /// Up to `count` events of a stream, after a version.
    pub(super) async fn events_of(&self, name: &str, after: u64, count: usize) -> Result<Vec<StoredEvent>> {
        let stream = self.namespace.stream(name);
        let records = self.connection.read_stream(&stream, StreamPosition::Position(after), count).await?;
        Ok(self
            .namespace
            .events(&records)
            .into_iter()
            .filter(|event| event.version > after)
            .take(count)
            .collect())
    }

    pub(super) fn change_in(&self, record: &RecordedEvent) -> Option<Change> {
        self.namespace.event(record).filter(|event| event.affects_redirects).as_ref().map(change)
    }
}

fn change(event: &StoredEvent) -> Change {
    Change { key: event.key(), position: event.position }
}
