//! The stored form of the report index: a compact copy of `click_hours` and `click_days`, for reports on many links.
//!
//! A row costs microseconds to read, and a month of a large owner's clicks has millions. Here a lone click takes five
//! bytes. The index is one sequence of tallies in the order of their [`Key`], cut into pages. A page is stored under
//! the highest key that it may hold.
//!
//! Format 1. Numbers are little-endian, except in keys:
//!
//! ```text
//! page    format u8, entries
//! entry   week u32, link 16 bytes, length u16, facts
//! fact    3 bytes: slot 10 bits, cell 12 bits, has a wide host, has a count
//!         host u16 or u32, and a count of 7 bits a byte unless it is 1
//! ```

use uuid::Uuid;

use crate::{
    DAY_MS, Error, HOUR_MS, Result,
    span::{QUARTER_MS, Span},
};

const FORMAT: u8 = 1;
/// A page about this size fills a page of SQLite's, and PostgreSQL keeps it in its row.
const PAGE_BYTES: usize = 3900;
const ENTRY_HEADER_BYTES: usize = 22;
const WEEK_MS: i64 = 7 * DAY_MS;
/// Each hour has a slot for the day that starts with it, one for itself, and one for each quarter.
const SLOTS_PER_HOUR: i64 = 6;
pub const SLOTS: usize = 1 << 10;
const CELL_MASK: u32 = (1 << 12) - 1;
const WIDE_HOST: u32 = 1 << 22;
const HAS_COUNT: u32 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// Since the epoch.
    pub week: u32,
    pub link: Uuid,
    pub slot: u16,
}

/// Some clicks of one tally. A tally's splits by cell and by host are independent, so its facts pair them in any way.
/// Only their sums mean something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub slot: u16,
    /// A [`crate::tally::cell_number`], or [`Fact::BOTS`].
    pub cell: u16,
    /// An id in `click_index_hosts`.
    pub host: u32,
    pub clicks: u64,
}

/// Facts of one link in one week. More may follow on the next page.
pub struct Entry<'a> {
    pub week: u32,
    pub link: Uuid,
    pub facts: &'a [u8],
}

/// The encoded facts of one tally.
pub type Packed<'a> = (Key, &'a [u8]);

impl Key {
    /// That of the last page.
    pub const MAX: Self = Self { week: u32::MAX, link: Uuid::max(), slot: u16::MAX };

    pub fn new(link: Uuid, span: Span) -> Self {
        let start_ms = span.range_ms().start.max(0);
        let within_hour = match span {
            Span::Day(_) => 0,
            Span::Hour(_) => 1,
            Span::Quarter(_) => 2 + start_ms % HOUR_MS / QUARTER_MS,
        };
        let slot = start_ms % WEEK_MS / HOUR_MS * SLOTS_PER_HOUR + within_hour;
        Self { week: week_of(start_ms), link, slot: slot as u16 }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        [&self.week.to_be_bytes()[..], self.link.as_bytes(), &self.slot.to_be_bytes()].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let read = || {
            let (week, rest) = bytes.split_first_chunk()?;
            let (link, slot) = rest.split_first_chunk()?;
            let (week, slot) = (u32::from_be_bytes(*week), u16::from_be_bytes(slot.try_into().ok()?));
            Some(Self { week, link: Uuid::from_bytes(*link), slot })
        };
        read().ok_or(Error::DamagedIndex)
    }
}

pub fn week_of(time_ms: i64) -> u32 {
    (time_ms / WEEK_MS).clamp(0, i64::from(u32::MAX - 1)) as u32
}

pub fn span_of(week: u32, slot: usize) -> Span {
    let hour_ms = i64::from(week) * WEEK_MS + slot as i64 / SLOTS_PER_HOUR * HOUR_MS;
    match slot as i64 % SLOTS_PER_HOUR {
        0 => Span::Day(hour_ms),
        1 => Span::Hour(hour_ms),
        quarter => Span::Quarter(hour_ms + (quarter - 2) * QUARTER_MS),
    }
}

impl Fact {
    pub const BOTS: u16 = CELL_MASK as u16;

    pub fn encode(mut self, out: &mut Vec<u8>) {
        let (is_wide, has_count) = (self.host > u16::MAX.into(), self.clicks != 1);
        let flags = (u32::from(is_wide) * WIDE_HOST) | (u32::from(has_count) * HAS_COUNT);
        out.extend_from_slice(
            &(u32::from(self.slot) | u32::from(self.cell) << 10 | flags).to_le_bytes()[..3],
        );
        out.extend_from_slice(&self.host.to_le_bytes()[..if is_wide { 4 } else { 2 }]);
        if has_count {
            while self.clicks >= 0x80 {
                out.push(self.clicks as u8 | 0x80);
                self.clicks >>= 7;
            }
            out.push(self.clicks as u8);
        }
    }

    /// Takes one off the front of `facts`.
    #[inline]
    pub fn decode(facts: &mut &[u8]) -> Option<Self> {
        let (&[a, b, c, low, high], mut rest) = facts.split_first_chunk()?;
        let (head, mut host, mut clicks) =
            (u32::from_le_bytes([a, b, c, 0]), u32::from_le_bytes([low, high, 0, 0]), 1);
        if head & WIDE_HOST != 0 {
            let upper;
            (upper, rest) = rest.split_first_chunk()?;
            host |= u32::from(u16::from_le_bytes(*upper)) << 16;
        }
        if head & HAS_COUNT != 0 {
            let count;
            (count, rest) = rest.split_at(rest.iter().position(|byte| *byte < 0x80)? + 1);
            clicks = count.iter().rfold(0, |high, byte| high << 7 | u64::from(byte & 0x7F));
        }
        *facts = rest;
        Some(Self { slot: (head % SLOTS as u32) as u16, cell: (head >> 10 & CELL_MASK) as u16, host, clicks })
    }
}

/// It ends early at anything that [`paginate`] would not have written.
pub fn entries(page: &[u8]) -> Result<impl Iterator<Item = Entry<'_>>> {
    let [FORMAT, rest @ ..] = page else { return Err(Error::DamagedIndex) };
    let mut rest = rest;
    Ok(std::iter::from_fn(move || {
        let (week, after) = rest.split_first_chunk()?;
        let (link, after) = after.split_first_chunk()?;
        let (length, after) = after.split_first_chunk()?;
        let facts;
        (facts, rest) = after.split_at_checked(u16::from_le_bytes(*length).into())?;
        Some(Entry { week: u32::from_le_bytes(*week), link: Uuid::from_bytes(*link), facts })
    }))
}

/// The tallies of a page, in order.
pub fn unpack(page: &[u8]) -> Result<Vec<Packed<'_>>> {
    let mut tallies = Vec::new();
    for Entry { week, link, mut facts } in entries(page)? {
        let mut rest = facts;
        while let Some(Fact { slot, .. }) = Fact::decode(&mut rest) {
            if Fact::decode(&mut { rest }).is_none_or(|next| next.slot != slot) {
                tallies.push((Key { week, link, slot }, &facts[..facts.len() - rest.len()]));
                facts = rest;
            }
        }
    }
    Ok(tallies)
}

/// Cuts sorted tallies into as few pages of even size as will hold them. The last page gets `last_key`.
pub fn paginate(tallies: &[Packed], last_key: Key) -> Vec<(Key, Vec<u8>)> {
    let is_same_entry = |a: &Packed, b: &Packed| (a.0.week, a.0.link) == (b.0.week, b.0.link);
    let headers = tallies.chunk_by(is_same_entry).count() * ENTRY_HEADER_BYTES;
    let total = headers + tallies.iter().map(|(_, facts)| facts.len()).sum::<usize>();
    // A page that goes on with the entry of the one before repeats its header.
    let full = total / total.div_ceil(PAGE_BYTES).max(1) + ENTRY_HEADER_BYTES + 1;

    let (mut pages, mut facts_start) = (Vec::<(Key, Vec<u8>)>::new(), 0);
    for &(key, facts) in tallies {
        let last =
            pages.last().filter(|(_, page)| page.len() <= full).map(|(last, _)| (last.week, last.link));
        if last.is_none() {
            pages.push((key, vec![FORMAT]));
        }
        let (highest, page) = pages.last_mut().expect("a page has been started");
        if last != Some((key.week, key.link)) {
            page.extend_from_slice(&key.week.to_le_bytes());
            page.extend_from_slice(key.link.as_bytes());
            page.extend_from_slice(&[0; 2]);
            facts_start = page.len();
        }
        page.extend_from_slice(facts);
        // It fits, because a tally has at most a fact for each of its 2,704 cells and its few hosts.
        let length = (page.len() - facts_start) as u16;
        page[facts_start - 2..facts_start].copy_from_slice(&length.to_le_bytes());
        *highest = key;
    }
    if let Some((highest, _)) = pages.last_mut() {
        *highest = last_key;
    }
    pages
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(facts: &[Fact]) -> Vec<u8> {
        let mut bytes = Vec::new();
        facts.iter().for_each(|fact| fact.encode(&mut bytes));
        bytes
    }

    #[test]
    fn format_1_is_pinned() {
        let key = Key::new(Uuid::from_bytes(*b"0123456789abcdef"), Span::Quarter(2 * WEEK_MS + HOUR_MS));
        let one = Fact { slot: key.slot, cell: 1, host: 3, clicks: 1 };
        let facts = encoded(&[one, Fact { host: 0x1_0002, clicks: 300, ..one }]);
        let page = b"\x01\x02\0\0\x000123456789abcdef\x0e\0\x08\x04\0\x03\0\x08\x04\xc0\x02\0\x01\0\xac\x02";
        assert_eq!(paginate(&[(key, &facts)], Key::MAX), [(Key::MAX, page.to_vec())]);
        assert!((1..page.len()).all(|cut| unpack(&page[..cut]).unwrap().is_empty()));
        assert!(matches!(unpack(b"\x02"), Err(Error::DamagedIndex)));
    }

    #[test]
    fn the_largest_fact_and_every_kind_of_span_read_back() {
        let fact = Fact { slot: 1007, cell: Fact::BOTS, host: u32::MAX, clicks: u64::MAX };
        assert_eq!(Fact::decode(&mut &*encoded(&[fact])), Some(fact));
        for span in [Span::Day(9 * DAY_MS), Span::Hour(9 * DAY_MS), Span::Quarter(3 * WEEK_MS - QUARTER_MS)] {
            let key = Key::from_bytes(&Key::new(Uuid::max(), span).to_bytes()).unwrap();
            assert_eq!(span_of(key.week, key.slot.into()), span);
        }
    }

    #[test]
    fn pages_are_even_and_hold_every_tally_under_a_key_that_is_no_lower() {
        let keys = (0..9)
            .flat_map(|link| (0..500).map(move |slot| Key { week: 1, link: Uuid::from_u128(link), slot }));
        let facts = |key: Key| encoded(&[Fact { slot: key.slot, cell: 0, host: 0, clicks: 1 }; 2]);
        let owned: Vec<_> = keys.map(|key| (key, facts(key))).collect();
        let tallies: Vec<Packed> = owned.iter().map(|(key, facts)| (*key, &facts[..])).collect();
        let pages = paginate(&tallies, Key::MAX);
        assert_eq!(Vec::from_iter(pages.iter().flat_map(|(_, page)| unpack(page).unwrap())), tallies);
        for (key, page) in &pages {
            assert!((PAGE_BYTES / 2..PAGE_BYTES + 100).contains(&page.len()));
            assert!(unpack(page).unwrap().iter().all(|tally| tally.0 <= *key));
        }
    }
}
