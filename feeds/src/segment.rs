//! The stored form of a run of items.
//!
//! A segment is a sequence of parts, with numbers in little-endian order. Another layout needs another first byte.
//!
//! ```text
//! event    1, link 16 bytes, event 16 bytes
//! clicks   2, length u32, some clicks of a batch as the click log stores them, then for each its index in that batch u16
//! broken   3, length u32, JSON
//! ```

use linkstone_domain::{
    Time,
    click::{ByDimension, Click},
};
use linkstone_event_store::click_log::ClickBatch;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const EVENT: u8 = 1;
const CLICKS: u8 = 2;
const BROKEN: u8 = 3;
/// A segment takes no further part once it has this many items. A reader of one item has to fetch them all.
const FULL_ITEMS: u64 = 2048;

#[derive(Default)]
pub struct Segments(pub Vec<Segment>);

#[derive(Default)]
pub struct Segment {
    pub items: u64,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Event { link: Uuid, id: Uuid },
    Click { id: Uuid, click: Click, texts: Box<ByDimension<String>> },
    Broken(Broken),
}

/// It is stored as JSON, so its fields' names are for good.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Broken {
    pub link: Uuid,
    pub at: Time,
    pub failing_since: Time,
    pub reason: String,
    pub rule: Option<u32>,
}

impl Entry {
    pub fn link(&self) -> Uuid {
        match self {
            Self::Event { link, .. } => *link,
            Self::Click { click, .. } => click.link,
            Self::Broken(broken) => broken.link,
        }
    }
}

impl Segments {
    pub fn push_event(&mut self, link: Uuid, event: Uuid) {
        let bytes = self.room_for(1);
        bytes.push(EVENT);
        bytes.extend([link, event].iter().flat_map(Uuid::as_bytes));
    }

    /// Adds the clicks with these indexes, and only the texts that they name. A feed outlives visitors' hashes, and has none.
    pub fn push_clicks(&mut self, batch: &ClickBatch, indexes: &[u16]) {
        let mut picked = batch.pick(indexes.iter().copied().map(usize::from));
        picked.clicks.iter_mut().for_each(|click| click.visitor = None);
        let picked = picked.encode();
        let bytes = self.room_for(picked.clicks);
        bytes.push(CLICKS);
        bytes.extend((picked.bytes.len() as u32).to_le_bytes());
        bytes.extend(picked.bytes);
        bytes.extend(indexes.iter().flat_map(|index| index.to_le_bytes()));
    }

    pub fn push_broken(&mut self, broken: &Broken) {
        let json = serde_json::json!(broken).to_string();
        let bytes = self.room_for(1);
        bytes.push(BROKEN);
        bytes.extend((json.len() as u32).to_le_bytes());
        bytes.extend(json.into_bytes());
    }

    fn room_for(&mut self, items: u64) -> &mut Vec<u8> {
        let open = self.0.pop_if(|last| last.items < FULL_ITEMS).unwrap_or_default();
        &mut self.0.push_mut(Segment { items: open.items + items, ..open }).bytes
    }
}

pub fn decode(mut bytes: &[u8]) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    while let Some([kind]) = take(&mut bytes) {
        match kind {
            EVENT => {
                let link = Uuid::from_bytes(take(&mut bytes)?);
                let id = Uuid::from_bytes(take(&mut bytes)?);
                entries.push(Entry::Event { link, id });
            }
            CLICKS => {
                let length = u32::from_le_bytes(take(&mut bytes)?) as usize;
                let batch = ClickBatch::decode(bytes.split_off(..length)?).ok()?;
                for click in batch.clicks {
                    let sequence = batch.first_sequence + u64::from(u16::from_le_bytes(take(&mut bytes)?));
                    // The low bits of a producer's id are random, so no two producers come to the same id.
                    let id = Uuid::from_u128(batch.producer.as_u128() ^ u128::from(sequence));
                    let texts = batch.texts.texts(&click.values);
                    let texts = Box::new(ByDimension::from_fn(|dimension| texts[dimension].to_owned()));
                    entries.push(Entry::Click { id, click, texts });
                }
            }
            BROKEN => {
                let length = u32::from_le_bytes(take(&mut bytes)?) as usize;
                entries.push(Entry::Broken(serde_json::from_slice(bytes.split_off(..length)?).ok()?));
            }
            _ => return None,
        }
    }
    Some(entries)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use linkstone_domain::click::VisitorHash;

    use super::*;

    #[test]
    fn a_segment_reads_back_and_holds_no_hash_and_no_text_of_a_click_that_it_lacks() {
        let [link, event, producer] = [1, 2, 0x100].map(Uuid::from_u128);
        let mut batch = ClickBatch { producer, first_sequence: 7, ..ClickBatch::default() };
        for text in ["other.example", "own.example"] {
            let click = Click { link, at_ms: 5, visitor: VisitorHash::new(9), ..Click::default() };
            batch.push(click, ByDimension::from_fn(|_| text));
        }
        let mut segments = Segments::default();
        segments.push_event(link, event);
        segments.push_clicks(&batch, &[1]);

        let [Segment { items: 2, bytes }] = &segments.0[..] else { panic!("one segment of two items") };
        let click = Click { visitor: None, ..batch.clicks[0] };
        let texts = Box::new(ByDimension::from_fn(|_| "own.example".to_owned()));
        let clicked = Entry::Click { id: Uuid::from_u128(0x108), click, texts };
        assert_eq!(decode(bytes), Some(vec![Entry::Event { link, id: event }, clicked]));
        assert!(!String::from_utf8_lossy(bytes).contains("other"));
        assert_eq!((decode(&bytes[..bytes.len() - 1]), decode(&[9])), (None, None));
    }
}
