//! Why a request may not go ahead.

use std::{num::NonZeroU32, time::Duration};

use crate::Scope;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Denied {
    #[error("send a token in the header `Authorization: Bearer TOKEN`")]
    NoToken,
    #[error("the token is unknown, has expired or has been revoked")]
    UnknownToken,
    #[error("the token has been revoked")]
    Revoked,
    #[error("this needs a token with the scope '{}', and yours has '{}'", .needed.as_str(), .held.as_str())]
    Scope { needed: Scope, held: Scope },
    #[error("this is for {0} only")]
    Role(&'static str),
    #[error("an admin has suspended this owner, which can read but change nothing")]
    Suspended,
    #[error("domain is reserved for other teams; choose another, or ask an admin to let your team use it")]
    Domain,
    /// The answer must be the same as for a team that does not exist.
    #[error("you are not working in a team of this name")]
    OtherTeam,
    /// The answer must be the same as for a link that does not exist.
    #[error("the link is another owner's")]
    OtherOwner,
    #[error("this {subject} is over its limit of {per_second} requests a second")]
    RateLimited { subject: &'static str, per_second: NonZeroU32, wait: Duration },
    /// It is not known who is asking.
    #[error("tokens cannot be looked up: {0}")]
    Unavailable(String),
}
