//! What redirects are compared with.

use linkstone_tests::{Certificates, Nginx};

use crate::{
    links::{self, LINKS},
    machine,
};

/// nginx with the same links in a `map`, the same headers, and a buffered access log as its way to count clicks.
pub struct Baseline {
    pub nginx: Nginx,
    pub workers: Vec<u32>,
}

impl Baseline {
    pub fn start(workers: usize, cores: &str) -> Self {
        Self::start_on(workers, cores, None)
    }

    /// With one worker, HTTP/2, and one ticket after each handshake, as Linkstone sends.
    pub fn start_with_tls(cores: &str, certificates: &Certificates) -> Self {
        Self::start_on(1, cores, Some(certificates))
    }

    fn start_on(workers: usize, cores: &str, certificates: Option<&Certificates>) -> Self {
        let map: String =
            (0..LINKS).map(|n| format!("/{} \"{}\";\n", links::alias(n), links::destination(n))).collect();
        // Without it, one worker would take nearly all connections.
        let spread = if workers > 1 { "reuseport" } else { "" };
        let nginx = Nginx::start_with_workers(workers, |address, dir| {
            let tls = certificates.map_or(String::new(), |certificates| {
                format!(
                    "ssl http2; {} ssl_conf_command NumTickets 1",
                    Nginx::tls_directives(certificates, dir)
                )
            });
            format!(
                "map_hash_max_size 262144; map_hash_bucket_size 256;
                 map $uri $destination {{ default \"\"; {map} }}
                 keepalive_requests 1000000000;
                 server {{
                     listen {address} backlog=4096 {spread} {tls};
                     access_log access.log combined buffer=256k flush=1s;
                     if ($destination = \"\") {{ return 404; }}
                     add_header Cache-Control 'private, no-store';
                     return 302 $destination;
                 }}"
            )
        });
        let workers = machine::children(nginx.process.id(), workers);
        workers.iter().for_each(|&worker| machine::pin(worker, cores));
        Self { nginx, workers }
    }
}
