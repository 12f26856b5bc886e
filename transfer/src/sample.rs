//! The first records of a list, and what kinds of value each of its columns holds.

use std::collections::HashSet;

use linkstone_domain::Alias;

use crate::{
    dates::DateOrder,
    values::{self, is_nothing, is_path, is_url, trim},
};

/// How many of a file's first lines, and of a column's values, are looked at.
pub(crate) const SAMPLE_ROWS: usize = 50;
/// Of a workbook, cells further right are not read. Of a record with more keys, the rest are not.
pub(crate) const MAX_COLUMNS: usize = 256;
/// A value says what it is within this many characters.
const MAX_VALUE_CHARS: usize = 300;
/// No alias that a shortener makes, and few that a person chooses, are longer.
const SHORT_PATH_CHARS: usize = 32;
/// The name of the column that holds the keys of an object of links.
pub(crate) const KEY_COLUMN: &str = "(key)";

#[derive(Default)]
pub(crate) struct Sample {
    pub columns: Vec<Column>,
}

pub(crate) struct Column {
    pub name: String,
    /// Those that are not empty.
    values: Vec<String>,
}

impl Sample {
    /// Adds a record's cells, each with its column's name.
    pub fn add<'a>(&mut self, cells: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (name, value) in cells {
            let index = match self.columns.iter().position(|column| column.name == name) {
                Some(index) => index,
                None if self.columns.len() == MAX_COLUMNS => continue,
                None => {
                    self.columns.push(Column { name: name.to_owned(), values: Vec::new() });
                    self.columns.len() - 1
                }
            };
            let value = trim(value);
            if !is_nothing(value) && self.columns[index].values.len() < SAMPLE_ROWS {
                self.columns[index].values.push(value.chars().take(MAX_VALUE_CHARS).collect());
            }
        }
    }

    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }
}

/// What a column without a name is called.
pub(crate) fn numbered_name(index: usize) -> String {
    format!("column {}", index + 1)
}

impl Column {
    pub fn first_value(&self) -> Option<&str> {
        self.values.first().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn is_nameless(&self) -> bool {
        self.name.strip_prefix("column ").is_some_and(|number| number.parse::<usize>().is_ok())
    }

    pub fn has_urls(&self) -> bool {
        self.values.iter().any(|value| is_url(value))
    }

    pub fn holds_urls(&self) -> bool {
        self.mostly(is_url)
    }

    /// Paths of pages, as opposed to those of a site's pictures.
    pub fn holds_paths(&self) -> bool {
        let is_picture = |path: &str| {
            [".png", ".jpg", ".jpeg", ".svg", ".gif", ".webp", ".ico"].iter().any(|end| path.ends_with(end))
        };
        self.mostly(|value| is_path(value) && !is_picture(value))
    }

    pub fn holds_statuses(&self) -> bool {
        self.mostly(|value| values::is_http_status(value) || matches!(value, "permanent" | "temporary"))
    }

    pub fn holds_numbers(&self) -> bool {
        self.all(|value| value.trim_end_matches(".0").bytes().all(|byte| byte.is_ascii_digit()))
    }

    /// Whether the values are too alike, or of the wrong kind, for each to name a link.
    pub fn cannot_hold_aliases(&self) -> bool {
        let distinct = HashSet::<&String>::from_iter(&self.values).len();
        let is_flag = |value: &str| value.len() > 1 && values::flag(value).is_some();
        self.values.len() >= 4 && 2 * distinct <= self.values.len()
            || self.holds_statuses()
            || self.all(is_flag)
            || self.all(is_date)
    }

    pub fn may_hold_aliases(&self) -> bool {
        self.mostly(may_be_alias) && !self.cannot_hold_aliases()
    }

    /// The host of all values, if they are URLs on one host. They may lack their scheme.
    pub fn only_host(&self) -> Option<&str> {
        let (host, _) = host_and_path(self.first_value()?)?;
        self.all(|value| host_and_path(value).is_some_and(|(other, _)| other == host)).then_some(host)
    }

    pub fn holds_short_urls(&self) -> bool {
        let is_short =
            |path: &str| (1..=SHORT_PATH_CHARS).contains(&path.chars().count()) && !path.contains(['?', '#']);
        self.only_host().is_some()
            && self.mostly(|value| host_and_path(value).is_some_and(|(_, path)| is_short(path)))
    }

    fn all(&self, test: impl Fn(&str) -> bool) -> bool {
        !self.is_empty() && self.values.iter().all(|value| test(value))
    }

    fn mostly(&self, test: impl Fn(&str) -> bool) -> bool {
        2 * self.values.iter().filter(|value| test(value)).count() > self.values.len()
    }
}

pub(crate) fn may_be_alias(text: &str) -> bool {
    !is_nothing(text)
        && !is_url(text)
        && !is_date(text)
        && !text.starts_with(['[', '{'])
        && Alias::parse_imported(text.trim_matches('/')).is_ok()
}

/// A number alone may be a time too, but is as likely to be an alias.
fn is_date(text: &str) -> bool {
    text.contains(['-', '/', '.', ':']) && DateOrder::default().read(text).is_ok_and(|time| time.is_some())
}

fn host_and_path(text: &str) -> Option<(&str, &str)> {
    if is_url(text) {
        let (_, rest) = text.split_once("://")?;
        return Some(rest.split_once('/').unwrap_or((rest, "")));
    }
    let (host, path) = text.split_once('/')?;
    let (_, ending) = host.rsplit_once('.')?;
    let is_host = ending.len() >= 2 && ending.chars().all(char::is_alphabetic) && !host.contains(' ');
    is_host.then_some((host, path))
}
