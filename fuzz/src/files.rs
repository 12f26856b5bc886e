//! The files that people hand in. A fuzzer cannot see through compression, so it may give their content instead.

use std::io::{Cursor, Write};

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_api_types::SigningKeyView;
use linkstone_backup::rewrite_segment;
use linkstone_domain::{Alias, Destination, Time, language_tag};
use linkstone_operations::check_archive;
use linkstone_query_redirect::try_translation;
use linkstone_service_core::Logo;
use linkstone_transfer::{Choices, Source, Unreadable};
use sha2::{Digest, Sha256};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::statement::{contradiction, verify};

/// A whole archive, or a digit for the format and then the body.
pub fn archive(input: &[u8]) -> Option<()> {
    check_archive(&packed(input)[..]).ok().map(drop)
}

/// A segment of the continuous backup, given as an archive is. What has been read must be written in a form that stays.
pub fn backup_segment(input: &[u8]) -> Option<()> {
    let written = rewrite_segment(packed(input))?;
    assert_eq!(rewrite_segment(written.clone()), Some(written));
    Some(())
}

fn packed(input: &[u8]) -> Vec<u8> {
    let [format @ b'1'..=b'9', body @ ..] = input else { return input.to_vec() };
    let mut file = b"\x50\x2a\x4d\x18\x14\0\0\0Linkstone backup".to_vec();
    file.extend([format - b'0', 0, 0, 0]);
    file.extend(zstd::bulk::compress(body, 1).unwrap());
    file.extend([&b"\x51\x2a\x4d\x18\x20\0\0\0"[..], &Sha256::digest(&file)].concat());
    file
}

/// A PNG file, whose chunks' checksums are made to fit. QR codes rely on there being a pixel for every place.
pub fn logo(input: &[u8]) -> Option<()> {
    let mut file = input.to_vec();
    let mut rest = file.get_mut(8..).unwrap_or_default();
    while let Some(length) = rest.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
        && let Some(chunk) = rest.split_off_mut(..length + 12)
    {
        let (content, checksum) = chunk[4..].split_at_mut(length + 4);
        checksum.copy_from_slice(&crc32fast::hash(content).to_be_bytes());
    }
    let logo = Logo::decode(&file).ok()?;
    assert!((1..=1024).contains(&logo.width) && (1..=1024).contains(&logo.height));
    assert_eq!(logo.pixels.len(), logo.width * logo.height);
    Some(())
}

/// A line with a statement's header, and then its claims. They are signed here, and nothing else may pass for signed.
pub fn statement(input: &[u8]) -> Option<()> {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let encode = |bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes);
    let keys = [SigningKeyView {
        kid: "key".to_owned(),
        kty: "OKP".to_owned(),
        crv: "Ed25519".to_owned(),
        alg: "EdDSA".to_owned(),
        x: encode(pair.public_key().as_ref()),
        created_at: Time::UNIX_EPOCH,
    }];
    let text = str::from_utf8(input).ok()?;
    assert!(verify(text, &keys).is_err());
    let (header, claims) = text.split_once('\n')?;
    let signed = format!("{}.{}", encode(header.as_bytes()), encode(claims.as_bytes()));
    let signature = encode(pair.sign(signed.as_bytes()).as_ref());
    let (claims, _) = verify(&format!("{signed}.{signature}"), &keys).ok()?;
    assert!(verify(&format!("{signed}IA.{signature}"), &keys).is_err());
    assert_eq!(contradiction(&claims, &claims), None);
    Some(())
}

/// A line with a language's tag, and then an operator's Fluent file. Every message of it is formatted.
pub fn translation(input: &[u8]) -> Option<()> {
    let (tag, text) = str::from_utf8(input).ok()?.split_once('\n')?;
    try_translation(&language_tag(tag).ok()?, text).ok()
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
