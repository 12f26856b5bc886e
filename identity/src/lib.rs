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
mod owner;
mod principal;
mod rate_limit;
mod retention;
mod role;
mod scope;
mod secret;
mod sign_in_rules;
mod totp;
mod way;

pub use authenticator::Authenticator;
pub use authorize::{Action, authorize};
pub use denied::Denied;
pub use directory::{
    AuditEntry, BROWSER_KNOWN_FOR, Device, Directory, DomainOwners, Enrolment, FeedAct, FeedKeeper,
    GroupRole, Invitation, Invite, Joined, Member, Membership, NewInvitation, NewSignIn, NewToken, Offer,
    OwnerEdit, OwnerSettings, PasswordStep, Person, Share, Shared, SignIn, TeamName, Token, TokenDetails,
};
pub use email::Email;
pub use error::{Error, Result};
pub use oidc::{Assertion, Attempt, Begun, Provider, ProviderSettings};
pub use owner::{EVERY_OWNER, InvalidOwner, Owner};
pub use principal::{Principal, TRUSTED_FOR};
pub use rate_limit::SharedLimit;
pub use retention::Retention;
pub use role::Role;
pub use scope::Scope;
pub use sign_in_rules::SignInRules;
pub use totp::TotpSecret;
#[cfg(feature = "fuzzing")]
pub use totp::step_of_code;
