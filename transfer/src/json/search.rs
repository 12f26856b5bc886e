//! Finds the lists of links in a document, at any depth.
//!
//! An array is a list if some of its items lead somewhere. An object is one if most of its members do, and its keys are
//! then the aliases. What lies inside a link is no list of its own.

use serde_json::{Map, Value};

use super::cursor::{Cursor, filler};
use crate::{
    MAX_DEPTH, MAX_ROWS, Unreadable,
    columns::Columns,
    lists::{self, List, Promise},
    sample::{MAX_COLUMNS, SAMPLE_ROWS},
    text::Text,
    values::{is_one_of, is_path, is_url, keyword},
};

/// An array of more values than this is a list of URLs, and not one link's cells.
const MAX_TUPLE_VALUES: u64 = 16;
/// Keys are told apart by so many characters.
const MAX_KEY_CHARS: usize = 80;
/// Members that hold a URL and say only where an answer's other pages are.
const PAGING_KEYS: &str =
    "self first last next prev previous nextpage nextpageurl prevpageurl firstpageurl lastpageurl";

/// Where a file's links are.
#[derive(Clone, PartialEq)]
pub(crate) enum Place {
    /// One on each line.
    Lines,
    /// Each document is one.
    Documents,
    Below(Vec<Step>),
}

#[derive(Clone, PartialEq)]
pub(crate) enum Step {
    /// Into every item of an array.
    Item,
    Key(String),
}

/// What a value is to the array or object that holds it.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Url,
    Path,
    Text,
    /// An object with a key that names a destination.
    Record,
    /// An object that has a URL under some other key.
    Link,
    /// An object of aliases and URLs, or a short array with a URL. It is a link only as an item of an array.
    Cells,
    Scalar,
    Other,
}

pub(crate) fn lists(mut text: Text) -> Result<Vec<List<Place>>, Unreadable> {
    let whole = |place, links| vec![List { name: "top".into(), links, promise: Promise::Usual, place }];
    if is_lines(text.window()?) {
        return Ok(whole(Place::Lines, 1));
    }
    let mut search = Search { cursor: Cursor::new(text), steps: Vec::new() };
    let mut found = Vec::new();
    let mut documents = 0;
    let mut links = 0;
    while search.cursor.peek()?.is_some() {
        let mut inside = Vec::new();
        let kind = search.value(&mut inside)?;
        documents += 1;
        // One object with a URL somewhere is any program's configuration. Several in a row are links.
        if kind == Kind::Record || kind == Kind::Link && documents > 1 {
            links += 1;
        } else {
            search.cursor.skipped.item(0)?;
            inside.into_iter().for_each(|list| lists::add(&mut found, list));
        }
        if links > MAX_ROWS {
            return Err(Unreadable::TooManyRows);
        }
    }
    Ok(if links > 0 && found.is_empty() { whole(Place::Documents, links) } else { found })
}

/// A document may have one link on a line of its own, but never first, and never two without a comma between them.
fn is_lines(head: &str) -> bool {
    let is_link = |line| {
        serde_json::from_str::<Map<String, Value>>(line).is_ok_and(|object| {
            let holds_list =
                object.iter().any(|(key, value)| Promise::of_name(key) >= Promise::Usual && value.is_array());
            let urls = object.values().filter(|value| value.as_str().is_some_and(is_url)).count();
            let is_named =
                object.iter().any(|(key, value)| value.is_string() && Columns::names_destination(key));
            !holds_list && is_record(is_named, urls as u64, object.len() as u64)
        })
    };
    let lines = head[filler(head)..].lines().filter(|line| !line.trim().is_empty()).take(SAMPLE_ROWS);
    let links = Vec::from_iter(lines.map(is_link));
    links.first() == Some(&true) || links.windows(2).any(|pair| pair == [true, true])
}

/// An object of nothing but URLs is keyed by alias, even if one of those is `link`.
fn is_record(names_destination: bool, urls: u64, members: u64) -> bool {
    names_destination && (urls < members || members <= 2)
}

struct Search<'f> {
    cursor: Cursor<'f>,
    /// The way to the value that is being read.
    steps: Vec<Step>,
}

impl Search<'_> {
    /// Reads the next value, and adds the lists in it to `found`.
    fn value(&mut self, found: &mut Vec<List<Place>>) -> Result<Kind, Unreadable> {
        if self.steps.len() > MAX_DEPTH {
            return Err(Unreadable::TooDeep(self.cursor.text.line()));
        }
        if self.cursor.eat(b'[')? {
            return self.array(found);
        }
        if self.cursor.eat(b'{')? {
            return self.object(found);
        }
        Ok(match self.cursor.value()?.0 {
            Value::String(text) if is_url(text.trim()) => Kind::Url,
            Value::String(text) if is_path(&text) => Kind::Path,
            Value::String(_) => Kind::Text,
            _ => Kind::Scalar,
        })
    }

    fn array(&mut self, found: &mut Vec<List<Place>>) -> Result<Kind, Unreadable> {
        let mut items = 0;
        let mut links = 0;
        let mut scalars = 0;
        while !self.cursor.eat(b']')? {
            let (kind, inside) = self.below(Step::Item)?;
            items += 1;
            scalars += u64::from(matches!(kind, Kind::Url | Kind::Path | Kind::Text | Kind::Scalar));
            if matches!(kind, Kind::Url | Kind::Record | Kind::Link | Kind::Cells) {
                links += 1;
            } else {
                inside.into_iter().for_each(|list| lists::add(found, list));
            }
            self.check_size(items, links)?;
            self.cursor.end_item(b']')?;
        }
        if links > 0 || items == 0 && self.promise() >= Promise::Usual {
            self.add_list(found, links);
        }
        Ok(if links > 0 && scalars == items && items <= MAX_TUPLE_VALUES { Kind::Cells } else { Kind::Other })
    }

    fn object(&mut self, found: &mut Vec<List<Place>>) -> Result<Kind, Unreadable> {
        let mut members = 0;
        let mut urls = 0;
        let mut paths = 0;
        let mut records = 0;
        let mut names_destination = false;
        let mut holds_list = false;
        let mut inside_last_link = Vec::new();
        while !self.cursor.eat(b'}')? {
            let key = self.cursor.key()?;
            let (kind, inside) = self.below(Step::key(&key))?;
            self.cursor.end_item(b'}')?;
            if key.starts_with('$') || kind == Kind::Url && is_one_of(&keyword(&key), PAGING_KEYS) {
                continue;
            }
            members += 1;
            match kind {
                Kind::Url => urls += 1,
                Kind::Path => paths += 1,
                Kind::Record | Kind::Link => records += 1,
                _ => {}
            }
            self.check_size(members, urls + paths + records)?;
            if matches!(kind, Kind::Url | Kind::Path | Kind::Text) {
                names_destination = names_destination || Columns::names_destination(&key);
            } else if kind == Kind::Link {
                inside_last_link = inside;
            } else if kind != Kind::Record {
                holds_list |= inside.iter().any(|list| list.promise >= Promise::Usual);
                inside.into_iter().for_each(|list| lists::add(found, list));
            }
            // YOURLS leaves its list out when it is empty.
            if self.steps.is_empty() && key == "stats" {
                let place = Place::Below(vec![Step::key("links")]);
                lists::add(found, List { name: "links".into(), links: 0, promise: Promise::Usual, place });
            }
        }

        let is_item = self.steps.last() == Some(&Step::Item);
        let holds_list = holds_list && !is_item;
        if is_record(names_destination, urls, members) {
            return Ok(if holds_list { Kind::Other } else { Kind::Record });
        }
        // A lone object with some URL and a list in it is that list's wrapper.
        if !is_item && urls + records == 1 && !inside_last_link.is_empty() {
            inside_last_link.into_iter().for_each(|list| lists::add(found, list));
            return Ok(Kind::Other);
        }
        if urls + records > 0 && 2 * (urls + paths + records) > members {
            self.add_list(found, urls + paths + records);
            return Ok(if is_item { Kind::Cells } else { Kind::Other });
        }
        let is_link = urls > 0 && !holds_list || is_item && records > 0;
        Ok(if is_link { Kind::Link } else { Kind::Other })
    }

    fn below(&mut self, step: Step) -> Result<(Kind, Vec<List<Place>>), Unreadable> {
        let mut inside = Vec::new();
        self.steps.push(step);
        let kind = self.value(&mut inside)?;
        self.steps.pop();
        Ok((kind, inside))
    }

    /// Of the values that are no links, a record's own come free.
    fn check_size(&mut self, values: u64, links: u64) -> Result<(), Unreadable> {
        if links > MAX_ROWS {
            return Err(Unreadable::TooManyRows);
        }
        if values - links > MAX_ROWS + MAX_COLUMNS as u64 {
            return Err(Unreadable::past_limit(MAX_ROWS as usize, "items that are not links; remove them"));
        }
        Ok(())
    }

    fn add_list(&self, found: &mut Vec<List<Place>>, links: u64) {
        let keys = Vec::from_iter(self.keys());
        let name = if keys.is_empty() { "top".to_owned() } else { keys.join(".") };
        lists::add(
            found,
            List { name, links, promise: self.promise(), place: Place::Below(self.steps.clone()) },
        );
    }

    fn promise(&self) -> Promise {
        self.keys().last().map_or(Promise::Usual, Promise::of_name)
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
    }
}

impl Step {
    pub(super) fn key(key: &str) -> Self {
        Self::Key(key.chars().take(MAX_KEY_CHARS).collect())
    }
}
