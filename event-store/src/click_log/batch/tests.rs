use proptest::{prelude::*, sample::Index};

use super::*;

/// Stored batches outlive releases. A change needs a new format number, and these samples stay.
const FORMAT_1: &str = "01 11111111111111111111111111111111 0201000000000000 00505c18a3010000 0200 05000000
    06 646972656374  09 612e6578616d706c65
    a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0 2c010000 00 5a5a 0000
    a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1 e1000000 01 4445 0100
    a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2a2 96000000 02 4445 0000
    a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3a3 4b000000 03 4445 0100
    a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4a4 00000000 04 4445 0000";
const FORMAT_2: &str = "02 11111111111111111111111111111111 0201000000000000 00505c18a3010000 0300 02000000
    a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0 2c010000 01 00000000
    a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1 00000000 00 07000000
    07 636f756e747279 0200 02 5a5a 02 4445 01 02
    06 646576696365 0000
    06 736f75726365 0100 06 706f73746572 00 01";

fn body(hex: &str) -> Vec<u8> {
    let digits: String = hex.split_whitespace().collect();
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// Each click as a line of text, without its unknown values.
fn lines(hex: &str) -> Vec<String> {
    let batch = ClickBatch::decode(&sealed(body(hex))).unwrap();
    assert_eq!((batch.producer, batch.first_sequence), (Uuid::from_bytes([0x11; 16]), 258));
    let line = |click: &Click| {
        let texts = batch.texts.texts(&click.values);
        let known: Vec<&str> =
            texts.iter().map(|(_, text)| *text).filter(|text| *text != "unknown").collect();
        let after_ms = click.at_ms - 1_800_000_000_000;
        format!(
            "{:x} {after_ms} {} {:?} {}",
            click.link.as_bytes()[0],
            click.is_bot,
            click.visitor,
            known.join(" ")
        )
    };
    batch.clicks.iter().map(line).collect()
}

#[test]
fn format_1_is_pinned() {
    assert!(sealed(body(FORMAT_1)).ends_with(&body("42ccd575")));
    let expected = [
        "a0 300 true None ZZ other direct",
        "a1 225 false None DE desktop a.example",
        "a2 150 false None DE mobile direct",
        "a3 75 false None DE tablet a.example",
        "a4 0 false None DE other direct",
    ];
    assert_eq!(lines(FORMAT_1), expected);
}

#[test]
fn format_2_is_pinned_and_a_dimension_that_it_lacks_is_unknown() {
    assert_eq!(lines(FORMAT_2), ["a0 300 true None ZZ", "a1 0 false Some(7) DE poster"]);
    let from_a_later_release = sealed(body(&FORMAT_2.replace("646576696365", "646576696366")));
    assert_eq!(ClickBatch::decode(&from_a_later_release), Err(UnreadableBatch::UnknownDimension));
}

#[test]
fn a_batch_reads_back_however_many_texts_it_has() {
    for count in [0, 1, 255, 256, ClickBatch::MAX_CLICKS] {
        let mut batch = ClickBatch::default();
        for number in 0..count {
            let text = format!("é{number}");
            let click = Click { visitor: VisitorHash::new(number as u32), ..Click::default() };
            batch.push(click, ByDimension::from_fn(|_| text.as_str()));
        }
        assert_eq!(ClickBatch::decode(&batch.encode().bytes), Ok(batch));
    }
}

#[test]
fn every_cut_and_every_changed_byte_is_noticed() {
    let bytes = sealed(body(FORMAT_2));
    for at in 0..bytes.len() {
        assert!(ClickBatch::decode(&bytes[..at]).is_err());
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        assert_eq!(ClickBatch::decode(&changed), Err(Checksum));
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn nonsense_under_a_right_checksum_is_refused_or_sound(
        sample in prop::sample::select(&[FORMAT_1, FORMAT_2][..]),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..4),
        cut in prop::option::weighted(0.2, any::<Index>()),
    ) {
        let mut bytes = body(sample);
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        bytes.truncate(cut.map_or(usize::MAX, |at| at.index(bytes.len())));
        if let Ok(batch) = ClickBatch::decode(&sealed(bytes)) {
            prop_assert!(batch.clicks.iter().all(|click| (0..=MAX_TIME_MS).contains(&click.at_ms)));
            prop_assert_eq!(ClickBatch::decode(&batch.encode().bytes), Ok(batch));
        }
    }
}
