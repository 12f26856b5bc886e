//! The processes of a run, the proxies between them, and how each fault is done to them.

use std::{
    collections::HashMap,
    mem,
    os::unix::process::ExitStatusExt,
    thread,
    time::{Duration, Instant},
};

use chrono::TimeDelta;
use rustix::process::Signal;

use super::{
    Mode, Run,
    databases::Followers,
    history::{History, Injected, Jump, now},
    schedule::{CLUSTER_ROLES, Kind, Step, Target},
    workers::{Rebalancer, pause_in_commit},
};
use crate::{ADMIN_TOKEN, Client, Deployment, FakeClock, Fault, Postgres, Process, Proxy, Redis, Server};

const ALL_ROLES: &str = "command,projector,redirect,analytics";
/// Shorter than some faults, so that leases do run out.
const MAX_STALE: &str = "3s";
/// Cache size and change memory: one node forgets at once, and the other never.
const MEMORIES: [[&str; 2]; 2] = [["4KB", "4"], ["64MB", "50000"]];
const SLOW_LINK: Duration = Duration::from_millis(80);
/// Time for the node to confirm changes that the copy lacks.
const COPY_AGE: Duration = Duration::from_millis(400);
const SUPERVISE_EVERY: Duration = Duration::from_millis(100);

pub struct Fleet {
    nodes: Vec<Node>,
    rebuild: Option<Process>,
    rebalancer: Rebalancer,
    proxies: HashMap<Target, Proxy>,
    followers: Option<Followers>,
    pub deployment: Deployment,
    clocks: HashMap<Target, FakeClock>,
    /// Deaths by a signal that no fault sent. They leave nothing in a log.
    pub crashes: Vec<String>,
}

struct Node {
    roles: &'static str,
    server: Server,
    stays_down: bool,
    is_meant_to_end: bool,
}

impl Node {
    fn kill(&mut self) {
        self.is_meant_to_end = true;
        self.server.kill();
    }

    fn terminate(&mut self) {
        self.is_meant_to_end = true;
        self.server.signal(Signal::TERM);
    }
}

impl Fleet {
    pub fn start(run: Run) -> Self {
        let store_clock = FakeClock::new();
        let postgres = match run.mode {
            Mode::Embedded => None,
            Mode::Cluster => Some(Postgres::start_with_clock(&store_clock)),
            Mode::Citus => Some(Postgres::start_citus(Some(&store_clock)).distributed()),
        };
        let deployment = Deployment::on(postgres, (!run.is_embedded()).then(Redis::start));
        let followers =
            (run.mode == Mode::Cluster).then(|| Followers::of(deployment.postgres(), &store_clock));
        let mut clocks = HashMap::from([(Target::StoreClock, store_clock)]);
        let (mut nodes, mut proxies) = (Vec::new(), HashMap::new());
        let roles: &[&str] = if run.is_embedded() { &[ALL_ROLES] } else { &CLUSTER_ROLES };
        for (n, &roles) in roles.iter().enumerate() {
            let mut proxy = |link, to| proxies.entry(link).or_insert(Proxy::to(to)).address();
            let [cache, changes] = MEMORIES[(n + (run.seed / 2 % 2) as usize) % 2];
            let clock = clocks
                .entry(if run.is_embedded() { Target::StoreClock } else { Target::ClockOf(n) })
                .or_default();
            let mut serve = deployment
                .linkstone(&["serve", "--roles", roles, "--max-stale", MAX_STALE])
                .args(&["--cache-size", cache, "--change-memory", changes])
                .with_clock(clock);
            if !run.is_embedded() {
                let postgres = proxy(Target::LinkToPostgres(n), deployment.postgres().address());
                let redis = proxy(Target::LinkToRedis(n), deployment.redis().address());
                // One process of each role follows a failover by its address, and the other by a list of hosts.
                let url = match &followers {
                    Some(followers) if n % 2 == 1 => followers.url_with_standby(postgres),
                    _ => Postgres::url_at(postgres),
                };
                serve = serve
                    .env("LINKSTONE_DATABASE_URL", url)
                    .env("LINKSTONE_REDIS_URL", format!("redis://{redis}"));
                if let Some(followers) = &followers {
                    serve = serve.env("LINKSTONE_REPLICA_URL", followers.replica_url());
                }
            }
            let server = serve.start();
            if roles.contains("command") {
                proxy(Target::LinkFromOwners(n), server.address());
            }
            nodes.push(Node { roles, server, stays_down: false, is_meant_to_end: false });
        }
        Self {
            nodes,
            rebuild: None,
            rebalancer: Rebalancer::default(),
            proxies,
            followers,
            deployment,
            clocks,
            crashes: Vec::new(),
        }
    }

    pub fn owner_clients(&self) -> Vec<Client> {
        let proxies = (0..self.nodes.len()).filter_map(|n| self.proxies.get(&Target::LinkFromOwners(n)));
        proxies.map(|proxy| Client::new(proxy.address()).with_token(ADMIN_TOKEN)).collect()
    }

    /// Each with its process's number. They pass no proxy: a lost answer would only blur the count of redirects served.
    pub fn visitor_clients(&self) -> Vec<(usize, Client)> {
        let nodes = self.nodes.iter().enumerate().filter(|(_, node)| node.roles.contains("redirect"));
        nodes.map(|(n, node)| (n, node.server.visitor.clone())).collect()
    }

    /// Injects the faults, and records them in the history.
    pub fn suffer(&mut self, schedule: &[Step], history: &mut History) {
        let (started, mut began) = (Instant::now(), HashMap::new());
        for &Step { at, kind, target, jump, begins } in schedule {
            while let Some(left) = at.checked_sub(started.elapsed()) {
                self.supervise();
                thread::sleep(left.min(SUPERVISE_EVERY));
            }
            let process = if let Target::Process(n) | Target::ClockOf(n) = target { Some(n) } else { None };
            if begins {
                began.insert(target, now());
                self.begin(kind, target, jump);
                history.faults.push(Injected {
                    at: now(),
                    kind: format!("{kind:?}"),
                    target: format!("{target:?}"),
                    killed_node: match (kind, target) {
                        (Kind::RestartCutOff | Kind::RestartFromCopy, Target::LinkToPostgres(n)) => Some(n),
                        _ => process.filter(|_| kind == Kind::Kill),
                    },
                });
                continue;
            }
            self.end(kind, target);
            let (start, end) = (began[&target], now());
            match kind {
                Kind::JumpClock => {
                    history.jumps.push(Jump { start, end, offset: jump.num_milliseconds() * 1000, process });
                }
                Kind::Failover | Kind::FailoverAfterStandbyDown => history.failovers.push((start, end)),
                _ => {}
            }
        }
        if let moved @ 1.. = self.rebalancer.finish() {
            eprintln!("shards moved: {moved}");
        }
    }

    /// Starts what has ended, as a service manager does.
    pub fn supervise(&mut self) {
        for (n, node) in self.nodes.iter_mut().enumerate().filter(|(_, node)| !node.stays_down) {
            let Some(status) = node.server.exit_status() else { continue };
            if !mem::take(&mut node.is_meant_to_end) && status.signal().is_some() {
                self.crashes.push(format!("process {n} died at {} of {status}, which no fault sent", now()));
            }
            node.server.respawn();
        }
    }

    pub fn is_ready(&self) -> bool {
        let is_ready = |node: &Node| {
            node.server.visitor.request("GET", "/readyz").try_send().is_ok_and(|answer| answer.status == 200)
        };
        self.nodes.iter().all(is_ready)
    }

    pub fn logs(&self) -> String {
        let log =
            |(n, node): (usize, &Node)| format!("---- process {n}: {}\n{}", node.roles, node.server.log());
        self.nodes.iter().enumerate().map(log).collect()
    }

    fn begin(&mut self, kind: Kind, target: Target, jump: TimeDelta) {
        match (kind, target) {
            (Kind::Kill, Target::Process(n)) => {
                self.nodes[n].stays_down = true;
                self.nodes[n].kill();
            }
            (Kind::Terminate, Target::Process(n)) => self.nodes[n].terminate(),
            (Kind::Pause, Target::Process(n)) => self.nodes[n].server.pause(),
            (Kind::RestartCutOff | Kind::RestartFromCopy, Target::LinkToPostgres(n)) => {
                self.restart_cut_off(n, kind)
            }
            (Kind::Kill | Kind::Terminate | Kind::Pause | Kind::RestartCutOff | Kind::RestartFromCopy, _) => {
                unreachable!("{kind:?} cannot strike {target:?}")
            }
            (Kind::CrashInCommit | Kind::PauseInCommit | Kind::Crash, Target::Worker(n)) => {
                let worker = &self.deployment.postgres().workers()[n];
                if kind != Kind::Crash {
                    pause_in_commit(worker);
                }
                if kind != Kind::PauseInCommit {
                    worker.crash();
                }
            }
            (Kind::CrashInCommit | Kind::PauseInCommit, _) => unreachable!("{target:?} is no worker"),
            (Kind::Rebalance, _) => self.rebalancer.start(self.deployment.postgres_mut()),
            (Kind::Cut, _) => self.proxies[&target].inject(Fault::Cut),
            (Kind::BlackHole, _) => self.proxies[&target].inject(Fault::BlackHole),
            (Kind::Slow, _) => self.proxies[&target].inject(Fault::Delay(SLOW_LINK)),
            (Kind::LoseReplies, _) => self.proxies[&target].inject(Fault::LoseReplies),
            (Kind::LoseCommitReply, _) => self.proxies[&target].lose_reply_to(b"COMMIT\0"),
            (Kind::JumpClock, _) => self.clocks[&target].set_offset(jump),
            (Kind::PauseReplay, _) => self.followers().replica.pause_replay(),
            (Kind::StandbyDown | Kind::FailoverAfterStandbyDown, _) => self.followers().standby.crash(),
            (Kind::Crash | Kind::Failover, _) => self.deployment.postgres().crash(),
            (Kind::Flush, _) => drop(self.deployment.redis().command(&["FLUSHALL"])),
            (Kind::RollBack, _) => self.deployment.redis().snapshot(),
            (Kind::RebuildLinks, _) => self.start_rebuild("links"),
            (Kind::RebuildClicks, _) => self.start_rebuild("clicks"),
        }
    }

    fn end(&mut self, kind: Kind, target: Target) {
        match (kind, target) {
            (Kind::Kill, Target::Process(n)) => self.nodes[n].stays_down = false,
            (Kind::Pause, Target::Process(n)) => self.nodes[n].server.resume(),
            (Kind::PauseInCommit, Target::Worker(n)) => self.deployment.postgres().workers()[n].resume(),
            (_, Target::Worker(n)) => self.deployment.postgres_mut().worker_mut(n).restart(),
            (Kind::Crash, _) => self.deployment.postgres_mut().restart(),
            (Kind::JumpClock, _) => self.clocks[&target].set_offset(TimeDelta::zero()),
            (Kind::PauseReplay, _) => self.followers().replica.resume_replay(),
            (Kind::StandbyDown, _) => self.followers().standby.restart(),
            (Kind::Failover, _) => self.fail_over(),
            (Kind::FailoverAfterStandbyDown, _) => {
                self.deployment.postgres().crash();
                self.followers().standby.restart();
                self.fail_over();
            }
            (Kind::RollBack, _) => self.deployment.redis_mut().restart(),
            // One that has not finished is killed in mid-flight.
            (_, Target::Operator) => self.rebuild = None,
            _ => self.proxies.get(&target).into_iter().for_each(Proxy::heal),
        }
    }

    fn restart_cut_off(&mut self, n: usize, kind: Kind) {
        let copy = (kind == Kind::RestartFromCopy).then(|| self.nodes[n].server.copy_saved_lease());
        if copy.is_some() {
            thread::sleep(COPY_AGE);
        }
        self.proxies[&Target::LinkToPostgres(n)].inject(Fault::Cut);
        self.nodes[n].kill();
        if let Some(copy) = copy {
            self.nodes[n].server.put_back_saved_lease(&copy);
        }
        self.supervise();
    }

    fn followers(&mut self) -> &mut Followers {
        self.followers.as_mut().expect("a cluster")
    }

    fn fail_over(&mut self) {
        let primary = self.deployment.postgres_mut();
        self.followers.as_mut().expect("a cluster").fail_over(primary);
        let links = self.proxies.iter().filter(|(link, _)| matches!(link, Target::LinkToPostgres(_)));
        links.for_each(|(_, proxy)| proxy.retarget(primary.address()));
    }

    /// It runs on the machine of the first process.
    fn start_rebuild(&mut self, projection: &str) {
        let clock = self.clocks.get(&Target::ClockOf(0)).unwrap_or(&self.clocks[&Target::StoreClock]);
        let mut command =
            self.deployment.linkstone(&["projection", "rebuild", projection]).with_clock(clock).command;
        // Its own working directory does not outlive this call.
        command.current_dir(self.nodes[0].server.working_dir());
        self.rebuild = Some(Process::spawn(command));
    }
}
