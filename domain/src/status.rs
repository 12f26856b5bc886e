//! Whether a redirect is permanent.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RedirectStatus {
    Permanent,
    #[default]
    Temporary,
}

impl RedirectStatus {
    pub fn from_code(code: u16) -> Option<Self> {
        [Self::Permanent, Self::Temporary].into_iter().find(|status| status.code() == code)
    }

    pub fn code(self) -> u16 {
        match self {
            Self::Permanent => 301,
            Self::Temporary => 302,
        }
    }
}
