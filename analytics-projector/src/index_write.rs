//! Keeps the report index equal to the rows, in the transactions that write those.

use std::{collections::BTreeMap, ops::Range};

use foldhash::HashMap;
use linkstone_domain::click::Referrer;
use linkstone_sql::{Rows, Tx, row, sql};
use uuid::Uuid;

use crate::{
    Result,
    index_page::{self, Fact, Key, Packed},
    span::Span,
    tally::{self, Tally},
};

/// Bounds the pages that are in memory at once, to about 4 MB.
const CHUNK_TALLIES: usize = 1024;
/// The id of direct visits. It is in no table, and bots have it too.
pub const DIRECT: u32 = 0;

/// Rows that have been written or deleted.
#[derive(Default)]
pub struct IndexChanges {
    /// No facts stand for a deletion.
    tallies: Vec<(Key, Range<usize>)>,
    /// Until they are written, their hosts are numbered by `hosts`, from 1.
    facts: Vec<Fact>,
    hosts: HashMap<Vec<u8>, u32>,
}

impl IndexChanges {
    /// `tally` is the whole row, and not what was added to it.
    pub fn put(&mut self, tally: &Tally, span: Span) {
        let (key, first) = (Key::new(tally.link, span), self.facts.len());
        let (mut cells, mut hosts) = (tally::cells(tally.cells), tally::entries(tally.referrers));
        let (mut cell, mut host, mut left) = (([0; 3], 0), (&b""[..], 0), tally.clicks);
        while left > 0 {
            // A split that falls short of the clicks has been damaged. The rest counts as unknown.
            if cell.1 == 0 {
                cell = cells.find(|cell| cell.1 > 0).unwrap_or((*b"ZZo", left));
            }
            if host.1 == 0 {
                host = hosts.find(|host| host.1 > 0).unwrap_or((Referrer::OTHER.as_bytes(), left));
            }
            let clicks = left.min(cell.1).min(host.1);
            let number = self.host_number(host.0);
            self.facts.push(Fact { slot: key.slot, cell: tally::cell_number(cell.0), host: number, clicks });
            (cell.1, host.1, left) = (cell.1 - clicks, host.1 - clicks, left - clicks);
        }
        if tally.bots > 0 {
            self.facts.push(Fact { slot: key.slot, cell: Fact::BOTS, host: DIRECT, clicks: tally.bots });
        }
        self.tallies.push((key, first..self.facts.len()));
    }

    pub fn remove(&mut self, link: Uuid, span: Span) {
        self.tallies.push((Key::new(link, span), 0..0));
    }

    /// The caller holds the checkpoint's lock.
    pub async fn write(mut self, tx: &mut Tx) -> Result<()> {
        let ids = host_ids(tx, self.hosts).await?;
        self.tallies.sort_unstable_by_key(|(key, _)| *key);
        for chunk in self.tallies.chunks(CHUNK_TALLIES) {
            let (mut bytes, mut ranges) = (Vec::new(), Vec::new());
            for (key, facts) in chunk {
                let start = bytes.len();
                for &fact in &self.facts[facts.clone()] {
                    Fact { host: ids[fact.host as usize], ..fact }.encode(&mut bytes);
                }
                ranges.push((*key, start..bytes.len()));
            }
            let changes: Vec<Packed> = ranges.into_iter().map(|(key, range)| (key, &bytes[range])).collect();
            rewrite_pages(tx, &changes).await?;
        }
        Ok(())
    }

    fn host_number(&mut self, host: &[u8]) -> u32 {
        if host == Referrer::DIRECT.as_bytes() {
            return DIRECT;
        }
        let next = self.hosts.len() as u32 + 1;
        self.hosts.get(host).copied().unwrap_or_else(|| *self.hosts.entry(host.to_vec()).or_insert(next))
    }
}

/// The id for each number. A host that is new gets the next id.
async fn host_ids(tx: &mut Tx, numbers: HashMap<Vec<u8>, u32>) -> Result<Vec<u32>> {
    let mut ids = vec![DIRECT; numbers.len() + 1];
    let wanted =
        numbers.iter().map(|(host, &number)| row![i64::from(number), &*String::from_utf8_lossy(host)]);
    let select = "SELECT column1 AS number, column2 AS host, (SELECT id FROM click_index_hosts WHERE host = column2) AS id,
        (SELECT max(id) FROM click_index_hosts) AS last_id FROM ({rows}) AS wanted";
    let mut added = Rows::default();
    for found in tx.with_rows(select, wanted.collect()).await? {
        let mut id = found.count("id")?;
        if id == 0 {
            id = found.count("last_id")? + added.len() as u64 + 1;
            added.push(row![id, found.get::<&str>("host")?]);
        }
        ids[found.count("number")? as usize] = id as u32;
    }
    tx.with_rows("INSERT INTO click_index_hosts (id, host) {rows}", added).await?;
    Ok(ids)
}

/// `changes` are sorted.
async fn rewrite_pages(tx: &mut Tx, changes: &[Packed<'_>]) -> Result<()> {
    let select = "SELECT found, (SELECT data FROM click_index_pages WHERE last_key = found) AS data FROM (
            SELECT DISTINCT (SELECT last_key FROM click_index_pages WHERE last_key >= column1 ORDER BY last_key LIMIT 1)
                AS found FROM ({rows}) AS wanted
        ) AS pages";
    let found = tx.with_rows(select, changes.iter().map(|(key, _)| row![key.to_bytes()]).collect()).await?;
    let mut pages = BTreeMap::new();
    for page in &found {
        // A key above all pages starts the last one.
        let last_key = page.get::<Option<&[u8]>>("found")?.map_or(Ok(Key::MAX), Key::from_bytes)?;
        pages.insert(last_key, page.get::<Option<&[u8]>>("data")?);
    }

    let (mut rest, mut written, mut emptied) = (changes, Rows::default(), Vec::new());
    for (last_key, page) in pages {
        let own;
        (own, rest) = rest.split_at(rest.partition_point(|(key, _)| *key <= last_key));
        let stored = page.map_or(Ok(Vec::new()), index_page::unpack)?;
        let tallies = merge(&stored, own);
        if tallies.is_empty() {
            emptied.push(last_key.to_bytes());
        }
        index_page::paginate(&tallies, last_key)
            .into_iter()
            .for_each(|(key, data)| written.push(row![key.to_bytes(), data]));
    }
    if !emptied.is_empty() {
        tx.execute(sql("DELETE FROM click_index_pages WHERE last_key IN ($1)").bind_list(emptied)).await?;
    }
    let upsert = "INSERT INTO click_index_pages (last_key, data) {rows}
        ON CONFLICT (last_key) DO UPDATE SET data = excluded.data";
    tx.with_rows(upsert, written).await?;
    Ok(())
}

/// Both are sorted. A change takes the place of the stored tally with its key.
fn merge<'a>(mut stored: &[Packed<'a>], changes: &[Packed<'a>]) -> Vec<Packed<'a>> {
    let mut merged = Vec::with_capacity(stored.len() + changes.len());
    for &(key, facts) in changes {
        merged.extend_from_slice(&stored[..stored.partition_point(|old| old.0 < key)]);
        stored = &stored[stored.partition_point(|old| old.0 <= key)..];
        merged.extend((!facts.is_empty()).then_some((key, facts)));
    }
    merged.extend_from_slice(stored);
    merged
}

pub async fn clear(tx: &mut Tx) -> Result<()> {
    Ok(tx.script("DELETE FROM click_index_pages; DELETE FROM click_index_hosts").await?)
}
