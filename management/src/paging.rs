//! Pages of a list that is in the order of a name. A cursor holds the last name of the page before.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use linkstone_api_types::PageQuery;
use linkstone_service_core::{Problem, Result, input};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

pub(crate) struct Page {
    limit: usize,
    /// `None` on the first page.
    pub after: Option<String>,
}

impl Page {
    pub fn of(query: &PageQuery) -> Result<Self> {
        let limit = limit_of(query)?;
        let Some(cursor) = input::parameter("cursor", &query.cursor)? else {
            return Ok(Self { limit, after: None });
        };
        match BASE64_URL_SAFE_NO_PAD.decode(cursor).map(String::from_utf8) {
            Ok(Ok(name)) => Ok(Self { limit, after: Some(name) }),
            _ => Err(Problem::invalid("cursor", "is not the next_cursor of a page")),
        }
    }

    /// One item more than the page holds tells whether another follows.
    pub fn items_to_read(&self) -> usize {
        self.limit + 1
    }

    pub fn starts_before(&self, name: &str) -> bool {
        self.after.as_deref().is_none_or(|after| name > after)
    }

    /// A page of at most so many items.
    pub fn shortened_to(self, limit: usize) -> Self {
        Self { limit: self.limit.min(limit), ..self }
    }

    /// Cuts the items to the page, and returns the cursor of the next.
    pub fn cut<T>(&self, items: &mut Vec<T>, name: impl Fn(&T) -> &str) -> Option<String> {
        if items.len() <= self.limit {
            return None;
        }
        items.truncate(self.limit);
        items.last().map(|last| BASE64_URL_SAFE_NO_PAD.encode(name(last)))
    }
}

pub(crate) fn limit_of(query: &PageQuery) -> Result<usize> {
    input::number("limit", input::parameter("limit", &query.limit)?, DEFAULT_LIMIT, 1..=MAX_LIMIT)
}
