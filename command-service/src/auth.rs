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
/// Lookups of tokens that were never seen share these, so that a flood of guesses cannot take the whole pool.
const STRANGER_LOOKUPS: usize = 2;

/// The holder of a valid token. Only [`Service::authenticate`] makes one.
#[derive(Clone, Debug)]
pub struct Caller(Arc<Token>);

pub(crate) struct TokenCache {
    /// By the secret's hash.
    known: Cache<[u8; 32], Known>,
    strangers: Semaphore,
}

#[derive(Clone)]
struct Known {
    caller: Caller,
    /// When the lookup began.
    asked: Instant,
    renewals: Arc<Coalesced<Result<Option<Caller>>>>,
}

impl Service {
    /// Finds the caller, and counts the request against their rate limit or, failing that, their address's.
    pub async fn authenticate(&self, secret: Option<&str>, address: IpAddr) -> Result<Caller> {
        let detail = match secret {
            None => "send a token in the header `Authorization: Bearer TOKEN`",
            Some(secret) => match self.tokens.find(&self.stores.store.tokens, secret).await? {
                Some(caller) => return self.limits.admit_owner(caller.owner()).await.map(|()| caller),
                None => "the token is unknown or has been revoked",
            },
        };
        self.limits.admit_address(address).await?;
        Err(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", detail))
    }
}

impl Caller {
    pub fn owner(&self) -> &str {
        &self.0.owner
    }

    pub fn token_id(&self) -> &str {
        &self.0.id
    }

    pub fn may(&self, scope: Scope) -> bool {
        self.0.scope >= scope
    }

    pub fn require(&self, scope: Scope) -> Result<()> {
        if self.may(scope) {
            return Ok(());
        }
        let detail = format!(
            "this needs a token with the scope '{}', and yours has '{}'",
            scope.as_str(),
            self.0.scope.as_str()
        );
        Err(Problem::new(StatusCode::FORBIDDEN, "insufficient_scope", detail))
    }

    pub(crate) fn sees(&self, link: &Link) -> bool {
        self.may(Scope::Admin) || link.owner == self.0.owner
    }

    pub(crate) fn actor(&self) -> Actor {
        Actor { owner: self.0.owner.clone(), token_id: Some(self.0.id.clone()) }
    }
}

impl TokenCache {
    pub(crate) fn new() -> Self {
        Self { known: Cache::new(CACHED_TOKENS), strangers: Semaphore::new(STRANGER_LOOKUPS) }
    }

    async fn find(&self, tokens: &Tokens, secret: &str) -> Result<Option<Caller>> {
        let hash = Sha256::digest(secret).into();
        let fresh = |known: &Known| known.asked.elapsed() < Tokens::TRUSTED_FOR;
        let look_up = async {
            let known = self.known.get(&hash);
            if let Some(known) = known.as_ref().filter(|known| fresh(known)) {
                return Ok(Some(known.caller.clone()));
            }
            let (asked, renewals) = (Instant::now(), known.map(|known| known.renewals).unwrap_or_default());
            let caller = tokens.find(secret).await?.map(|token| Caller(Arc::new(token)));
            match caller.clone() {
                Some(caller) => self.known.insert(hash, Known { caller, asked, renewals }),
                None => drop(self.known.remove(&hash)),
            }
            Ok(caller)
        };
        match self.known.get(&hash) {
            Some(known) if fresh(&known) => Ok(Some(known.caller)),
            Some(known) => within_deadline(known.renewals.read(look_up)).await,
            None => {
                within_deadline(async {
                    let _turn = self.strangers.acquire().await;
                    look_up.await
                })
                .await
            }
        }
    }
}
