//! From the secret of a token or a sign-in to a principal, nearly always from memory.

use std::{
    collections::HashSet,
    net::IpAddr,
    num::NonZeroU32,
    sync::Arc,
    time::{Duration, Instant},
};

use linkstone_event_store::{Coalesced, EventStore};
use linkstone_sql::{Db, sql};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::{sync::Semaphore, time::timeout};

use crate::{
    Denied, Principal, SharedLimit,
    holder::Proof,
    rate_limit::RateLimits,
    secret::{digest, hash},
};

const CACHED_SECRETS: usize = 10_000;
/// Lookups of secrets that were never seen share these, so that guesses from many addresses cannot take the whole pool.
const UNKNOWN_SECRET_LOOKUPS: usize = 2;
const LOOKUP_DEADLINE: Duration = Duration::from_secs(5);

pub struct Authenticator {
    db: Db,
    limits: RateLimits,
    /// Only valid secrets get in, so guesses evict nothing.
    known: Cache<Proof, Known>,
    unknown_lookups: Semaphore,
    /// One at a time, so that a flood of forged cookies takes one connection and no more.
    browser_lookups: Semaphore,
    /// The ids of tokens and sign-ins whose use is still to be stored. No request waits for that write.
    used: Mutex<HashSet<String>>,
}

#[derive(Clone)]
struct Known {
    holder: Principal,
    renewals: Arc<Coalesced<Result<Option<Principal>, Denied>>>,
}

impl Authenticator {
    /// `rate_limit` is in requests a second, and 0 is off.
    pub fn new(store: &EventStore, rate_limit: u32, shared: Option<Box<dyn SharedLimit>>) -> Self {
        Self {
            db: store.db().clone(),
            limits: RateLimits::new(rate_limit, shared),
            known: Cache::new(CACHED_SECRETS),
            unknown_lookups: Semaphore::new(UNKNOWN_SECRET_LOOKUPS),
            browser_lookups: Semaphore::new(1),
            used: Mutex::default(),
        }
    }

    /// Finds the token's holder, and counts the request against their rate limit.
    pub async fn authenticate(&self, secret: Option<&str>, address: IpAddr) -> Result<Principal, Denied> {
        let Some(secret) = secret else {
            Box::pin(self.admit_stranger(address, None)).await?;
            return Err(Denied::NoToken);
        };
        let caller = self.identify(Proof::Token(digest(secret)), address, None).await?;
        self.limits.admit_owner(caller.owner()).await?;
        Ok(caller)
    }

    /// Like [`Self::authenticate`], for a sign-in. A person acts for `team` if it is theirs, and else for their first.
    pub async fn resume(
        &self,
        secret: &str,
        team: Option<&str>,
        address: IpAddr,
        browser: Option<&str>,
    ) -> Result<Principal, Denied> {
        let caller = self.identify(Proof::SignIn(digest(secret)), address, browser).await?;
        let caller = team.and_then(|team| caller.in_team(team)).unwrap_or(caller);
        self.limits.admit_owner(&limit_name(&caller)).await?;
        Ok(caller)
    }

    /// Counts a request from someone unknown against their address. `browser` is the secret of an earlier sign-in's
    /// [`crate::Device`]. Such a browser has a limit of its own when others have used up that of its address.
    pub async fn admit_stranger(&self, address: IpAddr, browser: Option<&str>) -> Result<(), Denied> {
        let Err(refusal) = self.limits.admit_address(address).await else { return Ok(()) };
        match browser.map(hash) {
            Some(hash) if self.knows_browser(&hash).await? => self.limits.admit_browser(&hash).await,
            _ => Err(refusal),
        }
    }

    /// Counts a request that does the work of several, such as a batch, as so many more against the rate limit.
    pub async fn count_more_requests(&self, caller: &Principal, requests: NonZeroU32) -> Result<(), Denied> {
        self.limits.admit_more(&limit_name(caller), requests).await
    }

    /// Fails if the caller has lost any right since they were authenticated.
    pub async fn check_not_revoked(&self, caller: &Principal) -> Result<(), Denied> {
        match caller.holder.proof {
            Some(proof) if !caller.is_fresh() => caller.check_against(Box::pin(self.find(proof)).await?),
            _ => Ok(()),
        }
    }

    /// What has been used since the last call, for [`crate::Directory::note_uses`].
    pub fn take_uses(&self) -> Vec<String> {
        self.used.lock().drain().collect()
    }

    async fn knows_browser(&self, hash: &str) -> Result<bool, Denied> {
        within_deadline(async {
            let _permit = self.browser_lookups.acquire().await;
            let select = sql("SELECT 1 FROM known_browsers WHERE hash = $1 LIMIT 1").bind(hash);
            Ok(self.db.fetch_optional(select).await.map_err(unavailable)?.is_some())
        })
        .await
    }

    /// A secret that this process does not know counts against the address first, so an address over its limit causes no
    /// lookups. A known one skips that limit, so guesses from the same address cannot lock it out.
    async fn identify(
        &self,
        proof: Proof,
        address: IpAddr,
        browser: Option<&str>,
    ) -> Result<Principal, Denied> {
        match self.known.get(&proof) {
            Some(known) if known.holder.is_fresh() => Ok(known.holder),
            known => {
                if known.is_none() {
                    Box::pin(self.admit_stranger(address, browser)).await?;
                }
                // Boxed, so that the usual request does not carry the room for a lookup.
                Box::pin(self.find(proof)).await?.ok_or(Denied::UnknownToken)
            }
        }
    }

    async fn find(&self, proof: Proof) -> Result<Option<Principal>, Denied> {
        match self.known.get(&proof) {
            Some(known) if known.holder.is_fresh() => Ok(Some(known.holder)),
            Some(known) => within_deadline(known.renewals.read(self.look_up(proof))).await,
            None => {
                within_deadline(async {
                    let _permit = self.unknown_lookups.acquire().await;
                    self.look_up(proof).await
                })
                .await
            }
        }
    }

    async fn look_up(&self, proof: Proof) -> Result<Option<Principal>, Denied> {
        // Another request may have done it while this one waited for its turn.
        let known = self.known.get(&proof);
        if let Some(known) = known.as_ref().filter(|known| known.holder.is_fresh()) {
            return Ok(Some(known.holder.clone()));
        }
        let looked_up = Instant::now();
        let renewals = known.map(|known| known.renewals).unwrap_or_default();
        let rows = self.db.fetch(proof.query(&self.db)).await.map_err(unavailable)?;
        let Some(holder) = proof.holder(&rows).map_err(unavailable)? else {
            self.known.remove(&proof);
            return Ok(None);
        };
        if holder.use_is_news {
            let mut used = self.used.lock();
            if used.len() < CACHED_SECRETS {
                used.extend(holder.sign_in_id.iter().chain([&holder.id]).cloned());
            }
        }
        let holder = Principal::new(holder, looked_up);
        self.known.insert(proof, Known { holder: holder.clone(), renewals });
        Ok(Some(holder))
    }
}

/// A person has a limit of their own, so that a back end which uses up its team's cannot lock out the manager who comes to
/// revoke its token. The colon is in no owner's name.
fn limit_name(caller: &Principal) -> String {
    caller.email().map_or_else(|| caller.owner().to_owned(), |_| format!("person:{}", caller.id()))
}

async fn within_deadline<T>(look_up: impl Future<Output = Result<T, Denied>>) -> Result<T, Denied> {
    timeout(LOOKUP_DEADLINE, look_up).await.map_err(unavailable)?
}

fn unavailable(cause: impl ToString) -> Denied {
    Denied::Unavailable(cause.to_string())
}
