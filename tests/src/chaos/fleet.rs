//! Starts all that a run consists of: stores, processes, the proxies between them, and a certificate authority.

use std::{
    collections::HashMap,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use super::{
    Run,
    databases::Stores,
    processes::{Node, Processes},
    schedule::{CLUSTER_ROLES, Target},
};
use crate::{ADMIN_TOKEN, Client, FakeClock, Linkstone, Pebble, Postgres, Proxy, TlsClient};

const ALL_ROLES: &str = "command,projector,redirect,analytics";
/// Shorter than some faults, so that leases do run out.
const MAX_STALE: &str = "3s";
/// Cache size and change memory: one node forgets at once, and the other never.
const MEMORIES: [[&str; 2]; 2] = [["4KB", "4"], ["64MB", "50000"]];

pub struct Fleet {
    pub processes: Processes,
    pub stores: Stores,
    pub pebble: Pebble,
}

impl Fleet {
    pub fn start(run: Run) -> Self {
        let pebble = Pebble::start();
        let store_clock = FakeClock::new();
        let mut stores = Stores::start(run.mode, &store_clock);
        let (deployment, followers) = (&stores.deployment, &stores.followers);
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
                let url = match followers {
                    Some(followers) if n % 2 == 1 => followers.url_with_standby(postgres),
                    _ => Postgres::url_at(postgres),
                };
                serve = serve
                    .env("LINKSTONE_DATABASE_URL", url)
                    .env("LINKSTONE_REDIS_URL", format!("redis://{redis}"));
                if let Some(followers) = followers {
                    serve = serve.env("LINKSTONE_REPLICA_URL", followers.replica_url());
                }
            }
            if roles.contains("redirect") {
                serve = with_https(serve, &pebble, n);
            }
            let server = serve.start();
            if roles.contains("command") {
                proxy(Target::LinkFromOwners(n), server.address());
            }
            nodes.push(Node::new(roles, server));
        }
        let proxies = Arc::new(proxies);
        stores.proxies = proxies.clone();
        if let Some(clock) = clocks.get(&Target::ClockOf(0)) {
            stores.operators_clock = clock.clone();
        }
        Self { processes: Processes { nodes, proxies, clocks, crashes: Vec::new() }, stores, pebble }
    }

    pub fn owner_clients(&self) -> Vec<Client> {
        let Processes { nodes, proxies, .. } = &self.processes;
        let proxies = (0..nodes.len()).filter_map(|n| proxies.get(&Target::LinkFromOwners(n)));
        proxies.map(|proxy| Client::new(proxy.address()).with_token(ADMIN_TOKEN)).collect()
    }

    /// Each with its process's number. They pass no proxy: a lost answer would only blur the count of redirects served.
    pub fn visitor_clients(&self) -> Vec<(usize, Client)> {
        self.redirect_nodes().map(|(n, node)| (n, node.server.visitor.clone())).collect()
    }

    pub fn tls_clients(&self) -> Vec<(usize, TlsClient)> {
        let client = |n| {
            TlsClient::new(SocketAddr::from((machine(n), self.pebble.https.number())), self.pebble.root())
        };
        self.redirect_nodes().map(|(n, _)| (n, client(n))).collect()
    }

    fn redirect_nodes(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.processes.nodes.iter().enumerate().filter(|(_, node)| node.roles.contains("redirect"))
    }
}

/// Pebble sends all challenges to the same two ports, so each node has a loopback address of its own.
pub fn machine(node: usize) -> Ipv4Addr {
    Ipv4Addr::new(127, 0, 0, 10 + node as u8)
}

/// Visitors on the plain port count as a proxy's, so that pages with a form are not moved to HTTPS.
fn with_https(serve: Linkstone, pebble: &Pebble, node: usize) -> Linkstone {
    let address = machine(node);
    serve
        .args(&["--listen", &format!("{address}:{}", pebble.http.number())])
        .args(&["--https-listen", &format!("{address}:{}", pebble.https.number())])
        .args(&["--acme-directory", &pebble.directory(), "--trusted-proxies", "127.0.0.0/8"])
        .env("SSL_CERT_FILE", pebble.certificates.authority())
        .without_env("SSL_CERT_DIR")
}
