//! A throwaway PgBouncer.

use std::{fs, net::TcpStream};

use tempfile::TempDir;

use crate::{
    Port, Postgres, Process,
    process::{give_to_unprivileged, unprivileged},
    scratch_dir,
};

/// Pools in transaction mode, and hands out its few server connections in turn, so that a client which relies on
/// anything outside a transaction soon meets another one.
pub struct PgBouncer {
    _process: Process,
    port: Port,
    _dir: TempDir,
}

impl PgBouncer {
    pub fn in_front_of(postgres: &Postgres) -> Self {
        let (port, dir) = (Port::reserve(), scratch_dir());
        let settings = format!(
            "[databases]\n\
             postgres = host=127.0.0.1 port={} user=linkstone\n\
             [pgbouncer]\n\
             listen_addr = 127.0.0.1\n\
             listen_port = {}\n\
             unix_socket_dir =\n\
             auth_type = any\n\
             pool_mode = transaction\n\
             default_pool_size = 4\n\
             server_round_robin = 1\n\
             log_connections = 0\n",
            postgres.address().port(),
            port.number(),
        );
        let file = dir.path().join("pgbouncer.ini");
        fs::write(&file, settings).unwrap();
        give_to_unprivileged(dir.path());
        give_to_unprivileged(&file);
        let mut command = unprivileged("pgbouncer");
        command.arg(file);
        let process = Process::spawn(command);
        process.wait_until_up(|| TcpStream::connect(port.address()).is_ok());
        Self { _process: process, port, _dir: dir }
    }

    pub fn url(&self) -> String {
        Postgres::url_at(self.port.address()) + "?pgbouncer=true"
    }
}
