//! The stored form of a batch of clicks, in the click log and in a node's spool alike.
//!
//! Numbers are in little-endian order, and a text is its length as a u8 and then its bytes.
//!
//! ```text
//! header     format u8, producer 16 bytes, first sequence u64, earliest time i64, lists u16, clicks u32
//! body
//! trailer    CRC-32 of all the above
//! ```
//!
//! Format 2 has a list for each dimension. It names them, so a new dimension needs no new format.
//!
//! ```text
//! click      link 16 bytes, milliseconds after the earliest u32, is bot u8, visitor's hash u32 or 0
//! dimension  name, texts u16, each text, and each click's number in as many bytes as the highest needs
//! ```
//!
//! Format 1 is still read. Its header counts referrers where format 2 counts dimensions.
//!
//! ```text
//! referrer   text
//! click      link 16 bytes, milliseconds after the earliest u32, kind of visitor u8, country 2 bytes, referrer u16
//! ```

use std::ops::Range;

use linkstone_domain::click::{
    ByDimension, Click, Country, Device, Dictionaries, Dictionary, Dimension, Renumbering, VisitorHash,
};
use uuid::Uuid;

use self::UnreadableBatch::{Checksum, Format, Invalid};

const FORMAT: u8 = 2;
/// In both formats.
const CLICK_BYTES: usize = 25;
/// The end of the year 9999.
const MAX_TIME_MS: i64 = 253_402_300_799_999;

/// Consecutive clicks of one producer. A click's id is the producer and its sequence number.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClickBatch {
    pub producer: Uuid,
    pub first_sequence: u64,
    /// Each has at most [`ClickBatch::MAX_TEXTS`].
    pub texts: Dictionaries,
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
    #[error("the batch has a dimension that this release does not know")]
    UnknownDimension,
}

type Result<T> = std::result::Result<T, UnreadableBatch>;

impl ClickBatch {
    pub const MAX_CLICKS: usize = 16_384;
    pub const MAX_TEXTS: usize = u16::MAX as usize;

    pub fn sequences(&self) -> Range<u64> {
        self.first_sequence..self.first_sequence + self.clicks.len() as u64
    }

    /// Adds a click whose values are given as texts.
    pub fn push(&mut self, click: Click, texts: ByDimension<&str>) {
        self.clicks.push(Click { values: self.texts.number(texts), ..click });
    }

    /// The clicks at these indexes, with no text that only others have.
    pub fn pick(&self, indexes: impl IntoIterator<Item = usize>) -> Self {
        let mut texts = Dictionaries::default();
        let mut renumbering = Renumbering::new(&self.texts, &mut texts);
        let mut clicks = Vec::new();
        for index in indexes {
            let click = self.clicks[index];
            clicks.push(Click { values: renumbering.values(&click.values), ..click });
        }
        Self { producer: self.producer, first_sequence: self.first_sequence, texts, clicks }
    }

    pub fn encode(&self) -> EncodedBatch {
        let times = || self.clicks.iter().map(|click| click.at_ms);
        let earliest_ms = times().min().unwrap_or(0);
        let mut bytes = Vec::with_capacity(256 + self.clicks.len() * (CLICK_BYTES + Dimension::COUNT));
        bytes.push(FORMAT);
        bytes.extend(self.producer.as_bytes());
        bytes.extend(self.first_sequence.to_le_bytes());
        bytes.extend(earliest_ms.to_le_bytes());
        bytes.extend((Dimension::COUNT as u16).to_le_bytes());
        bytes.extend((self.clicks.len() as u32).to_le_bytes());
        for click in &self.clicks {
            let offset_ms = u32::try_from(click.at_ms.abs_diff(earliest_ms)).unwrap_or(u32::MAX);
            let mut record = [0; CLICK_BYTES];
            record[..16].copy_from_slice(click.link.as_bytes());
            record[16..20].copy_from_slice(&offset_ms.to_le_bytes());
            record[20] = click.is_bot.into();
            record[21..].copy_from_slice(&click.visitor.map_or(0, VisitorHash::get).to_le_bytes());
            bytes.extend_from_slice(&record);
        }
        for (dimension, dictionary) in self.texts.iter() {
            let texts = dictionary.known_texts();
            let count = texts.len() as u16;
            put_text(&mut bytes, dimension.name());
            bytes.extend(count.to_le_bytes());
            texts.for_each(|text| put_text(&mut bytes, text));
            let numbers = self.clicks.iter().map(|click| click.values[dimension]);
            match number_bytes(count) {
                0 => {}
                1 => bytes.extend(numbers.map(|number| number as u8)),
                _ => bytes.extend(numbers.flat_map(|number| (number as u16).to_le_bytes())),
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        EncodedBatch { clicks: self.clicks.len() as u64, latest_ms: times().max().unwrap_or(0), bytes }
    }

    /// Every click of the result has a time between 1970 and 9999, and values that the batch has texts for.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (mut rest, checksum) = bytes.split_last_chunk().ok_or(Invalid("length"))?;
        if crc32fast::hash(rest) != u32::from_le_bytes(*checksum) {
            return Err(Checksum);
        }
        let [format] = take(&mut rest)?;
        if !(1..=FORMAT).contains(&format) {
            return Err(Format(format));
        }
        let producer = Uuid::from_bytes(take(&mut rest)?);
        let first_sequence = u64::from_le_bytes(take(&mut rest)?);
        let earliest_ms = i64::from_le_bytes(take(&mut rest)?);
        let list_count = u16::from_le_bytes(take(&mut rest)?);
        let click_count = u32::from_le_bytes(take(&mut rest)?) as usize;
        if first_sequence > i64::MAX as u64 / 2 {
            return Err(Invalid("sequence number"));
        }
        if !(0..MAX_TIME_MS - i64::from(u32::MAX)).contains(&earliest_ms) {
            return Err(Invalid("time"));
        }
        if click_count > Self::MAX_CLICKS {
            return Err(Invalid("length"));
        }
        let mut batch = Self { producer, first_sequence, ..Self::default() };
        if format == 1 {
            batch.read_format_1(&mut rest, list_count, click_count)?;
        } else {
            batch.read_format_2(&mut rest, list_count, click_count)?;
        }
        if !rest.is_empty() {
            return Err(Invalid("length"));
        }
        batch.clicks.iter_mut().for_each(|click| click.at_ms += earliest_ms);
        Ok(batch)
    }

    fn read_format_2(&mut self, rest: &mut &[u8], dimensions: u16, clicks: usize) -> Result<()> {
        self.clicks.reserve(clicks);
        for record in take_records(rest, clicks)? {
            let [.., is_bot, v0, v1, v2, v3] = *record;
            let visitor = VisitorHash::new(u32::from_le_bytes([v0, v1, v2, v3]));
            self.clicks.push(Click { is_bot: is_bot != 0, visitor, ..link_and_offset(record) });
        }
        for _ in 0..dimensions {
            let dimension = Dimension::named(take_text(rest)?).ok_or(UnreadableBatch::UnknownDimension)?;
            let count = u16::from_le_bytes(take(rest)?);
            for number in 1..=count {
                if self.texts[dimension].number(take_text(rest)?) != u32::from(number) {
                    return Err(Invalid("text"));
                }
            }
            let width = number_bytes(count);
            if width == 0 {
                continue;
            }
            let numbers = rest.split_off(..clicks * width).ok_or(Invalid("length"))?;
            for (click, bytes) in self.clicks.iter_mut().zip(numbers.chunks_exact(width)) {
                let number = u16::from_le_bytes([bytes[0], if width == 2 { bytes[1] } else { 0 }]);
                if number > count {
                    return Err(Invalid("value"));
                }
                click.values[dimension] = number.into();
            }
        }
        Ok(())
    }

    fn read_format_1(&mut self, rest: &mut &[u8], referrer_count: u16, clicks: usize) -> Result<()> {
        let mut referrers = Vec::new();
        for _ in 0..referrer_count {
            referrers.push(self.texts[Dimension::Referrer].number(take_text(rest)?));
        }
        for record in take_records(rest, clicks)? {
            let [.., kind, c0, c1, r0, r1] = *record;
            let device = match kind {
                0 | 4 => Device::Other,
                1 => Device::Desktop,
                2 => Device::Mobile,
                3 => Device::Tablet,
                _ => return Err(Invalid("device class")),
            };
            let referrer = referrers.get(usize::from(u16::from_le_bytes([r0, r1])));
            let mut click = Click { is_bot: kind == 0, ..link_and_offset(record) };
            click.values[Dimension::Referrer] = *referrer.ok_or(Invalid("referrer"))?;
            click.values[Dimension::Device] = self.texts[Dimension::Device].number(device.as_str());
            click.values[Dimension::Country] =
                self.texts[Dimension::Country].number(Country::parse(&[c0, c1]).as_str());
            self.clicks.push(click);
        }
        Ok(())
    }
}

/// A click whose time is still relative to the batch's earliest.
fn link_and_offset(record: &[u8; CLICK_BYTES]) -> Click {
    let [link @ .., t0, t1, t2, t3, _, _, _, _, _] = *record;
    Click {
        link: Uuid::from_bytes(link),
        at_ms: u32::from_le_bytes([t0, t1, t2, t3]).into(),
        ..Click::default()
    }
}

fn number_bytes(highest: u16) -> usize {
    match highest {
        0 => 0,
        1..=255 => 1,
        _ => 2,
    }
}

fn put_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.push(text.len() as u8);
    bytes.extend(text.as_bytes());
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Result<&'a str> {
    let [length] = take(bytes)?;
    let text = bytes.split_off(..usize::from(length)).ok_or(Invalid("length"))?;
    str::from_utf8(text).ok().filter(|text| Dictionary::is_storable(text)).ok_or(Invalid("text"))
}

fn take_records<'a>(bytes: &mut &'a [u8], clicks: usize) -> Result<&'a [[u8; CLICK_BYTES]]> {
    Ok(bytes.split_off(..clicks * CLICK_BYTES).ok_or(Invalid("length"))?.as_chunks().0)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk().ok_or(Invalid("length"))?;
    *bytes = rest;
    Ok(*taken)
}

#[cfg(test)]
mod tests;
