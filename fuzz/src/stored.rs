//! What nodes read back from Redis, the click log and their spool. Checksums are made to fit, so that the parsers
//! behind them are reached.

use linkstone_domain::{Redirect, Target, Visit};
use linkstone_event_store::click_log::ClickBatch;
use linkstone_projector::{RedisEntry, decode_redis_value};
use linkstone_query_redirect::clicks::read_spool_file;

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

fn with_checksum(bytes: &[u8]) -> Vec<u8> {
    [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat()
}
