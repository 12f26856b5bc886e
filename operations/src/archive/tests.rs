use linkstone_domain::Time;
use linkstone_sql::Value;
use proptest::{collection::vec, option, prelude::*, sample::Index};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::*;
use crate::tables::{ColumnKind, TABLES, in_format};

/// The rows of each table.
type Data = Vec<Vec<Vec<Value>>>;

fn data() -> impl Strategy<Value = Data> {
    let value = |&(_, kind): &(_, ColumnKind)| match kind {
        ColumnKind::Int => any::<i64>().prop_map(Value::from).boxed(),
        ColumnKind::OptionalInt => option::of(any::<i64>()).prop_map(Value::from).boxed(),
        ColumnKind::Text => vec(any::<char>(), 0..8).prop_map(|text| String::from_iter(text).into()).boxed(),
        ColumnKind::OptionalText => option::of(Just("t\n\"")).prop_map(Value::from).boxed(),
        ColumnKind::Bytes => vec(any::<u8>(), 0..20).prop_map(Value::from).boxed(),
        ColumnKind::Id => any::<u128>().prop_map(|id| uuid::Uuid::from_u128(id).into()).boxed(),
    };
    Vec::from_iter(TABLES.iter().map(|table| vec(Vec::from_iter(table.columns.iter().map(value)), 0..3)))
}

fn write_with(body: impl FnOnce(&mut ArchiveWriter<&mut Vec<u8>>)) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = ArchiveWriter::start(&mut file, Time::UNIX_EPOCH).unwrap();
    body(&mut writer);
    writer.finish().unwrap();
    file
}

fn write(data: &Data) -> Vec<u8> {
    write_with(|writer| {
        for (table, rows) in TABLES.iter().zip(data) {
            writer.table(table).unwrap();
            rows.iter().for_each(|row| writer.row(row).unwrap());
        }
    })
}

fn read(file: impl Read) -> Result<Data, ArchiveError> {
    let (mut reader, mut data) = (ArchiveReader::open(file)?, vec![Vec::new(); TABLES.len()]);
    while let Some(RowPage { table, rows, .. }) = reader.page()? {
        data[TABLES.iter().position(|other| other == table).unwrap()].extend(rows);
    }
    reader.finish().map(|_| data)
}

fn empty() -> Vec<u8> {
    write(&vec![Vec::new(); TABLES.len()])
}

proptest! {
    #[test]
    fn any_rows_read_back_however_the_file_arrives(data in data(), split: Index) {
        let file = write(&data);
        let (start, rest) = file.split_at(split.index(file.len()));
        prop_assert_eq!(read(start.chain(rest)).unwrap(), data);
    }

    #[test]
    fn a_stretch_of_other_bytes_is_refused(data in data(), at: Index, removed in 0..40_usize, added in vec(any::<u8>(), 0..40)) {
        let whole = write(&data);
        let (mut file, at) = (whole.clone(), at.index(whole.len() + 1));
        file.splice(at..whole.len().min(at + removed), added);
        prop_assert_eq!(read(&file[..]).is_ok(), file == whole);
    }

    #[test]
    fn a_good_checksum_does_not_excuse_a_wrong_row(table: Index, cells in vec(0..5_usize, 0..11)) {
        let kinds = [json!(null), json!(1.5), json!(u64::MAX), json!({}), json!([1])];
        let (row, wrong) = (Vec::from_iter(cells.into_iter().map(|n| &kinds[n])), table.get(&TABLES));
        let file = write_with(|writer| {
            for table in &TABLES {
                writer.table(table).unwrap();
                if table == wrong {
                    writer.line(&row).unwrap();
                }
            }
        });
        prop_assert!(read(&file[..]).unwrap_err().to_string().ends_with("is not a valid row"));
    }
}

#[test]
fn every_cut_and_every_flipped_bit_is_refused() {
    let whole = empty();
    for at in 0..whole.len() {
        let cut = read(&whole[..at]).unwrap_err();
        assert!(matches!(cut, ArchiveError::Cut) || at < HEADER.len(), "at {at}: {cut}");
        for bit in 0..8 {
            let mut file = whole.clone();
            file[at] ^= 1 << bit;
            assert!(read(&file[..]).is_err(), "bit {bit} of byte {at}");
        }
    }
}

#[test]
fn a_table_longer_than_a_page_reads_back() {
    let mut data = vec![Vec::new(); TABLES.len()];
    data[TABLES.len() - 1] = (0..4096).map(|n| vec![n.to_string().into(), "value".into()]).collect();
    assert_eq!(read(&write(&data)[..]).unwrap(), data);
}

#[test]
fn a_missing_table_is_refused() {
    for missing in &TABLES {
        let others = TABLES.iter().filter(|table| *table != missing);
        let file = write_with(|writer| others.for_each(|table| writer.table(table).unwrap()));
        assert!(matches!(read(&file[..]), Err(ArchiveError::Damaged(_))), "{}", missing.name);
    }
}

#[test]
fn a_line_without_end_is_not_read_into_memory() {
    let endless = zstd::encode_all(io::repeat(b' ').take(2 * MAX_LINE_BYTES as u64), 1).unwrap();
    let file = [&empty()[..HEADER.len() + 4], &endless].concat();
    assert_eq!(read(&file[..]).unwrap_err().to_string(), "the archive is damaged: line 1 has no end");
}

#[test]
fn a_newer_format_and_another_kind_of_file_are_told_apart() {
    let mut file = empty();
    file[HEADER.len()] = 99;
    assert!(matches!(read(&file[..]), Err(ArchiveError::Format(99))));
    assert!(matches!(read(&b"alias,destination\n"[..]), Err(ArchiveError::Foreign)));
}

#[test]
fn each_format_is_read_with_its_own_tables() {
    let read_as = |format: u32, tables_of: u32| {
        let mut body = String::from("{\"created_at\":\"1970-01-01T00:00:00Z\",\"release\":\"0.1.0\"}\n");
        body.extend(in_format(tables_of).into_iter().map(|table| format!("{}\n", heading(table, false))));
        let body = zstd::encode_all(body.as_bytes(), 1).unwrap();
        let hashed = [&HEADER[..], &format.to_le_bytes(), &body].concat();
        read(&[&hashed[..], TRAILER, &Sha256::digest(&hashed)].concat()[..]).is_ok()
    };
    assert_eq!([read_as(1, 1), read_as(2, 2), read_as(1, 2), read_as(2, 1)], [true, true, false, false]);
    assert_eq!([read_as(3, 3), read_as(2, 3), read_as(3, 2)], [true, false, false]);
}

#[test]
fn any_zstandard_decoder_prints_the_body() {
    let body = String::from_utf8(zstd::decode_all(&empty()[..]).unwrap()).unwrap();
    assert_eq!(body.lines().count(), 1 + TABLES.len());
    assert!(body.starts_with(r#"{"created_at":"1970-01-01T00:00:00Z""#), "{body}");
}

#[test]
fn a_segment_has_any_tables_and_deleted_keys_and_is_no_whole_archive() {
    let settings = &TABLES[TABLES.len() - 1];
    let pages = [
        RowPage { table: settings, are_deleted: true, rows: vec![vec!["gone".into()]] },
        RowPage { table: settings, are_deleted: false, rows: vec![vec!["name".into(), "value".into()]] },
    ];
    let mut file = Vec::new();
    let checksum =
        ArchiveWriter::segment(&mut file, Time::UNIX_EPOCH, &json!({ "number": 7 }), &pages).unwrap();

    let mut reader = ArchiveReader::open(&file[..]).unwrap();
    assert_eq!(reader.segment, Some(json!({ "number": 7 })));
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| reader.page().unwrap())), pages);
    assert_eq!(reader.finish().unwrap(), checksum);
    assert!(matches!(crate::check_archive(&file[..]), Err(ArchiveError::Segment)));
}
