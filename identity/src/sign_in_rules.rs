//! The ways into the dashboard that an operator allows.

use crate::{Error, Principal, Result, way::Way};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SignInRules {
    pub password: bool,
    pub oidc: bool,
    pub token: bool,
    /// Whoever signs in with a password and has no second factor must add one first.
    pub requires_second_factor: bool,
}

impl Default for SignInRules {
    fn default() -> Self {
        Self { password: true, oidc: true, token: true, requires_second_factor: false }
    }
}

impl SignInRules {
    /// Whether the caller's sign-in could be made today. So a stricter rule also ends those from before it.
    pub fn admit(&self, caller: &Principal) -> bool {
        match caller.holder.way {
            Some(Way::Token) => self.token,
            Some(Way::Provider) => self.oidc,
            Some(Way::Password) => self.password && !self.requires_second_factor,
            Some(Way::SecondFactor) => self.password,
            None => false,
        }
    }
}

pub(crate) fn allow(is_allowed: bool, way: &str) -> Result<()> {
    if is_allowed {
        Ok(())
    } else {
        Err(Error::SignInRefused(format!("signing in with {way} is turned off here")))
    }
}
