//! JSON documents and JSON Lines.
//!
//! Only the brackets around the links are walked here, so that a document of any size needs the memory of one link
//! and each link has a line number. Every value inside them is parsed by `serde_json`.

mod cursor;
mod search;

use std::borrow::Cow;

use serde_json::{Map, Value};

pub(crate) use self::search::{Place, lists};
use self::{
    cursor::{Cursor, cause, filler},
    search::Step,
};
use crate::{
    BadRow, MAX_ROW_BYTES, Unreadable,
    columns::Columns,
    items::{Item, RawItem},
    remarks::Remarks,
    sample::{KEY_COLUMN, MAX_COLUMNS, numbered_name},
    text::Text,
    values::keyword,
};

/// The key of a nested object is repeated for each of its members, and no known one is nearly this long.
const MAX_OUTER_KEY_BYTES: usize = 32;

/// Whether a file is JSON, and not a table under a title such as "[Draft] Links".
pub(crate) fn begins(head: &str) -> bool {
    let start = &head[filler(head)..];
    let second = || start[1 + filler(&start[1..])..].chars().next();
    start.starts_with(['{', '[']) && second().is_none_or(|next| "{[]}\"".contains(next))
}

pub(crate) fn walk<E: From<Unreadable>>(
    text: Text,
    place: &Place,
    remarks: &mut Remarks,
    each: &mut dyn FnMut(RawItem) -> Result<(), E>,
) -> Result<(), E> {
    let mut walker = Walker { cursor: Cursor::new(text), remarks, each };
    // Pages of an API's answer may follow one another.
    while walker.cursor.peek()?.is_some() {
        match place {
            Place::Lines => walker.line()?,
            Place::Documents => walker.item(None)?,
            Place::Below(steps) => {
                walker.remarks.has_next_page = false;
                walker.seek(steps)?;
            }
        }
    }
    Ok(())
}

struct Walker<'f, 'a, E> {
    cursor: Cursor<'f>,
    remarks: &'a mut Remarks,
    each: &'a mut dyn FnMut(RawItem) -> Result<(), E>,
}

impl<E: From<Unreadable>> Walker<'_, '_, E> {
    /// Unlike in a document, a broken line costs only itself.
    fn line(&mut self) -> Result<(), E> {
        let line = self.cursor.text.line();
        let window = self.cursor.text.window()?;
        let length = window.find('\n').unwrap_or(window.len());
        if length > MAX_ROW_BYTES {
            return Err(Unreadable::RowTooLong(line).into());
        }
        match serde_json::from_str(&window[..length]) {
            Ok(value) => (self.each)(Ok(item(line, None, &value)))?,
            Err(error) => {
                let detail = format!("the line is not valid JSON: {}", cause(&error));
                (self.each)(Err(BadRow::new(line, "invalid_row", detail)))?;
            }
        }
        self.cursor.text.advance(length);
        Ok(())
    }

    /// Follows the steps from the next value to the list, and reads that.
    fn seek(&mut self, steps: &[Step]) -> Result<(), E> {
        if self.cursor.eat(b'[')? {
            while !self.cursor.eat(b']')? {
                match steps {
                    [] => self.item(None)?,
                    [Step::Item, rest @ ..] => self.seek(rest)?,
                    _ => drop(self.cursor.pass()?),
                }
                self.cursor.end_item(b']')?;
            }
            return Ok(());
        }
        if !self.cursor.eat(b'{')? {
            self.cursor.pass()?;
            return Ok(());
        }
        let mut envelope = Map::new();
        let mut envelope_bytes = 0;
        while !self.cursor.eat(b'}')? {
            let key = self.cursor.key()?;
            match steps {
                // Such keys as `$schema` are about the file.
                [] if !key.starts_with('$') => self.item(Some(&key))?,
                [step, rest @ ..] if *step == Step::key(&key) => self.seek(rest)?,
                _ => {
                    let (value, bytes) = self.cursor.pass()?;
                    envelope_bytes += key.len() + bytes;
                    if envelope.len() < MAX_COLUMNS && envelope_bytes <= MAX_ROW_BYTES {
                        envelope.insert(key, value);
                    }
                }
            }
            self.cursor.end_item(b'}')?;
        }
        self.remarks.add_envelope(&envelope);
        Ok(())
    }

    fn item(&mut self, key: Option<&str>) -> Result<(), E> {
        self.cursor.peek()?;
        let line = self.cursor.text.line();
        let (value, _) = self.cursor.value()?;
        (self.each)(Ok(item(line, key, &value)))
    }
}

/// A value's parts as named cells. Those of an object inside it are named by both keys.
fn item<'a>(line: u64, key: Option<&'a str>, value: &'a Value) -> Item<'a> {
    // A list may hold objects of one member each, whose key is the alias.
    if key.is_none()
        && let Value::Object(object) = value
        && object.len() == 1
        && let Some((only_key, inner)) = object.iter().next()
        && !Columns::names_destination(only_key)
    {
        return item(line, Some(only_key), inner);
    }
    let mut cells: Vec<(Cow<str>, Cow<str>)> = Vec::from_iter(key.map(|key| (KEY_COLUMN.into(), key.into())));
    match value {
        Value::Object(object) => cells.extend(flatten(object).take(MAX_COLUMNS)),
        Value::Array(values) => {
            let numbered =
                values.iter().enumerate().map(|(index, value)| (numbered_name(index).into(), cell(value)));
            cells.extend(numbered.take(MAX_COLUMNS));
        }
        Value::String(url) => cells.push(("url".into(), url.into())),
        _ => {}
    }
    let (names, cells) = cells.into_iter().unzip();
    Item { line, names, cells }
}

/// The keys of `geo` are countries, so it stays one cell.
fn flatten(object: &Map<String, Value>) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
    object.iter().flat_map(|(key, value)| {
        let nested = value.as_object().filter(|_| key.len() <= MAX_OUTER_KEY_BYTES && keyword(key) != "geo");
        let inner = nested.into_iter().flatten();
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
