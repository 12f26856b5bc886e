//! The part of a short URL after the host.

use std::{borrow::Cow, fmt, str::FromStr};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const MAX_CHARS: usize = 64;
const MAX_IMPORTED_BYTES: usize = 255;

/// First path segments that the service answers itself. A longer list would take published aliases away, so later
/// routes go under `/-/`.
const RESERVED: [&str; 9] =
    ["v1", "v2", "-", "healthz", "readyz", "cdn-cgi", "robots.txt", "favicon.ico", ".well-known"];

/// Without `0 o 1 l i`, which are misread in print. Nine of these give 2.6 × 10¹³ aliases, so one draw in a thousand
/// collides at 30 billion links.
const GENERATED_ALPHABET: &[u8] = b"23456789abcdefghjkmnpqrstuvwxyz";
const GENERATED_CHARS: usize = 9;

/// An alias as its owner typed it. [`crate::LinkKey`] is the form that is compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Alias(String);

/// How a domain compares aliases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AliasCase {
    #[default]
    Insensitive,
    Sensitive,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidAlias {
    #[error("is empty")]
    Empty,
    #[error("is longer than {MAX_CHARS} characters")]
    TooLong,
    #[error("is longer than {MAX_IMPORTED_BYTES} bytes")]
    TooLongToImport,
    #[error("contains {0:?}; use letters A to Z, digits, '_' and '-'")]
    Character(char),
    #[error("has an empty, '.' or '..' path segment, which browsers remove")]
    Segment,
    #[error("starts with {0:?}, which is reserved for the service's own routes")]
    Reserved(String),
}

impl Alias {
    /// A new alias: 1 to 64 of `A-Z a-z 0-9 _ -`.
    pub fn parse(text: &str) -> Result<Self, InvalidAlias> {
        check(text, is_plain)?;
        if text.len() > MAX_CHARS {
            return Err(InvalidAlias::TooLong);
        }
        Ok(Self(text.to_owned()))
    }

    /// An alias that another shortener could have published, which an admin may create too: any text of up to 255 bytes
    /// in NFC, but for control characters, white space and `? # % \`.
    pub fn parse_imported(text: &str) -> Result<Self, InvalidAlias> {
        let text: String = if text.is_ascii() { text.to_owned() } else { text.nfc().collect() };
        // Typed into a browser, the last four would end the path or change it.
        check(&text, |c| {
            !(c.is_control() || c.is_whitespace() || is_direction_mark(c) || "?#%\\".contains(c))
        })?;
        if text.len() > MAX_IMPORTED_BYTES {
            return Err(InvalidAlias::TooLongToImport);
        }
        Ok(Self(text))
    }

    /// The alias that a URL path (without its leading slash) names: percent-decoded, less one trailing slash.
    pub fn from_path(path: &str) -> Option<Self> {
        let path = path.strip_suffix('/').unwrap_or(path);
        Self::parse_imported(&percent_decode_str(path).decode_utf8().ok()?).ok()
    }

    /// A random alias. Only the append to its stream proves that it is free.
    pub fn generate(rng: &mut impl Rng) -> Self {
        let mut draw = || char::from(GENERATED_ALPHABET[rng.random_range(0..GENERATED_ALPHABET.len())]);
        Self((0..GENERATED_CHARS).map(|_| draw()).collect())
    }

    /// An alias that looks generated, and is always the same for the same hash.
    pub fn from_hash(hash: u128) -> Self {
        let base = GENERATED_ALPHABET.len() as u128;
        let digit = |place| char::from(GENERATED_ALPHABET[(hash / base.pow(place) % base) as usize]);
        Self((0..GENERATED_CHARS as u32).map(digit).collect())
    }

    /// An alias read back from storage. It was checked on the way in, and must load even if the rules have changed.
    pub fn from_stored(text: String) -> Self {
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The alias as it stands in a URL.
    pub fn to_path(&self) -> Cow<'_, str> {
        const NOT_IN_A_PATH: &AsciiSet = &CONTROLS
            .add(b'"')
            .add(b'<')
            .add(b'>')
            .add(b'[')
            .add(b']')
            .add(b'^')
            .add(b'`')
            .add(b'{')
            .add(b'|')
            .add(b'}');
        utf8_percent_encode(&self.0, NOT_IN_A_PATH).into()
    }

    /// How many of its characters are not letters A to Z, digits, `_` or `-`. An alias that can be read as another link's
    /// path has more of them than that link's alias.
    pub fn special_characters(&self) -> usize {
        self.0.chars().filter(|&c| !is_plain(c)).count()
    }
}

/// Whether the service itself answers paths that start with this segment.
pub fn is_reserved(first_segment: &str) -> bool {
    RESERVED.iter().any(|word| word.eq_ignore_ascii_case(first_segment))
}

fn check(text: &str, allowed: fn(char) -> bool) -> Result<(), InvalidAlias> {
    if text.is_empty() {
        return Err(InvalidAlias::Empty);
    }
    let first = text.split('/').next().unwrap_or(text);
    if is_reserved(first) {
        return Err(InvalidAlias::Reserved(first.to_owned()));
    }
    if let Some(bad) = text.chars().find(|&c| !allowed(c)) {
        return Err(InvalidAlias::Character(bad));
    }
    if text.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        return Err(InvalidAlias::Segment);
    }
    Ok(())
}

fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// These reorder the text around them, so a link could look like another.
pub(crate) fn is_direction_mark(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl AliasCase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Insensitive => "insensitive",
            Self::Sensitive => "sensitive",
        }
    }
}

impl FromStr for AliasCase {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Insensitive, Self::Sensitive]
            .into_iter()
            .find(|case| case.as_str() == text)
            .ok_or("expected 'insensitive' or 'sensitive'")
    }
}

impl fmt::Display for Alias {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::{SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn an_alias_that_could_never_be_visited_is_refused() {
        assert_eq!(Alias::parse("a?env=x"), Err(InvalidAlias::Character('?')));
        assert_eq!(Alias::parse("V1"), Err(InvalidAlias::Reserved("V1".into())));
        assert_eq!(Alias::parse(""), Err(InvalidAlias::Empty));
        assert_eq!(Alias::parse(&"a".repeat(65)), Err(InvalidAlias::TooLong));
        assert_eq!(Alias::parse_imported("v1/docs"), Err(InvalidAlias::Reserved("v1".into())));
        assert_eq!(Alias::parse_imported("a/../b"), Err(InvalidAlias::Segment));
        assert_eq!(Alias::parse_imported("a/"), Err(InvalidAlias::Segment));
        assert_eq!(Alias::parse_imported(&"ü".repeat(128)), Err(InvalidAlias::TooLongToImport));
    }

    #[test]
    fn imported_aliases_are_composed() {
        let alias = Alias::parse_imported("docs/menu\u{308}").unwrap();
        assert_eq!(alias.as_str(), "docs/menü");
        assert_eq!(alias.to_path(), "docs/men%C3%BC");
        assert_eq!(Alias::parse("menü"), Err(InvalidAlias::Character('ü')));
    }

    #[test]
    fn whatever_another_shortener_could_publish_is_an_alias() {
        for text in ["🍕", "❤️", "👩\u{200d}💻", "wow!", "faq(1)", "k=v,w", "@team", "ann's"] {
            let alias = Alias::parse_imported(text).unwrap();
            assert_eq!(Alias::from_path(&alias.to_path()), Some(alias));
        }
        for text in ["a\nb", "a b", "a?env=x", "50%", "a\u{202e}b", "a\u{a0}b"] {
            assert!(Alias::parse_imported(text).is_err(), "{text:?}");
        }
    }

    #[test]
    fn one_trailing_slash_is_ignored() {
        assert_eq!(Alias::from_path("promo/"), Alias::parse("promo").ok());
        assert_eq!(Alias::from_path("promo//"), None);
        assert_eq!(Alias::from_path("%ff"), None);
    }

    proptest! {
        #[test]
        fn generated_aliases_are_valid_and_legible(seed: u64) {
            let alias = Alias::generate(&mut StdRng::seed_from_u64(seed));
            prop_assert_eq!(Alias::parse(alias.as_str()), Ok(alias.clone()));
            prop_assert!(alias.as_str().len() >= 8 && !alias.as_str().contains(['0', 'o', '1', 'l', 'i']));
        }

        #[test]
        fn every_accepted_alias_is_reached_by_its_own_path(text in "[a-cA-C%2./+&~é\u{301}中 ?#-]{0,8}|\\PC{0,4}") {
            if let Ok(alias) = Alias::parse_imported(&text) {
                let url = url::Url::parse(&format!("https://s.example/{}", alias.to_path())).unwrap();
                prop_assert_eq!(Alias::from_path(&url.path()[1..]), Some(alias));
            }
        }
    }
}
