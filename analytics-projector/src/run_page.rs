//! The stored form of a page of a run.
//!
//! Format 1, with numbers in little-endian order:
//!
//! ```text
//! tally     link 16 bytes, hour u32, clicks u32, bots u32, two lengths u16, cells, quarter, referrers
//! trailer   0xFF, format u8
//! ```
//!
//! The format comes last for the sake of the first release. That release writes no trailer, and it ignores a rest that
//! is too short to be a tally, so both can work on the same runs. Its pages end in UTF-8, which has no byte 0xFF.
//!
//! `quarter` is a digit from 0 to 3, and is absent for a whole hour. It counts to the length of the cells. The first
//! release stops reading those at their closing brace, and so adds the tally to its hour.

use uuid::Uuid;

use crate::{
    Error, HOUR_MS, Result,
    span::{QUARTER_MS, Span},
    tally::Tally,
};

const FORMAT: u8 = 1;
const TRAILER_MARK: u8 = 0xFF;
pub const TALLY_HEADER_BYTES: usize = 32;

/// The stored page for some encoded tallies.
pub fn seal(mut tallies: Vec<u8>) -> Vec<u8> {
    tallies.extend([TRAILER_MARK, FORMAT]);
    tallies
}

/// The encoded tallies of a stored page.
pub fn open(page: &[u8]) -> Result<&[u8]> {
    match page {
        [tallies @ .., TRAILER_MARK, FORMAT] => Ok(tallies),
        &[.., TRAILER_MARK, format] => Err(Error::RunPageFormat(format)),
        unversioned => Ok(unversioned),
    }
}

/// The tallies of a stored page.
pub fn tallies(page: &[u8]) -> Result<impl Iterator<Item = Tally<'_>>> {
    open(page).map(decode)
}

/// The counts fit because a fold is bounded. The lengths fit because there are 2,704 cells and few referrers.
pub fn encode(tally: &Tally, page: &mut Vec<u8>) {
    page.extend_from_slice(tally.link.as_bytes());
    for number in [(tally.starts_at_ms / HOUR_MS) as u32, tally.clicks as u32, tally.bots as u32] {
        page.extend_from_slice(&number.to_le_bytes());
    }
    let quarter = match Span::dated(tally.starts_at_ms) {
        Span::Quarter(start_ms) => Some(b'0' + (start_ms % HOUR_MS / QUARTER_MS) as u8),
        _ => None,
    };
    for length in [tally.cells.len() + quarter.as_slice().len(), tally.referrers.len()] {
        page.extend_from_slice(&(length as u16).to_le_bytes());
    }
    page.extend_from_slice(tally.cells);
    page.extend(quarter);
    page.extend_from_slice(tally.referrers);
}

pub fn decode(mut page: &[u8]) -> impl Iterator<Item = Tally<'_>> {
    std::iter::from_fn(move || {
        let tally;
        (tally, page) = decode_one(page)?;
        Some(tally)
    })
}

pub fn decode_one(page: &[u8]) -> Option<(Tally<'_>, &[u8])> {
    let (header, rest) = page.split_first_chunk::<TALLY_HEADER_BYTES>()?;
    let (&link, numbers) = header.split_first_chunk()?;
    let &[hour, clicks, bots, [c0, c1, r0, r1]] = numbers.as_chunks().0 else { return None };
    let (cells, rest) = rest.split_at_checked(u16::from_le_bytes([c0, c1]).into())?;
    let (referrers, rest) = rest.split_at_checked(u16::from_le_bytes([r0, r1]).into())?;
    let hour_ms = i64::from(u32::from_le_bytes(hour)) * HOUR_MS;
    let (cells, span) = match cells {
        [cells @ .., digit @ b'0'..=b'3'] => {
            (cells, Span::Quarter(hour_ms + i64::from(digit - b'0') * QUARTER_MS))
        }
        _ => (cells, Span::Hour(hour_ms)),
    };
    let tally = Tally {
        link: Uuid::from_bytes(link),
        starts_at_ms: span.date_ms(),
        clicks: u32::from_le_bytes(clicks).into(),
        bots: u32::from_le_bytes(bots).into(),
        cells,
        referrers,
    };
    Some((tally, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release wrote it. An upgrade or an archive may bring such a page at any time.
    const UNVERSIONED: &[u8] =
        b"0123456789abcdef\x02\x01\0\0\x03\0\0\0\x04\0\0\0\x09\0\x07\0{\"DEm\":3}{\"a\":3}";

    fn tally() -> Tally<'static> {
        Tally {
            link: Uuid::from_bytes(*b"0123456789abcdef"),
            starts_at_ms: 258 * HOUR_MS,
            clicks: 3,
            bots: 4,
            cells: br#"{"DEm":3}"#,
            referrers: br#"{"a":3}"#,
        }
    }

    #[test]
    fn format_1_is_pinned_and_reads_with_or_without_its_trailer() {
        let mut encoded = Vec::new();
        encode(&tally(), &mut encoded);
        let page = seal(encoded);
        assert_eq!(page, [UNVERSIONED, b"\xff\x01"].concat());
        for page in [&page, UNVERSIONED] {
            assert_eq!(Vec::from_iter(tallies(page).unwrap()), [tally()]);
        }
        assert!((0..UNVERSIONED.len()).all(|cut| decode_one(&UNVERSIONED[..cut]).is_none()));
    }

    /// The first release calls `decode` on the whole page.
    #[test]
    fn the_first_release_counts_a_versioned_page_rightly() {
        assert_eq!(Vec::from_iter(decode(&seal(UNVERSIONED.repeat(2)))), [tally(), tally()]);
    }

    #[test]
    fn a_quarter_reads_back_and_is_hidden_from_the_first_release() {
        let quarter =
            Tally { starts_at_ms: Span::Quarter(258 * HOUR_MS + 2 * QUARTER_MS).date_ms(), ..tally() };
        let mut page = Vec::new();
        encode(&quarter, &mut page);
        assert_eq!(Vec::from_iter(decode(&page)), [quarter]);
        assert!(page.ends_with(br#"{"DEm":3}2{"a":3}"#));
        assert_eq!(Vec::from_iter(crate::tally::cells(br#"{"DEm":3}2"#)), [(*b"DEm", 3)]);
    }

    #[test]
    fn a_later_format_is_refused() {
        assert!(matches!(open(&[UNVERSIONED, b"\xff\x02"].concat()), Err(Error::RunPageFormat(2))));
    }
}
