//! Bytes into text: any usual encoding becomes UTF-8 and any line end `\n`, a window at a time.

use std::io::{Read, Seek};

use encoding_rs::Decoder;

use crate::{
    MAX_ROW_BYTES, Unreadable,
    encoding::{Encoding, chunk},
};

pub(crate) struct Text<'f> {
    file: &'f mut dyn Read,
    /// `None` once the file has ended.
    decoder: Option<Decoder>,
    buffer: String,
    consumed: usize,
    line: u64,
    after_carriage_return: bool,
}

impl<'f> Text<'f> {
    /// A byte-order mark overrides `encoding`.
    pub fn new(file: &'f mut (impl Read + Seek), encoding: Encoding) -> Result<Self, Unreadable> {
        file.rewind()?;
        let decoder = Some(encoding.0.new_decoder());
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
        let text = text.strip_prefix('\n').filter(|_| self.after_carriage_return).unwrap_or(text);
        self.after_carriage_return = text.ends_with('\r');
        self.buffer += &text.replace("\r\n", "\n").replace('\r', "\n");
    }
}

pub(crate) fn line_ends(text: &str) -> u64 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u64
}
