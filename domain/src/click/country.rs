use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An ISO 3166-1 alpha-2 code in upper case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Country([u8; 2]);

impl Country {
    pub const UNKNOWN: Self = Self(*b"ZZ");

    /// Anything but two letters is unknown, and so is `XX`, which CDNs send when they cannot tell.
    pub fn parse(code: &[u8]) -> Self {
        let &[first, second] = code else { return Self::UNKNOWN };
        let code = [first.to_ascii_uppercase(), second.to_ascii_uppercase()];
        if code.iter().all(u8::is_ascii_uppercase) && &code != b"XX" { Self(code) } else { Self::UNKNOWN }
    }

    pub fn code(self) -> [u8; 2] {
        self.0
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or("ZZ")
    }
}

impl Serialize for Country {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Country {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(|code| Self::parse(code.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_letters_are_a_country_and_nothing_else_is() {
        assert_eq!(&Country::parse(b"de").code(), b"DE");
        for code in ["", "D", "DEU", "T1", "xx", "é", "\"}"] {
            assert_eq!(Country::parse(code.as_bytes()), Country::UNKNOWN, "{code}");
        }
    }
}
