//! JSON documents and JSON Lines.
//!
//! Only the brackets around the links are walked here, so that a document of any size needs the memory of one link
//! and each link has a line number. Every value inside them is parsed by `serde_json`.

use std::{
    borrow::Cow,
    io::{Read, Seek},
};

use serde_json::{Map, Value};

use crate::{
    BadRow, MAX_ROW_BYTES, Unreadable,
    columns::{Columns, RawRow},
    remarks::Remarks,
    skipped::Skipped,
    table::HEAD_ROWS,
    text::Text,
    values::keyword,
};

/// Keys under which APIs put their list of links.
const LIST_KEYS: [&str; 7] = ["links", "data", "shorturls", "urls", "items", "results", "result"];
const MAX_DEPTH: usize = 8;
const MAX_KEYS: usize = 256;
/// The key of a nested object is repeated for each of its members, and no known one is nearly this long.
const MAX_OUTER_KEY_BYTES: usize = 32;

/// Whether a file is JSON, and not a table under a title such as "[Draft] Links".
pub(crate) fn begins(head: &str) -> bool {
    let start = &head[filler(head)..];
    let second = || start[1 + filler(&start[1..])..].chars().next();
    start.starts_with(['{', '[']) && second().is_none_or(|next| "{[]}\"".contains(next))
}

pub(crate) fn walk<E: From<Unreadable>>(
    text: Text<impl Read + Seek>,
    remarks: &mut Remarks,
    each: impl FnMut(RawRow) -> Result<(), E>,
) -> Result<(), E> {
    let mut walker =
        Walker { text, each, remarks, keys: Vec::new(), columns: None, skipped: Skipped::default() };
    if is_lines(walker.text.window()?) {
        return walker.lines();
    }
    // Pages of an API's answer may follow one another.
    let mut understood = false;
    while walker.peek()?.is_some() {
        walker.remarks.has_next_page = false;
        understood |= walker.container(0, false)?;
    }
    if understood { Ok(()) } else { Err(Unreadable::NoLinks.into()) }
}

/// A document may have one link on a line of its own, but never first, and never two without a comma between them.
fn is_lines(head: &str) -> bool {
    let lines = head[filler(head)..].lines().filter(|line| !line.trim().is_empty()).take(HEAD_ROWS);
    let links: Vec<_> = lines.map(|line| serde_json::from_str(line).is_ok_and(|map| is_link(&map))).collect();
    links.first() == Some(&true) || links.windows(2).any(|pair| pair == [true, true])
}

fn is_link(object: &Map<String, Value>) -> bool {
    let texts: Vec<_> = object.iter().filter(|(_, value)| value.is_string()).map(|(key, _)| key).collect();
    Columns::recognise(&texts).is_some()
}

struct Walker<'f, 'r, F, C> {
    remarks: &'r mut Remarks,
    text: Text<'f, F>,
    each: C,
    /// The keys of the previous link and their meaning, which the next one nearly always shares.
    keys: Vec<String>,
    columns: Option<Columns>,
    skipped: Skipped,
}

impl<F: Read + Seek, E: From<Unreadable>, C: FnMut(RawRow) -> Result<(), E>> Walker<'_, '_, F, C> {
    /// Unlike in a document, a broken line costs only itself.
    fn lines(&mut self) -> Result<(), E> {
        while self.peek()?.is_some() {
            let line = self.text.line();
            let window = self.text.window()?;
            let length = window.find('\n').unwrap_or(window.len());
            if length > MAX_ROW_BYTES {
                return Err(Unreadable::RowTooLong(line).into());
            }
            match serde_json::from_str(&window[..length]) {
                Ok(value) => self.link(line, &value)?,
                Err(error) => {
                    let detail = format!("the line is not valid JSON: {}", cause(&error));
                    (self.each)(Err(BadRow::new(line, "invalid_row", detail)))?;
                }
            }
            self.text.advance(length);
        }
        Ok(())
    }

    /// Walks a list of links, an object around one, or a lone link, and tells whether it was any of them. YOURLS's
    /// list is an object, whose values are links if `keyed` is set.
    fn container(&mut self, depth: usize, keyed: bool) -> Result<bool, E> {
        let line = self.text.line();
        if self.eat(b'[')? {
            self.skipped.item(0)?;
            while !self.eat(b']')? {
                self.item()?;
                self.end_item(b']')?;
            }
            return Ok(true);
        }
        self.expect(b'{', "expected `[` or `{`")?;
        let (mut members, mut kept_bytes, mut understood) = (Map::new(), 0, false);
        let mut other_members = 0;
        while !self.eat(b'}')? {
            let Value::String(key) = self.value()? else { return Err(self.broken("expected a key").into()) };
            self.expect(b':', "expected `:`")?;
            let (name, next) = (keyword(&key), self.peek()?);
            let is_list = LIST_KEYS.contains(&&*name) && matches!(next, Some(b'[' | b'{'));
            if is_list {
                // Telling whether this object is a link reads all its members again.
                self.skipped.bytes(kept_bytes)?;
            }
            if is_list && depth < MAX_DEPTH && !is_link(&members) {
                understood |= self.container(depth + 1, name == "links")?;
            } else if keyed && next == Some(b'{') {
                self.item()?;
                understood = true;
            } else {
                // YOURLS leaves its list out when it is empty.
                understood |= name == "stats";
                let value = self.value()?;
                let bytes = key.len() + value.to_string().len();
                (kept_bytes, other_members) = (kept_bytes + bytes, other_members + 1);
                if other_members > MAX_KEYS {
                    self.skipped.item(bytes)?;
                }
                if members.len() < MAX_KEYS && kept_bytes <= MAX_ROW_BYTES {
                    members.insert(key, value);
                }
            }
            self.end_item(b'}')?;
        }
        if depth == 0 && !understood && is_link(&members) {
            if kept_bytes > MAX_ROW_BYTES {
                return Err(Unreadable::RowTooLong(line).into());
            }
            self.link(line, &Value::Object(members))?;
            return Ok(true);
        }
        (0..=other_members.min(MAX_KEYS)).try_for_each(|_| self.skipped.item(0))?;
        self.skipped.bytes(kept_bytes)?;
        self.remarks.add_envelope(&members);
        Ok(understood)
    }

    fn item(&mut self) -> Result<(), E> {
        let line = self.text.line();
        let value = self.value()?;
        self.link(line, &value)
    }

    fn link(&mut self, line: u64, value: &Value) -> Result<(), E> {
        let (keys, cells): (Vec<_>, Vec<_>) = match value {
            Value::Object(object) => flatten(object).take(MAX_KEYS).unzip(),
            Value::String(url) => (vec!["url".into()], vec![url.into()]),
            _ => Default::default(),
        };
        if keys != self.keys {
            self.columns = Columns::recognise(&keys);
            self.remarks.add_unused(self.columns.as_ref().map_or(&[], |columns| &columns.unused));
            self.keys = keys.into_iter().map(Cow::into_owned).collect();
        }
        (self.each)(match &self.columns {
            Some(columns) => Ok(columns.record(line, |index| cells[index].trim())),
            None => Err(BadRow::new(
                line,
                "invalid_row",
                "the item has no key such as \"url\" or \"destination\"",
            )),
        })
    }

    fn value(&mut self) -> Result<Value, Unreadable> {
        self.peek()?;
        let line = self.text.line();
        let window = self.text.window()?;
        let mut values = serde_json::Deserializer::from_str(window).into_iter();
        match values.next() {
            Some(Ok(value)) if values.byte_offset() <= MAX_ROW_BYTES => {
                let length = values.byte_offset();
                self.text.advance(length);
                Ok(value)
            }
            Some(Err(error)) if !error.is_eof() || window.len() <= MAX_ROW_BYTES => Err(Unreadable::Json {
                line: line + error.line().saturating_sub(1) as u64,
                cause: cause(&error),
            }),
            Some(_) => Err(Unreadable::RowTooLong(line)),
            None => Err(self.broken("the file ends too early")),
        }
    }

    fn end_item(&mut self, closing: u8) -> Result<(), Unreadable> {
        match self.peek()? {
            Some(next) if next == closing => Ok(()),
            Some(_) => self.expect(b',', "expected `,`"),
            None => Err(self.broken("the file ends too early")),
        }
    }

    fn expect(&mut self, byte: u8, otherwise: &str) -> Result<(), Unreadable> {
        if self.eat(byte)? { Ok(()) } else { Err(self.broken(otherwise)) }
    }

    fn eat(&mut self, byte: u8) -> Result<bool, Unreadable> {
        let is_next = self.peek()? == Some(byte);
        self.text.advance(is_next.into());
        Ok(is_next)
    }

    /// The next byte that means something.
    fn peek(&mut self) -> Result<Option<u8>, Unreadable> {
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

    fn broken(&self, cause: &str) -> Unreadable {
        Unreadable::Json { line: self.text.line(), cause: cause.to_owned() }
    }
}

/// The length of the white space, `//` comments and code fences at the start.
fn filler(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if !rest.starts_with("//") && !rest.starts_with("```") {
            return text.len() - rest.len();
        }
        rest = rest.split_once('\n').map_or("", |(_, after)| after);
    }
}

/// An object's values as cells. Those of an object inside it are named by both keys, but for `geo`, whose keys are data.
fn flatten(object: &Map<String, Value>) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    object.iter().flat_map(|(key, value)| {
        let nested = value.as_object().filter(|_| key != "geo");
        let inner = nested.filter(|_| key.len() <= MAX_OUTER_KEY_BYTES).into_iter().flatten();
        let inner = inner.map(move |(inner, value)| (format!("{key}.{inner}").into(), cell(value)));
        nested.is_none().then(|| (key.into(), cell(value))).into_iter().chain(inner)
    })
}

fn cell(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// The error without its position, which counts from the value and not from the start of the file.
fn cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).to_owned()
}
