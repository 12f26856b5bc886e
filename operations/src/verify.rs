//! Replays the logs and compares the read models with them.
//!
//! Lag is no difference. Every row and value says which position it reflects, and is compared with its stream as it was
//! there. It is read before the stream, so the stream always reaches that far.

use std::{collections::BTreeMap, ops::RangeInclusive};

use linkstone_analytics_projector::{Analytics, Miscount};
use linkstone_domain::{Link, LinkKey, Redirect};
use linkstone_event_store::{EventStore, History, LinkLog, Mark, Position, click_log::ClickLog};
use linkstone_migrations::{Schema, migrate};
use linkstone_projector::{LinkRow, Links, RedisEntry, RedisModel, StoredLink};
use linkstone_sql::{Db, Durability};
use serde::Serialize;
use uuid::Uuid;

use crate::{Error, Result};

const PAGE_EVENTS: usize = 1024;

/// Hears of a verification as it goes, so that nothing has to be kept.
pub trait Observer {
    fn progress(&mut self, done: u64, total: Option<u64>);
    fn differs(&mut self, difference: Difference);
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Difference {
    pub model: Model,
    /// `HOST/alias`, without a host on the default domain. For clicks it is the link's id.
    pub link: String,
    pub problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Model {
    Table,
    Redis,
    Clicks,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VerifiedLinks {
    pub compared: u64,
    /// Links that the projection has yet to reach.
    pub pending: u64,
}

/// Compares the links table, its tag rows and its tallies with the log, as far as the log reached at the start.
pub async fn verify_links(
    log: &LinkLog,
    links: &Links,
    observer: &mut impl Observer,
) -> Result<VerifiedLinks> {
    let checkpoint = links.checkpoint().await?.mark;
    if !log.holds(&[checkpoint]).await? {
        return Err(linkstone_event_store::Error::Rewound(checkpoint.position).into());
    }
    let head = log.head().await?.position;
    let mut table = TableCheck { log, links, observer, verified: VerifiedLinks::default(), is_sound: true };
    let (mut mark, mut first_seq) = (Mark::START, i64::MIN);
    while mark.position < head {
        let page = log.read(mark, PAGE_EVENTS).await?;
        if page.through == mark {
            return Err(linkstone_event_store::Error::Rewound(head).into());
        }
        mark = page.through;
        let creations = page.events.iter().filter(|event| event.version == 1);
        let created = creations.filter_map(|event| Some((seq(event.position), event.key()?))).collect();
        table.compare(first_seq..=seq(mark.position), Some(&created)).await?;
        first_seq = seq(mark.position).saturating_add(1);
        table.observer.progress(mark.position.min(head), Some(head));
    }
    table.compare(first_seq..=i64::MAX, None).await?;
    // A damaged row would be named twice otherwise.
    if table.is_sound && !links.are_tallies_right().await? {
        table.differs("(tallies)".to_owned(), "the counts of links and tags differ from the rows".to_owned());
    }
    Ok(table.verified)
}

struct TableCheck<'a, O> {
    log: &'a LinkLog,
    links: &'a Links,
    observer: &'a mut O,
    verified: VerifiedLinks,
    is_sound: bool,
}

impl<O: Observer> TableCheck<'_, O> {
    /// `created` has the links that the log puts under these `seq`s, or is `None` beyond the part that was replayed.
    async fn compare(
        &mut self,
        seqs: RangeInclusive<i64>,
        created: Option<&BTreeMap<i64, LinkKey>>,
    ) -> Result<()> {
        let (mut first, last) = seqs.into_inner();
        loop {
            let mut stretch = self.links.stretch(first..=last).await?;
            let as_of = stretch.as_of.position;
            if let Some(created) = created {
                let created = created.range(first..=stretch.last_seq);
                let mut histories = self.log.histories(created.clone().map(|(_, key)| key)).await?;
                for (&seq, key) in created {
                    self.compare_one(
                        seq,
                        key,
                        stretch.links.remove(&seq),
                        link_at(histories.take(key).await, as_of),
                    );
                }
            } else {
                // Links that were created and projected since the start.
                stretch.links.retain(|&row, _| row > seq(as_of));
            }
            for (seq, stored) in stretch.links {
                // EventStoreDB may have scavenged the creation of an erased link, which then is in its stream alone.
                if let Some(key) = stored.key()
                    && let Ok(history) = self.log.history(&key).await
                    && history.events.first().is_some_and(|first| self::seq(first.stored.position) == seq)
                {
                    self.compare_one(seq, &key, Some(stored), link_at(Ok(history), as_of));
                    continue;
                }
                let link = stored.key().map_or_else(|| format!("(seq {seq})"), |key| key.to_string());
                let what = if stored.has_row() { "an extra row" } else { "extra tag rows" };
                self.differs(link, format!("{what} under seq {seq}"));
            }
            if stretch.last_seq == last {
                return Ok(());
            }
            first = stretch.last_seq + 1;
        }
    }

    fn compare_one(
        &mut self,
        seq: i64,
        key: &LinkKey,
        stored: Option<StoredLink>,
        expected: Result<Expected>,
    ) {
        let problem = match (expected, stored) {
            (Ok(Expected::Nothing), None) | (Ok(Expected::Unknowable), _) => {
                return self.verified.pending += 1;
            }
            (Ok(Expected::Nothing), Some(_)) => Some("its row is ahead of the checkpoint".to_owned()),
            (Ok(Expected::Link(link)), Some(stored)) if stored.has_row() => {
                let columns =
                    stored.differences(&LinkRow { seq: seq.unsigned_abs(), key: key.clone(), link: *link });
                (!columns.is_empty()).then(|| format!("differs in {}", columns.join(", ")))
            }
            (Ok(Expected::Link(_)), _) => Some("its row is missing".to_owned()),
            (Err(error), _) => Some(error.to_string()),
        };
        self.verified.compared += 1;
        if let Some(problem) = problem {
            self.differs(key.to_string(), problem);
        }
    }

    fn differs(&mut self, link: String, problem: String) {
        self.is_sound = false;
        self.observer.differs(Difference { model: Model::Table, link, problem });
    }
}

/// Compares every value of the current epoch with the log, and returns their number. A link need not have one.
pub async fn verify_redis(
    store: &EventStore,
    redis: &RedisModel,
    observer: &mut impl Observer,
) -> Result<u64> {
    let epoch = store.settings.epoch().await?;
    let (mut walk, mut compared) = (redis.keys(epoch).await?, 0);
    while let Some(mut keys) = walk.next().await? {
        keys.sort_unstable_by(|a, b| a.as_str().cmp(b.as_str()));
        keys.dedup();
        let entries = redis.get(epoch, &keys).await?;
        let mut histories = store.log.histories(&keys).await?;
        for (key, entry) in keys.iter().zip(entries) {
            let problem = match entry {
                RedisEntry::Absent => continue,
                RedisEntry::Damaged => Some("its value cannot be read".to_owned()),
                RedisEntry::Found { as_of, .. } if as_of > histories.as_of.position => {
                    Some(format!("its value claims position {as_of}, which the log has not reached"))
                }
                RedisEntry::Found { redirect, as_of } => match link_at(histories.take(key).await, as_of) {
                    Ok(Expected::Link(link)) => redirect_differences(&redirect, &link.redirect()),
                    Ok(Expected::Unknowable) => continue,
                    Ok(Expected::Nothing) => Some(format!("the log has no such link at position {as_of}")),
                    Err(error) => Some(error.to_string()),
                },
            };
            compared += 1;
            if let Some(problem) = problem {
                observer.differs(Difference { model: Model::Redis, link: key.to_string(), problem });
            }
        }
        observer.progress(compared, None);
    }
    Ok(compared)
}

/// Compares the hours since the horizon with the raw clicks, and lifetime totals with all hours and days. Returns the
/// number of raw clicks. The recount is kept in a temporary directory inside `parent`.
pub async fn verify_clicks(
    parent: &std::path::Path,
    analytics: &Analytics,
    log: &ClickLog,
    observer: &mut impl Observer,
) -> Result<u64> {
    let dir = tempfile::TempDir::with_prefix_in("verify-", parent).map_err(Error::Scratch)?;
    let scratch = Db::sqlite(&dir.path().join("recount.db"), Durability::Relaxed).await?;
    migrate(&scratch, Schema::Analytics).await?;
    let observer = std::cell::RefCell::new(observer);
    let differs = |link: Uuid, problem| {
        observer.borrow_mut().differs(Difference { model: Model::Clicks, link: link.to_string(), problem })
    };
    let found = |miscount| match miscount {
        Miscount::Facts { link, hours, first } => differs(
            link,
            format!("its reports differ from the raw clicks in {hours} of its hours, from {first} on"),
        ),
        Miscount::Hours { link, hours, first } => {
            differs(link, format!("differs from the raw clicks in {hours} of its hours, from {first} on"))
        }
        Miscount::Total { link, stored, sum } => {
            differs(link, format!("its total is {stored}, but its hours and days add up to {sum}"))
        }
    };
    let clicks =
        analytics.verify(log, &scratch, |it| observer.borrow_mut().progress(it.done, Some(it.total)), found);
    Ok(clicks.await?)
}

/// A link as it was at a position.
enum Expected {
    Nothing,
    Link(Box<Link>),
    /// It has been erased since, so the log no longer says what it was.
    Unknowable,
}

fn link_at(history: linkstone_event_store::Result<History>, position: Position) -> Result<Expected> {
    let history = history?;
    let changed_since = history.last_mark().position > position;
    Ok(match history.through(position).link()? {
        None => Expected::Nothing,
        Some(link) if link.is_erased() && changed_since => Expected::Unknowable,
        Some(link) => Expected::Link(link.into()),
    })
}

fn redirect_differences(found: &Redirect, expected: &Redirect) -> Option<String> {
    let different = found.differences(expected);
    (!different.is_empty()).then(|| format!("differs in {}", different.join(", ")))
}

fn seq(position: Position) -> i64 {
    position.try_into().unwrap_or(i64::MAX)
}
