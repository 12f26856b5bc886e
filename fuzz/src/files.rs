//! The files that people hand in. A fuzzer cannot see through compression, so it may give their content instead.

use std::io::{Cursor, Write};

use linkstone_domain::{Alias, Destination, Time};
use linkstone_operations::check_archive;
use linkstone_transfer::{Choices, Source, Unreadable};
use sha2::{Digest, Sha256};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

/// A whole archive, or a digit for the format and then the body.
pub fn archive(input: &[u8]) -> Option<()> {
    let [format @ b'1'..=b'9', body @ ..] = input else { return check_archive(input).ok().map(drop) };
    let mut file = b"\x50\x2a\x4d\x18\x14\0\0\0Linkstone backup".to_vec();
    file.extend([format - b'0', 0, 0, 0]);
    file.extend(zstd::bulk::compress(body, 1).unwrap());
    file.extend([&b"\x51\x2a\x4d\x18\x20\0\0\0"[..], &Sha256::digest(&file)].concat());
    check_archive(&file[..]).ok().map(drop)
}

/// A whole file, or the parts of a workbook. A file that opens must be read to its end, in the order of its lines, and
/// give only links that a create would take as they are.
pub fn import(input: &[u8]) -> Option<()> {
    let file =
        if input.starts_with(b"_rels/") { workbook(str::from_utf8(input).ok()?)? } else { input.to_vec() };
    let mut source =
        Source::open(Cursor::new(file), &Choices::default(), Time::from_timestamp(1_800_000_000, 0)?).ok()?;
    let (mut last_line, mut has_links) = (0, false);
    let read = source.read(|_, row| {
        let line = row.as_ref().map_or_else(|problem| problem.line, |link| link.line);
        assert!(line >= std::mem::replace(&mut last_line, line));
        if let Ok(link) = row {
            let url = link.destination.as_str();
            assert_eq!(Destination::parse(url).unwrap().as_str(), url);
            assert!(link.alias.is_none_or(|alias| Alias::parse_imported(alias.as_str()) == Ok(alias)));
            has_links = true;
        }
        Ok::<_, Unreadable>(())
    });
    read.unwrap();
    has_links.then_some(())
}

/// Each part is a line with its name and then its XML, and an empty line follows it.
fn workbook(parts: &str) -> Option<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, xml) in parts.split("\n\n").filter_map(|part| part.split_once('\n')) {
        zip.start_file(name, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))
            .ok()?;
        zip.write_all(xml.as_bytes()).ok()?;
    }
    Some(zip.finish().ok()?.into_inner())
}
