//! Finds the hosts that are due, and gets their certificates. Any number of nodes may run it.

mod job;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use chrono::TimeDelta;
use linkstone_domain::Host;
use linkstone_sql::Db;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

use self::job::Job;
use crate::{
    AcmeSettings, Certificates, Hosts, Result,
    acme::Authority,
    hosts::Need,
    store::{HEARD_EVERY, Store},
};

const MAX_ORDERS_AT_ONCE: usize = 4;
const SHORTEST_ROUND_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_ROUND_PAUSE: Duration = Duration::from_secs(60);
const STORE_RETRY: Duration = Duration::from_secs(2);
/// A host that is removed and added again, or that this node has yet to hear of, keeps its certificate.
const KEPT_WHEN_UNWANTED: TimeDelta = TimeDelta::days(7);

pub struct Orderer {
    store: Store,
    certificates: Arc<Certificates>,
    authority: Option<Arc<Authority>>,
    stats: Arc<OrderStats>,
}

#[derive(Default)]
pub struct OrderStats {
    pub issued: AtomicU64,
    pub failed: AtomicU64,
}

/// What one run has done so far.
#[derive(Default)]
struct Run {
    jobs: JoinSet<()>,
    has_reconsidered: bool,
    announced_at: Option<Instant>,
    /// The serial of each own certificate that was announced, by its host.
    announced: HashMap<Host, String>,
}

impl Orderer {
    /// `db` is the primary. Without `acme` it only notes in the store which hosts the operator's files cover.
    pub fn new(
        db: Db,
        certificates: Arc<Certificates>,
        acme: Option<AcmeSettings>,
        stats: Arc<OrderStats>,
    ) -> Result<Self> {
        let store = Store::new(db);
        let authority = match acme {
            Some(settings) => Some(Arc::new(Authority::new(settings, store.clone())?)),
            None => None,
        };
        Ok(Self { store, certificates, authority, stats })
    }

    /// Orders that are under way end with it, and their locks lapse.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) {
        let mut changes = self.certificates.changes.subscribe();
        let mut run = Run::default();
        let mut is_failing = false;
        let rounds = async {
            loop {
                let outcome = self.round(&mut run).await;
                if let Err(error) = &outcome
                    && !is_failing
                {
                    tracing::warn!(%error, "cannot see which certificates are due");
                }
                is_failing = outcome.is_err();
                sleep(SHORTEST_ROUND_PAUSE).await;
                tokio::select! {
                    () = sleep(outcome.unwrap_or(STORE_RETRY)) => {}
                    _ = changes.changed() => {}
                    Some(_) = run.jobs.join_next() => {}
                }
            }
        };
        stop.run_until_cancelled(Box::pin(rounds)).await;
    }

    /// Returns how long it is until something is due.
    async fn round(&self, run: &mut Run) -> Result<Duration> {
        let Some(hosts) = self.certificates.hosts() else { return Ok(LONGEST_ROUND_PAUSE) };
        self.announce(&hosts, run).await?;
        let Some(authority) = &self.authority else { return Ok(LONGEST_ROUND_PAUSE) };
        let directory = &authority.settings.directory;
        if !run.has_reconsidered {
            self.store.reconsider(directory).await?;
            run.has_reconsidered = true;
        }
        while run.jobs.try_join_next().is_some() {}

        let schedules = self.store.schedules().await?;
        // Read second, or after a stall another node's fresh lock would look like the work of a wrong clock.
        let now = self.store.now().await?;
        let mut pause = LONGEST_ROUND_PAUSE;
        let known: HashSet<_> = schedules.iter().map(|schedule| &schedule.host).collect();
        for (host, need) in hosts.iter() {
            if !known.contains(host) && self.should_order(host, need) {
                // Named hosts go first.
                let due_at = if *need == Need::Named { now - TimeDelta::minutes(1) } else { now };
                self.store.add(host, directory, due_at).await?;
                pause = Duration::ZERO;
            }
        }

        for schedule in &schedules {
            let wanted =
                hosts.get(schedule.host.as_str()).filter(|(host, need)| self.should_order(host, need));
            let Some((host, need)) = wanted else {
                if schedule.due_at + KEPT_WHEN_UNWANTED < now {
                    self.store.remove(schedule).await?;
                }
                continue;
            };
            let due_at = match schedule.earliest_at {
                _ if schedule.is_from_wrong_clock(now) => now,
                Some(earliest_at) if self.certificates.was_visited(host) => earliest_at,
                _ => schedule.due_at,
            };
            if due_at > now {
                pause = pause.min((due_at - now).to_std().unwrap_or_default());
                continue;
            }
            if run.jobs.len() >= MAX_ORDERS_AT_ONCE {
                continue;
            }
            self.certificates.forget_visit(host);
            let Some(lock) = self.store.lock(schedule, directory).await? else {
                // The next round learns when the other node's lock lapses.
                pause = Duration::ZERO;
                continue;
            };
            let job = Job {
                lock,
                is_optional: *need != Need::Named,
                store: self.store.clone(),
                authority: authority.clone(),
                certificates: self.certificates.clone(),
                stats: self.stats.clone(),
            };
            run.jobs.spawn(job.run());
        }
        Ok(pause)
    }

    /// An operator who brings a host's certificate expects no order for its `www.` either.
    fn should_order(&self, host: &Host, need: &Need) -> bool {
        let is_covered = |host: &Host| self.certificates.own_for(host.as_str()).is_some();
        !is_covered(host) && !matches!(need, Need::TwinOf(other) if is_covered(other))
    }

    async fn announce(&self, hosts: &Hosts, run: &mut Run) -> Result<()> {
        let own: Vec<_> = hosts
            .iter()
            .filter_map(|(host, _)| Some((host, self.certificates.own_for(host.as_str())?)))
            .collect();
        let serials =
            own.iter().map(|(host, certificate)| ((*host).clone(), certificate.serial.clone())).collect();
        if run.announced == serials && run.announced_at.is_some_and(|at| at.elapsed() < HEARD_EVERY) {
            return Ok(());
        }
        let own: Vec<_> = own.iter().map(|(host, certificate)| (*host, &**certificate)).collect();
        self.store.announce(self.authority.is_some(), &own).await?;
        run.announced = serials;
        run.announced_at = Some(Instant::now());
        Ok(())
    }
}
