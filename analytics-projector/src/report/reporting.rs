//! Answers a question from the facts: as a report, or with the facts themselves.

use std::{collections::HashMap, sync::Arc};

use futures_util::{StreamExt, stream::FuturesUnordered};
use linkstone_domain::Time;
use linkstone_sql::{Db, sql};
use uuid::Uuid;

use super::{
    buckets::{self, Bucket, Range},
    filter::Filter,
    scan::Scan,
    sums::{Report, Sums},
    timeline::{Timeline, time},
    zone::Zone,
};
use crate::{
    Analytics, Result,
    checkpoint::SHARDS,
    facts::{
        fact::{Fact, Facts},
        segment::{SegmentFile, SegmentReader},
    },
    off_thread,
};

/// Each worker may hold a sketch of visitors for each bucket. So a report with more buckets than this has one worker, and
/// sketches of half the size. With the default retention that is 70 MB at most.
const FEW_BUCKETS: usize = 400;
const MAX_WORKERS: usize = 4;

#[derive(Clone, Debug)]
pub struct Question {
    pub range: Range,
    pub bucket: Bucket,
    pub zone: Zone,
    pub filter: Filter,
    /// Whether to count as many buckets before the range as it has.
    pub with_previous: bool,
}

/// A report under way. Links are added in any number of parts, so that none has to hold them all.
pub struct Reporting {
    db: Db,
    timeline: Arc<Timeline>,
    filter: Arc<Filter>,
    max_workers: usize,
    precision: u8,
    /// What each worker has added up so far.
    sums: Vec<Sums>,
    /// That of the first part, which is the oldest.
    fresh_as_of: Option<Option<Time>>,
    guessed_before_ms: i64,
}

impl Analytics {
    pub async fn start_report(&self, question: Question) -> Result<Reporting> {
        let Question { range, bucket, zone, filter, with_previous } = question;
        let now = self.clock.agreed().await?;
        let edges = buckets::edges(range, bucket, zone, now)?;
        let previous =
            buckets::starts_before(edges[0], if with_previous { edges.len() - 1 } else { 0 }, bucket, zone);
        let timeline = Timeline::new(&previous, &edges, zone, now);
        let cores = tokio::runtime::Handle::current().metrics().num_workers();
        let (max_workers, precision) =
            if timeline.bucket_count() <= FEW_BUCKETS { (cores.min(MAX_WORKERS), 16) } else { (1, 15) };
        Ok(Reporting {
            db: self.db.clone(),
            timeline: timeline.into(),
            filter: filter.into(),
            max_workers,
            precision,
            sums: Vec::new(),
            fresh_as_of: None,
            guessed_before_ms: 0,
        })
    }

    /// Lifetime clicks without bots. Under heavy load they trail reports by about a minute. A link that has had no visit
    /// may be absent.
    pub async fn totals(&self, links: &[Uuid]) -> Result<HashMap<Uuid, u64>> {
        let mut tx = self.db.brief_snapshot_of(SHARDS).await?;
        let select = sql("SELECT link_id, clicks FROM click_totals WHERE link_id IN ($1)");
        let mut totals = HashMap::new();
        for row in tx.fetch(select.bind_list(links.iter().copied())).await? {
            totals.insert(row.get("link_id")?, row.count("clicks")?);
        }
        tx.commit().await?;
        Ok(totals)
    }
}

impl Reporting {
    /// Returns the clicks that each has in the range. `links` are sorted and distinct, and none was added before.
    pub async fn add_links(&mut self, links: &[Uuid]) -> Result<Vec<u64>> {
        let mut scan = Scan::start(&self.db, links, self.timeline.reach_ms()).await?;
        self.fresh_as_of.get_or_insert(scan.fresh_as_of);
        let mut by_link = vec![0; links.len()];
        let mut take_back = |mut sums: Sums| {
            sums.by_link.drain(..).for_each(|(link, clicks)| by_link[link] += clicks);
            sums
        };
        // The next page is read while the workers add up those before it.
        let mut busy = FuturesUnordered::new();
        while let Some(files) = scan.next_page().await? {
            if busy.len() == self.max_workers
                && let Some(sums) = busy.next().await
            {
                self.sums.push(take_back(sums?));
            }
            let mut sums = self.sums.pop().unwrap_or_else(|| self.empty_sums());
            let filter = self.filter.clone();
            let links = scan.links.clone();
            busy.push(off_thread(move || add_files(&mut sums, files, &filter, &links).map(|()| sums)));
        }
        self.guessed_before_ms = self.guessed_before_ms.max(scan.unconverted.read.guessed_before_ms);
        scan.end().await?;
        while let Some(sums) = busy.next().await {
            self.sums.push(take_back(sums?));
        }
        Ok(by_link)
    }

    pub async fn finish(mut self) -> Result<Report> {
        let mut sums = self.sums.pop().unwrap_or_else(|| self.empty_sums());
        let others = std::mem::take(&mut self.sums);
        let mut report = off_thread(move || {
            others.into_iter().for_each(|other| sums.absorb(other));
            Ok(sums.finish())
        })
        .await?;
        report.fresh_as_of = self.fresh_as_of.flatten();
        let start_ms = self.timeline.edges_ms[self.timeline.previous];
        if self.filter.relies_on_pairing() && start_ms < self.guessed_before_ms {
            report.approximate_before = report.approximate_before.max(Some(time(self.guessed_before_ms)));
        }
        Ok(report)
    }

    /// The facts that [`Reporting::add_links`] would count in `total`. The reader holds a snapshot until it is dropped.
    pub async fn read_facts(&self, links: &[Uuid]) -> Result<FactReader> {
        let scan = Scan::start(&self.db, links, self.timeline.reach_ms()).await?;
        Ok(FactReader { scan, timeline: self.timeline.clone(), filter: self.filter.clone() })
    }

    fn empty_sums(&self) -> Sums {
        Sums::new(self.timeline.clone(), self.precision)
    }
}

fn add_files(sums: &mut Sums, files: Vec<SegmentFile>, filter: &Filter, links: &[Uuid]) -> Result<()> {
    for file in files {
        let segment = SegmentReader::open(file)?;
        if let Some(selection) = filter.select(&segment, links)? {
            sums.add(&segment, selection)?;
        }
    }
    Ok(())
}

pub struct FactReader {
    scan: Scan,
    timeline: Arc<Timeline>,
    filter: Arc<Filter>,
}

impl FactReader {
    /// Up to 20 MB of facts, in no order. They have no visitors' hashes, so nothing that leaves can follow a person.
    pub async fn next_page(&mut self) -> Result<Option<Facts>> {
        let Some(files) = self.scan.next_page().await? else { return Ok(None) };
        let timeline = self.timeline.clone();
        let filter = self.filter.clone();
        let links = self.scan.links.clone();
        off_thread(move || select_facts(files, &timeline, &filter, &links).map(Some)).await
    }
}

fn select_facts(
    files: Vec<SegmentFile>,
    timeline: &Timeline,
    filter: &Filter,
    links: &[Uuid],
) -> Result<Facts> {
    let mut facts = Facts::default();
    for file in files {
        let segment = SegmentReader::open(file)?;
        let Some(selection) = filter.select(&segment, links)? else { continue };
        let first = facts.list.len();
        segment.read_into(&mut facts)?;
        let read = facts.list.split_off(first);
        for (fact, clicks) in read[selection.rows].iter().zip(selection.clicks) {
            if clicks == 0 || fact.is_bot {
                continue;
            }
            if timeline.bucket_of(fact.quarter, fact.span).is_some_and(|bucket| bucket >= timeline.previous) {
                facts.list.push(Fact { visitor: None, first_visits: None, ..*fact });
            }
        }
    }
    facts.sort();
    facts.combine();
    Ok(facts)
}
