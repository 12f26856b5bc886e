//! The processes of a run, the proxies between them, and how each fault is done to them.

use std::{
    collections::HashMap,
    thread,
    time::{Duration, Instant},
};

use rustix::process::Signal;

use super::{
    Run,
    history::{Injected, now},
    schedule::{Kind, Step, Target},
};
use crate::{ADMIN_TOKEN, Client, Deployment, Fault, Postgres, Process, Proxy, Server};

pub const CLUSTER_ROLES: [&str; 6] =
    ["command", "command", "redirect", "redirect", "projector,analytics", "projector,analytics"];
const ALL_ROLES: &str = "command,projector,redirect,analytics";
/// Shorter than some faults, so that leases do run out.
const MAX_STALE: &str = "3s";
/// Cache size and change memory: one node forgets at once, and the other never.
const MEMORIES: [[&str; 2]; 2] = [["4KB", "4"], ["64MB", "50000"]];
const SLOW_LINK: Duration = Duration::from_millis(80);
const SUPERVISE_EVERY: Duration = Duration::from_millis(100);

pub struct Fleet {
    nodes: Vec<Node>,
    rebuild: Option<Process>,
    proxies: HashMap<Target, Proxy>,
    pub deployment: Deployment,
}

struct Node {
    roles: &'static str,
    server: Server,
    stays_down: bool,
}

impl Fleet {
    pub fn start(run: Run) -> Self {
        let deployment = if run.embedded { Deployment::embedded() } else { Deployment::cluster() };
        let (mut nodes, mut proxies) = (Vec::new(), HashMap::new());
        let roles: &[&str] = if run.embedded { &[ALL_ROLES] } else { &CLUSTER_ROLES };
        for (n, &roles) in roles.iter().enumerate() {
            let mut proxy = |link, to| proxies.entry(link).or_insert(Proxy::to(to)).address();
            let [cache, changes] = MEMORIES[(n + (run.seed / 2 % 2) as usize) % 2];
            let mut serve = deployment
                .linkstone(&["serve", "--roles", roles, "--max-stale", MAX_STALE])
                .args(&["--cache-size", cache, "--change-memory", changes]);
            if !run.embedded {
                let postgres = proxy(Target::LinkToPostgres(n), deployment.postgres().address());
                let redis = proxy(Target::LinkToRedis(n), deployment.redis().address());
                serve = serve
                    .env("LINKSTONE_DATABASE_URL", Postgres::url_at(postgres))
                    .env("LINKSTONE_REDIS_URL", format!("redis://{redis}"));
            }
            let server = serve.start();
            if roles.contains("command") {
                proxy(Target::LinkFromOwners(n), server.address());
            }
            nodes.push(Node { roles, server, stays_down: false });
        }
        Self { nodes, rebuild: None, proxies, deployment }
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

    pub fn suffer(&mut self, schedule: &[Step]) -> Vec<Injected> {
        let (started, mut injected) = (Instant::now(), Vec::new());
        for &Step { at, kind, target, begins } in schedule {
            while let Some(left) = at.checked_sub(started.elapsed()) {
                self.supervise();
                thread::sleep(left.min(SUPERVISE_EVERY));
            }
            if !begins {
                self.end(kind, target);
                continue;
            }
            self.begin(kind, target);
            let killed_node =
                if let (Kind::Kill, Target::Process(n)) = (kind, target) { Some(n) } else { None };
            injected.push(Injected {
                at: now(),
                kind: format!("{kind:?}"),
                target: format!("{target:?}"),
                killed_node,
            });
        }
        injected
    }

    /// Starts what has ended, as a service manager does: after SIGTERM, or a start while the database was away.
    pub fn supervise(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| !node.stays_down) {
            if node.server.exit_status().is_some() {
                node.server.respawn();
            }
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

    fn begin(&mut self, kind: Kind, target: Target) {
        match (kind, target) {
            (Kind::Kill, Target::Process(n)) => {
                self.nodes[n].stays_down = true;
                self.nodes[n].server.kill();
            }
            (Kind::Terminate, Target::Process(n)) => self.nodes[n].server.signal(Signal::TERM),
            (Kind::Pause, Target::Process(n)) => self.nodes[n].server.pause(),
            (Kind::Kill | Kind::Terminate | Kind::Pause, _) => unreachable!("{target:?} is no process"),
            (Kind::Cut, _) => self.proxies[&target].inject(Fault::Cut),
            (Kind::BlackHole, _) => self.proxies[&target].inject(Fault::BlackHole),
            (Kind::Slow, _) => self.proxies[&target].inject(Fault::Delay(SLOW_LINK)),
            (Kind::LoseReplies, _) => self.proxies[&target].inject(Fault::LoseReplies),
            (Kind::LoseCommitReply, _) => self.proxies[&target].lose_reply_to(b"COMMIT\0"),
            (Kind::Crash, _) => self.deployment.postgres().crash(),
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
            (Kind::Crash, _) => self.deployment.postgres_mut().restart(),
            (Kind::RollBack, _) => self.deployment.redis_mut().restart(),
            // One that has not finished is killed in mid-flight.
            (_, Target::Operator) => self.rebuild = None,
            _ => self.proxies.get(&target).into_iter().for_each(Proxy::heal),
        }
    }

    fn start_rebuild(&mut self, projection: &str) {
        let mut command = self.deployment.linkstone(&["projection", "rebuild", projection]).command;
        // Its own working directory does not outlive this call.
        command.current_dir(self.nodes[0].server.working_dir());
        self.rebuild = Some(Process::spawn(command));
    }
}
