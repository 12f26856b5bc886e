//! One link of the chain: a header that says where the backup stands, and what has changed since the segment before.

use std::time::Duration;

use bytes::Bytes;
use linkstone_domain::Time;
use linkstone_event_store::Mark;
use linkstone_operations::{
    ArchiveError,
    archive::{ArchiveReader, ArchiveWriter, Checksum, RowPage},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Result, Store};

/// Several times what a shipper puts in one, so that a forged segment cannot fill the memory.
const MAX_PAGES: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    /// Names the chain.
    pub backup: Uuid,
    /// Changes at a promotion. A store of an earlier term never writes again.
    pub term: Uuid,
    /// Changes whenever the store has been checked against the backup.
    pub writer: Uuid,
    /// Counts from 1.
    pub number: u64,
    pub previous: Checksum,
    pub at: Time,
    /// How far the chain reaches in the writer's two logs.
    pub event_position: u64,
    pub event_id: Uuid,
    pub click_position: u64,
    /// Unless it is 0, the writer acknowledges nothing that the chain lacks.
    pub wait_ms: u64,
    /// Changes before this segment are missing from the chain, so only a base copy from here on makes it whole.
    pub whole_from: u64,
    /// The last segment after which a base copy was begun. Such a segment is empty.
    pub base_begun: u64,
    /// The last base copy that was finished.
    pub base: Option<Base>,
    /// The time of the first change since `base_begun`, and the size of the segments since.
    pub changed_at: Option<Time>,
    pub changed_bytes: u64,
}

/// A whole archive. Writes went on while it was made, so it is right only together with the segments from `after` to the
/// first one that names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Base {
    pub after: u64,
    pub checksum: Checksum,
    pub bytes: u64,
    /// The time of that first segment.
    pub at: Time,
}

/// A segment without its changes, which is all that the next one needs of it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tip {
    pub header: Header,
    pub checksum: Checksum,
    pub bytes: u64,
}

pub(crate) struct Segment {
    pub tip: Tip,
    pub pages: Vec<RowPage>,
    /// As it was read, without encryption.
    pub plain: Bytes,
}

impl Header {
    pub fn mark(&self) -> Mark {
        Mark { position: self.event_position, event_id: self.event_id }
    }

    pub fn set_mark(&mut self, mark: Mark) {
        self.event_position = mark.position;
        self.event_id = mark.event_id;
    }

    pub fn wait(&self) -> Duration {
        Duration::from_millis(self.wait_ms)
    }

    pub fn is_whole(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.after >= self.whole_from)
    }

    pub fn awaits_base(&self) -> bool {
        self.base.as_ref().is_none_or(|base| base.after < self.base_begun)
    }

    pub fn begin_base(&mut self) {
        self.base_begun = self.number;
        self.changed_at = None;
        self.changed_bytes = 0;
    }

    /// For a store with changes that no segment tells. The chain goes on from the ends of its logs, and is whole again
    /// with the next base copy.
    pub async fn start_over(&mut self, store: &Store) -> Result<()> {
        self.set_mark(store.events.log.head().await?);
        self.click_position = store.clicks.head().await?.position;
        self.whole_from = self.number;
        self.begin_base();
        Ok(())
    }
}

impl Tip {
    /// The header of a next segment that changes nothing.
    pub fn next(&self, at: Time) -> Header {
        Header {
            number: self.header.number + 1,
            previous: self.checksum.clone(),
            at,
            changed_bytes: self.header.changed_bytes + self.bytes,
            ..self.header.clone()
        }
    }
}

impl Segment {
    pub fn encode(header: Header, pages: &[RowPage]) -> Result<(Tip, Vec<u8>)> {
        let mut plain = Vec::new();
        let checksum = ArchiveWriter::segment(&mut plain, header.at, &header, pages)?;
        Ok((Tip { header, checksum, bytes: plain.len() as u64 }, plain))
    }

    pub fn decode(plain: Bytes) -> Result<Self, ArchiveError> {
        let damaged = |how: &str| ArchiveError::Damaged(how.to_owned());
        let mut reader = ArchiveReader::open(&plain[..])?;
        let header = reader.segment.clone().and_then(|header| serde_json::from_value(header).ok());
        let header = header.ok_or_else(|| damaged("it is no segment"))?;
        let mut pages = Vec::new();
        while let Some(page) = reader.page()? {
            pages.push(page);
            if pages.len() > MAX_PAGES {
                return Err(damaged("it is too large"));
            }
        }
        let checksum = reader.finish()?;
        Ok(Self { tip: Tip { header, checksum, bytes: plain.len() as u64 }, pages, plain })
    }

    pub fn header(&self) -> &Header {
        &self.tip.header
    }
}

/// Reads a segment, and writes what it has read.
#[cfg(feature = "fuzzing")]
pub fn rewrite_segment(plain: Vec<u8>) -> Option<Vec<u8>> {
    let segment = Segment::decode(plain.into()).ok()?;
    Some(Segment::encode(segment.tip.header, &segment.pages).ok()?.1)
}
