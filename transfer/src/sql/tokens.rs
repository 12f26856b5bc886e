//! The words, quoted texts and symbols of a database dump.

use crate::{MAX_ROW_BYTES, Unreadable, skipped::Skipped, text::Text};

#[derive(Clone, PartialEq)]
pub(super) enum Token {
    Word(String),
    /// A text or a name, without its quotes and escapes.
    Quoted(String),
    Symbol(char),
}

pub(super) struct Tokens<'f> {
    pub text: Text<'f>,
    /// MySQL writes a quote as `\'`. To other databases a backslash is a character like any other.
    has_escapes: bool,
    skipped: Skipped,
}

impl Token {
    pub fn is_word(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if own.eq_ignore_ascii_case(word))
    }
}

impl<'f> Tokens<'f> {
    pub fn new(mut text: Text<'f>) -> Result<Self, Unreadable> {
        let head = text.window()?;
        let is_standard = ["PostgreSQL database dump", "PRAGMA ", "BEGIN TRANSACTION", "INTO public."];
        let has_escapes = !is_standard.iter().any(|sign| head.contains(sign));
        Ok(Self { text, has_escapes, skipped: Skipped::default() })
    }

    /// The next token, with its line.
    pub fn next(&mut self) -> Result<Option<(u64, Token)>, Unreadable> {
        loop {
            let line = self.text.line();
            let window = self.text.window()?;
            let Some(first) = window.chars().next() else { return Ok(None) };
            let is_whole_rest = window.len() <= MAX_ROW_BYTES;
            let unclosed = |what: &str| match is_whole_rest {
                true => Unreadable::Sql { line, cause: format!("{what} is never closed") },
                false => Unreadable::RowTooLong(line),
            };
            let (token, length) = if first.is_whitespace() {
                (None, window.len() - window.trim_start().len())
            } else if window.starts_with("--") || matches!(first, '#' | '\\') {
                // A backslash starts a command for `psql`.
                (None, window.find('\n').unwrap_or(window.len()))
            } else if let Some(comment) = window.strip_prefix("/*") {
                (None, comment.find("*/").ok_or_else(|| unclosed("a comment"))? + "/**/".len())
            } else if matches!(first, '\'' | '"' | '`') {
                let (text, length) = quoted(window, first, self.has_escapes && first != '`')
                    .ok_or_else(|| unclosed("a quote"))?;
                (Some(Token::Quoted(text)), length)
            } else if is_in_word(first) {
                let length = window.find(|c| !is_in_word(c)).unwrap_or(window.len());
                (Some(Token::Word(window[..length].to_owned())), length)
            } else {
                (Some(Token::Symbol(first)), first.len_utf8())
            };
            if length > MAX_ROW_BYTES && token.is_some() {
                return Err(Unreadable::RowTooLong(line));
            }
            self.text.advance(length);
            match token {
                Some(token) => return Ok(Some((line, token))),
                None => self.skipped.bytes(length)?,
            }
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$')
}

/// The text in the quotes at the start, and the bytes that it takes with them.
fn quoted(window: &str, quote: char, has_escapes: bool) -> Option<(String, usize)> {
    let mut text = String::new();
    let mut chars = window.char_indices().skip(1).peekable();
    loop {
        match chars.next()? {
            (_, '\\') if has_escapes => text.push(unescaped(chars.next()?.1)),
            (_, c) if c != quote => text.push(c),
            (_, _) if chars.next_if(|(_, next)| *next == quote).is_some() => text.push(quote),
            (at, _) => return Some((text, at + 1)),
        }
    }
}

/// What a character means after a backslash.
pub(super) fn unescaped(c: char) -> char {
    match c {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        '0' => '\0',
        other => other,
    }
}
