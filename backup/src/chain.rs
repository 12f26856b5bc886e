//! The names of a backup's objects, and reading its segments in order.
//!
//! ```text
//! log/N             segment N
//! packs/FIRST-LAST  older segments, one after the other
//! base/N-CHECKSUM   a whole archive that was begun after segment N
//! last              the header of a recent segment, by which a lost end of the chain shows
//! left/N            a store has gone on without the backup, which then ended at segment N
//! pause             a promotion asks the shipper to rest for a moment
//! ```

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use futures_util::future::join_all;
use linkstone_domain::Time;
use linkstone_event_store::backup::BackupState;
use linkstone_operations::ArchiveError;
use tokio::task::spawn_blocking;

use crate::{
    Bucket, Error, Result,
    bucket::Object,
    segment::{Base, Header, Segment, Tip},
};

pub(crate) const LAST: &str = "last";
pub(crate) const PAUSE: &str = "pause";
/// A reader fetches up to so many objects at once, and fewer if they are larger in all.
const OBJECTS_AT_ONCE: usize = 32;
const BYTES_AT_ONCE: u64 = 8 << 20;
/// How often a reader lists again because a segment was packed, or written, just as it looked.
const RELISTINGS: usize = 3;
/// Each segment of a pack follows a frame that Zstandard skips, with its length. So `zstdcat` prints a pack too.
const LENGTH_FRAME: &[u8; 8] = b"\x52\x2a\x4d\x18\x04\0\0\0";

/// An object with consecutive segments: one, or a pack of them.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub object: Object,
    pub first: u64,
    pub last: u64,
}

/// Gives each segment from some number on, and fails unless they form an unbroken chain.
pub(crate) struct Reader<'b> {
    bucket: &'b Bucket,
    next: u64,
    previous: Option<Tip>,
    /// The chain is known to reach this number.
    reaches: u64,
    unfetched: VecDeque<Piece>,
    /// With the name of the object that each came from.
    fetched: VecDeque<(String, Bytes)>,
}

pub(crate) fn segment_name(number: u64) -> String {
    format!("log/{number:016}")
}

pub(crate) fn pack_name(first: u64, last: u64) -> String {
    format!("packs/{first:016}-{last:016}")
}

pub(crate) fn base_name(base: &Base) -> String {
    format!("base/{:016}-{:.16}", base.after, base.checksum)
}

pub(crate) fn left_name(number: u64) -> String {
    format!("left/{number:016}")
}

/// The first number in an object's name.
pub(crate) fn number_in(name: &str) -> Option<u64> {
    name.split(['/', '-']).nth(1)?.parse().ok()
}

pub(crate) fn append_to_pack(pack: &mut Vec<u8>, segment: &[u8]) {
    pack.extend(LENGTH_FRAME);
    pack.extend((segment.len() as u32).to_le_bytes());
    pack.extend(segment);
}

fn split_pack(mut pack: Bytes) -> Option<Vec<Bytes>> {
    let mut segments = Vec::new();
    while pack.starts_with(LENGTH_FRAME) {
        pack.advance(LENGTH_FRAME.len());
        let length = pack.try_get_u32_le().ok()? as usize;
        segments.push(pack.split_to(Some(length).filter(|length| *length <= pack.len())?));
    }
    pack.is_empty().then_some(segments)
}

/// Every object with a segment from this number on, in order. A pack comes before the loose segments that it has.
pub(crate) async fn pieces(bucket: &Bucket, from: u64) -> Result<Vec<Piece>> {
    // A pack is written before its segments are deleted, so in this order each is seen at least once.
    let mut objects = bucket.list("log", Some(&segment_name(from.saturating_sub(1)))).await?;
    objects.extend(bucket.list("packs", None).await?);
    let mut pieces = Vec::new();
    for object in objects {
        let Some(first) = number_in(&object.name) else { continue };
        let last = object.name.split_once('-').and_then(|(_, last)| last.parse().ok()).unwrap_or(first);
        if last >= from.max(first) {
            pieces.push(Piece { object, first, last });
        }
    }
    pieces.sort_by_key(|piece| (piece.first, u64::MAX - piece.last));
    Ok(pieces)
}

/// The number of the last segment that is there, or 0.
pub(crate) async fn end(bucket: &Bucket) -> Result<u64> {
    Ok(pieces(bucket, 0).await?.iter().map(|piece| piece.last).max().unwrap_or(0))
}

/// The chain has reached this number, whatever has been deleted since.
pub(crate) async fn known_end(bucket: &Bucket) -> Result<u64> {
    let Some(plain) = bucket.get(LAST).await? else { return Ok(0) };
    Ok(Segment::decode(plain).map_err(|cause| Error::Object(LAST.into(), cause))?.header().number)
}

/// `None` for an empty place.
pub(crate) async fn newest(bucket: &Bucket) -> Result<Option<Tip>> {
    let end = end(bucket).await?;
    if end == 0 && bucket.list("base", None).await?.is_empty() {
        return Ok(None);
    }
    let mut reader = Reader::open(bucket, end.max(1)).await?;
    reader.expect_next().await.map(|segment| Some(segment.tip))
}

/// Whether a store has gone on without the backup since this segment.
pub(crate) async fn was_left_after(bucket: &Bucket, number: u64) -> Result<bool> {
    Ok(!bucket.list("left", Some(&left_name(number.saturating_sub(1)))).await?.is_empty())
}

/// What the chain says of a base copy. `None` if it was never finished, or not by `until`.
pub(crate) async fn finished_base(
    bucket: &Bucket,
    object: &Object,
    until: Option<Time>,
) -> Result<Option<Base>> {
    let Some(after) = number_in(&object.name) else { return Ok(None) };
    let mut reader = Reader::open(bucket, after).await?;
    let mut segment = Some(reader.expect_next().await?);
    while let Some(Header { at, base_begun, base, .. }) = segment.map(|segment| segment.tip.header) {
        if base_begun != after || until.is_some_and(|until| at > until) {
            break;
        }
        if let Some(base) = base.filter(|base| base.after == after) {
            return Ok(Some(base).filter(|base| base_name(base) == object.name));
        }
        segment = reader.next().await?;
    }
    Ok(None)
}

/// The newest base copy that was finished by `until`, and begun before the segment `below`.
pub(crate) async fn find_base(bucket: &Bucket, until: Option<Time>, below: u64) -> Result<(Object, Base)> {
    let mut objects = bucket.list("base", None).await?;
    objects.retain(|object| number_in(&object.name).is_some_and(|after| after < below));
    for object in objects.iter().rev() {
        match finished_base(bucket, object, until).await {
            Ok(Some(base)) => return Ok((object.clone(), base)),
            Ok(None) => {}
            // The damage may lie after that time.
            Err(error) if until.is_some() && error.is_damage() && object.name != objects[0].name => {}
            Err(error) => return Err(error),
        }
    }
    match until {
        _ if newest(bucket).await?.is_none() => Err(Error::NoBackup(bucket.url())),
        Some(until) if !objects.is_empty() => Err(Error::TooEarly(until)),
        _ => Err(Error::NotWhole),
    }
}

impl<'b> Reader<'b> {
    pub async fn open(bucket: &'b Bucket, from: u64) -> Result<Self> {
        let reaches = known_end(bucket).await?;
        let unfetched = pieces(bucket, from).await?.into();
        Ok(Self { bucket, next: from, previous: None, reaches, unfetched, fetched: VecDeque::new() })
    }

    /// Reads on after the segment that a store has recorded, and returns that one. It has none before the first.
    pub async fn after_recorded(bucket: &'b Bucket, state: &BackupState) -> Result<(Self, Option<Tip>)> {
        let mut reader = Self::open(bucket, state.number.max(1)).await?;
        if state.number == 0 {
            return Ok((reader, None));
        }
        let tip = reader.expect_next().await?.tip;
        if tip.header.backup != state.backup {
            return Err(Error::Foreign(bucket.url()));
        }
        if tip.checksum != state.checksum {
            return Err(Error::OutOfPlace(state.number));
        }
        Ok((reader, Some(tip)))
    }

    pub async fn expect_next(&mut self) -> Result<Segment> {
        self.next().await?.ok_or_else(|| self.missing())
    }

    /// `None` at the end of the chain, as it was when the reader was opened or later.
    pub async fn next(&mut self) -> Result<Option<Segment>> {
        for _ in 0..=RELISTINGS {
            if !self.fetched.is_empty() || self.fetch().await? {
                break;
            }
            if self.unfetched.is_empty() && self.next > self.reaches {
                return Ok(None);
            }
            self.reaches = self.reaches.max(self.next);
            self.unfetched = pieces(self.bucket, self.next).await?.into();
        }
        let (name, plain) = self.fetched.pop_front().ok_or_else(|| self.missing())?;
        let segment =
            spawn_blocking(|| Segment::decode(plain)).await?.map_err(|cause| Error::Object(name, cause))?;
        let header = segment.header();
        let follows = self.previous.as_ref().is_none_or(|previous| previous.checksum == header.previous);
        if header.number != self.next || !follows {
            return Err(Error::OutOfPlace(self.next));
        }
        self.next += 1;
        self.previous = Some(segment.tip.clone());
        Ok(Some(segment))
    }

    /// Says whether it has found the next segment.
    async fn fetch(&mut self) -> Result<bool> {
        let mut wanted = Vec::new();
        let mut next = self.next;
        let mut bytes = 0;
        self.unfetched.retain(|piece| piece.last >= next);
        for piece in &self.unfetched {
            if piece.first > next || wanted.len() == OBJECTS_AT_ONCE || bytes >= BYTES_AT_ONCE {
                break;
            }
            if piece.last >= next {
                wanted.push((piece.clone(), next - piece.first));
                bytes += piece.object.bytes;
                next = piece.last + 1;
            }
        }
        let bucket = self.bucket;
        let contents =
            join_all(Vec::from_iter(wanted.iter().map(|(piece, _)| bucket.get(&piece.object.name)))).await;
        for ((piece, known), content) in wanted.into_iter().zip(contents) {
            let name = piece.object.name;
            let segments = match content {
                Ok(Some(pack)) if name.starts_with("packs/") => split_pack(pack)
                    .filter(|segments| segments.len() as u64 == piece.last - piece.first + 1)
                    .ok_or_else(|| Error::Object(name.clone(), ArchiveError::Cut)),
                Ok(Some(segment)) => Ok(vec![segment]),
                Ok(None) => break,
                Err(error) => Err(error),
            };
            match segments {
                Ok(segments) => {
                    self.fetched
                        .extend(segments.into_iter().skip(known as usize).map(|plain| (name.clone(), plain)));
                }
                // The segments before it are good, and the error comes again when its turn does.
                Err(_) if !self.fetched.is_empty() => break,
                Err(error) => return Err(error),
            }
        }
        Ok(!self.fetched.is_empty())
    }

    fn missing(&self) -> Error {
        Error::Missing(format!("its segment {}", segment_name(self.next)))
    }
}

#[cfg(test)]
mod tests;
