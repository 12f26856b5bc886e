//! Why something about people, teams or tokens could not be done.

use std::{fmt::Display, time::Duration};

use crate::{Denied, InvalidOwner};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Denied(#[from] Denied),
    /// `cause` continues a sentence that starts with the field's name.
    #[error("{field} {cause}")]
    Invalid { field: &'static str, cause: String },
    #[error("{0}")]
    NotFound(&'static str),
    /// The request is well formed, and the state of things forbids it.
    #[error("{0}")]
    Conflict(String),
    /// Also the answer for an address that has no account, or a disabled one.
    #[error("the email address or the password is wrong")]
    WrongPassword,
    #[error("there have been too many wrong passwords; try again in {} minutes", .wait.as_secs().div_ceil(60).max(2))]
    TooManyGuesses { wait: Duration },
    #[error("the code is wrong, or has been used; wait for your app's next one")]
    WrongCode,
    #[error("there have been too many wrong codes; try again in {} minutes", .wait.as_secs().div_ceil(60).max(2))]
    TooManyCodes { wait: Duration },
    /// The person is known, or the provider has answered, and they may not come in.
    #[error("{0}")]
    SignInRefused(String),
    #[error(
        "the single sign-on provider cannot be reached, or its answer is not valid; the server's log has the cause"
    )]
    Provider,
    #[error("{0}")]
    Unavailable(String),
    #[error(transparent)]
    Store(#[from] linkstone_event_store::Error),
}

impl Error {
    /// Whether the store could not be reached, so that waiting may help.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Store(cause) if cause.is_outage())
    }

    pub(crate) fn invalid(field: &'static str, cause: impl Display) -> Self {
        Self::Invalid { field, cause: format!("is not valid: {cause}") }
    }

    pub(crate) fn unavailable(cause: impl Display) -> Self {
        Self::Unavailable(cause.to_string())
    }
}

impl From<linkstone_sql::Error> for Error {
    fn from(cause: linkstone_sql::Error) -> Self {
        Self::Store(cause.into())
    }
}

impl From<InvalidOwner> for Error {
    fn from(cause: InvalidOwner) -> Self {
        Self::invalid("owner", cause)
    }
}
