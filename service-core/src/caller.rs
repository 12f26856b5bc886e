//! The sender of a request. `linkstone_identity` decides what they may do; here its refusals become problems.

use std::{net::IpAddr, ops::Deref};

use linkstone_identity::{Action, Principal, authorize};

use crate::{Core, Payer, Result};

/// Only [`Core::authenticate`] and [`Core::resume_sign_in`] make one.
#[derive(Clone, Debug)]
pub struct Caller(Principal);

impl Core {
    /// Finds the caller, and counts the request against their rate limit.
    pub async fn authenticate(&self, secret: Option<&str>, address: IpAddr) -> Result<Caller> {
        Ok(Caller(self.authenticator.authenticate(secret, address).await?))
    }

    /// Like [`Core::authenticate`], for the secret of a sign-in. A person acts for `team` if it is one of theirs.
    pub async fn resume_sign_in(
        &self,
        secret: &str,
        team: Option<&str>,
        address: IpAddr,
        browser: Option<&str>,
    ) -> Result<Caller> {
        Ok(Caller(self.authenticator.resume(secret, team, address, browser).await?))
    }

    /// Counts a request that needs no sign-in against the rate limit of its address, or of its browser if that is known.
    pub async fn admit_stranger(&self, address: IpAddr, browser: Option<&str>) -> Result<()> {
        Ok(self.authenticator.admit_stranger(address, browser).await?)
    }

    /// Fails if the caller has lost a right since they were authenticated. A request that may last, because of its
    /// work or because its client sends slowly, calls this before each step.
    pub async fn check_not_revoked(&self, caller: &Caller) -> Result<()> {
        Ok(self.authenticator.check_not_revoked(&caller.0).await?)
    }
}

impl Caller {
    /// The same person, acting for another of their teams.
    pub fn in_team(&self, owner: &str) -> Option<Self> {
        self.0.in_team(owner).map(Self)
    }

    pub fn owner(&self) -> &str {
        self.0.owner()
    }

    /// Whose share of the memory budget their requests take.
    pub fn payer(&self) -> Payer {
        Payer::Owner(self.owner().to_owned())
    }

    /// For a person, their own id.
    pub fn token_id(&self) -> &str {
        self.0.id()
    }

    pub fn authorize(&self, action: Action) -> Result<()> {
        Ok(authorize(&self.0, action)?)
    }

    pub fn can(&self, action: Action) -> bool {
        authorize(&self.0, action).is_ok()
    }
}

impl Deref for Caller {
    type Target = Principal;

    fn deref(&self) -> &Principal {
        &self.0
    }
}
