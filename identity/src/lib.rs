//! Who is asking, and what they may do.
//!
//! An [`Authenticator`] turns a token or a sign-in into a [`Principal`] and applies the rate limits. [`authorize`]
//! decides every permission. The [`Directory`] keeps people, teams and tokens, and notes each change in the audit log.

pub mod audit;
mod authenticator;
mod authorize;
mod denied;
mod directory;
mod email;
mod error;
mod holder;
mod oidc;
mod principal;
mod rate_limit;
mod role;
mod secret;

pub use authenticator::Authenticator;
pub use authorize::{Action, authorize};
pub use denied::Denied;
pub use directory::{
    AuditEntry, Device, Directory, GroupRole, Invitation, Invite, Member, Membership, NewInvitation,
    NewSignIn, NewToken, Person, SignIn, TokenDetails,
};
pub use email::Email;
pub use error::{Error, Result};
pub use oidc::{Assertion, Provider, ProviderSettings};
pub use principal::Principal;
pub use role::Role;
