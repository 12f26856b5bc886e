//! The rows in a dump of MySQL, PostgreSQL or SQLite. No statement is run.
//!
//! A library for SQL would hold each statement in memory, and one `INSERT` may be the whole table.

mod tokens;

use std::borrow::Cow;

use self::tokens::{Token, Tokens, unescaped};
use crate::{
    BadRow, MAX_ROW_BYTES, Unreadable,
    columns::{Columns, Field, YOURLS_COLUMNS},
    items::{Item, RawItem},
    lists::{self, List, Promise},
    sample::{MAX_COLUMNS, numbered_name},
    text::Text,
    values::{is_one_of, is_url},
};

/// How many tables' columns are remembered, and how long their names may be.
const MAX_TABLES: usize = 1000;
const MAX_NAME_CHARS: usize = 64;
/// What starts an entry in `CREATE TABLE` that is no column.
const CONSTRAINT_WORDS: &str = "primary key unique index constraint foreign check fulltext spatial";
const FIRST_WORDS: &str = "set insert replace create drop begin start use pragma lock copy delete truncate";

/// Whether the file starts as a dump does, and has a statement that makes or fills a table.
pub(crate) fn begins(head: &str) -> bool {
    let start = head.trim_start();
    let first_word = start.split([' ', ';', '\n']).next().unwrap_or("").to_ascii_lowercase();
    let is_statement = |line: &str| {
        let line = line.trim_start().get(..12).unwrap_or("").to_ascii_lowercase();
        ["insert into", "insert ignor", "insert or ", "replace into", "create table"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    (start.starts_with(['#', '\\'])
        || start.starts_with("--")
        || start.starts_with("/*")
        || is_one_of(&first_word, FIRST_WORDS))
        && head
            .lines()
            .any(|line| is_statement(line) || line.starts_with("COPY ") && line.ends_with("stdin;"))
}

/// The tables that have URLs in them.
pub(crate) fn lists(text: Text) -> Result<Vec<List<String>>, Unreadable> {
    let mut found: Vec<List<String>> = Vec::new();
    read(text, &mut |table, item| {
        let Ok(item) = item else { return Ok::<_, Unreadable>(()) };
        if !item.cells.iter().any(|cell| is_url(cell)) {
            return Ok(());
        }
        if let Some(known) = found.iter_mut().find(|list| list.place == table) {
            known.links += 1;
            return Ok(());
        }
        let promise = match Columns::recognise(&item.names) {
            Some(columns) if columns.has(Field::Alias) || columns.has(Field::ShortUrl) => Promise::Certain,
            Some(_) => Promise::Usual,
            None => Promise::Unknown,
        };
        lists::add(&mut found, List { name: table.to_owned(), links: 1, promise, place: table.to_owned() });
        Ok(())
    })?;
    Ok(found)
}

pub(crate) fn walk<E: From<Unreadable>>(
    text: Text,
    wanted: &str,
    each: &mut dyn FnMut(RawItem) -> Result<(), E>,
) -> Result<(), E> {
    read(text, &mut |table, item| if table == wanted { each(item) } else { Ok(()) })
}

type EachRow<'a, E> = &'a mut dyn FnMut(&str, RawItem) -> Result<(), E>;

/// Hands over the rows of every table.
fn read<E: From<Unreadable>>(text: Text, each: EachRow<E>) -> Result<(), E> {
    let mut dump = Dump { tokens: Tokens::new(text)?, line: 1, ahead: None, tables: Vec::new() };
    dump.advance()?;
    while let Some(first) = dump.advance()? {
        if first.is_word("insert") || first.is_word("replace") {
            dump.insert(each)?;
        } else if first.is_word("copy") {
            dump.copy(each)?;
        } else if first.is_word("create") && dump.eat_word("table")? {
            dump.create_table()?;
        }
        // Dumps of some programs end no statement with a semicolon.
        let mut last = Some(first);
        while last.is_some_and(|token| token != Token::Symbol(';')) && !dump.is_at("insert") {
            last = dump.advance()?;
        }
    }
    Ok(())
}

struct Dump<'f> {
    tokens: Tokens<'f>,
    /// The next token, and its line.
    ahead: Option<Token>,
    line: u64,
    /// The columns of each table that the dump has created, since an `INSERT` need not name them.
    tables: Vec<(String, Vec<String>)>,
}

impl Dump<'_> {
    fn create_table(&mut self) -> Result<(), Unreadable> {
        let table = self.table_name(&["if", "not", "exists"])?;
        let mut columns = Vec::new();
        for entry in self.bracketed()? {
            match entry.iter().find(|token| **token != Token::Symbol('[')) {
                Some(Token::Word(word)) if is_one_of(&word.to_ascii_lowercase(), CONSTRAINT_WORDS) => {}
                Some(Token::Word(name) | Token::Quoted(name)) => columns.push(short(name)),
                _ => {}
            }
        }
        self.tables.retain(|(name, _)| *name != table);
        if self.tables.len() < MAX_TABLES {
            self.tables.push((table, columns));
        }
        Ok(())
    }

    fn insert<E: From<Unreadable>>(&mut self, each: EachRow<E>) -> Result<(), E> {
        let table = self.table_name(&["low_priority", "delayed", "or", "replace", "ignore", "into"])?;
        let names = self.column_names(&table)?;
        if !self.eat_word("values")? && !self.eat_word("value")? {
            return Ok(());
        }
        while self.ahead == Some(Token::Symbol('(')) {
            let line = self.line;
            let cells = Vec::from_iter(self.bracketed()?.into_iter().map(value));
            each(&table, item(line, &table, &names, cells))?;
            self.eat(&Token::Symbol(','))?;
        }
        Ok(())
    }

    /// PostgreSQL's dumps have a line of cells between tabs for each row, up to a line `\.`.
    fn copy<E: From<Unreadable>>(&mut self, each: EachRow<E>) -> Result<(), E> {
        let table = self.table_name(&[])?;
        let names = self.column_names(&table)?;
        if !self.eat_word("from")? || !self.eat_word("stdin")? || self.ahead != Some(Token::Symbol(';')) {
            return Ok(());
        }
        let text = &mut self.tokens.text;
        loop {
            let line = text.line();
            let Some(whole) = text.window()?.split_inclusive('\n').next() else {
                return Err(Unreadable::Sql { line, cause: "the file ends too early".into() }.into());
            };
            let length = whole.len();
            if length > MAX_ROW_BYTES {
                return Err(Unreadable::RowTooLong(line).into());
            }
            match whole.trim_end_matches('\n') {
                "\\." => return Ok(()),
                "" => {}
                row => each(
                    &table,
                    item(line, &table, &names, row.split('\t').take(MAX_COLUMNS).map(copied_value).collect()),
                )?,
            }
            text.advance(length);
        }
    }

    /// The last part of a name such as `public.links`, after any of these words.
    fn table_name(&mut self, before: &[&str]) -> Result<String, Unreadable> {
        for word in before {
            self.eat_word(word)?;
        }
        loop {
            self.eat(&Token::Symbol('['))?;
            let Some(Token::Word(name) | Token::Quoted(name)) = self.advance()? else {
                return Ok(String::new());
            };
            self.eat(&Token::Symbol(']'))?;
            if !self.eat(&Token::Symbol('.'))? {
                return Ok(short(&name));
            }
        }
    }

    /// Those that the statement names, or else those that the table was created with, or none.
    fn column_names(&mut self, table: &str) -> Result<Vec<String>, Unreadable> {
        let mut names = Vec::new();
        for token in self.bracketed()?.into_iter().flatten() {
            if let Token::Word(name) | Token::Quoted(name) = token {
                names.push(short(&name));
            }
        }
        if names.is_empty()
            && let Some((_, created)) = self.tables.iter().find(|(name, _)| name == table)
        {
            names.clone_from(created);
        }
        Ok(names)
    }

    /// The tokens between the commas of a pair of brackets. Nothing if no bracket comes next.
    fn bracketed(&mut self) -> Result<Vec<Vec<Token>>, Unreadable> {
        let line = self.line;
        if !self.eat(&Token::Symbol('('))? {
            return Ok(Vec::new());
        }
        let mut entries = Vec::new();
        let mut entry = Vec::new();
        let mut depth = 0_usize;
        let mut bytes = 0;
        loop {
            let token = self
                .advance()?
                .ok_or_else(|| Unreadable::Sql { line, cause: "a bracket is never closed".into() })?;
            bytes += if let Token::Word(text) | Token::Quoted(text) = &token { text.len() + 1 } else { 1 };
            if bytes > MAX_ROW_BYTES {
                return Err(Unreadable::RowTooLong(line));
            }
            match token {
                Token::Symbol(end @ (',' | ')')) if depth == 0 => {
                    entries.push(std::mem::take(&mut entry));
                    if end == ')' {
                        entries.truncate(MAX_COLUMNS);
                        return Ok(entries);
                    }
                    continue;
                }
                Token::Symbol('(') => depth += 1,
                Token::Symbol(')') => depth -= 1,
                _ => {}
            }
            entry.push(token);
        }
    }

    fn is_at(&self, word: &str) -> bool {
        self.ahead.as_ref().is_some_and(|token| token.is_word(word))
    }

    fn eat_word(&mut self, word: &str) -> Result<bool, Unreadable> {
        Ok(self.is_at(word) && self.advance()?.is_some())
    }

    fn eat(&mut self, token: &Token) -> Result<bool, Unreadable> {
        Ok(self.ahead.as_ref() == Some(token) && self.advance()?.is_some())
    }

    fn advance(&mut self) -> Result<Option<Token>, Unreadable> {
        let next = self.tokens.next()?;
        self.line = next.as_ref().map_or(self.line, |(line, _)| *line);
        Ok(std::mem::replace(&mut self.ahead, next.map(|(_, token)| token)))
    }
}

fn item<'a>(line: u64, table: &str, names: &'a [String], cells: Vec<String>) -> RawItem<'a> {
    let names: Vec<Cow<str>> = if !names.is_empty() {
        names.iter().map(Cow::from).collect()
    } else if table.ends_with("url") && cells.len() == YOURLS_COLUMNS.len() && is_url(&cells[1]) {
        YOURLS_COLUMNS.map(Cow::from).into()
    } else {
        (0..cells.len()).map(|index| numbered_name(index).into()).collect()
    };
    if names.len() != cells.len() {
        let detail = format!("the row has {} values for {} columns", cells.len(), names.len());
        return Err(BadRow::new(line, "invalid_row", detail));
    }
    Ok(Item { line, names, cells: cells.into_iter().map(Cow::from).collect() })
}

/// What a value in an `INSERT` stands for. One that would have to be computed can be neither an alias nor a URL.
fn value(tokens: Vec<Token>) -> String {
    use Token::{Quoted, Symbol, Word};
    match &tokens[..] {
        [null] if null.is_word("null") || null.is_word("default") => String::new(),
        [Word(word)] | [Word(_), Word(word)] => {
            word.strip_prefix("0x").and_then(from_hex).unwrap_or_else(|| word.clone())
        }
        [prefix, Quoted(hex)] if prefix.is_word("x") => from_hex(hex).unwrap_or_default(),
        // Before the text may stand its character set, and after it its type.
        [Quoted(text)] | [Word(_), Quoted(text)] | [Quoted(text), Symbol(':'), Symbol(':'), ..] => {
            text.clone()
        }
        // SQLite writes a text with a line break so.
        [function, Symbol('('), Quoted(text), .., Symbol(')')]
            if function.is_word("replace") && text.contains("\\n") =>
        {
            text.replace("\\n", "\n")
        }
        [Symbol('-'), Word(number)] => format!("-{number}"),
        [Word(whole), Symbol('.'), Word(fraction)] => format!("{whole}.{fraction}"),
        _ => "an SQL expression".to_owned(),
    }
}

/// phpMyAdmin writes a column that tells upper from lower case so, which YOURLS's keywords do.
fn from_hex(hex: &str) -> Option<String> {
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    Some(String::from_utf8_lossy(&bytes.collect::<Option<Vec<_>>>()?).into_owned())
}

fn copied_value(cell: &str) -> String {
    let mut text = String::new();
    let mut chars = cell.chars();
    while let Some(c) = chars.next().filter(|_| cell != "\\N") {
        text.extend(if c == '\\' { chars.next().map(unescaped) } else { Some(c) });
    }
    text
}

fn short(name: &str) -> String {
    name.chars().take(MAX_NAME_CHARS).collect()
}
