//! A throwaway Caddy.

use std::{fs, net::SocketAddr};

use tempfile::TempDir;

use crate::{Pebble, Port, Process, pebble::listening, program, repository, scratch_dir};

pub struct Caddy {
    pub process: Process,
    _dir: TempDir,
}

impl Caddy {
    /// Runs `packaging/Caddyfile`, with only its ports and its authority replaced by Pebble's.
    pub fn in_front_of(backend: SocketAddr, pebble: &Pebble) -> Self {
        let shipped = fs::read_to_string(repository().join("packaging/Caddyfile")).unwrap();
        let options = format!(
            "\n{{\nadmin off\ndefault_bind 127.0.0.1\nhttp_port {}\nhttps_port {}\n\
             acme_ca {}\nacme_ca_root {}\nservers {{\nprotocols h1 h2\n}}\n",
            pebble.http.number(),
            pebble.https.number(),
            pebble.directory(),
            pebble.certificates.authority(),
        );
        assert!(shipped.contains("\n{\n"));
        Self::start(&shipped.replacen("\n{\n", &options, 1), backend, &pebble.https)
    }

    /// `backend` is in the variable `LINKSTONE_ADDRESS`. Waits until it listens on `port`.
    pub fn start(caddyfile: &str, backend: SocketAddr, port: &Port) -> Self {
        let dir = scratch_dir();
        fs::write(dir.path().join("Caddyfile"), caddyfile).unwrap();
        let mut caddy = program("caddy");
        caddy.current_dir(&dir).arg("run").env("LINKSTONE_ADDRESS", backend.to_string());
        caddy.envs(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, dir.path())));
        Self { process: listening(caddy, port), _dir: dir }
    }
}
