//! A throwaway nginx.

use std::{
    fs,
    net::{SocketAddr, TcpStream},
    path::Path,
};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::{
    Certificates, Client, Port, Process,
    process::{give_to_unprivileged, unprivileged},
    scratch_dir,
};

/// All its files are in a directory of its own.
pub struct Nginx {
    pub process: Process,
    port: Port,
    _dir: TempDir,
}

impl Nginx {
    /// `http_block` is given the address to listen on and a directory to write in, and returns what goes inside
    /// `http { … }`.
    pub fn start(http_block: impl FnOnce(SocketAddr, &Path) -> String) -> Self {
        Self::start_with_workers(1, http_block)
    }

    pub fn start_with_workers(workers: usize, http_block: impl FnOnce(SocketAddr, &Path) -> String) -> Self {
        let (port, dir) = (Port::reserve(), scratch_dir());
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};\n"))
            .concat();
        let configuration = format!(
            "daemon off;\npid nginx.pid;\nerror_log stderr warn;\nworker_processes {workers};\n\
             events {{ worker_connections 1024; }}\nhttp {{\naccess_log off;\n{temp_paths}{}\n}}\n",
            http_block(port.address(), dir.path()),
        );
        let file = dir.path().join("nginx.conf");
        fs::write(&file, configuration).unwrap();
        give_to_unprivileged(dir.path());
        give_to_unprivileged(&file);
        let mut command = unprivileged("nginx");
        command.args(["-e", "stderr", "-p"]).arg(dir.path()).arg("-c").arg(file);
        let process = Process::spawn_halted_by(Signal::TERM, command);
        process.wait_until_up(|| TcpStream::connect(port.address()).is_ok());
        Self { process, port, _dir: dir }
    }

    /// Copies the server's certificate and key into nginx's directory, and returns the directives that name them.
    pub fn tls_directives(certificates: &Certificates, dir: &Path) -> String {
        for (file, name) in [(certificates.certificate(), "server.crt"), (certificates.key(), "server.key")] {
            fs::copy(file, dir.join(name)).unwrap();
            give_to_unprivileged(&dir.join(name));
        }
        "ssl_certificate server.crt; ssl_certificate_key server.key; ssl_protocols TLSv1.2 TLSv1.3;"
            .to_owned()
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn client(&self) -> Client {
        Client::new(self.address())
    }
}
