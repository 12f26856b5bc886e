//! Loses a store again and again while clients write, and checks that its continuous backup has kept every promise.

mod ledger;

use std::{
    fs,
    path::Path,
    sync::{
        RwLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, sleep},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use self::ledger::Ledger;
use super::{Totals, Violation};
use crate::{
    Client, Deployment, Fault, Postgres, Proxy, Server, Vault, eventually, program, run, scratch_dir,
};

const CLIENTS: u64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Losses {
    pub seed: u64,
    pub count: usize,
    /// One process on SQLite and a directory, or else two on PostgreSQL and an S3 server.
    pub is_embedded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// The servers and the database die at one instant. The store is restored elsewhere.
    Machine,
    /// The same, and the old servers start again after the promotion.
    MachineThatReturns,
    /// The store is restored and promoted while the old servers go on taking writes.
    CutOff,
    /// SQLite's files go back to an earlier copy, or a standby that is behind takes over.
    RolledBack,
}

pub struct LossReport {
    /// With the time that each took, its checks included.
    pub losses: Vec<(Loss, Duration)>,
    /// What clients were told had succeeded, in words.
    pub acknowledged: String,
    /// Each loss is one fault.
    pub totals: Totals,
    pub violations: Vec<Violation>,
}

struct Site {
    servers: Vec<Server>,
    to_postgres: Option<Proxy>,
    deployment: Deployment,
}

impl Losses {
    pub fn run(self) -> LossReport {
        let vault = if self.is_embedded { Vault::directory() } else { Vault::bucket() };
        let mut first = Site::empty(self.is_embedded);
        first.start(&vault);
        // After a move, these include the old servers, which should acknowledge nothing.
        let clients = RwLock::new(first.clients());
        let site = RwLock::new(first);
        let ledger = Ledger::default();
        let is_over = AtomicBool::new(false);
        let mut losses = Vec::new();
        thread::scope(|scope| {
            for client in 0..CLIENTS {
                let mut random = StdRng::seed_from_u64(self.seed << 8 | client);
                let (clients, ledger, is_over) = (&clients, &ledger, &is_over);
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        let client = clients.read().unwrap().choose(&mut random).cloned();
                        ledger.act(&client.expect("a server"), &mut random);
                    }
                });
            }
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    ledger.make_and_revoke_token(|arguments| {
                        site.read().unwrap().command(&vault, arguments).output()
                    });
                    sleep(Duration::from_millis(20));
                }
            });
            // On a thread of its own, so that the clients stop even if it panics.
            let striking = scope.spawn(|| {
                let mut random = StdRng::seed_from_u64(self.seed);
                let kinds = [Loss::Machine, Loss::RolledBack, Loss::CutOff, Loss::MachineThatReturns]
                    .into_iter()
                    .cycle();
                for kind in kinds.take(self.count) {
                    let mut a_while = || sleep(Duration::from_millis(random.random_range(100..900)));
                    let began = Instant::now();
                    a_while();
                    let old = match kind {
                        Loss::RolledBack => {
                            roll_back(&site, &mut a_while);
                            None
                        }
                        _ => Some(self.move_away(kind, &site, &vault, &clients)),
                    };
                    let current = site.read().unwrap().clients();
                    ledger.try_revoked_tokens(&current[0]);
                    current.iter().for_each(await_commands);
                    ledger.check_recent(&current[0]);
                    *clients.write().unwrap() = current;
                    drop(old);
                    losses.push((kind, began.elapsed()));
                }
            });
            let outcome = striking.join();
            is_over.store(true, Relaxed);
            outcome.unwrap();
        });
        let site = site.into_inner().unwrap();
        ledger.check_all(&site.clients()[0]);
        let verified = site.command(&vault, &["verify-backup"]).output();
        let (acknowledged, totals, mut violations) = ledger.close();
        if verified.code != Some(0) {
            violations
                .push(Violation { rule: super::Rule::LostWrite, detail: verified.stdout + &verified.stderr });
        }
        LossReport { totals: Totals { faults: losses.len(), ..totals }, losses, acknowledged, violations }
    }

    /// Restores the store elsewhere and promotes it. Returns the old site, which may still run.
    fn move_away(
        self,
        kind: Loss,
        site: &RwLock<Site>,
        vault: &Vault,
        clients: &RwLock<Vec<Client>>,
    ) -> Site {
        let mut new = Site::empty(self.is_embedded);
        if kind != Loss::CutOff {
            site.read().unwrap().die();
        }
        new.command(vault, &["restore", &vault.url]).run();
        new.command(vault, &["promote"]).run();
        new.start(vault);
        clients.write().unwrap().extend(new.clients());
        let mut old = std::mem::replace(&mut *site.write().unwrap(), new);
        if kind == Loss::MachineThatReturns {
            if !self.is_embedded {
                old.deployment.postgres_mut().restart();
            }
            old.servers.iter_mut().for_each(Server::respawn);
        }
        old
    }
}

fn roll_back(site: &RwLock<Site>, a_while: &mut impl FnMut()) {
    if site.read().unwrap().deployment.is_embedded() {
        let copy = scratch_dir();
        {
            // No operator's command runs meanwhile, so the copy is what a power cut would leave.
            #[expect(clippy::readonly_write_lock, reason = "it keeps operators' commands out")]
            let site = site.write().unwrap();
            site.servers[0].pause();
            copy_dir(&site.deployment.data_dir(), &copy.path().join("data"));
            site.servers[0].resume();
        }
        a_while();
        site.read().unwrap().die();
        let mut site = site.write().unwrap();
        fs::remove_dir_all(site.deployment.data_dir()).unwrap();
        copy_dir(&copy.path().join("data"), &site.deployment.data_dir());
        return site.servers[0].restart();
    }
    let (standby, replication) = {
        let primary = site.read().unwrap();
        let primary = primary.deployment.postgres();
        (primary.replica(), Proxy::to(primary.address()))
    };
    replication.inject(Fault::Cut);
    standby.follow(replication.address());
    a_while();
    site.read().unwrap().deployment.postgres().crash();
    standby.promote();
    site.read().unwrap().to_postgres.as_ref().expect("a cluster").retarget(standby.address());
    *site.write().unwrap().deployment.postgres_mut() = standby;
}

fn copy_dir(from: &Path, to: &Path) {
    run(program("cp").arg("-a").arg(from).arg(to));
}

fn await_commands(admin: &Client) {
    eventually("the store takes commands", || {
        admin.request("GET", "/v1/links?limit=1").try_send().is_ok_and(|answer| answer.status == 200)
    });
}

impl Site {
    fn empty(is_embedded: bool) -> Self {
        let postgres = (!is_embedded).then(Postgres::start);
        let to_postgres = postgres.as_ref().map(|postgres| Proxy::to(postgres.address()));
        Self { servers: Vec::new(), to_postgres, deployment: Deployment::on(postgres, None) }
    }

    fn command(&self, vault: &Vault, arguments: &[&str]) -> crate::Linkstone {
        let command = vault.linkstone(&self.deployment, arguments);
        match &self.to_postgres {
            Some(proxy) => command.env("LINKSTONE_DATABASE_URL", Postgres::url_at(proxy.address())),
            None => command,
        }
    }

    fn start(&mut self, vault: &Vault) {
        for _ in 0..if self.deployment.is_embedded() { 1 } else { 2 } {
            self.servers.push(self.command(vault, &["serve"]).start());
        }
    }

    fn die(&self) {
        self.servers.iter().for_each(|server| server.kill());
        if !self.deployment.is_embedded() {
            self.deployment.postgres().crash();
        }
    }

    fn clients(&self) -> Vec<Client> {
        self.servers.iter().map(|server| server.admin.clone()).collect()
    }
}
