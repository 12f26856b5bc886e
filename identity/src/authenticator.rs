//! From a token's secret to its holder.

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use linkstone_event_store::{Coalesced, Tokens};
use linkstone_projector::Redis;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::timeout};

use crate::{Denied, Principal, rate_limit::RateLimits};

const CACHED_TOKENS: usize = 10_000;
/// Lookups of tokens that were never seen share these, so that guesses from many addresses cannot take the whole pool.
const UNKNOWN_TOKEN_LOOKUPS: usize = 2;
const LOOKUP_DEADLINE: Duration = Duration::from_secs(5);

pub struct Authenticator {
    tokens: Tokens,
    limits: RateLimits,
    /// By the secret's hash. Only valid tokens get in, so guesses evict nothing.
    known: Cache<[u8; 32], KnownToken>,
    unknown_lookups: Semaphore,
}

#[derive(Clone)]
struct KnownToken {
    holder: Principal,
    renewals: Arc<Coalesced<Result<Option<Principal>, Denied>>>,
}

impl Authenticator {
    /// `rate_limit` is in requests a second, and 0 is off. With Redis, all processes share it.
    pub fn new(tokens: Tokens, rate_limit: u32, redis: Option<Redis>) -> Self {
        Self {
            tokens,
            limits: RateLimits::new(rate_limit, redis),
            known: Cache::new(CACHED_TOKENS),
            unknown_lookups: Semaphore::new(UNKNOWN_TOKEN_LOOKUPS),
        }
    }

    /// Finds the token's holder, and counts the request against their rate limit.
    ///
    /// A token that this process does not know counts against the address first, so an address over its limit causes no
    /// lookups. A known token skips that limit, so guesses from the same address cannot lock it out.
    pub async fn authenticate(&self, secret: Option<&str>, address: IpAddr) -> Result<Principal, Denied> {
        let Some(secret) = secret else {
            Box::pin(self.limits.admit_address(address)).await?;
            return Err(Denied::NoToken);
        };
        let hash = Sha256::digest(secret).into();
        let holder = match self.known.get(&hash) {
            Some(known) if known.holder.is_fresh() => known.holder,
            known => {
                if known.is_none() {
                    Box::pin(self.limits.admit_address(address)).await?;
                }
                // Boxed, so that the usual request does not carry the room for a lookup.
                Box::pin(self.find(secret, hash)).await?.ok_or(Denied::UnknownToken)?
            }
        };
        self.limits.admit_owner(holder.owner()).await?;
        Ok(holder)
    }

    /// Counts a request that does the work of several, such as a batch, as so many more against the rate limit.
    pub async fn count_more_requests(
        &self,
        owner: &str,
        requests: std::num::NonZeroU32,
    ) -> Result<(), Denied> {
        self.limits.admit_more(owner, requests).await
    }

    /// Fails if the token has been revoked since it was authenticated.
    pub async fn check_not_revoked(&self, caller: &Principal) -> Result<(), Denied> {
        if caller.is_fresh() {
            return Ok(());
        }
        let look_up = async { self.tokens.is_valid(caller.token_id()).await.map_err(unavailable) };
        if Box::pin(within_deadline(look_up)).await? { Ok(()) } else { Err(Denied::Revoked) }
    }

    async fn find(&self, secret: &str, hash: [u8; 32]) -> Result<Option<Principal>, Denied> {
        let look_up = async {
            let known = self.known.get(&hash);
            if let Some(known) = known.as_ref().filter(|known| known.holder.is_fresh()) {
                return Ok(Some(known.holder.clone()));
            }
            let (looked_up, renewals) =
                (Instant::now(), known.map(|known| known.renewals).unwrap_or_default());
            let token = self.tokens.find(secret).await.map_err(unavailable)?;
            let holder = token.map(|token| Principal::new(token, looked_up));
            match holder.clone() {
                Some(holder) => self.known.insert(hash, KnownToken { holder, renewals }),
                None => drop(self.known.remove(&hash)),
            }
            Ok(holder)
        };
        match self.known.get(&hash) {
            Some(known) if known.holder.is_fresh() => Ok(Some(known.holder)),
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

async fn within_deadline<T>(look_up: impl Future<Output = Result<T, Denied>>) -> Result<T, Denied> {
    timeout(LOOKUP_DEADLINE, look_up).await.map_err(unavailable)?
}

fn unavailable(cause: impl ToString) -> Denied {
    Denied::Unavailable(cause.to_string())
}
