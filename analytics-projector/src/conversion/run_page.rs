//! Reads the pages in which formats 1 and 2 kept counts that were waiting to join the hours.
//!
//! ```text
//! tally     link 16 bytes, hour u32, clicks u32, bots u32, two lengths u16, cells, quarter, referrers
//! trailer   two bytes, in format 2 alone
//! ```
//!
//! Numbers are in little-endian order. `quarter` is a digit from 0 to 3 that counts to the length of the cells, and is
//! absent for a whole hour.

use uuid::Uuid;

use crate::{
    HOUR_MS,
    counts::{Tally, parse_split},
    facts::fact::QUARTER_MS,
};

pub fn tallies(mut page: &[u8]) -> impl Iterator<Item = Tally> {
    std::iter::from_fn(move || take_tally(&mut page))
}

fn take_tally(page: &mut &[u8]) -> Option<Tally> {
    let link = Uuid::from_slice(page.split_off(..16)?).ok()?;
    let &[hour, clicks, bots, [c0, c1, r0, r1]] = page.split_off(..16)?.as_chunks().0 else { return None };
    let mut cells = page.split_off(..usize::from(u16::from_le_bytes([c0, c1])))?;
    let referrers = page.split_off(..usize::from(u16::from_le_bytes([r0, r1])))?;
    let mut starts_at_ms = i64::from(u32::from_le_bytes(hour)) * HOUR_MS;
    if let [before @ .., digit @ b'0'..=b'3'] = cells {
        starts_at_ms += i64::from(digit - b'0') * QUARTER_MS + QUARTER_MS / 2;
        cells = before;
    }
    Some(Tally {
        link,
        starts_at_ms,
        clicks: u32::from_le_bytes(clicks).into(),
        bots: u32::from_le_bytes(bots).into(),
        cells: parse_split(cells),
        referrers: parse_split(referrers),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_of_both_formats_are_read() {
        let hour = b"0123456789abcdef\x02\x01\0\0\x03\0\0\0\x04\0\0\0\x09\0\x07\0{\"DEm\":3}{\"a\":3}";
        let quarter =
            b"0123456789abcdef\x02\x01\0\0\x03\0\0\0\x04\0\0\0\x0a\0\x07\0{\"DEm\":3}2{\"a\":3}\xff\x01";
        let expected = |starts_at_ms| Tally {
            link: Uuid::from_bytes(*b"0123456789abcdef"),
            starts_at_ms,
            clicks: 3,
            bots: 4,
            cells: [("DEm".into(), 3)].into(),
            referrers: [("a".into(), 3)].into(),
        };
        let read = Vec::from_iter(tallies(&[&hour[..], quarter].concat()));
        assert_eq!(read, [expected(258 * HOUR_MS), expected(258 * HOUR_MS + 2_250_000)]);
        assert!((0..hour.len()).all(|cut| tallies(&hour[..cut]).next().is_none()));
    }
}
