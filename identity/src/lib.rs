//! Who is asking, and what they may do.
//!
//! An [`Authenticator`] turns a token into a [`Principal`] and applies the rate limits. [`authorize`] decides every
//! permission. Tokens are stored by the event store, since a backup must hold them.

mod authenticator;
mod authorize;
mod denied;
mod principal;
mod rate_limit;

pub use authenticator::Authenticator;
pub use authorize::{Action, authorize};
pub use denied::Denied;
pub use principal::Principal;
