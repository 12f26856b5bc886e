//! The stored form of a batch of clicks, in the click log and in a node's spool alike.
//!
//! Format 1, with numbers in little-endian order:
//!
//! ```text
//! header    format u8, producer 16 bytes, first sequence u64, earliest time i64, referrers u16, clicks u32
//! referrer  length u8, name
//! click     link 16 bytes, milliseconds after the earliest u32, visitor u8, country 2 bytes, referrer u16
//! trailer   CRC-32 of all the above
//! ```

use std::ops::Range;

use linkstone_domain::click::{Click, Country, Device, Referrer, Visitor};
use uuid::Uuid;

const FORMAT: u8 = 1;
const HEADER_BYTES: usize = 39;
const CLICK_BYTES: usize = 25;
/// The end of the year 9999.
const MAX_TIME_MS: i64 = 253_402_300_799_999;
const VISITORS: [Visitor; 5] = [
    Visitor::Bot,
    Visitor::Person(Device::Desktop),
    Visitor::Person(Device::Mobile),
    Visitor::Person(Device::Tablet),
    Visitor::Person(Device::Other),
];

/// Consecutive clicks of one producer. A click's id is the producer and its sequence number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClickBatch {
    pub producer: Uuid,
    pub first_sequence: u64,
    pub referrers: Vec<Referrer>,
    /// At most [`ClickBatch::MAX_CLICKS`]. A click more than 49 days after the earliest is moved back to that.
    pub clicks: Vec<Click>,
}

/// A batch as it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedBatch {
    pub clicks: u64,
    /// The time of its last click.
    pub latest_ms: i64,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnreadableBatch {
    #[error("the batch has format {0}, which this release does not know")]
    Format(u8),
    #[error("the batch is damaged: its checksum does not match")]
    Checksum,
    #[error("the batch has an invalid {0}")]
    Invalid(&'static str),
}

impl ClickBatch {
    pub const MAX_CLICKS: usize = 16_384;

    pub fn sequences(&self) -> Range<u64> {
        self.first_sequence..self.first_sequence + self.clicks.len() as u64
    }

    pub fn encode(&self) -> EncodedBatch {
        let times = || self.clicks.iter().map(|click| click.at_ms);
        let earliest_ms = times().min().unwrap_or(0);
        let names: usize = self.referrers.iter().map(|referrer| 1 + referrer.as_str().len()).sum();
        let mut bytes = Vec::with_capacity(HEADER_BYTES + names + self.clicks.len() * CLICK_BYTES + 4);
        bytes.push(FORMAT);
        bytes.extend(self.producer.as_bytes());
        bytes.extend(self.first_sequence.to_le_bytes());
        bytes.extend(earliest_ms.to_le_bytes());
        bytes.extend((self.referrers.len() as u16).to_le_bytes());
        bytes.extend((self.clicks.len() as u32).to_le_bytes());
        for referrer in &self.referrers {
            bytes.push(referrer.as_str().len() as u8);
            bytes.extend(referrer.as_str().as_bytes());
        }
        for click in &self.clicks {
            let offset_ms = u32::try_from(click.at_ms.abs_diff(earliest_ms)).unwrap_or(u32::MAX);
            let mut record = [0; CLICK_BYTES];
            record[..16].copy_from_slice(click.link.as_bytes());
            record[16..20].copy_from_slice(&offset_ms.to_le_bytes());
            record[20] = VISITORS.iter().position(|&visitor| visitor == click.visitor).unwrap_or(0) as u8;
            record[21..23].copy_from_slice(&click.country.code());
            record[23..].copy_from_slice(&click.referrer.to_le_bytes());
            bytes.extend_from_slice(&record);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        EncodedBatch { clicks: self.clicks.len() as u64, latest_ms: times().max().unwrap_or(0), bytes }
    }

    /// Every click of the result has a time between 1970 and 9999, and a referrer that the batch holds.
    pub fn decode(bytes: &[u8]) -> Result<Self, UnreadableBatch> {
        use UnreadableBatch::{Checksum, Format, Invalid};
        let (mut rest, checksum) = bytes.split_last_chunk().ok_or(Invalid("length"))?;
        if crc32fast::hash(rest) != u32::from_le_bytes(*checksum) {
            return Err(Checksum);
        }
        let [format] = take(&mut rest)?;
        if format != FORMAT {
            return Err(Format(format));
        }
        let producer = Uuid::from_bytes(take(&mut rest)?);
        let first_sequence = u64::from_le_bytes(take(&mut rest)?);
        let earliest_ms = i64::from_le_bytes(take(&mut rest)?);
        let referrer_count = u16::from_le_bytes(take(&mut rest)?);
        let click_count = u32::from_le_bytes(take(&mut rest)?) as usize;
        if first_sequence > i64::MAX as u64 / 2 {
            return Err(Invalid("sequence number"));
        }
        if !(0..MAX_TIME_MS - i64::from(u32::MAX)).contains(&earliest_ms) {
            return Err(Invalid("time"));
        }

        let mut referrers = Vec::new();
        for _ in 0..referrer_count {
            let [length] = take(&mut rest)?;
            let name = rest.split_off(..usize::from(length)).ok_or(Invalid("length"))?;
            referrers.push(Referrer::from_name(name).ok_or(Invalid("referrer"))?);
        }

        if click_count > Self::MAX_CLICKS || rest.len() != click_count * CLICK_BYTES {
            return Err(Invalid("length"));
        }
        let mut clicks = Vec::with_capacity(click_count);
        for &[link @ .., t0, t1, t2, t3, visitor, c0, c1, r0, r1] in rest.as_chunks::<CLICK_BYTES>().0 {
            let referrer = u16::from_le_bytes([r0, r1]);
            if referrer >= referrer_count {
                return Err(Invalid("referrer"));
            }
            clicks.push(Click {
                link: Uuid::from_bytes(link),
                at_ms: earliest_ms + i64::from(u32::from_le_bytes([t0, t1, t2, t3])),
                visitor: *VISITORS.get(usize::from(visitor)).ok_or(Invalid("device class"))?,
                country: Country::parse(&[c0, c1]),
                referrer,
            });
        }
        Ok(Self { producer, first_sequence, referrers, clicks })
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], UnreadableBatch> {
    let (taken, rest) = bytes.split_first_chunk().ok_or(UnreadableBatch::Invalid("length"))?;
    *bytes = rest;
    Ok(*taken)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index};

    use super::*;

    fn sample() -> ClickBatch {
        let click = |(visitor, n): (Visitor, u8)| Click {
            link: Uuid::from_bytes([0xa0 + n; 16]),
            at_ms: 1_800_000_000_300 - 75 * i64::from(n),
            visitor,
            country: Country::parse(if n == 0 { b"" } else { b"DE" }),
            referrer: u16::from(n % 2),
        };
        ClickBatch {
            producer: Uuid::from_bytes([0x11; 16]),
            first_sequence: 258,
            referrers: vec![Referrer::from_header(b""), Referrer::from_header(b"https://a.example/")],
            clicks: VISITORS.into_iter().zip(0..).map(click).collect(),
        }
    }

    /// Stored batches outlive releases. A change needs a new format number, and this test stays.
    #[test]
    fn format_1_is_pinned() {
        let golden = "01 11111111111111111111111111111111 0201000000000000 00505c18a3010000 0200 05000000
            06 646972656374  09 612e6578616d706c65
            a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0 2c010000 00 5a5a 0000
            a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1 e1000000 01 4445 0100
            a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2 96000000 02 4445 0000
            a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3 4b000000 03 4445 0100
            a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4 00000000 04 4445 0000
            42ccd575";
        let bytes = sample().encode().bytes;
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(hex, golden.split_whitespace().collect::<String>());
        assert_eq!(ClickBatch::decode(&bytes), Ok(sample()));
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_noticed() {
        let bytes = sample().encode().bytes;
        for at in 0..bytes.len() {
            assert!(ClickBatch::decode(&bytes[..at]).is_err());
            let mut changed = bytes.clone();
            changed[at] ^= 0x10;
            assert_eq!(ClickBatch::decode(&changed), Err(UnreadableBatch::Checksum));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn nonsense_under_a_right_checksum_is_refused_or_sound(
            changes in prop::collection::vec(any::<(Index, u8)>(), 1..4),
            cut in prop::option::weighted(0.2, any::<Index>()),
        ) {
            let mut bytes = sample().encode().bytes;
            bytes.truncate(bytes.len() - 4);
            changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            if let Ok(batch) = ClickBatch::decode(&bytes) {
                for click in &batch.clicks {
                    prop_assert!(usize::from(click.referrer) < batch.referrers.len());
                    prop_assert!((0..=MAX_TIME_MS).contains(&click.at_ms));
                }
                prop_assert_eq!(ClickBatch::decode(&batch.encode().bytes), Ok(batch));
            }
        }
    }
}
