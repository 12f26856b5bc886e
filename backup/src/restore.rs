//! From a backup into an empty store, which is then in recovery.
//!
//! All of a continuous backup that is needed is fetched and checked first, so that damage leaves no store half filled.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Read, Seek, Write},
    path::Path,
};

use linkstone_domain::Time;
use linkstone_event_store::backup::BackupPhase;
use linkstone_operations::{
    ArchiveError, Contents, Restore,
    archive::{ArchiveReader, RowPage},
    check_archive, events_in,
    tables::{ArchivedTable, CLICK_BATCHES, EVENTS},
};
use linkstone_sql::Value;

use crate::{
    Bucket, Error, Result, Store,
    bucket::Object,
    chain::{self, Reader},
    journal, replay,
    segment::{Base, Header, Segment, Tip},
    state::{self, Beginning},
};

/// Small segments are applied together, up to so many rows or compressed bytes.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: u64 = 1 << 20;
/// So many erasures are finished by the restore itself, and the others by the first server.
const ERASURES_AT_ONCE: usize = 500;

pub enum Origin<'a> {
    /// An archive that [`check_archive`] has given these contents for.
    File(Box<dyn Read + 'a>, &'a Contents),
    Continuous(&'a Download),
}

/// A base copy and the segments after it, in scratch files.
pub struct Download {
    /// What the base copy holds.
    pub base: Contents,
    pub segments: u64,
    /// The time that the store will be as of.
    pub as_of: Time,
    /// Why the store may lack acknowledged writes, if it may.
    pub doubt: Option<&'static str>,
    /// With `--at`: what is wrong with the backup after that time.
    pub later_damage: Option<Error>,
    /// What is wrong with a newer base copy than the one that is used.
    pub damaged_base: Option<Error>,
    /// Only it has what happened while the backup was off. With the segment that it was begun after.
    base_beyond_gap: Option<(Object, u64, File)>,
    bucket: Bucket,
    base_object: Object,
    base_file: File,
    base_after: u64,
    segment_file: File,
    segment_bytes: Vec<u32>,
    until: Option<Time>,
    tip: Tip,
}

pub async fn download(bucket: Bucket, until: Option<Time>, scratch_dir: &Path) -> Result<Download> {
    let mut damaged_base = None;
    let mut below = u64::MAX;
    let (base_object, base, base_file, contents) = loop {
        let (object, base) = match chain::find_base(&bucket, until, below).await {
            Ok(found) => found,
            Err(error) => return Err(damaged_base.unwrap_or(error)),
        };
        match fetch_base(&bucket, &object, &base, scratch_dir).await {
            Ok((file, contents)) => break (object, base, file, contents),
            // An older copy and more segments have the same.
            Err(error) if error.is_damage() => damaged_base = Some(error),
            Err(error) => return Err(error),
        }
        below = base.after;
    };

    let segment_file = tempfile::tempfile_in(scratch_dir)?;
    let mut spool = BufWriter::new(&segment_file);
    let mut segment_bytes = Vec::new();
    let mut reader = Reader::open(&bucket, base.after).await?;
    let mut tip = reader.expect_next().await?.tip;
    let mut as_of = tip.header.at;
    let mut later_damage = None;
    loop {
        match reader.next().await {
            Ok(Some(segment)) => {
                replay::events_of(&segment.pages)?;
                spool.write_all(&segment.plain)?;
                segment_bytes.push(segment.plain.len() as u32);
                tip = segment.tip;
            }
            Ok(None) => break,
            Err(error) if error.is_damage() && until.is_some_and(|until| tip.header.at >= until) => {
                later_damage = Some(error);
                break;
            }
            Err(error) if error.is_damage() && tip.header.at >= base.at => {
                return Err(Error::DamagedAfter(tip.header.at, error.into()));
            }
            Err(error) => return Err(error),
        }
        if tip.header.whole_from <= base.after {
            as_of = tip.header.at;
        }
    }
    spool.flush()?;
    drop(spool);
    drop(reader);
    let has_gap = until.is_some() || tip.header.whole_from > base.after;
    let mut base_beyond_gap = None;
    if later_damage.is_none()
        && damaged_base.is_none()
        && tip.header.whole_from > base.after
        && tip.header.is_whole()
    {
        let (object, later) = chain::find_base(&bucket, None, tip.header.number).await?;
        let (file, _) = fetch_base(&bucket, &object, &later, scratch_dir).await?;
        base_beyond_gap = Some((object, later.after, file));
    }
    Ok(Download {
        damaged_base,
        base_beyond_gap,
        base: contents,
        segments: segment_bytes.len() as u64,
        as_of: until.map_or(as_of, |until| until.min(as_of)),
        doubt: doubt(&bucket, &tip.header, has_gap).await?,
        later_damage,
        bucket,
        base_object,
        base_file,
        base_after: base.after,
        segment_file,
        segment_bytes,
        until,
        tip,
    })
}

/// Copies a base into a scratch file, and checks every row of it.
pub(crate) async fn fetch_base(
    bucket: &Bucket,
    object: &Object,
    base: &Base,
    scratch_dir: &Path,
) -> Result<(File, Contents)> {
    let damaged = |cause| Error::Object(object.name.clone(), cause);
    let mut file = tempfile::tempfile_in(scratch_dir)?;
    bucket.download(object, &file).await?;
    let contents = check_archive(bucket.unseal(&object.name, &file)?).map_err(damaged)?;
    if contents.checksum != base.checksum {
        return Err(damaged(ArchiveError::Damaged("it is not the copy that the segments name".into())));
    }
    file.rewind()?;
    Ok((file, contents))
}

/// Why a store that has the chain through this header may still lack an acknowledged write.
pub(crate) async fn doubt(bucket: &Bucket, tip: &Header, has_gap: bool) -> Result<Option<&'static str>> {
    Ok(if has_gap {
        Some("it was restored to an earlier time than the backup's end")
    } else if tip.wait_ms == 0 {
        Some("the old store did not wait for its backup")
    } else if chain::was_left_after(bucket, tip.number).await? {
        Some("the old store went on with its backup turned off")
    } else {
        None
    })
}

/// `derive` builds the read models, while an interruption can still be mended by running the restore again.
pub async fn restore<T>(store: &Store, origin: Origin<'_>, derive: impl Future<Output = T>) -> Result<T> {
    let sources = store.sources();
    let no_tip = Tip::default();
    let mut beginning = Beginning {
        phase: BackupPhase::Recovery,
        url: None,
        tip: &no_tip,
        mark: Default::default(),
        click_position: 0,
        has_gap: true,
    };
    let (restore, as_of) = match origin {
        Origin::File(file, checked) => {
            let mut restore = Restore::begin(&sources, &checked.checksum).await?;
            restore.archive(file, checked).await?;
            (restore, checked.created_at)
        }
        Origin::Continuous(download) => {
            // The backup may have grown by the time that an interrupted restore is run again.
            let name = format!("{} {:?}", download.base.checksum, download.until);
            let mut restore = Restore::begin(&sources, &name).await?;
            let base = download.bucket.unseal(&download.base_object.name, &download.base_file)?;
            restore.archive(base, &download.base).await?;
            download.replay(store, &mut restore).await?;
            if download.later_damage.is_none() {
                journal::PRIMARY.start(store.primary()).await?;
                journal::FEEDS.start(store.clicks.db()).await?;
                beginning.url = Some(download.bucket.url());
                beginning.tip = &download.tip;
                beginning.mark = store.events.log.head().await?;
                beginning.click_position = store.clicks.head().await?.position;
                beginning.has_gap =
                    download.until.is_some() || download.tip.header.whole_from > download.base_after;
            }
            (restore, download.as_of)
        }
    };
    let seen = state::read(store.primary()).await?;
    let detail = format!("as of {}", as_of.to_rfc3339_opts(chrono::SecondsFormat::Millis, true));
    state::begin(store.primary(), seen.as_ref(), beginning, "store_restored", &detail).await?;

    let log = &store.events.log;
    let erased = log.scrub_erased(ERASURES_AT_ONCE).await?;
    if !erased.is_empty() {
        log.finish_erasures(&erased).await?;
    }
    Ok(restore.finish(derive).await?)
}

impl Download {
    async fn replay(&self, store: &Store, restore: &mut Restore<'_>) -> Result<()> {
        let mut file = BufReader::new(&self.segment_file);
        file.rewind()?;
        let mut batch = Vec::<RowPage>::new();
        let mut batch_bytes = 0;
        let mut is_later = false;
        let mut are_events_later = false;
        for &bytes in &self.segment_bytes {
            let mut plain = vec![0; bytes as usize];
            file.read_exact(&mut plain)?;
            let Segment { tip, pages, .. } = Segment::decode(plain.into())?;
            are_events_later |= tip.header.whole_from > self.base_after;
            is_later |= are_events_later || self.until.is_some_and(|until| tip.header.at > until);
            let batch_rows: usize = batch.iter().map(|page| page.rows.len()).sum();
            if is_later || batch_rows >= BATCH_ROWS || batch_bytes >= BATCH_BYTES {
                apply(store, &std::mem::take(&mut batch)).await?;
                restore.count_page().await?;
                batch_bytes = 0;
            }
            if !is_later {
                batch.extend(pages);
                batch_bytes += tip.bytes;
                continue;
            }

            // A segment is written a moment after its events, and up to half a minute after its clicks.
            let until = self.until.map_or(i64::MIN, |until| until.timestamp_millis());
            let is_in_time =
                |table: &ArchivedTable, row: &[Value], column| table.cell(row, column) <= Some(&until.into());
            let mut events = replay::rows_of(&pages, &EVENTS);
            let in_time =
                events.iter().take_while(|row| !are_events_later && is_in_time(&EVENTS, row, "at")).count();
            let later = events.split_off(in_time);
            are_events_later |= !later.is_empty();
            let mut clicks = replay::rows_of(&pages, &CLICK_BATCHES);
            clicks.retain(|row| is_in_time(&CLICK_BATCHES, row, "stored_at"));
            let mut kept = replay::binding_rows(&pages);
            kept.push(RowPage { table: &EVENTS, are_deleted: false, rows: events });
            kept.push(RowPage { table: &CLICK_BATCHES, are_deleted: false, rows: clicks });
            apply(store, &kept).await?;
            store.events.log.restore_only_what_binds(&events_in(later)?).await?;
            if let Some((object, _, file)) =
                self.base_beyond_gap.as_ref().filter(|base| base.1 == tip.header.number)
            {
                let mut archive = ArchiveReader::open(self.bucket.unseal(&object.name, file)?)?;
                while let Some(page) = archive.page()? {
                    let pages = [page];
                    store.events.log.restore_only_what_binds(&replay::events_of(&pages)?).await?;
                    apply(store, &replay::binding_rows(&pages)).await?;
                }
            }
        }
        apply(store, &batch).await
    }
}

async fn apply(store: &Store, pages: &[RowPage]) -> Result<()> {
    replay::events(store, pages).await?;
    let clicks = replay::rows_of(pages, &CLICK_BATCHES);
    if !clicks.is_empty() {
        store.sources().insert(&CLICK_BATCHES, clicks).await?;
    }
    if replay::has_rows(pages) {
        let mut tx = store.primary().begin().await?;
        replay::rows(store, &mut tx, pages).await?;
        tx.commit().await?;
    }
    Ok(())
}
