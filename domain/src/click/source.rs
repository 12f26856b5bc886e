//! The `utm_source` of a visit, which is all that is kept of its query string.

use compact_str::CompactString;
use percent_encoding::percent_decode;

use super::dimension::{OTHER, UNKNOWN};

const NAME: &str = "utm_source";
const MAX_CHARS: usize = 32;
/// With its equals sign, and one byte more than the longest spelling of a source, so that a value that was cut is none.
const MAX_PARAMETER_BYTES: usize = 1 + "%41".len() * MAX_CHARS + 1;

/// 1 to 32 of `a-z 0-9 _ . -`, so it needs no escaping anywhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source(CompactString);

impl Source {
    /// The visit had no `utm_source`.
    pub const NONE: &str = "none";

    /// The part of a query that [`Source::from_parameter`] looks at: the first `utm_source` from its equals sign on,
    /// bounded. Empty if there is none.
    pub fn parameter(query: &str) -> &[u8] {
        for pair in query.as_bytes().split(|&byte| byte == b'&') {
            match pair.strip_prefix(NAME.as_bytes()) {
                Some(rest @ [b'=', ..]) => return &rest[..rest.len().min(MAX_PARAMETER_BYTES)],
                Some([]) => return b"=",
                _ => {}
            }
        }
        b""
    }

    pub fn from_parameter(parameter: &[u8]) -> Self {
        let [_, value @ ..] = parameter else { return Self(Self::NONE.into()) };
        let name: CompactString =
            percent_decode(value).map(|byte| char::from(byte.to_ascii_lowercase())).collect();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '-');
        // `unknown` is taken: it marks the clicks from before sources were counted.
        if !(1..=MAX_CHARS).contains(&name.len()) || !name.chars().all(is_allowed) || name == UNKNOWN {
            return Self(OTHER.into());
        }
        Self(name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_short_plain_name_is_kept() {
        let longest = "a".repeat(32);
        for (query, expected) in [
            ("", "none"),
            ("utm_medium=mail&xutm_source=a&utm_sources=b&next=utm_source=c", "none"),
            ("a=b&utm_source=News.letter_2-b&utm_source=second", "news.letter_2-b"),
            ("utm_source=%50oster", "poster"),
            (&format!("utm_source={}", "%41".repeat(32)), &longest),
            (&format!("utm_source={}", "%41".repeat(33)), "other"),
            (&format!("utm_source={longest}a"), "other"),
            ("utm_source=", "other"),
            ("utm_source", "other"),
            ("utm_source=Unknown", "other"),
            ("utm_source=a+b", "other"),
            ("utm_source=me%40example.org", "other"),
            ("utm_source=%c3%a9", "other"),
            ("utm_source=%2541", "other"),
        ] {
            assert_eq!(Source::from_parameter(Source::parameter(query)).as_str(), expected, "{query}");
        }
    }
}
