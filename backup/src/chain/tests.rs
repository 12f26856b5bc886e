use std::fs;

use tempfile::TempDir;

use super::*;
use crate::Location;

/// A directory with a chain of empty segments.
async fn chain_of(segments: u64) -> (TempDir, Bucket) {
    let dir = tempfile::tempdir().unwrap();
    let bucket = Bucket::open(Location::Directory(dir.path().into()), None).unwrap();
    let mut tip = Tip::default();
    for number in 1..=segments {
        let plain;
        (tip, plain) = Segment::encode(tip.next(Time::UNIX_EPOCH), &[]).unwrap();
        fs::create_dir_all(dir.path().join("log")).unwrap();
        fs::write(dir.path().join(segment_name(number)), plain).unwrap();
    }
    (dir, bucket)
}

async fn pack(bucket: &Bucket, first: u64, last: u64) {
    let mut pack = Vec::new();
    for number in first..=last {
        append_to_pack(&mut pack, &bucket.get(&segment_name(number)).await.unwrap().unwrap());
    }
    bucket.put(&pack_name(first, last), pack.into()).await.unwrap();
}

async fn rest_of(mut reader: Reader<'_>) -> Result<Vec<u64>> {
    let mut numbers = Vec::new();
    while let Some(segment) = reader.next().await? {
        numbers.push(segment.header().number);
    }
    Ok(numbers)
}

#[tokio::test]
async fn packs_that_overlap_read_as_one_chain_from_any_number() {
    let (_dir, bucket) = chain_of(9).await;
    pack(&bucket, 2, 5).await;
    pack(&bucket, 4, 7).await;
    bucket.delete((2..=6).map(segment_name).collect()).await.unwrap();
    // What a server that was paused for long may write, where a packed segment once was.
    bucket.put(&segment_name(3), Bytes::from_static(b"late")).await.unwrap();
    for from in 1..=10 {
        assert_eq!(
            rest_of(Reader::open(&bucket, from).await.unwrap()).await.unwrap(),
            Vec::from_iter(from..=9)
        );
    }
}

#[tokio::test]
async fn a_reader_follows_segments_that_are_packed_after_it_has_listed_them() {
    let (_dir, bucket) = chain_of(5).await;
    let reader = Reader::open(&bucket, 1).await.unwrap();
    pack(&bucket, 2, 4).await;
    bucket.delete((2..=4).map(segment_name).collect()).await.unwrap();
    assert_eq!(rest_of(reader).await.unwrap(), [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn every_missing_segment_is_named_and_so_is_the_last() {
    for missing in 1..=4 {
        let (dir, bucket) = chain_of(4).await;
        fs::copy(dir.path().join(segment_name(4)), dir.path().join(LAST)).unwrap();
        fs::remove_file(dir.path().join(segment_name(missing))).unwrap();
        let error = rest_of(Reader::open(&bucket, 1).await.unwrap()).await.unwrap_err();
        assert!(error.to_string().contains(&segment_name(missing)), "{error}");
    }
}

#[tokio::test]
async fn a_segment_that_is_valid_by_itself_but_from_another_chain_is_refused() {
    let (dir, bucket) = chain_of(3).await;
    let (_, forged) = Segment::encode(Header { number: 2, ..Header::default() }, &[]).unwrap();
    fs::write(dir.path().join(segment_name(2)), forged).unwrap();
    assert!(matches!(rest_of(Reader::open(&bucket, 1).await.unwrap()).await, Err(Error::OutOfPlace(2))));
}
