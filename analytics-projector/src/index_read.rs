//! Adds up many links' clicks from the report index.
//!
//! It reads the pages in order, and jumps over those that hold none of the links. So the cost follows the links' own
//! clicks where they lie together, and is at worst a short read for each link and week where they lie among others.

use std::{cmp::Reverse, ops::RangeInclusive};

use foldhash::HashMap;
use linkstone_domain::click::Referrer;
use linkstone_sql::{Row, Tx, sql};
use uuid::Uuid;

use crate::{
    Result,
    index_page::{self, Entry, Fact, Key, SLOTS},
    index_write::DIRECT,
    sums::Sums,
};

/// Pages in one read. The number doubles while most of them are of use, and halves otherwise.
const PAGES_AT_ONCE: RangeInclusive<usize> = 2..=256;
/// The names of the most frequent hosts are looked up. A report shows far fewer, and the rest are `other` anyway.
const NAMED_HOSTS: usize = 1000;
/// Hosts with an id below this are counted in a list, and later ones in a map.
const LISTED_HOSTS: usize = 1 << 16;

struct Scan<'a> {
    sums: &'a mut Sums,
    links: &'a [Uuid],
    by_link: &'a mut [u64],
    weeks: RangeInclusive<u32>,
    /// The week that is being read, and the first of `links` that may still come in it.
    week: Option<u32>,
    next_link: usize,
    slot_is_in_range: [bool; SLOTS],
    by_slot: [u64; SLOTS],
    by_listed_host: Vec<u64>,
    by_later_host: HashMap<u32, u64>,
}

/// `links` are sorted, and `by_link` gains the clicks of each.
pub async fn add(tx: &mut Tx, links: &[Uuid], sums: &mut Sums, by_link: &mut [u64]) -> Result<()> {
    let Some(&first_link) = links.first() else { return Ok(()) };
    let reach_ms = sums.reach_ms();
    let weeks = index_page::week_of(reach_ms.start)..=index_page::week_of(reach_ms.end);
    let mut from = Some(Key { week: *weeks.start(), link: first_link, slot: 0 });
    let mut scan = Scan {
        sums,
        links,
        by_link,
        weeks,
        week: None,
        next_link: 0,
        slot_is_in_range: [false; SLOTS],
        by_slot: [0; SLOTS],
        by_listed_host: vec![0; LISTED_HOSTS],
        by_later_host: HashMap::default(),
    };
    let (mut pages, mut limit) = (Vec::new(), *PAGES_AT_ONCE.start());
    while from.is_some() || !pages.is_empty() {
        // The database reads the next pages while these are added up.
        let (next, useful) = tokio::join!(biased; fetch(tx, from, limit), async { scan.add_pages(&pages) });
        limit = if 2 * useful? >= pages.len() { limit * 2 } else { limit / 2 };
        limit = limit.clamp(*PAGES_AT_ONCE.start(), *PAGES_AT_ONCE.end());
        pages = next?;
        let last = pages.last().map(|page| Key::from_bytes(page.get("last_key")?)).transpose()?;
        from = last.and_then(|last| scan.first_wanted_after(last));
    }
    scan.end_week();
    scan.name_hosts(tx).await
}

async fn fetch(tx: &mut Tx, from: Option<Key>, limit: usize) -> Result<Vec<Row>> {
    let Some(from) = from else { return Ok(Vec::new()) };
    let select =
        sql("SELECT last_key, data FROM click_index_pages WHERE last_key >= $1 ORDER BY last_key LIMIT $2");
    Ok(tx.fetch(select.bind(from.to_bytes()).bind(limit)).await?)
}

impl Scan<'_> {
    fn first_wanted_after(&self, last: Key) -> Option<Key> {
        let next = match self.links.get(self.links.partition_point(|link| *link < last.link)) {
            Some(&link) if link == last.link => Key { slot: last.slot.checked_add(1)?, ..last },
            Some(&link) => Key { link, slot: 0, ..last },
            None => Key { week: last.week.checked_add(1)?, link: *self.links.first()?, slot: 0 },
        };
        self.weeks.contains(&next.week).then_some(next)
    }

    /// Returns how many of the pages held one of the links.
    fn add_pages(&mut self, pages: &[Row]) -> Result<usize> {
        let mut useful = 0;
        for page in pages {
            let entries = index_page::entries(page.get("data")?)?;
            useful += usize::from(entries.fold(false, |is_useful, entry| self.add_entry(entry) | is_useful));
        }
        Ok(useful)
    }

    fn add_entry(&mut self, Entry { week, link, mut facts }: Entry) -> bool {
        if !self.weeks.contains(&week) {
            return false;
        }
        if self.week != Some(week) {
            self.end_week();
            (self.week, self.next_link) = (Some(week), 0);
            self.slot_is_in_range =
                std::array::from_fn(|slot| self.sums.is_in_range(index_page::span_of(week, slot)));
        }
        self.next_link += self.links[self.next_link..].iter().take_while(|wanted| **wanted < link).count();
        if self.links.get(self.next_link) != Some(&link) {
            return false;
        }
        let mut in_range = 0;
        while let Some(Fact { slot, cell, host, clicks }) = Fact::decode(&mut facts) {
            let is_in_range = self.slot_is_in_range[usize::from(slot)];
            if cell == Fact::BOTS {
                self.sums.bots += if is_in_range { clicks } else { 0 };
                continue;
            }
            self.by_slot[usize::from(slot)] += clicks;
            if is_in_range {
                in_range += clicks;
                self.sums.by_cell[usize::from(cell)] += clicks;
                match self.by_listed_host.get_mut(host as usize) {
                    Some(count) => *count += clicks,
                    None => *self.by_later_host.entry(host).or_default() += clicks,
                }
            }
        }
        self.by_link[self.next_link] += in_range;
        true
    }

    fn end_week(&mut self) {
        let Some(week) = self.week else { return };
        for (slot, clicks) in self.by_slot.iter_mut().enumerate() {
            self.sums.add_to_bucket(index_page::span_of(week, slot), std::mem::take(clicks));
        }
    }

    async fn name_hosts(mut self, tx: &mut Tx) -> Result<()> {
        self.sums.add_referrer(
            Referrer::DIRECT.as_bytes(),
            std::mem::take(&mut self.by_listed_host[DIRECT as usize]),
        );
        let listed = (0..).zip(self.by_listed_host).filter(|(_, clicks)| *clicks > 0);
        let mut by_host: HashMap<u32, u64> = listed.chain(self.by_later_host).collect();
        let mut frequent = Vec::from_iter(by_host.iter().map(|(&host, &clicks)| (Reverse(clicks), host)));
        frequent.sort_unstable();
        let ids = frequent.into_iter().take(NAMED_HOSTS).map(|(_, host)| i64::from(host));
        for row in
            tx.fetch(sql("SELECT id, host FROM click_index_hosts WHERE id IN ($1)").bind_list(ids)).await?
        {
            let clicks = by_host.remove(&(row.count("id")? as u32)).unwrap_or(0);
            self.sums.add_referrer(row.get::<&str>("host")?.as_bytes(), clicks);
        }
        self.sums.add_referrer(Referrer::OTHER.as_bytes(), by_host.into_values().sum());
        Ok(())
    }
}
