//! The stored form of a run of items.
//!
//! A segment is a sequence of parts, with numbers in little-endian order. Another layout needs another first byte.
//!
//! ```text
//! event    1, link 16 bytes, event 16 bytes
//! clicks   2, length u32, some clicks of a batch as the click log stores them, then for each its index in that batch u16
//! ```

use linkstone_domain::click::{Click, Referrer};
use linkstone_event_store::click_log::ClickBatch;
use uuid::Uuid;

const EVENT: u8 = 1;
const CLICKS: u8 = 2;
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
    Click { id: Uuid, click: Click, referrer: Referrer },
}

impl Entry {
    pub fn link(&self) -> Uuid {
        match self {
            Self::Event { link, .. } => *link,
            Self::Click { click, .. } => click.link,
        }
    }
}

impl Segments {
    pub fn push_event(&mut self, link: Uuid, event: Uuid) {
        let bytes = self.room_for(1);
        bytes.push(EVENT);
        bytes.extend([link, event].iter().flat_map(Uuid::as_bytes));
    }

    /// Adds the clicks with these indexes, and only the referrers that they name.
    pub fn push_clicks(&mut self, batch: &ClickBatch, indexes: &[u16]) {
        let mut referrers = Vec::new();
        let mut renumbered = vec![None; batch.referrers.len()];
        let pick = |&index: &u16| {
            let click = batch.clicks[usize::from(index)];
            let referrer = *renumbered[usize::from(click.referrer)].get_or_insert_with(|| {
                referrers.push(batch.referrers[usize::from(click.referrer)].clone());
                referrers.len() as u16 - 1
            });
            Click { referrer, ..click }
        };
        let clicks = indexes.iter().map(pick).collect();
        let picked =
            ClickBatch { producer: batch.producer, first_sequence: batch.first_sequence, referrers, clicks }
                .encode();
        let bytes = self.room_for(picked.clicks);
        bytes.push(CLICKS);
        bytes.extend((picked.bytes.len() as u32).to_le_bytes());
        bytes.extend(picked.bytes);
        bytes.extend(indexes.iter().flat_map(|index| index.to_le_bytes()));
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
                    entries.push(Entry::Click {
                        id,
                        click,
                        referrer: batch.referrers[usize::from(click.referrer)].clone(),
                    });
                }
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
    use linkstone_domain::click::{Country, Visitor};

    use super::*;

    #[test]
    fn a_segment_reads_back_and_holds_no_referrer_of_a_click_that_it_lacks() {
        let [link, event, producer] = [1, 2, 0x100].map(Uuid::from_u128);
        let click =
            |referrer| Click { link, at_ms: 5, visitor: Visitor::Bot, country: Country::UNKNOWN, referrer };
        let referrers =
            ["other.example", "own.example"].map(|name| Referrer::from_name(name.as_bytes()).unwrap());
        let batch = ClickBatch {
            producer,
            first_sequence: 7,
            referrers: referrers.to_vec(),
            clicks: vec![click(0), click(1)],
        };
        let mut segments = Segments::default();
        segments.push_event(link, event);
        segments.push_clicks(&batch, &[1]);

        let [Segment { items: 2, bytes }] = &segments.0[..] else { panic!("one segment of two items") };
        let clicked =
            Entry::Click { id: Uuid::from_u128(0x108), click: click(0), referrer: referrers[1].clone() };
        assert_eq!(decode(bytes), Some(vec![Entry::Event { link, id: event }, clicked]));
        assert!(!String::from_utf8_lossy(bytes).contains("other"));
        assert_eq!((decode(&bytes[..bytes.len() - 1]), decode(&[9])), (None, None));
    }
}
