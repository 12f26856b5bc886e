//! Built-in HTTPS. The only authority that any of these tests knows is a Pebble on loopback.

mod authority;
mod domains_page;
mod orders;
mod own_certificates;
mod plain_port;
mod protocols;

use std::net::{Ipv4Addr, SocketAddr};

use linkstone_sql::{Db, Durability};
use linkstone_tests::{Certificates, Deployment, Linkstone, Pebble, Port, Server, TlsClient, eventually};
use linkstone_tls::CertificateStatus;

const HERE: Ipv4Addr = Ipv4Addr::LOCALHOST;

/// A server for `s.example`, on the ports that Pebble sends its challenges to.
fn ordering(deployment: &Deployment, pebble: &Pebble, address: Ipv4Addr) -> Linkstone {
    deployment
        .linkstone(&["serve", "--base-url", "https://s.example"])
        .args(&["--listen", &format!("{address}:{}", pebble.http.number())])
        .env("LINKSTONE_HTTPS_LISTEN", format!("{address}:{}", pebble.https.number()))
        .env("LINKSTONE_ACME_DIRECTORY", pebble.directory())
        .env("SSL_CERT_FILE", pebble.certificates.authority())
        .without_env("SSL_CERT_DIR")
}

fn visitor(pebble: &Pebble, address: Ipv4Addr) -> TlsClient {
    TlsClient::new(SocketAddr::from((address, pebble.https.number())), pebble.root())
}

#[track_caller]
fn wait_for_https(visitor: &TlsClient, host: &str) {
    eventually(&format!("{host} has a certificate"), || visitor.certificate(host).is_some());
}

fn status(deployment: &Deployment, host: &str) -> CertificateStatus {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let db = if deployment.is_embedded() {
            Db::sqlite(&deployment.data_dir().join("links.db"), Durability::Full).await
        } else {
            Ok(crate::store::connect(deployment.postgres()).await)
        };
        let db = db.unwrap();
        let mut statuses = linkstone_tls::statuses(&db, &[host.parse().unwrap()]).await.unwrap();
        db.close().await;
        statuses.remove(0)
    })
}

/// An embedded server for `s.example`, with an operator's certificate for it and for `*.s.example`.
struct Site {
    server: Server,
    visitor: TlsClient,
    certificates: Certificates,
    https: Port,
    deployment: Deployment,
}

impl Site {
    fn start(flags: &[&str]) -> Self {
        let deployment = Deployment::embedded();
        let certificates = Certificates::generate();
        certificates.issue("DNS:s.example,DNS:*.s.example,IP:127.0.0.1", 2);
        let https = Port::reserve();
        let server = deployment
            .linkstone(&["serve", "--base-url", &format!("https://s.example:{}", https.number())])
            .args(&["--https-listen", &https.address().to_string()])
            .env("LINKSTONE_TLS_CERT", certificates.certificate())
            .env("LINKSTONE_TLS_KEY", certificates.key())
            .args(flags)
            .start();
        let visitor = TlsClient::new(https.address(), certificates.authority());
        Self { server, visitor, certificates, https, deployment }
    }

    fn url(&self, path: &str) -> String {
        format!("https://s.example:{}{path}", self.https.number())
    }
}
