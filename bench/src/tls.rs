//! What a real visit costs: a new connection, a handshake and one redirect.
//!
//! Every server has the same P-256 key, is offered one group and one cipher, and sends one ticket.

use std::{
    io::{self, Write},
    net::SocketAddr,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use linkstone_tests::{
    BROWSER, Caddy, Certificates, Deployment, Port, TlsClient, eventually_eq,
    http2::{self, Frame, frame},
    program, visit_over,
};
use rustls::{
    HandshakeKind,
    crypto::{CryptoProvider, SupportedKxGroup, aws_lc_rs},
    version::TLS13,
};

use crate::{
    Options,
    baseline::Baseline,
    links::{self, LINKS},
    machine::{self, LOAD_CORE, SERVER_CORE},
    redirects::{self, SETTLING_STARTS_WITHIN},
    report::{self, median},
};

const HOST: &str = "localhost";
const CLIENTS: usize = 32;

#[derive(Clone, Copy)]
struct Work {
    name: &'static str,
    group: &'static dyn SupportedKxGroup,
    resumes: bool,
    is_http2: bool,
}

struct Side {
    address: SocketAddr,
    processes: Vec<u32>,
    counts_clicks: bool,
}

pub fn run(options: &Options) {
    machine::pin_self(LOAD_CORE);
    let certificates = Certificates::generate();
    let nginx = Baseline::start_with_tls(SERVER_CORE, &certificates);
    let deployment = Deployment::embedded();
    let link_count = options.links.min(LINKS);
    drop(redirects::loaded_with(&deployment, link_count));
    let https = Port::reserve();
    let [certificate, key] =
        [certificates.certificate(), certificates.key()].map(|file| file.display().to_string());
    let flags = [
        ["--https-listen", &https.address().to_string()],
        ["--tls-cert", &certificate],
        ["--tls-key", &key],
        ["--acme-directory", "off"],
        ["--trusted-proxies", "127.0.0.1"],
    ];
    let server = redirects::pinned(&deployment, flags.as_flattened(), SERVER_CORE);
    let caddy_port = Port::reserve();
    let caddyfile = format!(
        "{{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\nservers {{\nprotocols h1 h2\n}}\n}}\n\
         https://{HOST}:{} {{\ntls {certificate} {key}\nreverse_proxy {}\n}}\n",
        caddy_port.number(),
        server.address(),
    );
    // Go sizes its threads by the cores that it starts on.
    machine::pin_self(SERVER_CORE);
    let caddy = Caddy::start(&caddyfile, server.address(), &caddy_port);
    machine::pin_self(LOAD_CORE);
    let sides = [
        Side { address: https.address(), processes: vec![server.id()], counts_clicks: true },
        Side { address: nginx.nginx.address(), processes: nginx.workers.clone(), counts_clicks: false },
        Side {
            address: caddy_port.address(),
            processes: vec![caddy.process.id(), server.id()],
            counts_clicks: true,
        },
    ];

    print_versions();
    report::table("Visit, in CPU µs | Linkstone | nginx | Caddy and Linkstone | nginx / Linkstone");
    let mut clicks = 0;
    for work in works() {
        let clients = sides.each_ref().map(|side| work.client(side.address, &certificates));
        // An older server has no post-quantum exchange.
        let able = Vec::from_iter((0..sides.len()).filter(|&n| clients[n].connect(HOST).is_ok()));
        let mut micros = [const { Vec::new() }; 3];
        for round in 0..options.rounds {
            let mut order = able.clone();
            if round % 2 == 1 {
                order.reverse();
            }
            for n in order {
                let (visits, cpu_time) = sides[n].take_turn(work, &clients[n], link_count, options.seconds);
                micros[n].push(cpu_time.as_secs_f64() * 1e6 / visits as f64);
                clicks += if sides[n].counts_clicks { visits as u64 } else { 0 };
            }
        }
        let ratios = Vec::from_iter(micros[1].iter().zip(&micros[0]).map(|(nginx, own)| nginx / own));
        let cell = |values: &[f64], digits: usize| match values {
            [] => "cannot".to_owned(),
            _ => format!("{:.digits$}", median(values.iter().copied())),
        };
        let [own, nginx, caddy] = micros.each_ref().map(|values| cell(values, 0));
        println!("| {} | {own} | {nginx} | {caddy} | {} |", work.name, cell(&ratios, 2));
    }
    eventually_eq(|| links::total_clicks(&server.admin), clicks);
    println!("\nAll {clicks} clicks were counted.");
}

fn works() -> [Work; 5] {
    let full =
        Work { name: "Full handshake", group: aws_lc_rs::kx_group::X25519, resumes: false, is_http2: false };
    let post_quantum = Work { name: "Post-quantum", group: aws_lc_rs::kx_group::X25519MLKEM768, ..full };
    [
        full,
        Work { name: "Resumed session", resumes: true, ..full },
        Work { name: "Full handshake, HTTP/2", is_http2: true, ..full },
        post_quantum,
        Work { name: "Post-quantum, HTTP/2, as browsers do", is_http2: true, ..post_quantum },
    ]
}

fn print_versions() {
    let nginx = program("nginx").arg("-V").output().unwrap();
    let nginx = String::from_utf8_lossy(&nginx.stderr);
    let nginx =
        Vec::from_iter(nginx.lines().filter(|line| line.contains("version") || line.contains("OpenSSL ")));
    println!("\n{}; Caddy {}", nginx.join(", "), linkstone_tests::run(program("caddy").arg("version")));
}

impl Side {
    /// The number of visits, and the CPU time that they took until the last click was in the aggregates.
    fn take_turn(
        &self,
        work: Work,
        client: &TlsClient,
        link_count: usize,
        seconds: u64,
    ) -> (usize, Duration) {
        let cpu_time = || self.processes.iter().copied().map(machine::cpu_time).sum::<Duration>();
        let before = cpu_time();
        let end = Instant::now() + Duration::from_secs(seconds);
        let visits = AtomicUsize::new(0);
        let load = || {
            let client = if work.resumes { client.clone().resuming() } else { client.clone() };
            let mut expected = HandshakeKind::Full;
            while Instant::now() < end {
                let link = visits.fetch_add(1, Relaxed).wrapping_mul(7919) % link_count;
                assert_eq!(work.visit(&client, link).expect("the run does not count"), expected);
                if work.resumes {
                    expected = HandshakeKind::Resumed;
                }
            }
        };
        thread::scope(|scope| (0..CLIENTS).for_each(|_| _ = scope.spawn(load)));
        if self.counts_clicks {
            sleep(SETTLING_STARTS_WITHIN);
        }
        self.processes.iter().copied().for_each(machine::wait_until_idle);
        (visits.into_inner(), cpu_time() - before)
    }
}

impl Work {
    fn client(self, address: SocketAddr, certificates: &Certificates) -> TlsClient {
        let provider = CryptoProvider {
            cipher_suites: vec![aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256],
            kx_groups: vec![self.group],
            ..aws_lc_rs::default_provider()
        };
        let client = TlsClient::with_cryptography(address, certificates.authority(), provider, &[&TLS13]);
        client.credulous().offering(if self.is_http2 { "h2" } else { "http/1.1" })
    }

    fn visit(self, client: &TlsClient, link: usize) -> io::Result<HandshakeKind> {
        let mut connection = client.connect(HOST)?;
        let alias = links::alias(link);
        if self.is_http2 {
            let request = http2::request("GET", HOST, &format!("/{alias}"), &[("user-agent", BROWSER)]);
            let request = frame(http2::HEADERS, http2::END_HEADERS | http2::END_STREAM, 1, &request);
            connection.write_all(&[http2::preface(), request].concat())?;
            let mut is_redirected = false;
            loop {
                let frame = Frame::read(&mut connection)?;
                is_redirected |= frame.is_first_redirect();
                if frame.stream == 1 && frame.flags & http2::END_STREAM != 0 {
                    break;
                }
            }
            assert!(is_redirected);
        } else {
            let response = visit_over(&mut connection, HOST, &alias)?;
            assert_eq!(response.header("location"), Some(&*links::destination(link)));
        }
        connection.conn.send_close_notify();
        connection.flush()?;
        Ok(connection.conn.handshake_kind().expect("a finished handshake"))
    }
}
