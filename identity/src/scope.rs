//! What a token may do.

use std::str::FromStr;

/// Each scope includes the ones before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Read,
    Write,
    Admin,
}

impl Scope {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        }
    }
}

impl FromStr for Scope {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let scope = [Self::Read, Self::Write, Self::Admin].into_iter().find(|scope| scope.as_str() == text);
        scope.ok_or("expected 'read', 'write' or 'admin'")
    }
}
