//! Throwaway Redis servers.

use std::net::SocketAddr;

use tempfile::TempDir;

use crate::{Certificates, Port, Process, eventually, program, run, scratch_dir};

/// One server. It writes to disk only when [`Redis::snapshot`] says so.
pub struct Redis {
    pub process: Process,
    port: Port,
    /// Set if the server speaks TLS.
    authority: Option<String>,
    _dir: TempDir,
}

impl Redis {
    pub fn start() -> Self {
        Self::launch(None, &[])
    }

    /// A server that speaks TLS only.
    pub fn start_with_tls(certificates: &Certificates) -> Self {
        Self::launch(Some(certificates), &[])
    }

    fn launch(tls: Option<&Certificates>, settings: &[&str]) -> Self {
        let (port, dir) = (Port::reserve(), scratch_dir());
        let mut command = program("redis-server");
        command.current_dir(&dir).args(["--bind", "127.0.0.1", "--save", ""]).args(settings);
        if let Some(certificates) = tls {
            command.arg("--tls-cert-file").arg(certificates.certificate());
            command.arg("--tls-key-file").arg(certificates.key());
            command.args(["--tls-auth-clients", "no", "--port", "0", "--tls-port"]);
        } else {
            command.arg("--port");
        }
        command.arg(port.number().to_string());
        let authority = tls.map(Certificates::authority);
        let server = Self { process: Process::spawn(command), port, authority, _dir: dir };
        server.wait_until_up();
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.authority.is_some() { "rediss" } else { "redis" }, self.address())
    }

    /// Runs one command through `redis-cli` and returns what that prints.
    #[track_caller]
    pub fn command(&self, words: &[&str]) -> String {
        let mut cli = program("redis-cli");
        cli.args(["-e", "-h", "127.0.0.1", "-p", &self.port.number().to_string()]);
        if let Some(authority) = &self.authority {
            cli.args(["--tls", "--cacert", authority]);
        }
        run(cli.args(words))
    }

    /// Whether the redirect read model has this alias of the default domain, in any epoch.
    pub fn holds(&self, alias: &str) -> bool {
        !self.command(&["KEYS", &format!("linkstone:*:link:/{alias}")]).is_empty()
    }

    /// Saves what the server holds now. Every later [`Self::restart`] rolls back to this.
    pub fn snapshot(&self) {
        self.command(&["SAVE"]);
    }

    /// Starts the server again on the same port, after killing it if it still runs: empty, or from its snapshot.
    pub fn restart(&mut self) {
        self.process.respawn();
        self.wait_until_up();
    }

    fn wait_until_up(&self) {
        self.process.wait_until_up(|| self.process.stdout().contains("Ready to accept connections"));
    }
}

/// A Redis Cluster of three primaries.
pub struct RedisCluster {
    pub nodes: [Redis; 3],
    _bus_ports: [Port; 3],
}

impl RedisCluster {
    pub fn start() -> Self {
        const SLOTS: [[&str; 2]; 3] = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];
        let bus_ports = SLOTS.map(|_| Port::reserve());
        let buses = bus_ports.each_ref().map(|port| port.number().to_string());
        let nodes = buses
            .each_ref()
            .map(|bus| Redis::launch(None, &["--cluster-enabled", "yes", "--cluster-port", bus]));
        for ((node, bus), [first, last]) in nodes.iter().zip(&buses).zip(SLOTS) {
            node.command(&["CLUSTER", "ADDSLOTSRANGE", first, last]);
            nodes[0].command(&["CLUSTER", "MEET", "127.0.0.1", &node.port.number().to_string(), bus]);
        }
        eventually("the cluster has formed", || {
            nodes.iter().all(|node| node.command(&["CLUSTER", "INFO"]).contains("cluster_state:ok"))
        });
        Self { nodes, _bus_ports: bus_ports }
    }

    pub fn url(&self) -> String {
        self.nodes[0].url()
    }
}
