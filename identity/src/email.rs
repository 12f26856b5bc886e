//! The address that names a person. Nothing is ever sent to it.

use std::{fmt, str::FromStr};

use crate::Error;

const MAX_EMAIL_BYTES: usize = 254;

/// Only ASCII letters are folded to lower case. Unicode folding would make `K`, the Kelvin sign, another's `k`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Email(String);

impl Email {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Email {
    type Err = Error;

    /// Also takes `Name <address>`, as a mail program copies it.
    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let named = text.strip_suffix('>').and_then(|rest| rest.split_once('<'));
        let address = named.map_or(text, |(_, address)| address);
        let is_part = |part: &str| {
            !part.is_empty()
                && part.chars().all(|c| c.is_alphanumeric() || "!#$%&'*+-/=?^_`{|}~.".contains(c))
        };
        match address.split_once('@') {
            Some((name, host)) if is_part(name) && is_part(host) && address.len() <= MAX_EMAIL_BYTES => {
                Ok(Self(address.to_ascii_lowercase()))
            }
            _ => Err(Error::invalid("email", "write one address, such as ada@example.com")),
        }
    }
}

impl fmt::Display for Email {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_people_paste_it() {
        let read = |text: &str| text.parse::<Email>().ok().map(|email| email.0);
        for text in ["ada@example.com", " Ada@Example.COM\n", "Lovelace, Ada <ada@example.com>"] {
            assert_eq!(read(text).as_deref(), Some("ada@example.com"), "{text}");
        }
        assert_eq!(read("o'neil+links@example.com").as_deref(), Some("o'neil+links@example.com"));
        assert_ne!(read("\u{212a}im@example.com"), read("kim@example.com"));
        let too_long = format!("{}@example.com", "a".repeat(250));
        for text in
            ["", "ada", "@example.com", "a@b, c@d", "A <a@b>, C <c@d>", "a\0@b", "a\u{200b}@b", &too_long]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
