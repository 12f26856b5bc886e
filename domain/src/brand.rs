//! What a domain shows of itself beside its links: its brand, and its files under `/.well-known/`.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::Color;

/// Every redirect node holds all domains' files in memory.
pub const MAX_FILE_BYTES_IN_ALL: u64 = 32 << 20;
const MAX_NAME_CHARS: usize = 64;
const MAX_WELL_KNOWN_FILES: usize = 16;
/// Apple reads no more of its file.
const MAX_WELL_KNOWN_FILE_BYTES: usize = 128 * 1024;
const MAX_WELL_KNOWN_BYTES: usize = 256 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Brand {
    pub name: Option<String>,
    /// A PNG file.
    pub logo: Option<FileRef>,
    pub color: Option<Color>,
    /// A language tag, for visitors who ask for no language that the pages speak.
    pub language: Option<String>,
}

/// Names a file by its content. The list of domains is read often, so the bytes are kept apart from it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileRef {
    /// In hexadecimal.
    pub sha256: String,
    pub bytes: u64,
}

/// A domain's files under `/.well-known/`, by name.
pub type WellKnown = BTreeMap<String, FileRef>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidWellKnown {
    #[error(
        "{0:?} cannot be a name; use 1 to {MAX_NAME_CHARS} letters, digits or . _ -, and start with a letter or digit"
    )]
    Name(String),
    #[error("{0:?} cannot be a name, since certificates are ordered through it")]
    Reserved(String),
    #[error("{0:?} is larger than {max} KiB", max = MAX_WELL_KNOWN_FILE_BYTES / 1024)]
    TooLarge(String),
    #[error("{0:?} is not text, since it has a control character")]
    NotText(String),
    #[error("{0:?} must be JSON, and is not: {1}")]
    NotJson(String, String),
    #[error("{0:?} does not fit; a domain has {MAX_WELL_KNOWN_FILES} files and {max} KiB at most", max = MAX_WELL_KNOWN_BYTES / 1024)]
    NoRoom(String),
}

impl Brand {
    /// A blank name is none.
    pub fn parse_name(text: &str) -> Result<Option<String>, crate::InvalidText> {
        crate::labels::line(text, MAX_NAME_CHARS)
    }
}

impl FileRef {
    /// Enough of the hash to tell one version of a file from the next.
    pub fn version(&self) -> &str {
        self.sha256.get(..12).unwrap_or(&self.sha256)
    }
}

/// Checks all of one domain's files, given by name.
pub fn check_well_known(files: &BTreeMap<String, String>) -> Result<(), InvalidWellKnown> {
    let mut bytes = 0;
    for (index, (name, text)) in files.iter().enumerate() {
        check_name(name)?;
        if text.len() > MAX_WELL_KNOWN_FILE_BYTES {
            return Err(InvalidWellKnown::TooLarge(name.clone()));
        }
        bytes += text.len();
        if index >= MAX_WELL_KNOWN_FILES || bytes > MAX_WELL_KNOWN_BYTES {
            return Err(InvalidWellKnown::NoRoom(name.clone()));
        }
        if text.chars().any(|c| c.is_ascii_control() && !matches!(c, '\t' | '\n' | '\r')) {
            return Err(InvalidWellKnown::NotText(name.clone()));
        }
        if is_json_by_name(name)
            && let Err(cause) = serde_json::from_str::<serde::de::IgnoredAny>(text)
        {
            return Err(InvalidWellKnown::NotJson(name.clone(), cause.to_string()));
        }
    }
    Ok(())
}

/// One of two types that no browser runs, whatever the file is called or holds.
pub fn well_known_type(name: &str, content: &[u8]) -> &'static str {
    let looks_like_json = matches!(content.trim_ascii_start().first(), Some(b'{' | b'['));
    if is_json_by_name(name) || looks_like_json && !name.contains('.') {
        return "application/json";
    }
    "text/plain; charset=utf-8"
}

fn is_json_by_name(name: &str) -> bool {
    name.ends_with(".json") || name == "apple-app-site-association"
}

fn check_name(name: &str) -> Result<(), InvalidWellKnown> {
    let is_valid = name.len() <= MAX_NAME_CHARS
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-'));
    if !is_valid {
        return Err(InvalidWellKnown::Name(name.chars().take(MAX_NAME_CHARS + 1).collect()));
    }
    if name.eq_ignore_ascii_case("acme-challenge") {
        return Err(InvalidWellKnown::Reserved(name.to_owned()));
    }
    Ok(())
}

impl fmt::Display for FileRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes with SHA-256 {}…", self.bytes, self.version())
    }
}

impl fmt::Display for Brand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        parts.extend(self.name.as_ref().map(|name| format!("name {name}")));
        parts.extend(self.logo.as_ref().map(|logo| format!("logo of {logo}")));
        parts.extend(self.color.map(|color| format!("colour {color}")));
        parts.extend(self.language.as_ref().map(|language| format!("language {language}")));
        if parts.is_empty() { f.write_str("no brand") } else { f.write_str(&parts.join(", ")) }
    }
}
