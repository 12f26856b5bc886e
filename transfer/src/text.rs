//! Bytes into text: any usual encoding becomes UTF-8 and any line end `\n`, a window at a time.

use std::io::{self, Read, Seek};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::{MAX_ROW_BYTES, Unreadable};

const CHUNK_BYTES: u64 = 256 << 10;
/// How much of a legacy encoding's text is enough to tell which one it is.
const SAMPLE_BYTES: usize = 32 << 10;

pub(crate) struct Text<'f, F> {
    file: &'f mut F,
    /// `None` once the file has ended.
    decoder: Option<Decoder>,
    buffer: String,
    consumed: usize,
    line: u64,
    after_carriage_return: bool,
}

impl<'f, F: Read + Seek> Text<'f, F> {
    pub fn new(file: &'f mut F, encoding: &'static Encoding) -> Result<Self, Unreadable> {
        file.rewind()?;
        let decoder = Some(encoding.new_decoder_with_bom_removal());
        Ok(Self { file, decoder, buffer: String::new(), consumed: 0, line: 1, after_carriage_return: false })
    }

    /// The text ahead: all that is left, or else more than any row may take.
    pub fn window(&mut self) -> Result<&str, Unreadable> {
        while self.buffer.len() - self.consumed <= MAX_ROW_BYTES
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = chunk(self.file)?;
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
            let _ = decoder.decode_to_string(&bytes, &mut text, bytes.is_empty());
            if bytes.is_empty() {
                self.decoder = None;
            }
            self.append(&text);
        }
        Ok(&self.buffer[self.consumed..])
    }

    /// Moves past the first `bytes` of the window.
    pub fn advance(&mut self, bytes: usize) {
        self.line += line_ends(&self.buffer[self.consumed..][..bytes]);
        self.consumed += bytes;
    }

    /// The line on which the window starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    fn append(&mut self, text: &str) {
        self.buffer.drain(..self.consumed);
        self.consumed = 0;
        for (index, piece) in text.split('\r').enumerate() {
            if index > 0 {
                self.buffer.push('\n');
                self.after_carriage_return = true;
            }
            if !piece.is_empty() {
                let joined = piece.strip_prefix('\n').filter(|_| self.after_carriage_return);
                self.buffer.push_str(joined.unwrap_or(piece));
                self.after_carriage_return = false;
            }
        }
    }
}

pub(crate) fn line_ends(text: &str) -> u64 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u64
}

/// The encoding of a file that begins with `start`. Without a mark the whole file decides, since its first letter
/// beyond ASCII may be on its last line.
pub(crate) fn encoding(file: &mut (impl Read + Seek), start: &[u8]) -> io::Result<&'static Encoding> {
    if let Some((marked, _)) = Encoding::for_bom(start) {
        return Ok(marked);
    }
    for (offset, wide) in [(1, UTF_16LE), (0, UTF_16BE)] {
        if start.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count() > start.len() / 4 {
            return Ok(wide);
        }
    }
    file.rewind()?;
    let (mut valid, mut invalid, mut sample) = (0, 0, Vec::new());
    loop {
        let bytes = chunk(file)?;
        if bytes.is_empty() {
            break;
        } else if bytes.is_ascii() {
            continue;
        }
        for run in bytes.utf8_chunks() {
            valid += run.valid().bytes().filter(|&byte| byte >= 0xc0).count();
            invalid += usize::from(!run.invalid().is_empty());
        }
        for cell in bytes.split_inclusive(|byte| b"\n\r\t,;\"".contains(byte)) {
            if sample.len() < SAMPLE_BYTES && !cell.is_ascii() {
                sample.extend_from_slice(cell);
            }
        }
    }
    // A few broken characters do not make it another encoding: databases cut titles mid-letter, and so does a chunk.
    if valid >= invalid && invalid <= 2 + valid / 8 || std::str::from_utf8(&sample).is_ok() {
        return Ok(UTF_8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, true);
    // A western domain tips the close calls of a short sample towards Windows-1252, by far the most common.
    Ok(detector.guess(Some(b"fr"), Utf8Detection::Deny))
}

fn chunk(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES as usize);
    file.take(CHUNK_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
