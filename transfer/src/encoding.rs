//! Which encoding a text file has.

use std::{
    fmt,
    io::{self, Read, Seek},
};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

const CHUNK_BYTES: u64 = 256 << 10;
/// So many cells with letters beyond ASCII are enough to tell an encoding.
const SAMPLE_CELLS: usize = 200;

/// One of the encodings that browsers know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(pub(crate) &'static encoding_rs::Encoding);

impl Encoding {
    pub(crate) const UTF_8: Self = Self(UTF_8);

    /// From a name such as `windows-1250`, `latin2` or `shift_jis`, in any case.
    pub fn named(name: &str) -> Option<Self> {
        encoding_rs::Encoding::for_label_no_replacement(name.as_bytes()).map(Self)
    }

    /// The whole file decides, since its first letter beyond ASCII may be on its last line.
    pub(crate) fn guess(file: &mut (impl Read + Seek), start: &[u8]) -> io::Result<Self> {
        match (encoding_rs::Encoding::for_bom(start), start) {
            (Some((marked, _)), _) => return Ok(Self(marked)),
            (None, [_, 0, ..]) => return Ok(Self(UTF_16LE)),
            (None, [0, _, ..]) => return Ok(Self(UTF_16BE)),
            _ => file.rewind()?,
        }
        let mut sample = Vec::new();
        while sample.len() < SAMPLE_CELLS
            && let bytes = chunk(file)?
            && !bytes.is_empty()
        {
            let cells = bytes.split_inclusive(|byte| b"\n\r\t,;\"".contains(byte));
            sample.extend(cells.filter(|cell| !cell.is_ascii()).map(<[u8]>::to_vec).take(SAMPLE_CELLS));
        }
        // Databases cut titles in the middle of a letter. That does not make the file another encoding.
        if 2 * sample.iter().filter(|cell| str::from_utf8(cell).is_ok()).count() >= sample.len() {
            return Ok(Self(UTF_8));
        }
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(&sample.concat(), true);
        // A western domain tips the close calls of a short sample towards Windows-1252, by far the most common.
        Ok(Self(detector.guess(Some(b"fr"), Utf8Detection::Deny)))
    }

    pub(crate) fn is_unicode(self) -> bool {
        [UTF_8, UTF_16LE, UTF_16BE].contains(&self.0)
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

pub(crate) fn chunk(file: &mut (impl Read + ?Sized)) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES as usize);
    file.take(CHUNK_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
