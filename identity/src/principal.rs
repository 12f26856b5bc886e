//! Someone who has proved who they are.

use std::{sync::Arc, time::Instant};

use linkstone_domain::Actor;
use linkstone_event_store::{Scope, Token, Tokens};

/// Only an [`crate::Authenticator`] makes one. Its scope is private, so that only [`crate::authorize`] can judge it.
#[derive(Clone, Debug)]
pub struct Principal {
    token: Arc<Token>,
    /// When the lookup that found the token began.
    looked_up: Instant,
}

impl Principal {
    pub(crate) fn new(token: Token, looked_up: Instant) -> Self {
        Self { token: Arc::new(token), looked_up }
    }

    /// The owner that they act for.
    pub fn owner(&self) -> &str {
        &self.token.owner
    }

    pub fn token_id(&self) -> &str {
        &self.token.id
    }

    /// How the history of a link names them.
    pub fn actor(&self) -> Actor {
        Actor { owner: self.token.owner.clone(), token_id: Some(self.token.id.clone()) }
    }

    pub(crate) fn scope(&self) -> Scope {
        self.token.scope
    }

    /// Whether the lookup is so recent that no revocation can have returned since.
    pub(crate) fn is_fresh(&self) -> bool {
        self.looked_up.elapsed() < Tokens::TRUSTED_FOR
    }
}
