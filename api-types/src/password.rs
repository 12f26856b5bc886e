//! A link's password on its way to the server.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de::Error};

/// A password as it was typed. It prints as nothing, and no error quotes it.
#[derive(Clone, Serialize)]
pub struct Password(String);

impl Password {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Password {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Password(..)")
    }
}

impl<'de> Deserialize<'de> for Password {
    /// The usual error would quote a PIN that was sent as a number.
    fn deserialize<D: Deserializer<'de>>(field: D) -> Result<Self, D::Error> {
        String::deserialize(field).map(Self).map_err(|_| D::Error::custom("expected a string"))
    }
}
