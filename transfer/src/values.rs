//! Words, counts and labels as people and spreadsheets spell them.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

const MAX_EXCERPT_CHARS: usize = 80;
/// Counts stay exact in every JSON reader, and their sums far from overflow.
const MAX_COUNT: f64 = 1e15;

/// Without the white space and the invisible marks that copying leaves around a value.
pub(crate) fn trim(text: &str) -> &str {
    // Every field of every row comes by, and nearly all are empty or need nothing.
    if let [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] = text.as_bytes() {
        return text;
    }
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{200e}' | '\u{feff}'))
}

/// A word for comparing: only its letters and digits, in lower case.
pub(crate) fn keyword(text: &str) -> String {
    narrow(text).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Full-width letters and digits and special spaces as their plain forms.
pub(crate) fn narrow(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfkc().collect::<String>().into() }
}

pub(crate) fn is_url(text: &str) -> bool {
    let starts_with = |scheme: &str| text.get(..scheme.len()).is_some_and(|s| s.eq_ignore_ascii_case(scheme));
    starts_with("https://") || starts_with("http://")
}

pub(crate) fn is_path(text: &str) -> bool {
    text.starts_with('/') && !text.starts_with("//") && !text.contains(char::is_whitespace)
}

/// One that a server's list of redirects may give. Netlify may put `!` after it.
pub(crate) fn is_http_status(text: &str) -> bool {
    // Netlify forces a rule with `!`, and data frames write whole numbers with a point.
    is_one_of(text.trim_end_matches('!').trim_end_matches(".0"), "200 301 302 303 307 308 404 410 451")
}

/// `words` have a space between them.
pub(crate) fn is_one_of(word: &str, words: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Whether a cell that should hold a number, a time or a flag says that there is none.
pub(crate) fn is_nothing(text: &str) -> bool {
    const WORDS: [&str; 8] = ["-", "–", "—", "null", "\\N", "none", "n/a", "never"];
    text.is_empty() || WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Somebody's text for a message: short, in quotes, and with control characters spelled out.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(MAX_EXCERPT_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

pub(crate) fn flag(text: &str) -> Option<bool> {
    match &*keyword(text) {
        "true" | "yes" | "y" | "1" | "x" | "on" | "wahr" | "ja" | "vrai" | "oui" => Some(true),
        "false" | "no" | "n" | "0" | "off" | "falsch" | "nein" | "faux" | "non" => Some(false),
        _ => None,
    }
}

/// A whole number. It has no fraction, so `1.234` and `1,234` can only be in the thousands.
pub(crate) fn count(text: &str) -> Option<u64> {
    if let Ok(plain) = text.parse::<u32>() {
        return Some(plain.into());
    }
    let whole =
        |number: f64| (number.fract() == 0.0 && (0.0..=MAX_COUNT).contains(&number)).then_some(number as u64);
    let text = narrow(text);
    let groups: Vec<_> = text.split([',', '.', ' ', '\'', '’', '_']).collect();
    let is_thousands = |groups: &[&str]| match groups {
        // Two digits in the middle are India's grouping.
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                && last.len() == 3
        }
        _ => true,
    };
    let digits = match &groups[..] {
        _ if text.contains(['e', 'E']) => text.replace(',', "."),
        all if is_thousands(all) => all.concat(),
        [all @ .., zeros] if is_thousands(all) && zeros.bytes().all(|byte| byte == b'0') => all.concat(),
        _ => return None,
    };
    whole(digits.parse().ok()?)
}

/// A title or tag on one line: plain spaces, composed accents, and no terminal colours.
pub(crate) fn label<'a>(text: &'a str) -> Cow<'a, str> {
    if text.is_ascii() && !text.contains(char::is_control) {
        return text.into();
    }
    let mut pieces = text.split("\x1b[");
    let first = pieces.next();
    let after_code =
        |piece: &'a str| piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m');
    let plain: String =
        first.into_iter().chain(pieces.map(|piece| after_code(piece).unwrap_or(piece))).collect();
    let pieces =
        plain.split(|c: char| c.is_control() || c == '\u{a0}').map(trim).filter(|piece| !piece.is_empty());
    pieces.collect::<Vec<_>>().join(" ").nfc().collect::<String>().into()
}

/// The first `max` items of a JSON array, or else of the text split at the first of `separators` that it contains.
pub(crate) fn list<'a>(text: &'a str, separators: &[char], max: usize) -> Vec<Cow<'a, str>> {
    use serde_json::Value;
    if text.starts_with('[')
        && let Ok(items) = serde_json::from_str::<Vec<Value>>(text)
    {
        // Dub's API gives tags as objects.
        let text = |item: &Value| match item.get("name").unwrap_or(item) {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        return items.iter().filter(|item| !item.is_null()).take(max).map(|item| text(item).into()).collect();
    }
    let separator = separators.iter().copied().find(|&separator| text.contains(separator));
    text.split(|c| Some(c) == separator)
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .take(max)
        .map(Cow::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_in_every_grouping() {
        for text in
            ["1234", "1,234", "1.234", "1 234", "1\u{202f}234", "1'234", "1234.0", "1,234.00", "1.234,00"]
        {
            assert_eq!(count(text), Some(1234), "{text}");
        }
        assert_eq!(count("1.234E+03"), Some(1234));
        assert_eq!(count("１２"), Some(12));
        assert_eq!(count("12,34,567"), Some(1_234_567));
        assert_eq!(count("0.000"), Some(0));
    }

    #[test]
    fn a_label_loses_what_copying_left_in_it() {
        assert_eq!(label("\x1b[1;32mCafe\u{301}\u{a0}menu\x1b[0m\n\tin May\0"), "Café menu in May");
    }

    #[test]
    fn other_text_is_no_count() {
        for text in ["", "-3", "1.5", "12,34", "0.123", "NaN", "inf", "about 12", "1e99", "#REF!"] {
            assert_eq!(count(text), None, "{text}");
        }
    }
}
