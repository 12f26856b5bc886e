//! CSV, TSV and lists of URLs.
//!
//! The `csv` crate writes exports but does not read here: with it, one stray quote swallows the rows after it, a space
//! before a quote splits the cell, and empty lines throw its line numbers off.

use std::borrow::Cow;

use crate::{
    MAX_ROW_BYTES, Unreadable,
    columns::RawRow,
    remarks::Remarks,
    sample::SAMPLE_ROWS,
    skipped::Skipped,
    table::{HeadRow, HeadedTable},
    text::{Text, line_ends},
    values::is_url,
};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// The delimiter under which the header makes most sense, and the table that it gives. A single column has no
/// delimiter, so that a comma stays part of its URL.
pub(crate) fn recognise(head: &str) -> Result<(Option<u8>, HeadedTable), Unreadable> {
    let mut named = Vec::new();
    let mut unnamed = Vec::new();
    for delimiter in DELIMITERS.into_iter().rev() {
        let rows = head_rows(head, Some(delimiter));
        named.extend(HeadedTable::with_header(&rows).map(|table| (delimiter, table)));
        unnamed.extend(unknown_columns(head, &rows).map(|(urls, table)| (urls, delimiter, table)));
    }
    let best = named.into_iter().max_by_key(|(_, table)| (table.known_columns(), table.width()));
    // Under the header "URL" alone, a line that does not start with a URL is a row of several cells.
    let is_single_column = |table: &HeadedTable| table.width() == 1;
    let has_urls_further_right =
        head.lines().take(SAMPLE_ROWS).any(|line| !starts_with_url(line) && line.contains("://"));
    if let Some((delimiter, table)) = best
        && !(is_single_column(&table) && has_urls_further_right && !unnamed.is_empty())
    {
        return Ok(((table.width() > 1).then_some(delimiter), table));
    }
    if let Some(table) = HeadedTable::with_header(&head_rows(head, None)).filter(|_| !has_urls_further_right)
    {
        return Ok((None, table));
    }
    // Of the separators that give as many URLs, a comma is the likeliest to be part of one.
    if let Some((_, delimiter, table)) =
        unnamed.into_iter().max_by_key(|(urls, delimiter, _)| (*urls, *delimiter != b','))
    {
        return Ok((Some(delimiter), table));
    }
    let mut spaced = head_rows(head, Some(b' '));
    // Any text has spaces, and many texts have a URL. A table has one in nearly every row.
    spaced.retain(|row| !row.is_comment());
    if 2 * spaced.iter().filter(|row| row.urls() > 0).count() < spaced.len() {
        spaced.clear();
    }
    if let Some((_, table)) = unknown_columns(head, &spaced)
        .or_else(|| Some((0, HeadedTable::with_header(&spaced).filter(|table| table.known_columns() > 1)?)))
    {
        return Ok((Some(b' '), table));
    }
    // These may be URLs that each end in a separator.
    let urls = Vec::from_iter(head.lines().filter(|line| starts_with_url(line)).take(SAMPLE_ROWS));
    let on_every_line = |delimiter: &u8| urls.iter().all(|url| url.as_bytes().contains(delimiter));
    let delimiter = DELIMITERS.into_iter().find(on_every_line).filter(|_| urls.len() > 1);
    Ok((delimiter, HeadedTable::of_urls(&head_rows(head, delimiter)).ok_or(Unreadable::NoHeader)?))
}

/// With the number of URLs in its first rows. A lone URL with a comma in it is no table.
fn unknown_columns(head: &str, rows: &[HeadRow]) -> Option<(usize, HeadedTable)> {
    let urls = rows.iter().map(HeadRow::urls).sum();
    if urls == 1 && head.lines().take(SAMPLE_ROWS).any(starts_with_url) {
        return None;
    }
    Some((urls, HeadedTable::of_unknown_columns(rows)?))
}

fn starts_with_url(line: &str) -> bool {
    is_url(line.trim_start().trim_start_matches('"'))
}

pub(crate) fn walk<E: From<Unreadable>>(
    mut text: Text,
    delimiter: Option<u8>,
    table: &HeadedTable,
    remarks: &mut Remarks,
    mut each: impl FnMut(RawRow) -> Result<(), E>,
) -> Result<(), E> {
    let mut skipped = Skipped::default();
    loop {
        let line = text.line();
        let window = text.window()?;
        if window.is_empty() {
            return Ok(());
        }
        let blank = window.bytes().take_while(|&byte| byte == b' ' || Some(byte) == delimiter).count();
        if window[blank..].starts_with('\n') {
            skipped.item(blank + 1)?;
            text.advance(blank + 1);
            continue;
        }
        let (cells, length) = split_row(window, delimiter);
        if length > MAX_ROW_BYTES {
            return Err(Unreadable::RowTooLong(line).into());
        }
        match table.record(line, &cells, remarks) {
            Some(found) => each(found)?,
            None => skipped.item(length)?,
        }
        text.advance(length);
    }
}

fn head_rows(mut text: &str, delimiter: Option<u8>) -> Vec<HeadRow> {
    let (mut rows, mut line) = (Vec::new(), 1);
    while !text.is_empty() && rows.len() < SAMPLE_ROWS {
        let (cells, length) = split_row(text, delimiter);
        rows.extend(HeadRow::new(line, &cells));
        line += line_ends(&text[..length]);
        text = &text[length..];
    }
    rows
}

/// The cells of the first row, and the bytes that it takes.
fn split_row(text: &str, delimiter: Option<u8>) -> (Vec<Cow<'_, str>>, usize) {
    let ends_cell = |byte: u8| byte == b'\n' || Some(byte) == delimiter;
    let (mut cells, mut at) = (Vec::with_capacity(16), 0);
    loop {
        // Columns that are lined up have several spaces between them.
        if delimiter == Some(b' ') {
            at += text[at..].bytes().take_while(|byte| *byte == b' ').count();
        }
        let rest = &text[at..];
        let (cell, length) = quoted(rest, ends_cell).unwrap_or_else(|| {
            let length = rest.bytes().position(ends_cell).unwrap_or(rest.len());
            (rest[..length].into(), length)
        });
        cells.push(cell);
        at += length + 1;
        if text.as_bytes().get(at - 1).is_none_or(|&byte| byte == b'\n') {
            return (cells, at.min(text.len()));
        }
    }
}

/// A cell is quoted only if its closing quote is also its end. Any other quote is one that somebody typed.
fn quoted(text: &str, ends_cell: impl Fn(u8) -> bool) -> Option<(Cow<'_, str>, usize)> {
    let inside = text.trim_start_matches(' ').strip_prefix('"')?;
    let mut end = inside.find('"')?;
    while inside[end + 1..].starts_with('"') {
        end += 2 + inside[end + 2..].find('"')?;
    }
    let (cell, after) = (&inside[..end], inside[end + 1..].trim_start_matches(' '));
    let cell = if cell.contains('"') { cell.replace("\"\"", "\"").into() } else { cell.into() };
    after.bytes().next().is_none_or(ends_cell).then_some((cell, text.len() - after.len()))
}
