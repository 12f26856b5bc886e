//! Writes a tiny MaxMind DB, so that the tests need no one's data.

use std::{fs, path::Path};

/// IPv4 addresses below 128.0.0.0 are in `low`, and those from 192.0.0.0 on in `high`. The rest are unknown. Only
/// `high` has a city, Kōbe.
pub fn write(path: &Path, low: &str, high: &str) {
    const NODES: u8 = 2;
    const SEPARATOR: [u8; 16] = [0; 16];
    let country = |code| ("country", map(&[("iso_code", text(code))]));
    let low = map(&[country(low)]);
    let high = map(&[country(high), ("city", map(&[("names", map(&[("en", text("Kōbe"))]))]))]);
    let data_at = |offset: usize| NODES + (SEPARATOR.len() + offset) as u8;
    // Each node is two 24-bit records, for the next bit of the address being 0 and 1.
    let tree = [data_at(0), 1, NODES, data_at(low.len())].map(|record| [0, 0, record]).concat();

    let (u16, u32, u64) = (|n| vec![0xa1, n], |n| vec![0xc1, n], |n| vec![0x01, 0x02, n]);
    let metadata = map(&[
        ("binary_format_major_version", u16(2)),
        ("binary_format_minor_version", u16(0)),
        ("build_epoch", u64(1)),
        ("database_type", text("Test-Country")),
        ("description", map(&[])),
        ("ip_version", u16(4)),
        ("languages", vec![0x00, 0x04]),
        ("node_count", u32(NODES)),
        ("record_size", u16(24)),
    ]);
    fs::write(path, [&tree[..], &SEPARATOR, &low, &high, b"\xab\xcd\xefMaxMind.com", &metadata].concat())
        .unwrap();
}

fn text(text: &str) -> Vec<u8> {
    [&[0x40 | text.len() as u8], text.as_bytes()].concat()
}

fn map(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let pairs = entries.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
    std::iter::once(0xe0 | entries.len() as u8).chain(pairs).collect()
}
