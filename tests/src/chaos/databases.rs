//! The stores of a run with their standbys and replicas, and how each fault is done to them.

use std::{collections::HashMap, mem, net::SocketAddr, sync::Arc};

use tempfile::TempDir;

use super::{
    Mode,
    faults::Victim,
    history::History,
    merges::Merges,
    schedule::{Kind, Planned, Target},
    workers::{Rebalancer, pause_in_commit},
};
use crate::{Deployment, FakeClock, Postgres, Process, Proxy, Redis, scratch_dir};

pub struct Stores {
    rebuild: Option<Process>,
    rebalancer: Rebalancer,
    pub followers: Option<Followers>,
    citus_standbys: HashMap<Target, Postgres>,
    pub deployment: Deployment,
    /// A failover leads the links to PostgreSQL to the new primary.
    pub proxies: Arc<HashMap<Target, Proxy>>,
    /// That of the machine on which rebuilds run.
    pub operators_clock: FakeClock,
    operators_dir: TempDir,
    merges: Merges,
}

impl Stores {
    pub fn start(mode: Mode, clock: &FakeClock) -> Self {
        let postgres = match mode {
            Mode::Embedded => None,
            Mode::Cluster => Some(without_icu(Postgres::start_with_clock(clock))),
            Mode::Citus | Mode::CitusWithStandbys => {
                Some(without_icu(Postgres::start_citus(Some(clock))).distributed())
            }
        };
        let deployment = Deployment::on(postgres, (mode != Mode::Embedded).then(Redis::start));
        let mut citus_standbys = HashMap::new();
        if mode == Mode::CitusWithStandbys {
            citus_standbys.insert(Target::Postgres, deployment.postgres().citus_standby());
            citus_standbys.insert(Target::Worker(0), deployment.postgres().workers()[0].citus_standby());
        }
        Self {
            rebuild: None,
            rebalancer: Rebalancer::default(),
            followers: (mode == Mode::Cluster).then(|| Followers::of(deployment.postgres(), clock)),
            citus_standbys,
            deployment,
            proxies: Arc::default(),
            operators_clock: clock.clone(),
            operators_dir: scratch_dir(),
            merges: Merges::new(),
        }
    }

    /// Records the work that went on among the faults.
    pub fn finish(&mut self, history: &mut History) {
        self.merges.stop(&self.deployment);
        history.merged_layers = self.merges.merged_layers;
        history.moved_shards = self.rebalancer.finish();
    }

    fn followers(&mut self) -> &mut Followers {
        self.followers.as_mut().expect("a cluster")
    }

    fn server(&mut self, target: Target) -> &mut Postgres {
        match target {
            Target::Worker(n) => self.deployment.postgres_mut().worker_mut(n),
            _ => self.deployment.postgres_mut(),
        }
    }

    fn fail_over(&mut self, target: Target) {
        if let Some(standby) = self.citus_standbys.remove(&target) {
            let next = self.server(target).fail_over_to(standby);
            self.citus_standbys.insert(target, next);
            return;
        }
        let primary = self.deployment.postgres_mut();
        self.followers.as_mut().expect("a cluster").fail_over(primary);
        let links = self.proxies.iter().filter(|(link, _)| matches!(link, Target::LinkToPostgres(_)));
        links.for_each(|(_, proxy)| proxy.retarget(primary.address()));
    }

    fn start_rebuild(&mut self, projection: &str) {
        let rebuild = self.deployment.linkstone(&["projection", "rebuild", projection]);
        let mut command = rebuild.with_clock(&self.operators_clock).command;
        // Its own working directory does not outlive this call.
        command.current_dir(&self.operators_dir);
        self.rebuild = Some(Process::spawn(command));
    }
}

/// Faults make for many new connections, and loading a collation is most of what each would cost. The databases are
/// still empty, so no index is in the old order.
fn without_icu(postgres: Postgres) -> Postgres {
    for server in postgres.workers().iter().chain([&postgres]) {
        server.sql(
            "UPDATE pg_database SET datlocprovider = 'c', datcollversion = NULL WHERE datname = current_database()",
        );
    }
    postgres
}

impl Victim for Stores {
    fn begin(&mut self, Planned { kind, target, .. }: Planned) -> bool {
        match kind {
            Kind::Crash | Kind::Failover => self.server(target).crash(),
            Kind::PauseInCommit => pause_in_commit(self.server(target)),
            Kind::CrashInCommit => {
                pause_in_commit(self.server(target));
                self.server(target).crash();
            }
            Kind::PauseReplay => self.followers().replica.pause_replay(),
            Kind::StandbyDown | Kind::FailoverAfterStandbyDown => self.followers().standby.crash(),
            Kind::Flush => drop(self.deployment.redis().command(&["FLUSHALL"])),
            Kind::RollBack => self.deployment.redis().snapshot(),
            Kind::Rebalance => self.rebalancer.start(self.deployment.postgres_mut()),
            Kind::RebuildLinks => self.start_rebuild("links"),
            Kind::RebuildClicks => {
                self.merges.stop(&self.deployment);
                self.start_rebuild("clicks");
            }
            _ => unreachable!("{kind:?} cannot strike {target:?}"),
        }
        // An operator's work is no fault.
        !matches!(target, Target::Operator | Target::Shards)
    }

    fn end(&mut self, Planned { kind, target, .. }: Planned) -> bool {
        match kind {
            Kind::Crash | Kind::CrashInCommit => self.server(target).restart(),
            Kind::PauseInCommit => self.server(target).resume(),
            Kind::PauseReplay => self.followers().replica.resume_replay(),
            Kind::StandbyDown => self.followers().standby.restart(),
            Kind::Failover => self.fail_over(target),
            Kind::FailoverAfterStandbyDown => {
                self.deployment.postgres().crash();
                self.followers().standby.restart();
                self.fail_over(target);
            }
            Kind::RollBack => self.deployment.redis_mut().restart(),
            // One that has not finished is killed in mid-flight, which is a fault.
            Kind::RebuildLinks | Kind::RebuildClicks => {
                let is_killed = self.rebuild.take().is_some_and(|rebuild| rebuild.exit_status().is_none());
                if kind == Kind::RebuildClicks {
                    self.merges.resume(&self.deployment);
                }
                return is_killed;
            }
            _ => {}
        }
        false
    }
}

/// The servers behind a cluster run's primary: its synchronous standby, and a replica for the redirect nodes.
pub struct Followers {
    /// It is on the primary's clock, so that a run has one store clock through its failovers.
    pub standby: Postgres,
    /// It follows the standby, so it never holds a commit that a failover loses.
    pub replica: Postgres,
    to_standby: Proxy,
    to_replica: Proxy,
    clock: FakeClock,
}

impl Followers {
    pub fn of(primary: &Postgres, clock: &FakeClock) -> Self {
        let standby = primary.synchronous_standby_with_clock(clock);
        let replica = standby.replica();
        let (to_standby, to_replica) = (Proxy::to(standby.address()), Proxy::to(replica.address()));
        Self { standby, replica, to_standby, to_replica, clock: clock.clone() }
    }

    pub fn replica_url(&self) -> String {
        Postgres::url_at(self.to_replica.address())
    }

    /// A URL that names the standby first, and leaves it to the process to find the primary.
    pub fn url_with_standby(&self, primary: SocketAddr) -> String {
        let standby = self.to_standby.address();
        format!("postgres://linkstone@{standby},{primary}/postgres?target_session_attrs=read-write")
    }

    /// Puts the standby in the place of a primary that has crashed, and gives it followers of its own.
    pub fn fail_over(&mut self, primary: &mut Postgres) {
        self.standby.promote();
        let standby = self.standby.synchronous_standby_with_clock(&self.clock);
        *primary = mem::replace(&mut self.standby, standby);
        // Processes that found the new primary early have committed without a standby.
        self.standby.catch_up_with(primary);
        let replica = self.standby.replica();
        self.to_standby.retarget(self.standby.address());
        self.to_replica.retarget(replica.address());
        self.replica = replica;
    }
}
