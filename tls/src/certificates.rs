//! The certificates that this node serves. It follows the store and the operator's files, and chooses from memory.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    path::Path,
    sync::Arc,
    time::Duration,
};

use arc_swap::{ArcSwap, ArcSwapOption};
use chrono::{TimeDelta, Utc};
use linkstone_domain::Host;
use linkstone_sql::Db;
use parking_lot::Mutex;
use rustls::{
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{
    sync::{Notify, watch},
    task::spawn_blocking,
    time::{sleep, timeout},
};

use crate::{
    Hosts, Result, TlsSettings, certificate::Certificate, disk::Disk, hosts::Need, own::OwnCertificate,
    store::Store,
};

const FOLLOW_EVERY: Duration = Duration::from_secs(1);
/// However many visitors wait for a certificate, the store is read no more often.
const SHORTEST_FOLLOW_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_VISITOR_WAIT: Duration = Duration::from_secs(1);

type Ordered = HashMap<Host, Arc<Certificate>>;

pub struct Certificates {
    own_files: Mutex<Vec<OwnCertificate>>,
    /// The latest expiry first.
    own: ArcSwap<Vec<Arc<Certificate>>>,
    ordered: ArcSwap<Ordered>,
    /// `None` until the store has answered. Every copy on disk is served until then.
    hosts: ArcSwapOption<Hosts>,
    /// Hosts without a valid certificate that a visitor has asked for. Only names in `hosts` get in.
    visited: Mutex<HashSet<Host>>,
    pub(crate) disk: Disk,
    /// Marked when the hosts or the operator's files change, and when a host is newly visited.
    pub(crate) changes: watch::Sender<()>,
    wants_following: Notify,
    followed: Notify,
}

/// The certificates of the hosts that an operator has named.
#[derive(Debug, Default)]
pub struct Health {
    pub valid: u64,
    /// It should have been replaced a good while ago, or has expired.
    pub expiring: u64,
    pub missing: u64,
    /// Below zero after an expiry.
    pub least_time_left: Option<TimeDelta>,
}

impl Certificates {
    /// Reads the operator's files, and the copies in the data directory. It writes nothing.
    pub fn open(settings: &TlsSettings, data_dir: &Path) -> Result<Self> {
        let own_files: Result<Vec<_>> = settings.own.iter().cloned().map(OwnCertificate::open).collect();
        let own_files = own_files?;
        let disk = Disk(data_dir.join("certificates"));
        let mut ordered = Ordered::new();
        for host in disk.hosts() {
            if let Some(certificate) = disk.read(&host).and_then(|issued| issued.parse()) {
                ordered.insert(host, Arc::new(certificate));
            }
        }
        Ok(Self {
            own: ArcSwap::from_pointee(by_expiry(&own_files)),
            own_files: Mutex::new(own_files),
            ordered: ArcSwap::from_pointee(ordered),
            hosts: ArcSwapOption::empty(),
            visited: Mutex::default(),
            disk,
            changes: watch::Sender::new(()),
            wants_following: Notify::new(),
            followed: Notify::new(),
        })
    }

    pub fn set_hosts(&self, hosts: Hosts) {
        if self.hosts.load().as_deref() != Some(&hosts) {
            self.hosts.store(Some(Arc::new(hosts)));
            self.changes.send_replace(());
        }
    }

    /// Whether a handshake for this name, which is in lower case, gets a certificate.
    pub fn serves(&self, name: &str) -> bool {
        self.certificate_of(name).is_some()
    }

    /// A visitor shows that the name's DNS points here now, so an order that failed is worth repeating sooner. Returns
    /// whether the name waits for a certificate.
    pub fn note_visit(&self, name: &str) -> bool {
        if self.certificate_of(name).is_some_and(|certificate| certificate.expires_at > Utc::now()) {
            return false;
        }
        let hosts = self.hosts.load();
        let Some((host, _)) = hosts.as_ref().and_then(|hosts| hosts.get(name)) else { return false };
        if self.visited.lock().insert(host.clone()) {
            self.changes.send_replace(());
        }
        true
    }

    pub fn health(&self) -> Health {
        let mut health = Health::default();
        let now = Utc::now();
        let mut count = |certificate: Option<&Certificate>| {
            let Some(certificate) = certificate else { return health.missing += 1 };
            if certificate.is_expiring(now) {
                health.expiring += 1;
            } else {
                health.valid += 1;
            }
            let left = certificate.expires_at - now;
            health.least_time_left = Some(health.least_time_left.map_or(left, |least| least.min(left)));
        };
        let own = self.own.load();
        own.iter().for_each(|certificate| count(Some(certificate)));
        let ordered = self.ordered.load();
        match self.hosts() {
            None => ordered.values().for_each(|certificate| count(Some(certificate))),
            Some(hosts) => {
                for (host, need) in hosts.iter() {
                    if *need == Need::Named && self.own_for(host.as_str()).is_none() {
                        count(ordered.get(host).map(|certificate| &**certificate));
                    }
                }
            }
        }
        health
    }

    pub async fn follow_files(self: Arc<Self>) -> Infallible {
        if self.own.load().is_empty() {
            return std::future::pending().await;
        }
        loop {
            sleep(FOLLOW_EVERY).await;
            let this = self.clone();
            spawn_blocking(move || this.reread_files()).await.ok();
        }
    }

    /// `db` is the primary. While it is away, the node goes on with what it has.
    pub async fn follow_store(&self, db: Db) -> Infallible {
        let store = Store::new(db);
        let mut seen = None;
        let mut is_failing = false;
        loop {
            let outcome = self.read_store(&store, &mut seen).await;
            if let Err(error) = &outcome
                && !is_failing
            {
                tracing::warn!(%error, "cannot read certificates from the store; those in memory stay in use");
            }
            is_failing = outcome.is_err();
            self.followed.notify_waiters();
            sleep(SHORTEST_FOLLOW_PAUSE).await;
            timeout(FOLLOW_EVERY, self.wants_following.notified()).await.ok();
        }
    }

    /// Another node may just have stored the certificate that a visitor needs.
    pub(crate) async fn catch_up(&self) {
        let followed = self.followed.notified();
        self.wants_following.notify_one();
        timeout(LONGEST_VISITOR_WAIT, followed).await.ok();
    }

    pub(crate) fn hosts(&self) -> Option<Arc<Hosts>> {
        self.hosts.load_full()
    }

    pub(crate) fn own_for(&self, name: &str) -> Option<Arc<Certificate>> {
        self.own.load().iter().find(|certificate| certificate.covers(name)).cloned()
    }

    pub(crate) fn was_visited(&self, host: &Host) -> bool {
        self.visited.lock().contains(host)
    }

    pub(crate) fn forget_visit(&self, host: &Host) {
        self.visited.lock().remove(host);
    }

    fn certificate_of(&self, name: &str) -> Option<Arc<Certificate>> {
        self.own_for(name).or_else(|| self.ordered_for(name))
    }

    fn ordered_for(&self, name: &str) -> Option<Arc<Certificate>> {
        if self.hosts.load().as_ref().is_some_and(|hosts| hosts.get(name).is_none()) {
            return None;
        }
        self.ordered.load().get(name).cloned()
    }

    fn reread_files(&self) {
        let mut files = self.own_files.lock();
        let mut has_changed = false;
        for file in files.iter_mut() {
            has_changed |= file.reread();
        }
        if has_changed {
            self.own.store(Arc::new(by_expiry(&files)));
            self.changes.send_replace(());
        }
    }

    async fn read_store(&self, store: &Store, seen: &mut Option<String>) -> Result<()> {
        let last_serial = store.last_serial().await?;
        if seen.as_ref() == Some(&last_serial) {
            return Ok(());
        }
        let mut ordered = Ordered::clone(&self.ordered.load());
        let serials = store.serials().await?;
        for (host, serial) in &serials {
            if ordered.get(host).is_some_and(|known| known.serial == *serial) {
                continue;
            }
            let Some(issued) = store.issued(host).await? else { continue };
            let Some(certificate) = issued.parse() else { continue };
            ordered.insert(host.clone(), Arc::new(certificate));
            let disk = self.disk.clone();
            let host = host.clone();
            if let Ok(Err(error)) = spawn_blocking(move || disk.write(&host, &issued)).await {
                tracing::warn!(%error, "cannot copy a certificate to {}, so a restart will need the store", self.disk.0.display());
            }
        }
        // A restored store has no certificates, so a copy that it lacks is kept for as long as its host is wanted.
        if let Some(hosts) = self.hosts() {
            let stored: HashSet<_> = serials.iter().map(|(host, _)| host).collect();
            for (host, _) in
                ordered.extract_if(|host, _| !stored.contains(host) && hosts.get(host.as_str()).is_none())
            {
                self.disk.remove(&host);
            }
        }
        self.ordered.store(Arc::new(ordered));
        *seen = Some(last_serial);
        Ok(())
    }
}

fn by_expiry(files: &[OwnCertificate]) -> Vec<Arc<Certificate>> {
    let mut certificates: Vec<_> = files.iter().map(|file| file.certificate.clone()).collect();
    certificates.sort_by_key(|certificate| std::cmp::Reverse(certificate.expires_at));
    certificates
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let name = hello.server_name().map(|name| name.trim_end_matches('.'));
        // A client that asks for an address sends no name. One host may have both an RSA and an ECDSA key.
        for own in self.own.load().iter() {
            if name.is_none_or(|name| own.covers(name))
                && own.key.key.choose_scheme(hello.signature_schemes()).is_some()
            {
                return Some(own.key.clone());
            }
        }
        Some(self.ordered_for(name?)?.key.clone())
    }
}

/// rustls asks for this. It shows no key.
impl std::fmt::Debug for Certificates {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Certificates").finish_non_exhaustive()
    }
}
