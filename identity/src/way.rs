//! How a sign-in was made.

use chrono::TimeDelta;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Token,
    Provider,
    /// With a password alone.
    Password,
    /// With a password and a code.
    SecondFactor,
}

impl Way {
    pub fn lasts(self) -> TimeDelta {
        match self {
            // Groups are read at sign-in only, so this is how long a removal at the provider may take to count.
            Self::Provider => TimeDelta::hours(12),
            Self::Token | Self::Password | Self::SecondFactor => TimeDelta::days(30),
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Token => "token",
            Self::Provider => "provider",
            Self::Password => "password",
            Self::SecondFactor => "second_factor",
        }
    }

    pub fn from_stored(text: &str) -> Option<Self> {
        [Self::Token, Self::Provider, Self::Password, Self::SecondFactor]
            .into_iter()
            .find(|way| way.as_str() == text)
    }
}
