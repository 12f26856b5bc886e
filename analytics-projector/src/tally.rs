//! The counts of one link in one [span](crate::span) of time, and their sum.
//!
//! A split is stored as a flat JSON object, so that plain SQL can read it. Its keys never need escaping, which lets
//! this module read and write it without a general parser, several times faster.

use linkstone_domain::click::{Country, Device, Referrer};
use uuid::Uuid;

/// A tally or a report names this many referrers at most, beside `other`.
pub const MAX_REFERRERS: usize = 100;

/// A country and the initial of a device class, such as `DEm`.
pub type Cell = [u8; 3];
const DEVICE_INITIALS: [u8; 4] = *b"dmto";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally<'a> {
    pub link: Uuid,
    pub starts_at_ms: i64,
    /// Without bots. Each of the two splits adds up to this.
    pub clicks: u64,
    pub bots: u64,
    pub cells: &'a [u8],
    pub referrers: &'a [u8],
}

/// A sum under way. It is reused from one link to the next, and so stops allocating.
#[derive(Default)]
pub struct Sum<'a> {
    pub clicks: u64,
    pub bots: u64,
    pub cells: Split<Cell>,
    pub referrers: Split<&'a [u8]>,
    cells_text: Vec<u8>,
    referrers_text: Vec<u8>,
}

/// Counts by key, in which a key may repeat until it is written.
#[derive(Default)]
pub struct Split<K>(Vec<(K, u64)>);

pub fn cell(country: Country, device: Device) -> Cell {
    let [first, second] = country.code();
    let initial = match device {
        Device::Desktop => b'd',
        Device::Mobile => b'm',
        Device::Tablet => b't',
        Device::Other => b'o',
    };
    [first, second, initial]
}

/// A cell as a number below 2,704. What is no cell counts as an unknown country, or as another device.
pub fn cell_number([first, second, initial]: Cell) -> u16 {
    let letters = [first, second].map(|letter| if letter.is_ascii_uppercase() { letter } else { b'Z' });
    let device = DEVICE_INITIALS.iter().position(|known| *known == initial).unwrap_or(3);
    (u16::from(letters[0] - b'A') * 26 + u16::from(letters[1] - b'A')) * 4 + device as u16
}

pub fn cell_of_number(number: usize) -> Cell {
    [b'A' + (number / 4 / 26 % 26) as u8, b'A' + (number / 4 % 26) as u8, DEVICE_INITIALS[number % 4]]
}

pub fn device_name(initial: u8) -> &'static str {
    match initial {
        b'd' => "desktop",
        b'm' => "mobile",
        b't' => "tablet",
        _ => "other",
    }
}

impl Tally<'_> {
    pub fn key(&self) -> (u128, i64) {
        (self.link.as_u128(), self.starts_at_ms)
    }
}

impl<'a> Sum<'a> {
    pub fn add(&mut self, tally: &Tally<'a>) {
        self.clicks += tally.clicks;
        self.bots += tally.bots;
        cells(tally.cells).for_each(|(cell, clicks)| self.cells.add(cell, clicks));
        entries(tally.referrers).for_each(|(host, clicks)| self.referrers.add(host, clicks));
    }

    /// Gives the sum so far, and starts the next at zero.
    pub fn take(&mut self, link: Uuid, starts_at_ms: i64) -> Tally<'_> {
        self.cells.combine();
        self.cells.write(&mut self.cells_text);
        self.referrers.keep_largest();
        self.referrers.write(&mut self.referrers_text);
        let (clicks, bots) = (std::mem::take(&mut self.clicks), std::mem::take(&mut self.bots));
        Tally { link, starts_at_ms, clicks, bots, cells: &self.cells_text, referrers: &self.referrers_text }
    }
}

impl<K: Copy + Ord + AsRef<[u8]>> Split<K> {
    /// Searching a few keys costs less than sorting their repeats later.
    const SEARCHED_KEYS: usize = 16;

    pub fn add(&mut self, key: K, clicks: u64) {
        match self.0.iter_mut().rev().take(Self::SEARCHED_KEYS).find(|known| known.0 == key) {
            Some(known) => known.1 = known.1.saturating_add(clicks),
            None => self.0.push((key, clicks)),
        }
    }

    fn combine(&mut self) {
        self.0.sort_unstable_by_key(|entry| entry.0);
        self.0.dedup_by(|repeat, first| {
            let same = repeat.0 == first.0;
            if same {
                first.1 = first.1.saturating_add(repeat.1);
            }
            same
        });
    }

    fn write(&mut self, text: &mut Vec<u8>) {
        text.clear();
        text.push(b'{');
        for (key, clicks) in self.0.drain(..) {
            text.extend_from_slice(if text.len() == 1 { b"\"" } else { b",\"" });
            text.extend_from_slice(key.as_ref());
            text.extend_from_slice(b"\":");
            text.extend_from_slice(itoa::Buffer::new().format(clicks).as_bytes());
        }
        text.push(b'}');
    }
}

impl<'a> Split<&'a [u8]> {
    /// Moves all but the most frequent hosts to `other`. Direct visits keep their name.
    fn keep_largest(&mut self) {
        self.combine();
        if self.0.len() > MAX_REFERRERS {
            let (direct, other) = (Referrer::DIRECT.as_bytes(), Referrer::OTHER.as_bytes());
            self.0.sort_by_key(|&(host, clicks)| (host == other, host != direct, std::cmp::Reverse(clicks)));
            self.0[MAX_REFERRERS..].iter_mut().for_each(|entry| entry.0 = other);
            self.combine();
        }
    }

    pub fn largest(counts: impl IntoIterator<Item = (&'a [u8], u64)>) -> Vec<(&'a [u8], u64)> {
        let mut split = Self(counts.into_iter().collect());
        split.keep_largest();
        split.0
    }
}

/// The keys and counts of a stored split. It ends early at anything that [`Sum::take`] would not have written.
pub fn entries(mut text: &[u8]) -> impl Iterator<Item = (&[u8], u64)> {
    std::iter::from_fn(move || {
        let [b'{' | b',', b'"', rest @ ..] = text else { return None };
        let (key, rest) = rest.split_at(rest.iter().position(|&byte| byte == b'"')?);
        text = rest.strip_prefix(b"\":")?;
        let mut count = 0u64;
        while let [digit @ b'0'..=b'9', rest @ ..] = text {
            count = count.checked_mul(10)?.checked_add((digit - b'0').into())?;
            text = rest;
        }
        Some((key, count))
    })
}

pub fn cells(text: &[u8]) -> impl Iterator<Item = (Cell, u64)> {
    entries(text).filter_map(|(key, clicks)| Some((key.try_into().ok()?, clicks)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally<'a>(clicks: u64, cells: &'a str, referrers: &'a str) -> Tally<'a> {
        let (cells, referrers) = (cells.as_bytes(), referrers.as_bytes());
        Tally { link: Uuid::nil(), starts_at_ms: 0, clicks, bots: clicks / 3, cells, referrers }
    }

    #[test]
    fn tallies_add_up_key_by_key() {
        let mut sum = Sum::default();
        sum.add(&tally(12, r#"{"DEm":10,"ZZd":2}"#, r#"{"direct":12}"#));
        sum.add(&tally(0, "{}", "{}"));
        sum.add(&tally(3, r#"{"ATt":1,"DEm":2}"#, r#"{"a.example":2,"direct":1}"#));
        let expected = tally(15, r#"{"ATt":1,"DEm":12,"ZZd":2}"#, r#"{"a.example":2,"direct":13}"#);
        assert_eq!(sum.take(Uuid::nil(), 0), expected);
        assert_eq!(sum.take(Uuid::nil(), 0), tally(0, "{}", "{}"));
    }

    #[test]
    fn rare_referrers_become_other_and_no_click_is_lost() {
        let hosts: Vec<String> = (1..=500).map(|n| format!("h{n}.example")).collect();
        let counts = hosts.iter().map(|host| host.as_bytes()).zip(1..);
        let kept = Split::largest(counts.chain([(&b"direct"[..], 1), (b"other", 1000)]));
        assert_eq!(kept.len(), MAX_REFERRERS + 1);
        assert_eq!(kept.iter().map(|entry| entry.1).sum::<u64>(), 500 * 501 / 2 + 1001);
        assert!(kept.contains(&(b"direct", 1)) && kept.contains(&(b"h402.example", 402)));
    }
}
