//! What is read back from the stores, Redis and a node's files. Checksums are made to fit, so that the parsers behind
//! them are reached.

use linkstone_analytics_projector::{Facts, SegmentFile, SegmentReader, encode_all, tallies};
use linkstone_domain::{Redirect, Target, Visit};
use linkstone_event_store::{click_log::ClickBatch, rewrite_event};
use linkstone_feeds::decode_segment;
use linkstone_projector::{RedisEntry, decode_redis_value};
use linkstone_query_redirect::{clicks::read_spool_file, rewrite_journal};

pub fn redis_value(input: &[u8]) -> Option<()> {
    let RedisEntry::Found { redirect, .. } = decode_redis_value(input)? else { return None };
    assert_eq!(Redirect::decode(&redirect.encode(), redirect.version).as_ref(), Ok(&redirect));
    let mut visit = Visit::default();
    (visit.query, visit.gave_password, visit.holds_visit) = (Some("a=1"), true, true);
    for rest_of_path in ["", "/below"] {
        visit.rest_of_path = rest_of_path;
        Target::new(&redirect).resolve(&visit, 1_800_000_000_000);
    }
    Some(())
}

/// A batch without its checksum.
pub fn click_batch(input: &[u8]) -> Option<()> {
    let batch = ClickBatch::decode(&with_checksum(input)).ok()?;
    assert_eq!(batch.sequences().count(), batch.clicks.len());
    assert_eq!(ClickBatch::decode(&batch.encode().bytes), Ok(batch));
    Some(())
}

/// A frame's length and count of clicks, and its batch without the checksum. A whole frame that lies between two such
/// frames and the bare input must be found.
pub fn spool_file(input: &[u8]) -> Option<()> {
    let frame = |numbers: &[u8], batch: &[u8]| [&with_checksum(&[b"LSC1", numbers].concat()), batch].concat();
    let (numbers, batch) = input.split_at_checked(8)?;
    let doubtful = frame(numbers, &with_checksum(batch));
    let whole = ClickBatch { first_sequence: 0x1234_5678_9abc, ..ClickBatch::default() }.encode();
    let framed = frame(&(whole.bytes.len() as u64).to_le_bytes(), &whole.bytes);
    let batches = read_spool_file(&[&doubtful, input, &framed, input, &doubtful].concat());
    assert!(batches.contains(&whole));
    (batches.len() > 1).then_some(())
}

/// A line with an event's type and schema version, and then its data. What has been read must be written in a form that stays.
pub fn event(input: &[u8]) -> Option<()> {
    let (name, data) = str::from_utf8(input).ok()?.split_once('\n')?;
    let (kind, version) = name.split_once(' ')?;
    let written = rewrite_event(kind, version.parse().ok()?, data)?;
    assert_eq!(rewrite_event(written.0, written.1, &written.2), Some(written));
    Some(())
}

/// A Parquet file. Its facts must survive a merge, which writes them anew.
pub fn fact_segment(input: &[u8]) -> Option<()> {
    let mut facts = Facts::default();
    let file = SegmentFile { checksum: crc32fast::hash(input), data: input.to_vec() };
    SegmentReader::open(file).ok()?.read_into(&mut facts).ok()?;
    facts.sort();
    let mut again = Facts::default();
    for segment in encode_all(&facts).unwrap() {
        SegmentReader::open(segment.file).unwrap().read_into(&mut again).unwrap();
    }
    let counts =
        |facts: &Facts| Vec::from_iter(facts.list.iter().map(|fact| (fact.link, fact.quarter, fact.clicks)));
    assert_eq!(counts(&again), counts(&facts));
    Some(())
}

/// A page of counts from format 1 or 2.
pub fn run_page(input: &[u8]) -> Option<()> {
    let count = tallies(input).count();
    assert!(count * 32 <= input.len());
    (count > 0).then_some(())
}

/// A feed's items. Or a batch without its checksum, which is made into a part with clicks.
pub fn feed_segment(input: &[u8]) -> Option<()> {
    let batch = with_checksum(input);
    let Ok(decoded) = ClickBatch::decode(&batch) else {
        let entries = decode_segment(input)?;
        assert_eq!(decode_segment(&input.repeat(2)), Some([&entries[..], &entries].concat()));
        return Some(());
    };
    let indexes = Vec::from_iter(input.iter().copied().cycle().take(2 * decoded.clicks.len()));
    let part = [&[2][..], &(batch.len() as u32).to_le_bytes(), &batch, &indexes].concat();
    assert_eq!(decode_segment(&part.repeat(2)).unwrap().len(), 2 * decoded.clicks.len());
    Some(())
}

/// The file `changes` of a saved lease.
pub fn lease_journal(input: &[u8]) -> Option<()> {
    let written = rewrite_journal(input)?;
    assert_eq!(rewrite_journal(&written).unwrap().len(), written.len());
    Some(())
}

fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat()
}
