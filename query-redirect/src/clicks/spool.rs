//! Batches on disk, for as long as the click log is away.
//!
//! A run owns `PRODUCER.lock` and the files `PRODUCER.N.spool`. The system releases the lock when the process dies,
//! and any node that shares the directory may then adopt the files.

use std::{
    collections::VecDeque,
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use linkstone_event_store::click_log::{ClickBatch, EncodedBatch};
use tokio::{fs, io::AsyncWriteExt};
use uuid::Uuid;

/// About 33 million clicks.
const MAX_SPOOL_BYTES: u64 = 1 << 30;
/// A file is sent in one append, and is closed once it has this size.
const FILE_BYTES: u64 = 1 << 20;
/// No file grows this large, so the rest of one that did is not read.
const MAX_READ_BYTES: u64 = 16 << 20;
/// A frame is this mark, the batch's length and its clicks (u32 each), a CRC-32 of those 12 bytes, and the batch.
const MARK: [u8; 4] = *b"LSC1";
const FRAME_HEADER_BYTES: usize = 16;

pub(super) struct Spool {
    dir: PathBuf,
    producer: Uuid,
    _lock: File,
    /// The number and size of each file, oldest first.
    files: VecDeque<(u64, u64)>,
    /// The last of `files`, while it takes more.
    writing: Option<fs::File>,
    next_number: u64,
    max_bytes: u64,
}

/// What a file held.
#[derive(Debug, Default)]
pub(super) struct SpooledBatches {
    pub batches: Vec<EncodedBatch>,
    pub damaged_bytes: usize,
    /// The clicks in damaged frames whose headers can still be read.
    pub lost_clicks: u64,
}

impl Spool {
    pub fn create(dir: &Path, producer: Uuid) -> io::Result<Self> {
        std::fs::create_dir_all(dir)?;
        // Locked before it gets its name, or another node could take this run for a dead one.
        let unnamed = dir.join(format!("{producer}.new"));
        let lock = File::create(&unnamed)?;
        lock.try_lock()?;
        std::fs::rename(unnamed, lock_path(dir, producer))?;
        Ok(Self::new(dir, producer, lock, VecDeque::new()))
    }

    fn new(dir: &Path, producer: Uuid, lock: File, files: VecDeque<(u64, u64)>) -> Self {
        let (dir, max_bytes) = (dir.to_owned(), MAX_SPOOL_BYTES);
        Self { dir, producer, _lock: lock, files, writing: None, next_number: 0, max_bytes }
    }

    /// Takes over the spool of one dead run, if there is any.
    pub async fn adopt_another(&self) -> io::Result<Option<Self>> {
        let (dir, own) = (self.dir.clone(), self.producer);
        tokio::task::spawn_blocking(move || adopt(&dir, own)).await?
    }

    pub fn producer(&self) -> Uuid {
        self.producer
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, bytes)| bytes).sum()
    }

    /// Returns once the batch is synced, as it would have been in the click log.
    pub async fn push(&mut self, batch: &EncodedBatch) -> io::Result<()> {
        let frame = frame(batch);
        if self.bytes() + frame.len() as u64 > self.max_bytes {
            return Err(io::Error::other(format!("it has reached its limit of {} bytes", self.max_bytes)));
        }
        let mut file = match self.writing.take() {
            Some(file) => file,
            None => {
                let file = fs::File::create(self.path(self.next_number)).await?;
                self.files.push_back((self.next_number, 0));
                self.next_number += 1;
                file
            }
        };
        let written = async { file.write_all(&frame).await.and(file.flush().await) }.await;
        let Some((number, bytes)) = self.files.back_mut() else { return written };
        if written.is_err() {
            // The caller counts this batch as dropped. Half a frame must not be counted as damage too.
            let (number, bytes) = (*number, *bytes);
            if bytes > 0 {
                file.set_len(bytes).await?;
            } else {
                self.files.pop_back();
                fs::remove_file(self.path(number)).await?;
            }
            return written;
        }
        *bytes += frame.len() as u64;
        if let Err(error) = file.sync_data().await {
            tracing::warn!(%error, "cannot sync the click spool");
        }
        self.writing = (*bytes < FILE_BYTES).then_some(file);
        Ok(())
    }

    pub async fn oldest(&mut self) -> io::Result<Option<SpooledBatches>> {
        let Some(&(number, bytes)) = self.files.front() else { return Ok(None) };
        let path = self.path(number);
        let read = move || {
            let mut bytes = Vec::new();
            io::Read::read_to_end(&mut io::Read::take(File::open(path)?, MAX_READ_BYTES), &mut bytes)?;
            io::Result::Ok(parse(&bytes))
        };
        match tokio::task::spawn_blocking(read).await? {
            // Someone deleted it. Waiting for it would hold back the watermark for ever.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Ok(Some(SpooledBatches { damaged_bytes: bytes as usize, ..SpooledBatches::default() }))
            }
            contents => contents.map(Some),
        }
    }

    pub async fn remove_oldest(&mut self) -> io::Result<()> {
        let Some((number, _)) = self.files.pop_front() else { return Ok(()) };
        if self.files.is_empty() {
            self.writing = None;
        }
        fs::remove_file(self.path(number)).await
    }

    /// Removes the last trace of a run whose spool is empty.
    pub async fn remove(self) -> io::Result<()> {
        fs::remove_file(lock_path(&self.dir, self.producer)).await
    }

    fn path(&self, number: u64) -> PathBuf {
        self.dir.join(format!("{}.{number}.spool", self.producer))
    }
}

fn lock_path(dir: &Path, producer: Uuid) -> PathBuf {
    dir.join(format!("{producer}.lock"))
}

fn adopt(dir: &Path, own: Uuid) -> io::Result<Option<Spool>> {
    let mut producers: Vec<Uuid> = list(dir)?.into_iter().map(|(producer, _)| producer).collect();
    producers.dedup();
    for producer in producers.into_iter().filter(|&producer| producer != own) {
        // Made if missing, so that spool files copied here from another machine are sent too.
        let lock = File::options().create(true).append(true).open(lock_path(dir, producer))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => continue,
            locked => locked?,
        }
        // Listed again under the lock: the process may have written more before it died.
        let files = list(dir)?.into_iter().filter(|file| file.0 == producer).filter_map(|file| file.1);
        return Ok(Some(Spool::new(dir, producer, lock, files.collect())));
    }
    Ok(None)
}

/// A lock file's producer, or a spool file's with its number and size.
type Listed = (Uuid, Option<(u64, u64)>);

fn list(dir: &Path) -> io::Result<Vec<Listed>> {
    let identify = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let (producer, rest) = name.split_once('.')?;
        let file = match rest {
            "lock" => None,
            _ => Some((rest.strip_suffix(".spool")?.parse().ok()?, entry.metadata().ok()?.len())),
        };
        Some((producer.parse().ok()?, file))
    };
    let mut files: Vec<Listed> = std::fs::read_dir(dir)?.flatten().filter_map(identify).collect();
    files.sort_unstable();
    Ok(files)
}

fn frame(batch: &EncodedBatch) -> Vec<u8> {
    let mut frame =
        [MARK, (batch.bytes.len() as u32).to_le_bytes(), (batch.clicks as u32).to_le_bytes()].concat();
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    frame.extend(&batch.bytes);
    frame
}

/// Finds every whole frame, also behind damage.
pub(super) fn parse(mut bytes: &[u8]) -> SpooledBatches {
    let mut contents = SpooledBatches::default();
    while !bytes.is_empty() {
        if let Some((length, clicks)) = frame_header(bytes) {
            let body = bytes[FRAME_HEADER_BYTES..].get(..length);
            if let Some(batch) = body.and_then(|body| ClickBatch::decode(body).ok()) {
                contents.batches.push(batch.encode());
                bytes = &bytes[FRAME_HEADER_BYTES + length..];
                continue;
            }
            contents.lost_clicks += clicks;
        }
        contents.damaged_bytes += 1;
        bytes = &bytes[1..];
    }
    contents
}

fn frame_header(bytes: &[u8]) -> Option<(usize, u64)> {
    let header = bytes.get(..FRAME_HEADER_BYTES)?;
    let &[MARK, length, clicks, checksum] = header.as_chunks().0 else { return None };
    (crc32fast::hash(&header[..12]).to_le_bytes() == checksum)
        .then(|| (u32::from_le_bytes(length) as usize, u32::from_le_bytes(clicks).into()))
}

#[cfg(test)]
mod tests {
    use linkstone_domain::click::Click;
    use proptest::{collection::vec, prelude::*, sample::Index};

    use super::*;

    fn batch(first_sequence: u64, clicks: usize) -> EncodedBatch {
        let click = Click { link: Uuid::max(), at_ms: 1, ..Click::default() };
        ClickBatch { first_sequence, clicks: vec![click; clicks], ..ClickBatch::default() }.encode()
    }

    #[test]
    fn damage_anywhere_loses_only_its_own_frame() {
        let batches = [batch(0, 2), batch(2, 2), batch(4, 2)];
        let file: Vec<u8> = batches.iter().flat_map(frame).collect();
        let frame_bytes = file.len() / 3;
        for at in 0..file.len() {
            let (hit, lost_clicks) =
                (at / frame_bytes, if at % frame_bytes < FRAME_HEADER_BYTES { 0 } else { 2 });
            let cut = parse(&file[..at]);
            assert_eq!((&cut.batches[..], cut.lost_clicks), (&batches[..hit], lost_clicks));

            let mut changed = file.clone();
            changed[at] ^= 0x40;
            let changed = parse(&changed);
            assert_eq!(changed.batches, [&batches[..hit], &batches[hit + 1..]].concat());
            assert_eq!((changed.damaged_bytes, changed.lost_clicks), (frame_bytes, lost_clicks));
        }
    }

    proptest! {
        #[test]
        fn whatever_replaces_a_stretch_no_batch_is_made_up_and_none_beside_it_is_lost(
            at: Index,
            removed in 0..200_usize,
            added in vec(prop_oneof![any::<u8>().prop_map(|byte| vec![byte]), Just(MARK.to_vec())], 0..20),
        ) {
            let batches = [batch(0, 2), batch(2, 2), batch(4, 2), batch(6, 2)];
            let mut file: Vec<u8> = batches.iter().flat_map(frame).collect();
            let (frame_bytes, start) = (file.len() / batches.len(), at.index(file.len()));
            let end = file.len().min(start + removed);
            file.splice(start..end, added.concat());

            let read = parse(&file).batches;
            prop_assert!(read.iter().all(|batch| batches.contains(batch)));
            for (n, batch) in batches.iter().enumerate() {
                let is_untouched = (n + 1) * frame_bytes <= start || end <= n * frame_bytes;
                prop_assert!(!is_untouched || read.contains(batch));
            }
        }
    }

    #[tokio::test]
    async fn only_a_dead_run_is_adopted_and_only_by_one() {
        let dir = tempfile::tempdir().unwrap();
        let [mut first, second, third] =
            [1, 2, 3].map(|n| Spool::create(dir.path(), Uuid::from_u128(n)).unwrap());
        let written: Vec<_> = (0..7).map(|n| batch(n * 16_000, 16_000)).collect();
        for batch in &written {
            first.push(batch).await.unwrap();
        }
        assert!(second.adopt_another().await.unwrap().is_none());

        drop(first);
        let mut adopted = second.adopt_another().await.unwrap().unwrap();
        assert!(third.adopt_another().await.unwrap().is_none());
        let mut read = Vec::new();
        while let Some(file) = adopted.oldest().await.unwrap() {
            read.extend(file.batches);
            adopted.remove_oldest().await.unwrap();
        }
        assert!(read == written);
        adopted.remove().await.unwrap();
        assert_eq!(list(dir.path()).unwrap().len(), 2);
    }

    #[tokio::test]
    async fn a_full_spool_refuses_until_it_has_room() {
        let dir = tempfile::tempdir().unwrap();
        let mut spool = Spool { max_bytes: 1000, ..Spool::create(dir.path(), Uuid::nil()).unwrap() };
        spool.push(&batch(0, 30)).await.unwrap();
        assert!(spool.push(&batch(30, 30)).await.unwrap_err().to_string().contains("limit of 1000 bytes"));
        spool.remove_oldest().await.unwrap();
        spool.push(&batch(60, 30)).await.unwrap();
        assert_eq!(spool.oldest().await.unwrap().unwrap().batches, [batch(60, 30)]);
    }
}
