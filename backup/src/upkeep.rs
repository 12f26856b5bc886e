//! What keeps a backup quick to restore and bounded in size: base copies, packs of small segments, and pruning.

use std::{
    io::{BufWriter, Write},
    time::Duration,
};

use linkstone_domain::Time;
use linkstone_operations::{Sealed, backup};
use tokio::{runtime::Handle, sync::Mutex, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::{
    Bucket, Error, Result, Store,
    chain::{self, Piece, Reader},
    segment::{Base, Header, Segment},
    shipper::{Occasion, Shipper},
};

/// A store that keeps changing gets this many base copies within the retention.
const BASES_PER_RETENTION: u32 = 30;
/// A base copy is also due when the segments since the last one are this large, and larger than it.
const CHANGED_BYTES_FOR_A_BASE: u64 = 256 << 20;
/// Well above the time for which a shipper relies on a number being still taken.
const PRUNED_NO_SOONER_THAN: Duration = Duration::from_secs(5);

pub(crate) const PACK_FROM_SEGMENTS: usize = 100;
const PACK_SEGMENTS: usize = 1000;
const PACK_BYTES: u64 = 8 << 20;
/// A larger segment is worth its own request.
const PACKED_SEGMENT_BYTES: u64 = 256 << 10;

pub(crate) fn is_base_due(tip: &Header, retention: Duration, now: Time) -> bool {
    let Some(base) = &tip.base else { return true };
    tip.awaits_base()
        || tip.changed_at.is_some_and(|changed| {
            (now - changed).abs().to_std().is_ok_and(|age| age >= between_bases(retention))
        })
        || tip.changed_bytes > CHANGED_BYTES_FOR_A_BASE.max(base.bytes)
}

fn between_bases(retention: Duration) -> Duration {
    (retention / BASES_PER_RETENTION).max(Duration::from_secs(1))
}

/// Shipping goes on meanwhile. Returns the newest header.
pub(crate) async fn make_base(store: &Store, bucket: &Bucket, shipper: &Mutex<Shipper>) -> Result<Header> {
    let begun = shipper.lock().await.begin_base().await?;
    let sources = store.sources();
    let key = bucket.key.clone();
    let file = tempfile::tempfile_in(&store.scratch_dir)?;
    let cancel = CancellationToken::new();
    let _cancel_when_dropped = cancel.clone().drop_guard();
    // On a thread of its own, since it compresses for long stretches, and redirects may share this one.
    let copy = move || {
        let mut sealed = Sealed::start(BufWriter::new(&file), key.as_ref())?;
        let written = Handle::current().block_on(cancel.run_until_cancelled(backup(&sources, &mut sealed)));
        let contents = written.ok_or(Error::Detached)??;
        sealed.finish()?.flush()?;
        Ok::<_, Error>((file, contents.checksum))
    };
    let (file, checksum) = spawn_blocking(copy).await??;
    let base = Base { after: begun.base_begun, checksum, bytes: file.metadata()?.len(), at: begun.at };
    bucket.upload(&chain::base_name(&base), file).await?;
    // A copy that spans a failover may have commits that were lost. The round names it only under the same writer.
    Ok(shipper.lock().await.round(Occasion::BaseFinished(base, begun.writer)).await?.header)
}

pub(crate) async fn mark_as_last(bucket: &Bucket, tip: Header) -> Result<()> {
    bucket.put(chain::LAST, bucket.seal(&Segment::encode(tip, &[])?.1)?).await
}

/// Packs the small segments before `below`, which has been there for a minute. `tip` is the newest.
pub(crate) async fn pack(bucket: &Bucket, below: u64, tip: &Header) -> Result<()> {
    // A shipper that was paused tells by this mark that a free number is one that has been packed.
    mark_as_last(bucket, tip.clone()).await?;
    // Pruning cuts the chain where a base copy begins, so no pack may reach across such a place.
    let bases = bucket.list("base", None).await?;
    let mut cuts = Vec::from_iter(bases.iter().filter_map(|base| chain::number_in(&base.name)));
    cuts.push(tip.base_begun);

    let mut packed_through = 0;
    let mut leftovers = Vec::new();
    let mut run = Vec::<Piece>::new();
    let mut run_bytes = 0;
    for piece in chain::pieces(bucket, 0).await?.into_iter().filter(|piece| piece.last < below) {
        if piece.last <= packed_through {
            leftovers.push(piece.object.name);
            continue;
        }
        let is_small = piece.first == piece.last && piece.object.bytes <= PACKED_SEGMENT_BYTES;
        if !is_small || cuts.contains(&piece.first) || run.len() == PACK_SEGMENTS || run_bytes >= PACK_BYTES {
            write_pack(bucket, std::mem::take(&mut run)).await?;
            run_bytes = 0;
        }
        packed_through = piece.last;
        if is_small {
            run_bytes += piece.object.bytes;
            run.push(piece);
        }
    }
    if run.len() >= PACK_FROM_SEGMENTS {
        write_pack(bucket, run).await?;
    }
    bucket.delete(leftovers).await
}

async fn write_pack(bucket: &Bucket, run: Vec<Piece>) -> Result<()> {
    let [first, .., last] = &run[..] else { return Ok(()) };
    let mut reader = Reader::open(bucket, first.first).await?;
    let mut pack = Vec::new();
    for _ in first.first..=last.last {
        chain::append_to_pack(&mut pack, &reader.expect_next().await?.plain);
    }
    let sealing = bucket.clone();
    let sealed = spawn_blocking(move || sealing.seal(&pack)).await??;
    bucket.put(&chain::pack_name(first.first, last.last), sealed).await?;
    bucket.delete(run.into_iter().map(|piece| piece.object.name).collect()).await
}

/// Deletes all before the newest base copy that is old enough. Returns when there will be more to delete, if that is known.
///
/// An erased text is in nothing from the next base copy on, which begins within [`between_bases`]. So what is before that
/// copy must go by that much sooner than the retention.
pub(crate) async fn prune(bucket: &Bucket, retention: Duration, now: Time) -> Result<Option<Time>> {
    let kept_for = retention.saturating_sub(between_bases(retention) * 5 / 4).max(PRUNED_NO_SOONER_THAN);
    let bases = bucket.list("base", None).await?;
    let mut oldest_kept = None;
    let mut next_due = None;
    for object in bases.iter().skip(1) {
        let Some(base) = chain::finished_base(bucket, object, None).await? else { continue };
        // The server's clock may have been wrong at the time, so the storage's has a say.
        let finished_at = if base.at > now { object.written_at } else { base.at.max(object.written_at) };
        if finished_at + kept_for > now {
            next_due = Some(finished_at + kept_for);
            break;
        }
        oldest_kept = Some(object);
    }
    let Some(kept) = oldest_kept.or(bases.first()) else { return Ok(None) };
    let Some(kept_from) = chain::number_in(&kept.name) else { return Ok(next_due) };
    // The copies go first, so that each one which is there has its segments.
    let mut old = bucket.list("left", None).await?;
    old.extend(bases.iter().cloned());
    old.retain(|object| chain::number_in(&object.name).is_some_and(|number| number < kept_from));
    bucket.delete(old.into_iter().map(|object| object.name).collect()).await?;
    let segments = chain::pieces(bucket, 0).await?.into_iter().filter(|piece| piece.last < kept_from);
    bucket.delete(segments.map(|piece| piece.object.name).collect()).await?;
    Ok(next_due)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Location, segment::Tip};

    #[tokio::test]
    async fn packs_keep_the_chain_whole_and_end_where_a_base_copy_begins() {
        let dir = tempfile::tempdir().unwrap();
        let bucket = Bucket::open(Location::Directory(dir.path().into()), None).unwrap();
        std::fs::create_dir(dir.path().join("log")).unwrap();
        let mut tip = Tip::default();
        for number in 1..=130 {
            let plain;
            (tip, plain) = Segment::encode(tip.next(Time::UNIX_EPOCH), &[]).unwrap();
            std::fs::write(dir.path().join(chain::segment_name(number)), plain).unwrap();
        }
        pack(&bucket, 128, &Header { base_begun: 10, ..tip.header }).await.unwrap();

        let pieces = chain::pieces(&bucket, 0).await.unwrap();
        let ranges = Vec::from_iter(pieces.iter().map(|piece| (piece.first, piece.last)));
        assert_eq!(ranges, [(1, 9), (10, 127), (128, 128), (129, 129), (130, 130)]);
        let mut reader = Reader::open(&bucket, 1).await.unwrap();
        for number in 1..=130 {
            assert_eq!(reader.expect_next().await.unwrap().header().number, number);
        }
    }
}
