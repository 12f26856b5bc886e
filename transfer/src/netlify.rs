//! Netlify's `_redirects`: a path, a destination and perhaps a status on each line, with spaces between them.

use std::io::{Read, Seek};

use crate::{
    BadRow, MAX_ROW_BYTES, Unreadable,
    columns::{Columns, RawRow},
    skipped::Skipped,
    table::HEAD_ROWS,
    text::Text,
    values::is_url,
};

pub(crate) fn begins(head: &str) -> bool {
    let is_place = |word: &&str| word.starts_with('/') || is_url(word);
    let mut rules = head.lines().map(words).filter(|words| !words.is_empty()).take(HEAD_ROWS).peekable();
    // Between a tab-separated short URL and destination, only a header can tell which is which.
    let may_be_table = head.contains('\t') && rules.peek().is_some_and(|words| is_url(words[0]));
    rules.peek().is_some()
        && !may_be_table
        && rules.all(|words| is_place(&words[0]) && words[1..].iter().any(is_place))
}

pub(crate) fn walk<E: From<Unreadable>>(
    mut text: Text<impl Read + Seek>,
    mut each: impl FnMut(RawRow) -> Result<(), E>,
) -> Result<(), E> {
    let columns = Columns::recognise(&["Short URL", "URL", "Status code", "Forward query"])
        .ok_or(Unreadable::NoHeader)?;
    let mut skipped = Skipped::default();
    loop {
        let line = text.line();
        let Some(rule) = text.window()?.split_inclusive('\n').next() else { return Ok(()) };
        let length = rule.len();
        if length > MAX_ROW_BYTES {
            return Err(Unreadable::RowTooLong(line).into());
        }
        match &words(rule)[..] {
            [] => skipped.item(length)?,
            [from, to, status @ ..] if status.len() <= 1 && !from.contains('*') && !from.contains("/:") => {
                // Netlify's default is 301, and it passes queries on. `!` puts a rule before a file of the same name.
                let cells =
                    [*from, *to, status.first().map_or("301", |status| status.trim_end_matches('!')), "true"];
                each(Ok(columns.record(line, |index| cells[index])))?;
            }
            _ => {
                let detail = "the rule has a wildcard, a placeholder or a condition; make its link by hand";
                each(Err(BadRow::new(line, "invalid_row", detail)))?;
            }
        }
        text.advance(length);
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().take_while(|word| !word.starts_with('#')).collect()
}
