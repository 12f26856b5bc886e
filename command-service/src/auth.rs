//! Who is calling, and what they may do.

use std::{net::IpAddr, sync::Arc, time::Instant};

use axum::http::StatusCode;
use linkstone_domain::{Actor, Link};
use linkstone_event_store::{Coalesced, Scope, Token, Tokens};
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::{Problem, Result, Service, within_deadline};

const CACHED_TOKENS: usize = 10_000;
/// Lookups of tokens that were never seen share these, so that guesses from many addresses cannot take the whole pool.
const UNKNOWN_TOKEN_LOOKUPS: usize = 2;

/// The holder of a valid token. Only [`Service::authenticate`] makes one.
#[derive(Clone, Debug)]
pub struct Caller {
    token: Arc<Token>,
    /// When the lookup that found the token began.
    looked_up: Instant,
}

pub(crate) struct TokenCache {
    /// By the secret's hash. Only valid tokens get in, so guesses evict nothing.
    known: Cache<[u8; 32], Known>,
    unknown_lookups: Semaphore,
}

#[derive(Clone)]
struct Known {
    caller: Caller,
    renewals: Arc<Coalesced<Result<Option<Caller>>>>,
}

impl Service {
    /// Finds the caller, and counts the request against their rate limit.
    ///
    /// A token that this process does not know counts against the address first, so an address over its limit causes no
    /// lookups. A known token skips that limit, so guesses from the same address cannot lock it out.
    pub async fn authenticate(&self, secret: Option<&str>, address: IpAddr) -> Result<Caller> {
        let Some(secret) = secret else {
            self.limits.admit_address(address).await?;
            return Err(unauthorized("send a token in the header `Authorization: Bearer TOKEN`"));
        };
        let hash = Sha256::digest(secret).into();
        if !self.tokens.known.contains_key(&hash) {
            self.limits.admit_address(address).await?;
        }
        let found = self.tokens.find(&self.stores.store.tokens, secret, hash).await?;
        let caller = found.ok_or_else(|| unauthorized("the token is unknown or has been revoked"))?;
        self.limits.admit_owner(caller.owner()).await?;
        Ok(caller)
    }

    /// Fails if the caller's token has been revoked since it was authenticated. A request that may last, because of its
    /// work or because its client sends slowly, calls this before each step.
    pub async fn check_not_revoked(&self, caller: &Caller) -> Result<()> {
        let look_up = async { Ok(self.stores.store.tokens.is_valid(caller.token_id()).await?) };
        if caller.is_fresh() || within_deadline(look_up).await? {
            Ok(())
        } else {
            Err(unauthorized("the token has been revoked"))
        }
    }
}

fn unauthorized(detail: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail)
}

impl Caller {
    pub fn owner(&self) -> &str {
        &self.token.owner
    }

    pub fn token_id(&self) -> &str {
        &self.token.id
    }

    pub fn may(&self, scope: Scope) -> bool {
        self.token.scope >= scope
    }

    pub fn require(&self, scope: Scope) -> Result<()> {
        if self.may(scope) {
            return Ok(());
        }
        let detail = format!(
            "this needs a token with the scope '{}', and yours has '{}'",
            scope.as_str(),
            self.token.scope.as_str()
        );
        Err(Problem::new(StatusCode::FORBIDDEN, "insufficient_scope", detail))
    }

    pub(crate) fn sees(&self, link: &Link) -> bool {
        self.may(Scope::Admin) || link.owner == self.token.owner
    }

    pub(crate) fn actor(&self) -> Actor {
        Actor { owner: self.token.owner.clone(), token_id: Some(self.token.id.clone()) }
    }

    /// Whether the lookup is so recent that no revocation can have returned since.
    fn is_fresh(&self) -> bool {
        self.looked_up.elapsed() < Tokens::TRUSTED_FOR
    }
}

impl TokenCache {
    pub(crate) fn new() -> Self {
        Self { known: Cache::new(CACHED_TOKENS), unknown_lookups: Semaphore::new(UNKNOWN_TOKEN_LOOKUPS) }
    }

    async fn find(&self, tokens: &Tokens, secret: &str, hash: [u8; 32]) -> Result<Option<Caller>> {
        let look_up = async {
            let known = self.known.get(&hash);
            if let Some(known) = known.as_ref().filter(|known| known.caller.is_fresh()) {
                return Ok(Some(known.caller.clone()));
            }
            let (looked_up, renewals) =
                (Instant::now(), known.map(|known| known.renewals).unwrap_or_default());
            let caller = tokens.find(secret).await?.map(|token| Caller { token: Arc::new(token), looked_up });
            match caller.clone() {
                Some(caller) => self.known.insert(hash, Known { caller, renewals }),
                None => drop(self.known.remove(&hash)),
            }
            Ok(caller)
        };
        match self.known.get(&hash) {
            Some(known) if known.caller.is_fresh() => Ok(Some(known.caller)),
            Some(known) => within_deadline(known.renewals.read(look_up)).await,
            None => {
                within_deadline(async {
                    let _permit = self.unknown_lookups.acquire().await;
                    look_up.await
                })
                .await
            }
        }
    }
}
