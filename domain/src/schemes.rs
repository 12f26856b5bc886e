//! URL schemes beyond `http` and `https`, which an operator may allow.

use std::str::FromStr;

/// These run script, open a local file or a browser's own pages, or wrap a URL that does.
const DANGEROUS: [&str; 24] = [
    "about",
    "blob",
    "chrome",
    "chrome-extension",
    "content",
    "data",
    "edge",
    "file",
    "filesystem",
    "intent",
    "jar",
    "javascript",
    "livescript",
    "mhtml",
    "mocha",
    "moz-extension",
    "ms-appinstaller",
    "ms-msdt",
    "res",
    "resource",
    "search-ms",
    "shell",
    "vbscript",
    "view-source",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scheme(String);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidScheme {
    #[error("write a scheme like mailto or tel")]
    Malformed,
    #[error("{0} can run script or open a local file, so it is never allowed")]
    Dangerous(String),
}

impl Scheme {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Scheme {
    type Err = InvalidScheme;

    fn from_str(text: &str) -> Result<Self, InvalidScheme> {
        let name = text.trim().trim_end_matches('/').trim_end_matches(':').to_ascii_lowercase();
        let is_valid = name.len() > 1
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'+' | b'-' | b'.'));
        match is_valid {
            true if DANGEROUS.contains(&name.as_str()) => Err(InvalidScheme::Dangerous(name)),
            true => Ok(Self(name)),
            false => Err(InvalidScheme::Malformed),
        }
    }
}
