//! The sender of a request. `linkstone_identity` decides what they may do; here its refusals become problems.

use std::net::IpAddr;

use linkstone_domain::Actor;
use linkstone_identity::{Action, Principal, authorize};

use crate::{Result, Service};

/// Only [`Service::authenticate`] makes one.
#[derive(Clone, Debug)]
pub struct Caller(Principal);

impl Service {
    /// Finds the caller, and counts the request against their rate limit.
    pub async fn authenticate(&self, secret: Option<&str>, address: IpAddr) -> Result<Caller> {
        Ok(Caller(self.authenticator.authenticate(secret, address).await?))
    }

    /// Fails if the caller's token has been revoked since it was authenticated. A request that may last, because of its
    /// work or because its client sends slowly, calls this before each step.
    pub async fn check_not_revoked(&self, caller: &Caller) -> Result<()> {
        Ok(self.authenticator.check_not_revoked(&caller.0).await?)
    }
}

impl Caller {
    pub fn owner(&self) -> &str {
        self.0.owner()
    }

    pub fn token_id(&self) -> &str {
        self.0.token_id()
    }

    pub fn authorize(&self, action: Action) -> Result<()> {
        Ok(authorize(&self.0, action)?)
    }

    pub fn can(&self, action: Action) -> bool {
        authorize(&self.0, action).is_ok()
    }

    pub(crate) fn actor(&self) -> Actor {
        self.0.actor()
    }
}
