//! A throwaway Varnish.

use std::{fs, net::SocketAddr};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{
    Client, Port, Process,
    process::{give_to_unprivileged, unprivileged},
    repository, scratch_dir,
};

const SHIPPED_BACKEND: &str = "127.0.0.1:8080";

pub struct Varnish {
    pub process: Process,
    port: Port,
    _dir: TempDir,
}

impl Varnish {
    /// Runs `packaging/varnish.vcl`, with only the address of its back end replaced.
    pub fn start(port: Port, backend: SocketAddr) -> Self {
        let shipped = fs::read_to_string(repository().join("packaging/varnish.vcl")).unwrap();
        assert!(shipped.contains(SHIPPED_BACKEND) && backend.ip().is_loopback());
        let dir = scratch_dir();
        let file = dir.path().join("varnish.vcl");
        fs::write(&file, shipped.replace(SHIPPED_BACKEND, &backend.to_string())).unwrap();
        give_to_unprivileged(dir.path());
        give_to_unprivileged(&file);
        let mut command = unprivileged("varnishd");
        command.args([
            "-F",
            "-j",
            "none",
            "-T",
            "none",
            "-s",
            "malloc,16m",
            "-a",
            &port.address().to_string(),
        ]);
        command.args(["-p", "thread_pools=1", "-p", "thread_pool_min=10", "-p", "vsl_space=1m"]);
        command.arg("-n").arg(dir.path().join("work")).arg("-f").arg(file);
        let process = Process::spawn_halted_by(Signal::TERM, command);
        let client = Client::new(port.address());
        process.wait_until_up(|| client.request("PURGE", "/").try_send().is_ok());
        Self { process, port, _dir: dir }
    }

    pub fn client(&self) -> Client {
        Client::new(self.port.address())
    }

    /// Visits an alias until the answer has this status and comes from the cache.
    #[track_caller]
    pub fn learn(&self, alias: &str, status: u16) {
        crate::eventually("Varnish answers from its cache", || {
            let answer = self.client().visit(alias);
            // A hit names two transactions: its own, and the fetch.
            answer.status == status && answer.header("x-varnish").is_some_and(|ids| ids.contains(' '))
        });
    }
}
