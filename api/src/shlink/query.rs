//! Shlink's query strings, and its numbered pages.

use std::ops::Range;

use serde_json::{Value, json};

use super::{Answer, ShlinkError};
use crate::{extract::Parameters, reply::Reply};

/// Of tags or visits. A client that asks for more gets this many, and is told that there are more pages.
const MAX_PAGE_ITEMS: usize = 10_000;

pub(super) type RawQuery = Reply<Parameters<Vec<(String, String)>>>;

/// A query string, in which `tags[]` and `tags[0]` are a list.
pub(super) struct Query(pub Vec<(String, String)>);

impl Query {
    pub fn all(&self, name: &str) -> Vec<&str> {
        let given =
            self.0.iter().filter(|(key, value)| key.split('[').next() == Some(name) && !value.is_empty());
        given.map(|(_, value)| value.as_str()).collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).pop()
    }

    pub fn parsed<T: std::str::FromStr>(&self, name: &str, kind: &str) -> Answer<Option<T>> {
        let parse = |text: &str| {
            text.parse().map_err(|_| ShlinkError::invalid(name, format!("{name} must be {kind}")))
        };
        self.get(name).map(parse).transpose()
    }

    /// The items of the page that is asked for. A size of -1 means all.
    pub fn range(&self, default_size: usize) -> Answer<Range<usize>> {
        let number = self.parsed::<u32>("page", "a number from 1")?.unwrap_or(1).max(1) as usize;
        let size = self.parsed::<i32>("itemsPerPage", "a number")?;
        Ok(match size.map_or(default_size, |size| usize::try_from(size).unwrap_or(usize::MAX)).max(1) {
            usize::MAX => 0..usize::MAX,
            size => (number - 1) * size..number * size,
        })
    }

    /// Like [`Query::range`], for the lists of which Shlink gives all by default.
    pub fn bounded_range(&self) -> Answer<Range<usize>> {
        let number = self.parsed::<u32>("page", "a number from 1")?.unwrap_or(1).max(1) as usize;
        let size = self.range(usize::MAX)?.len().min(MAX_PAGE_ITEMS);
        Ok((number - 1) * size..number * size)
    }
}

/// `items` are those from the start of the page on.
pub(super) fn page(items: impl Iterator<Item = Value>, wanted: Range<usize>, total: usize) -> Value {
    let data = Vec::from_iter(items.take(wanted.len()));
    let per_page = if wanted.end == usize::MAX { total } else { wanted.len() }.max(1);
    let pagination = json!({
        "currentPage": wanted.start / per_page + 1, "pagesCount": total.div_ceil(per_page).max(1),
        "itemsPerPage": per_page, "itemsInCurrentPage": data.len(), "totalItems": total,
    });
    json!({"data": data, "pagination": pagination})
}
