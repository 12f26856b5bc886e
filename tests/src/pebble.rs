//! Pebble, the test authority of Let's Encrypt, with a DNS server of its own. Its challenges are really made.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr, TcpStream},
    path::PathBuf,
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Certificates, Client, Port, Process, program, run, scratch_dir};

pub struct Pebble {
    pub process: Process,
    /// Where it sends `http-01` and `tls-alpn-01` challenges.
    pub http: Port,
    pub https: Port,
    /// Those of its own API.
    pub certificates: Certificates,
    _dns: Process,
    acme: Port,
    dns_management: Port,
    _management: Port,
    dir: TempDir,
}

impl Pebble {
    /// No name exists until it is pointed somewhere.
    pub fn start() -> Self {
        Self::start_with(json!({}))
    }

    /// `settings` are added to Pebble's configuration.
    pub fn start_with(mut settings: Value) -> Self {
        let dir = scratch_dir();
        let certificates = Certificates::generate();
        let [https, http, acme, management, dns_management] = [(); 5].map(|()| Port::reserve());
        // A reservation holds the UDP port, which DNS needs. So it gets the same number on another loopback address.
        let dns_address = format!("127.0.0.2:{}", dns_management.number());
        let mut dns = program("pebble-challtestsrv");
        dns.args(["-dns01", &dns_address, "-management", &dns_management.address().to_string()]);
        dns.args(["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv4=", "-defaultIPv6="]);
        let dns = listening(dns, &dns_management);

        settings["listenAddress"] = json!(acme.address());
        settings["managementListenAddress"] = json!(management.address());
        settings["certificate"] = json!(certificates.certificate());
        settings["privateKey"] = json!(certificates.key());
        settings["httpPort"] = json!(http.number());
        settings["tlsPort"] = json!(https.number());
        fs::write(dir.path().join("pebble.json"), json!({"pebble": settings}).to_string()).unwrap();
        let mut pebble = program("pebble");
        pebble.current_dir(&dir).args(["-config", "pebble.json", "-dnsserver", &dns_address]);
        // Pebble would otherwise sleep, refuse requests and skip challenges at random.
        pebble.envs([
            ("PEBBLE_VA_NOSLEEP", "1"),
            ("PEBBLE_WFE_NONCEREJECT", "0"),
            ("PEBBLE_AUTHZREUSE", "0"),
        ]);
        let process = listening(pebble, &acme);
        process.wait_until_up(|| TcpStream::connect(management.address()).is_ok());
        let root = format!("https://{}/roots/0", management.address());
        run(curl().current_dir(&dir).args([
            "--cacert",
            &certificates.authority(),
            "--output",
            "root.crt",
            &root,
        ]));
        Self {
            process,
            http,
            https,
            certificates,
            _dns: dns,
            acme,
            dns_management,
            _management: management,
            dir,
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.acme.address()
    }

    pub fn directory(&self) -> String {
        format!("https://{}/dir", self.address())
    }

    /// The file that visitors must trust.
    pub fn root(&self) -> PathBuf {
        self.dir.path().join("root.crt")
    }

    pub fn point(&self, host: &str, address: Ipv4Addr) {
        assert!(address.is_loopback());
        let record = json!({"host": host, "addresses": [address]});
        Client::new(self.dns_management.address()).post("/add-a", record).expect(200);
    }

    pub fn orders(&self) -> usize {
        self.process.stdout().matches("Added order").count()
    }

    pub fn issued(&self) -> usize {
        self.process.stdout().matches("Issued certificate serial").count()
    }
}

pub(crate) fn listening(command: Command, port: &Port) -> Process {
    let process = Process::spawn(command);
    process.wait_until_up(|| TcpStream::connect(port.address()).is_ok());
    process
}

/// It is quiet, and uses no proxy.
pub fn curl() -> Command {
    let mut curl = program("curl");
    curl.args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "90"]);
    curl
}
