//! The name of a team, which owns links.

use std::{fmt, str::FromStr};

const MAX_OWNER_CHARS: usize = 64;

/// Stands for every owner where a feed names one. It is no valid name, so only an admin has rights to it.
pub const EVERY_OWNER: &str = "*";

/// A checked name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an owner's name is 1 to {MAX_OWNER_CHARS} letters, digits, spaces or any of _ - . @ +")]
pub struct InvalidOwner;

impl Owner {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Owner {
    type Err = InvalidOwner;

    fn from_str(text: &str) -> Result<Self, InvalidOwner> {
        let name = text.trim();
        let fits = (1..=MAX_OWNER_CHARS).contains(&name.chars().count());
        if !fits || !name.chars().all(|c| c.is_alphanumeric() || " _-.@+".contains(c)) {
            return Err(InvalidOwner);
        }
        Ok(Self(name.to_owned()))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
