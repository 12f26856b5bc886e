//! The links between the pages of a list. Cursors lead only one way, so the query keeps those of the pages before.

use crate::form::Form;

/// The field for each of those cursors.
const TRAIL: &str = "via";
/// Going back further than so many pages leads to the first.
const MAX_TRAIL: usize = 25;

/// Each is a query with its question mark, or empty for a first page without filters.
pub(crate) struct Paging {
    /// Only if it is not the previous one too.
    pub first: Option<String>,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Paging {
    /// For a list that gains entries at its top. The page before the second is then not the first one, so the way to it
    /// names where it ends, as `before`.
    pub fn of_growing_list(query: &Form, name: &str, next: Option<String>) -> Self {
        let mut paging = Self::new(query, name, next);
        if query.has(name) && !query.has(TRAIL) {
            paging.first = Some(first_page(query, name).url(""));
            paging.previous = Some(first_page(query, name).with("before", query.get(name)).url(""));
        }
        paging
    }

    /// `name` is the field of the cursor.
    pub fn new(query: &Form, name: &str, next: Option<String>) -> Self {
        let url = |cursors: &[&str]| {
            let Some((last, before)) = cursors.split_last() else { return first_page(query, name).url("") };
            let trail = before[before.len().saturating_sub(MAX_TRAIL)..].iter();
            trail
                .fold(first_page(query, name).with(name, last), |query, cursor| query.and(TRAIL, cursor))
                .url("")
        };
        let so_far = Vec::from_iter(query.all(TRAIL).chain(query.all(name)).filter(|it| !it.is_empty()));
        Self {
            first: (so_far.len() > 1).then(|| url(&[])),
            previous: so_far.split_last().map(|(_, before)| url(before)),
            next: next.map(|next| url(&[&so_far[..], &[&next]].concat())),
        }
    }
}

pub(crate) fn first_page(query: &Form, name: &str) -> Form {
    query.with(name, "").with(TRAIL, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_knows_the_way_back() {
        let links = |query: &str| {
            let paging = Paging::new(&Form::parse(query.as_bytes()), "at", Some("n".to_owned()));
            [paging.first, paging.previous, paging.next].map(|url| url.unwrap_or("none".to_owned()))
        };
        assert_eq!(links("q=x"), ["none", "none", "?q=x&at=n"]);
        assert_eq!(links("q=x&at=1"), ["none", "?q=x", "?q=x&at=n&via=1"]);
        assert_eq!(links("at=3&via=1&via=2"), ["", "?at=2&via=1", "?at=n&via=1&via=2&via=3"]);
        assert_eq!(links(&"via=1&".repeat(99))[2].matches(TRAIL).count(), MAX_TRAIL);
    }
}
