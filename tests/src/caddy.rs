//! A throwaway Caddy, which gets its certificates from Pebble, the test authority of Let's Encrypt.

use std::{
    fs,
    net::{SocketAddr, TcpStream},
    process::Command,
};

use serde_json::json;
use tempfile::TempDir;

use crate::{Certificates, Port, Process, program, repository, run, scratch_dir};

pub struct Caddy {
    pub process: Process,
    pub pebble: Process,
    _dns: Process,
    https: Port,
    _ports: [Port; 4],
    dir: TempDir,
}

impl Caddy {
    /// Runs `compose/small/Caddyfile`, with only its ports and its authority replaced. To that authority, every name
    /// points at this Caddy, and the challenges are really made.
    pub fn start(backend: SocketAddr) -> Self {
        let (dir, certificates) = (scratch_dir(), Certificates::generate());
        let [https, http, acme, management, dns_management] = [(); 5].map(|()| Port::reserve());
        // A reservation holds the UDP port, which DNS needs. So it gets the same number on another loopback address.
        let dns_address = format!("127.0.0.2:{}", dns_management.number());
        let mut dns = program("pebble-challtestsrv");
        dns.args(["-dns01", &dns_address, "-management", &dns_management.address().to_string()]);
        dns.args(["-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6="]);
        let dns = listening(dns, &dns_management);

        let settings = json!({"pebble": {
            "listenAddress": acme.address(),
            "managementListenAddress": management.address(),
            "certificate": certificates.certificate(),
            "privateKey": certificates.key(),
            "httpPort": http.number(),
            "tlsPort": https.number(),
        }});
        fs::write(dir.path().join("pebble.json"), settings.to_string()).unwrap();
        let mut pebble = program("pebble");
        pebble.current_dir(&dir).args(["-config", "pebble.json", "-dnsserver", &dns_address]);
        // Pebble would otherwise sleep and refuse requests at random.
        pebble.envs([("PEBBLE_VA_NOSLEEP", "1"), ("PEBBLE_WFE_NONCEREJECT", "0")]);
        let pebble = listening(pebble, &acme);
        pebble.wait_until_up(|| TcpStream::connect(management.address()).is_ok());
        let root = format!("https://{}/roots/0", management.address());
        run(curl(&dir).args(["--cacert", &certificates.authority(), "--output", "root.crt", &root]));

        let shipped = fs::read_to_string(repository().join("compose/small/Caddyfile")).unwrap();
        let options = format!(
            "\n{{\nadmin off\ndefault_bind 127.0.0.1\nhttp_port {}\nhttps_port {}\n\
             acme_ca https://{}/dir\nacme_ca_root {}\nservers {{\nprotocols h1 h2\n}}\n",
            http.number(),
            https.number(),
            acme.address(),
            certificates.authority(),
        );
        assert!(shipped.contains("\n{\n"));
        fs::write(dir.path().join("Caddyfile"), shipped.replacen("\n{\n", &options, 1)).unwrap();
        let mut caddy = program("caddy");
        caddy.current_dir(&dir).arg("run").env("LINKSTONE_ADDRESS", backend.to_string());
        caddy.envs(["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"].map(|name| (name, dir.path())));
        let process = listening(caddy, &https);
        Self { process, pebble, _dns: dns, https, _ports: [http, acme, management, dns_management], dir }
    }

    /// Where `https://{host}/{alias}` leads a visitor who trusts the authority, or `None` if there is no handshake.
    pub fn visit(&self, host: &str, alias: &str) -> Option<String> {
        const NO_HANDSHAKE: i32 = 35;
        let mut curl = curl(&self.dir);
        curl.args(["--cacert", "root.crt", "--connect-to", &format!("::{}", self.https.address())]);
        curl.args(["--output", "/dev/null", "--write-out", "%{redirect_url}"]);
        let output = curl.arg(format!("https://{host}/{alias}")).output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | NO_HANDSHAKE)), "{output:?}");
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }
}

fn listening(command: Command, port: &Port) -> Process {
    let process = Process::spawn(command);
    process.wait_until_up(|| TcpStream::connect(port.address()).is_ok());
    process
}

fn curl(dir: &TempDir) -> Command {
    let mut curl = program("curl");
    curl.current_dir(dir).args(["--silent", "--show-error", "--noproxy", "*", "--max-time", "90"]);
    curl
}
