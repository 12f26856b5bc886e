//! Text that owners attach to a link. It is bounded and has no control characters, and is otherwise kept as typed.

const MAX_TITLE_CHARS: usize = 512;
const MAX_REASON_CHARS: usize = 1000;
const MAX_TAG_CHARS: usize = 64;
const MAX_EXTERNAL_ID_CHARS: usize = 255;
const MAX_TAGS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Title(String);

/// Why a link was disabled, enabled or expired.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason(String);

/// The owner's own name for a link, such as an order number.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct ExternalId(String);

/// Distinct tags in the order given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Tags(Vec<String>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidText {
    #[error("is longer than {0} characters")]
    TooLong(usize),
    #[error("contains a control character, such as a line break")]
    ControlCharacter,
    #[error("has a tag that is empty or longer than {MAX_TAG_CHARS} characters")]
    TagLength,
    #[error("has more than {MAX_TAGS} tags")]
    TooManyTags,
}

macro_rules! one_line {
    ($($name:ident: $max_chars:expr),+) => {$(
        impl $name {
            /// Blank text is none.
            pub fn parse(text: &str) -> Result<Option<Self>, InvalidText> {
                Ok(line(text, $max_chars)?.map(Self))
            }

            pub fn from_stored(text: String) -> Self {
                Self(text)
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }
    )+};
}

one_line!(Title: MAX_TITLE_CHARS, Reason: MAX_REASON_CHARS, ExternalId: MAX_EXTERNAL_ID_CHARS);

impl Tags {
    pub fn parse(given: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, InvalidText> {
        let mut tags = Vec::new();
        for tag in given {
            let tag = match line(tag.as_ref(), MAX_TAG_CHARS) {
                Ok(None) | Err(InvalidText::TooLong(_)) => return Err(InvalidText::TagLength),
                other => other?,
            };
            tags.extend(tag.filter(|tag| !tags.contains(tag)));
            if tags.len() > MAX_TAGS {
                return Err(InvalidText::TooManyTags);
            }
        }
        Ok(Self(tags))
    }

    /// The form in which filters and reports compare tags.
    pub fn fold(tag: &str) -> String {
        tag.to_lowercase()
    }

    pub fn from_stored(tags: Vec<String>) -> Self {
        Self(tags)
    }

    pub fn as_slice(&self) -> &[String] {
        &self.0
    }
}

pub(crate) fn line(text: &str, max_chars: usize) -> Result<Option<String>, InvalidText> {
    let text = text.trim();
    if text.contains(char::is_control) {
        Err(InvalidText::ControlCharacter)
    } else if text.chars().count() > max_chars {
        Err(InvalidText::TooLong(max_chars))
    } else {
        Ok((!text.is_empty()).then(|| text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_trimmed_bounded_and_otherwise_kept() {
        assert_eq!(Title::parse(" <b>Spring</b> 🌷 ").unwrap().unwrap().as_str(), "<b>Spring</b> 🌷");
        assert_eq!(Title::parse("  "), Ok(None));
        assert_eq!(Title::parse("a\0b"), Err(InvalidText::ControlCharacter));
        assert_eq!(Title::parse(&"é".repeat(513)), Err(InvalidText::TooLong(512)));
    }

    #[test]
    fn tags_are_distinct_and_bounded() {
        assert_eq!(Tags::parse(["b", " a", "b "]).unwrap().as_slice(), ["b", "a"]);
        assert_eq!(Tags::parse([""]), Err(InvalidText::TagLength));
        assert_eq!(Tags::parse((0..33).map(|n| n.to_string())), Err(InvalidText::TooManyTags));
    }
}
