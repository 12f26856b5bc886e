//! How often a site is asked: one request at a time, and a second's rest after each.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::sync::{Mutex, Semaphore};
use url::{Host, Url};

const REST: Duration = Duration::from_secs(1);
/// Each counts until its rest is over, so this also bounds the requests of a second, to all sites together.
const REQUESTS_AT_ONCE: usize = 32;

pub struct Pace {
    /// Only those that are being asked or waited for.
    sites: Mutex<HashMap<String, Weak<Mutex<()>>>>,
    requests: Arc<Semaphore>,
}

/// The subdomains of one domain count as one site, since they are usually one server.
pub fn site_of(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    match url.host() {
        Some(Host::Domain(_)) => psl::domain_str(host).unwrap_or(host).to_owned(),
        _ => host.to_owned(),
    }
}

impl Pace {
    pub fn new() -> Self {
        Self { sites: Mutex::default(), requests: Arc::new(Semaphore::new(REQUESTS_AT_ONCE)) }
    }

    pub async fn in_turn<T>(&self, url: &Url, request: impl Future<Output = T>) -> T {
        let turn = self.lock_of(site_of(url)).await.lock_owned().await;
        let permit = self.requests.clone().acquire_owned().await;
        let outcome = request.await;
        tokio::spawn(async move {
            tokio::time::sleep(REST).await;
            drop((turn, permit));
        });
        outcome
    }

    async fn lock_of(&self, site: String) -> Arc<Mutex<()>> {
        let mut sites = self.sites.lock().await;
        sites.retain(|_, lock| lock.strong_count() > 0);
        let lock = sites.get(&site).and_then(Weak::upgrade).unwrap_or_default();
        sites.insert(site, Arc::downgrade(&lock));
        lock
    }
}
