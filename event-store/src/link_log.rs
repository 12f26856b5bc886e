//! The link log: one stream per link and one for the domain list, in a single order that no reader skips through.

mod append;
mod claims;
mod domains;
mod durability;
mod erasure;
#[cfg(feature = "eventstore")]
mod esdb;
mod event;
mod files;
mod format;
mod group_commit;
mod history;
mod mixed_fleet;
mod open;
mod open_error;
mod reservations;
mod restore;
mod sql_read;
mod sql_write;
mod visits;

use std::{
    convert::Infallible,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

pub use append::{Append, Appended};
pub use claims::Claim;
pub use domains::{DomainChange, OtherHosts};
pub use event::{DOMAINS_STREAM, Mark, Position, Recorded, StoredEvent};
pub use files::file_ref;
use foldhash::HashSet;
pub(crate) use format::FORMAT;
#[cfg(feature = "fuzzing")]
pub use format::rewrite_event;
pub use history::{Histories, HistoriesById, History};
use linkstone_domain::{Domains, LinkKey};
use linkstone_sql::Db;
pub use open_error::OpenError;
use tokio::sync::watch;
pub use visits::{VisitOutcome, VisitRequest};

use self::{group_commit::GroupCommit, sql_read::Reading};
use crate::{Coalesced, Error, Result};

const CHANGES_CHANNEL: &str = "linkstone_changes";
/// An operator may cancel a commit that is stuck waiting for its standby, and PostgreSQL then reports success. So a
/// commit that took this long is confirmed.
const SUSPICIOUSLY_SLOW: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct LinkLog {
    /// Holds the idempotency records and the index by id, whichever back end holds the streams.
    db: Db,
    streams: Streams,
    shared: Arc<LogState>,
}

/// Where the streams are kept. Every back end passes the same conformance suite.
#[derive(Clone)]
enum Streams {
    Sql(GroupCommit<Append, Option<Appended>>),
    #[cfg(feature = "eventstore")]
    Esdb(Arc<esdb::Esdb>),
}

#[derive(Default)]
struct LogState {
    /// These two are hints that spare readers the wait for their next poll.
    commits: watch::Sender<LocalCommits>,
    changes: watch::Sender<()>,
    /// Set once no idempotency record has its key as it was sent.
    are_all_keys_hashed: AtomicBool,
    /// Set once no node of an earlier release holds a lease.
    are_all_nodes_current: AtomicBool,
    confirmations: Coalesced<Result<()>>,
    domains: Coalesced<Result<Domains>>,
    oldest_node: Coalesced<Result<Option<(u64, String)>>>,
    /// Started by the first visit that has to be counted.
    visits: tokio::sync::OnceCell<GroupCommit<VisitRequest, VisitOutcome>>,
}

/// What this process has appended.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalCommits {
    pub count: u64,
    pub last: Position,
}

/// A stretch of the log.
#[derive(Clone, Debug)]
pub struct Page {
    pub events: Vec<StoredEvent>,
    /// Where the next read starts.
    pub through: Mark,
    /// Whether it was ended by its number of events or by their bytes, so that more may follow at once.
    pub is_full: bool,
}

/// The events in a stretch of the log that affect redirects, oldest first.
#[derive(Clone, Debug)]
pub struct Changes {
    pub changes: Vec<Change>,
    /// The stretch starts after this position.
    pub after: Position,
    pub through: Mark,
    /// Whether `through` was the head when the read began.
    pub reached_head: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The link that changed, or `None` for the domain list.
    pub key: Option<LinkKey>,
    pub position: Position,
}

impl LinkLog {
    /// Appends to several streams, with an outcome for each. When this returns, they are durable.
    pub async fn append_all(&self, appends: Vec<Append>) -> Result<Vec<Appended>> {
        let placements: Vec<_> = appends.iter().map(|append| append.placement.clone()).collect();
        let began = Instant::now();
        let outcomes = self.commit(appends).await?;
        if began.elapsed() >= SUSPICIOUSLY_SLOW {
            Box::pin(self.confirm_durable(Mark::START)).await?;
        }
        let created =
            placements.into_iter().zip(&outcomes).filter(|(_, outcome)| outcome.position().is_some());
        let created: Vec<_> = created.filter_map(|(placement, _)| placement).collect();
        if !created.is_empty() {
            Box::pin(self.keep_domains_of(created)).await?;
        }
        Ok(outcomes)
    }

    async fn commit(&self, mut appends: Vec<Append>) -> Result<Vec<Appended>> {
        self.spell_out_for_old_nodes(&mut appends).await?;
        self.check_understood(&appends).await?;
        self.request_erasures(&appends).await?;
        let affects_redirects = appends.iter().any(Append::affects_redirects);
        let outcomes = match &self.streams {
            Streams::Sql(writer) => writer.commit(appends).await?,
            #[cfg(feature = "eventstore")]
            Streams::Esdb(esdb) => esdb.append(appends).await?.into_iter().map(Some).collect(),
        };
        if let Some(last) = outcomes.iter().flatten().filter_map(Appended::position).max() {
            self.shared
                .commits
                .send_modify(|commits| *commits = LocalCommits { count: commits.count + 1, last });
            if affects_redirects {
                self.shared.changes.send_replace(());
            }
        }
        outcomes.into_iter().collect::<Option<_>>().ok_or_else(dead_worker)
    }

    pub async fn append(&self, append: Append) -> Result<Appended> {
        Ok(self.append_all(vec![append]).await?.remove(0))
    }

    /// Up to `limit` events after a mark, with about 4 MiB of data at most. Or [`crate::Error::Rewound`] if the log no longer holds the mark.
    pub async fn read(&self, after: Mark, limit: usize) -> Result<Page> {
        match &self.streams {
            Streams::Sql(_) => sql_read::page(&self.db, after, limit).await,
            #[cfg(feature = "eventstore")]
            Streams::Esdb(esdb) => esdb.masked_page(after, limit).await,
        }
    }

    /// Like [`LinkLog::read`], but only the events that affect redirects.
    pub async fn changes(&self, after: Mark, limit: usize) -> Result<Changes> {
        match &self.streams {
            Streams::Sql(_) => sql_read::changes(&self.db, after, limit).await,
            #[cfg(feature = "eventstore")]
            Streams::Esdb(esdb) => esdb.changes(after, limit).await,
        }
    }

    /// Up to `limit` of the newest events that affect redirects, through the head. A back end may look less far back.
    pub async fn recent_changes(&self, limit: usize) -> Result<Changes> {
        match &self.streams {
            Streams::Sql(_) => sql_read::recent_changes(&self.db, limit).await,
            #[cfg(feature = "eventstore")]
            Streams::Esdb(esdb) => esdb.recent_changes(limit).await,
        }
    }

    /// No event of a link is newer. It may be an event of the back end's own, which reads reach but do not return.
    pub async fn head(&self) -> Result<Mark> {
        Ok(self.streams(Vec::new()).await?.through)
    }

    /// Whether the log still has each of these events in its place.
    pub async fn holds(&self, marks: &[Mark]) -> Result<bool> {
        let marks: Vec<Mark> = marks.iter().copied().filter(|mark| *mark != Mark::START).collect();
        match &self.streams {
            _ if marks.is_empty() => Ok(true),
            Streams::Sql(_) => sql_read::holds(&self.db, &marks).await,
            #[cfg(feature = "eventstore")]
            Streams::Esdb(esdb) => esdb.holds(marks).await,
        }
    }

    /// Every event of the named streams in log order, complete through a mark that is no older than the call.
    async fn streams(&self, names: Vec<String>) -> Result<Page> {
        match self.reachable_streams(names, Reading::Whole).await? {
            Some((page, unreachable)) if unreachable.is_empty() => Ok(page),
            _ => Err(dead_worker()),
        }
    }

    /// The same without the streams whose Citus worker is dead, which are named. `None` if they are too large for `reading`.
    async fn reachable_streams(
        &self,
        names: Vec<String>,
        reading: Reading,
    ) -> Result<Option<(Page, HashSet<String>)>> {
        match &self.streams {
            Streams::Sql(_) => sql_read::streams(&self.db, names, reading).await,
            #[cfg(feature = "eventstore")]
            Streams::Esdb(esdb) => {
                Ok(esdb.streams(names, reading).await?.map(|page| (page, HashSet::default())))
            }
        }
    }

    /// How long a reader that watches the hints may rest between polls. An embedded store has one server, whose hints
    /// miss only what an operator's command appends, so there it rests longer and an idle server costs less.
    pub fn poll_pause(&self, in_a_fleet: Duration) -> Duration {
        in_a_fleet * self.db.dialect().pick(4, 1)
    }

    /// Changes whenever this process appends.
    pub fn local_commits(&self) -> watch::Receiver<LocalCommits> {
        self.shared.commits.subscribe()
    }

    /// Changes when [`LinkLog::changes`] probably has news. Only a hint: poll as well.
    pub fn change_hints(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    /// Passes other processes' appends on to [`LinkLog::change_hints`] for as long as it is polled.
    pub async fn relay_hints(&self) -> Infallible {
        let hint = || self.shared.changes.send_replace(());
        match &self.streams {
            Streams::Sql(_) => self.db.listen(CHANGES_CHANNEL, hint).await,
            #[cfg(feature = "eventstore")]
            Streams::Esdb(esdb) => esdb.listen(hint).await,
        }
    }
}

fn dead_worker() -> Error {
    linkstone_sql::Error::DEAD_WORKER.into()
}
