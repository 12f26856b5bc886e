//! What a reading of the whole file finds beside its links.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::values::{self, excerpt, keyword};

/// As many as a table or a JSON object may have.
const MAX_NAMED_COLUMNS: usize = 256;
const MAX_NAMED_LINES: usize = 10;

/// Keys beside an API's list, or one level down, that count all links or say that another page follows.
const TOTAL_KEYS: [&str; 5] = ["total", "totalitems", "totallinks", "totalcount", "count"];
const NEXT_PAGE_KEYS: [&str; 6] = ["next", "nextpage", "nextcursor", "nextpagetoken", "cursor", "hasmore"];

#[derive(Default)]
pub(crate) struct Remarks {
    unused: BTreeSet<String>,
    pub totals_rows: Lines,
    /// Where a cell's hyperlink took the place of another whole URL.
    pub hyperlinks: Lines,
    links_in_all: u64,
    /// Of the last page in the file.
    pub has_next_page: bool,
}

#[derive(Default)]
pub(crate) struct Lines(Vec<u64>);

impl Remarks {
    pub fn add_unused(&mut self, names: &[String]) {
        let room = MAX_NAMED_COLUMNS.saturating_sub(self.unused.len());
        self.unused.extend(names.iter().take(room).map(|name| excerpt(name)));
    }

    pub fn take_unused(&mut self, other: Self) {
        self.unused = other.unused;
    }

    /// Takes the members of a JSON object that is around the list of links.
    pub fn add_envelope(&mut self, members: &Map<String, Value>) {
        let inner = members.values().filter_map(Value::as_object).flatten();
        for (key, value) in members.iter().chain(inner) {
            let (key, text) = (keyword(key), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            if TOTAL_KEYS.contains(&&*key) {
                self.links_in_all = self.links_in_all.max(values::count(&text).unwrap_or(0));
            }
            let is_set = !values::is_nothing(&text) && values::flag(&text) != Some(false);
            self.has_next_page |=
                if key == "listcomplete" { !is_set } else { NEXT_PAGE_KEYS.contains(&&*key) && is_set };
        }
    }

    pub fn notes(&self, rows: u64) -> Vec<String> {
        let (mut notes, advice) = (Vec::new(), "fetch the other pages, and import them too");
        if self.links_in_all > rows {
            notes.push(format!("the file holds {rows} of {} links; {advice}", self.links_in_all));
        } else if self.has_next_page {
            notes.push(format!("the file is not the last page of its list; {advice}"));
        }
        if !self.unused.is_empty() {
            let names = Vec::from_iter(self.unused.iter().map(String::as_str)).join(", ");
            notes.push(format!("these columns are not imported: {names}"));
        }
        notes.extend(self.totals_rows.note("taken for a row of totals, and not imported"));
        notes.extend(
            self.hyperlinks.note("the cell shows another URL than its hyperlink, which was imported"),
        );
        notes
    }
}

impl Lines {
    pub fn add(&mut self, line: u64) {
        if self.0.len() <= MAX_NAMED_LINES {
            self.0.push(line);
        }
    }

    fn note(&self, what: &str) -> Option<String> {
        let lines = Vec::from_iter(self.0.iter().take(MAX_NAMED_LINES).map(|line| format!("line {line}")));
        let more = if self.0.len() > MAX_NAMED_LINES { " and more" } else { "" };
        (!lines.is_empty()).then(|| format!("{}{more}: {what}", lines.join(", ")))
    }
}
