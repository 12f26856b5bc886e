//! Steps through JSON, a bracket or a whole value at a time.

use serde_json::Value;

use crate::{MAX_ROW_BYTES, Unreadable, skipped::Skipped, text::Text};

pub(super) struct Cursor<'f> {
    pub text: Text<'f>,
    pub skipped: Skipped,
}

impl<'f> Cursor<'f> {
    pub fn new(text: Text<'f>) -> Self {
        Self { text, skipped: Skipped::default() }
    }

    /// The next value, and the bytes that it took.
    pub fn value(&mut self) -> Result<(Value, usize), Unreadable> {
        self.peek()?;
        let line = self.text.line();
        let window = self.text.window()?;
        let mut values = serde_json::Deserializer::from_str(window).into_iter();
        match values.next() {
            Some(Ok(value)) if values.byte_offset() <= MAX_ROW_BYTES => {
                let length = values.byte_offset();
                self.text.advance(length);
                Ok((value, length))
            }
            Some(Err(error)) if !error.is_eof() || window.len() <= MAX_ROW_BYTES => Err(Unreadable::Json {
                line: line + error.line().saturating_sub(1) as u64,
                cause: cause(&error),
            }),
            Some(_) => Err(Unreadable::RowTooLong(line)),
            None => Err(self.broken("the file ends too early")),
        }
    }

    /// Moves past a value that is no link, however large. One that is too large to keep comes back as null.
    pub fn pass(&mut self) -> Result<(Value, usize), Unreadable> {
        if let Ok((value, bytes)) = self.value() {
            self.skipped.bytes(bytes)?;
            return Ok((value, bytes));
        }
        // The search for the lists has read it already, so its brackets match.
        let mut depth = 0_usize;
        loop {
            let Some(byte @ (b'[' | b'{' | b']' | b'}' | b',' | b':')) = self.peek()? else {
                let (_, bytes) = self.value()?;
                self.skipped.bytes(bytes)?;
                continue;
            };
            self.text.advance(1);
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' if depth <= 1 => return Ok((Value::Null, 0)),
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
    }

    /// A member's key, with the colon after it.
    pub fn key(&mut self) -> Result<String, Unreadable> {
        let (Value::String(key), _) = self.value()? else { return Err(self.broken("expected a key")) };
        if self.eat(b':')? { Ok(key) } else { Err(self.broken("expected `:`")) }
    }

    pub fn end_item(&mut self, closing: u8) -> Result<(), Unreadable> {
        match self.peek()? {
            Some(next) if next == closing => Ok(()),
            Some(b',') => self.eat(b',').map(drop),
            Some(_) => Err(self.broken("expected `,`")),
            None => Err(self.broken("the file ends too early")),
        }
    }

    pub fn eat(&mut self, byte: u8) -> Result<bool, Unreadable> {
        let is_next = self.peek()? == Some(byte);
        self.text.advance(is_next.into());
        Ok(is_next)
    }

    /// The next byte that means something.
    pub fn peek(&mut self) -> Result<Option<u8>, Unreadable> {
        loop {
            let window = self.text.window()?;
            match filler(window) {
                0 => return Ok(window.bytes().next()),
                length => {
                    self.skipped.bytes(length)?;
                    self.text.advance(length);
                }
            }
        }
    }

    pub fn broken(&self, cause: &str) -> Unreadable {
        Unreadable::Json { line: self.text.line(), cause: cause.to_owned() }
    }
}

/// The length of the white space, `//` comments and code fences at the start.
pub(super) fn filler(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if !rest.starts_with("//") && !rest.starts_with("```") {
            return text.len() - rest.len();
        }
        rest = rest.split_once('\n').map_or("", |(_, after)| after);
    }
}

/// The error without its position, which counts from the value and not from the start of the file.
pub(super) fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
}
