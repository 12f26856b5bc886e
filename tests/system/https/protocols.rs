//! TLS 1.2 and 1.3, HTTP/1.1 and HTTP/2, and their bounds.

use std::{
    fs,
    io::{ErrorKind, Read, Write},
    net::TcpStream,
};

use linkstone_tests::{
    ADMIN_TOKEN, BROWSER, PATIENCE, TlsClient, TlsConnection, curl, eventually, eventually_eq,
    http2::{self, END_HEADERS, END_STREAM, Frame, frame},
    run, scratch_dir, visit_over,
};
use rustls::{CipherSuite, HandshakeKind, NamedGroup, crypto::aws_lc_rs, version};
use serde_json::json;

use super::Site;

impl Site {
    fn curl(&self, arguments: &[&str], path: &str) -> String {
        let mut curl = curl();
        curl.args([
            "--cacert",
            &self.certificates.authority(),
            "--connect-to",
            &format!("::{}", self.https.address()),
        ]);
        run(curl.args(arguments).arg(self.url(path)))
    }

    fn open_http2(&self) -> TlsConnection {
        let mut connection = self.visitor.clone().offering("h2").connect("s.example").unwrap();
        connection.write_all(&http2::preface()).unwrap();
        connection
    }
}

/// All that comes until the server closes the connection.
#[track_caller]
fn frames_until_closed(connection: &mut TlsConnection) -> Vec<Frame> {
    let mut frames = Vec::new();
    loop {
        match Frame::read(connection) {
            Ok(frame) => frames.push(frame),
            Err(error) if error.kind() == ErrorKind::WouldBlock => panic!("it stays open after {frames:?}"),
            Err(_) => return frames,
        }
    }
}

#[track_caller]
fn next_of(kind: u8, connection: &mut TlsConnection) -> Frame {
    loop {
        let frame = Frame::read(connection).unwrap();
        if frame.kind == kind {
            return frame;
        }
    }
}

#[test]
#[ignore = "needs OpenSSL and curl"]
fn both_versions_of_tls_and_of_http_redirect_and_count() {
    let site = Site::start(&[]);
    let link = site.server.admin.link("promo");
    for tls in [["--tls-max", "1.2"], ["--tlsv1.3", "--no-sessionid"]] {
        for http in ["1.1", "2"] {
            let arguments =
                [&format!("--http{http}"), "-A", BROWSER, "-w", "%{http_version} %{redirect_url}"];
            let answer = site.curl(&[&tls[..], &arguments].concat(), "/promo");
            assert_eq!(answer, format!("{http} {}", link.destination));
        }
    }
    eventually_eq(|| site.server.admin.clicks(&link), 4);
    assert_eq!(site.server.metric("linkstone_tls_handshakes_total{outcome=\"full\"}"), 4.0);
    assert!(site.curl(&["--http2", "--head"], "/unknown").starts_with("HTTP/2 404"));
}

#[test]
#[ignore = "needs OpenSSL"]
fn sessions_resume_and_the_exchange_is_post_quantum() {
    let site = Site::start(&[]);
    let link = site.server.admin.link("promo");
    for version in [&version::TLS13, &version::TLS12] {
        let root = site.certificates.authority();
        let client = TlsClient::with_cryptography(
            site.https.address(),
            root,
            aws_lc_rs::default_provider(),
            &[version],
        );
        let client = client.resuming();
        for kind in [HandshakeKind::Full, HandshakeKind::Resumed, HandshakeKind::Resumed] {
            let mut connection = client.connect("s.example").unwrap();
            visit_over(&mut connection, "s.example", "promo").unwrap().expect_redirect(&link);
            assert_eq!(connection.conn.handshake_kind(), Some(kind));
        }
    }
    let session = site.visitor.connect("s.example").unwrap().conn;
    assert_eq!(session.negotiated_key_exchange_group().unwrap().name(), NamedGroup::X25519MLKEM768);
    assert_eq!(session.negotiated_cipher_suite().unwrap().suite(), CipherSuite::TLS13_AES_128_GCM_SHA256);
}

#[test]
#[ignore = "needs OpenSSL and curl"]
fn large_bodies_travel_both_ways_in_both_protocols() {
    let site = Site::start(&[]);
    let dir = scratch_dir();
    let token = format!("Authorization: Bearer {ADMIN_TOKEN}");
    for (round, http) in ["--http1.1", "--http2"].into_iter().enumerate() {
        let rows = (0..1000).map(|n| format!("r{round}n{n},https://example.com/{}\n", "x".repeat(1500)));
        let file = dir.path().join("links.csv");
        fs::write(&file, format!("alias,destination\n{}", String::from_iter(rows))).unwrap();
        site.curl(
            &[http, "--fail", "-H", &token, "--data-binary", &format!("@{}", file.display())],
            "/v1/imports",
        );
        let export = || site.curl(&[http, "--fail", "-H", &token], "/v1/exports?format=jsonl");
        eventually_eq(|| export().lines().count(), 1000 * (round + 1));
    }
}

#[test]
#[ignore = "needs OpenSSL and curl"]
fn the_dashboard_signs_in_over_http2_with_cookies_in_several_headers() {
    let site = Site::start(&[]);
    let origin = format!("Origin: {}", site.url(""));
    let form = format!("token={ADMIN_TOKEN}");
    let answer = site.curl(&["--http2", "--include", "-H", &origin, "--data", &form], "/-/sign-in");
    let cookie =
        answer.lines().find_map(|line| line.strip_prefix("set-cookie: linkstone_session=")).expect(&answer);
    assert!(cookie.contains("Secure"));
    let cookie = format!("Cookie: linkstone_session={}", cookie.split(';').next().unwrap());
    let arguments = ["--http2", "-H", "Cookie: a=b", "-H", &cookie, "-H", "Cookie: c=d", "--location"];
    assert!(site.curl(&arguments, "/-/").contains("Sign out"));
}

#[test]
#[ignore = "needs OpenSSL"]
fn clients_that_stall_are_cut_off_at_each_stage() {
    let site = Site::start(&["--header-timeout", "1s", "--idle-timeout", "2s"]);
    site.server.admin.link("promo");
    let mut half_a_hello = TcpStream::connect(site.https.address()).unwrap();
    half_a_hello.write_all(&[22, 3, 1, 2, 0, 1]).unwrap();
    half_a_hello.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut silent = site.visitor.connect("s.example").unwrap();
    let mut half_a_request = site.visitor.connect("s.example").unwrap();
    half_a_request.write_all(b"GET /promo HT").unwrap();
    let mut without_request = site.open_http2();
    let mut resting = site.open_http2();
    let request = http2::request("GET", "s.example", "/promo", &[]);
    resting.write_all(&frame(http2::HEADERS, END_HEADERS | END_STREAM, 1, &request)).unwrap();

    assert_eq!(half_a_hello.read(&mut [0]).unwrap(), 0);
    assert_eq!(site.server.metric("linkstone_tls_handshakes_total{outcome=\"cut_off\"}"), 1.0);
    assert!(
        frames_until_closed(&mut silent).is_empty() && frames_until_closed(&mut half_a_request).is_empty()
    );
    frames_until_closed(&mut without_request);
    let frames = frames_until_closed(&mut resting);
    assert!(frames.iter().any(Frame::is_first_redirect) && frames.iter().any(|it| it.kind == http2::GO_AWAY));

    let mut only_pings = site.open_http2();
    eventually("pings to keep no connection open", || {
        only_pings.write_all(&frame(http2::PING, 0, 0, &[0; 8])).is_err()
    });
}

#[test]
#[ignore = "needs OpenSSL and prlimit"]
fn stalled_handshakes_give_way_to_a_visitor() {
    let site = Site::start(&[]);
    let link = site.server.admin.link("promo");
    site.server.terminate();
    // 400 connections, of which 100 may be in a handshake.
    let server = site
        .deployment
        .linkstone(&["serve", "--https-listen", &site.https.address().to_string(), "--header-timeout", "1h"])
        .env("LINKSTONE_TLS_CERT", site.certificates.certificate())
        .env("LINKSTONE_TLS_KEY", site.certificates.key())
        .under("prlimit", &["--nofile=528:528"])
        .start();
    let _stalled = Vec::from_iter((0..500).map(|_| TcpStream::connect(site.https.address()).unwrap()));
    eventually_eq(|| server.metric("linkstone_tls_handshakes_total{outcome=\"cut_off\"}"), 400.0);
    site.visitor.visit("s.example", "promo").unwrap().expect_redirect(&link);

    let mut plain = TcpStream::connect(site.https.address()).unwrap();
    plain.write_all(b"GET /promo HTTP/1.1\r\nHost: s.example\r\n\r\n").unwrap();
    eventually_eq(|| server.metric("linkstone_tls_handshakes_total{outcome=\"failed\"}"), 1.0);
}

#[test]
#[ignore = "needs OpenSSL"]
fn http2_bounds_streams_resets_and_headers() {
    const CANCEL: [u8; 4] = [0, 0, 0, 8];
    const REFUSED_STREAM: [u8; 4] = [0, 0, 0, 7];
    let site = Site::start(&["--header-timeout", "1h", "--idle-timeout", "1h"]);
    let link = site.server.admin.link_with("promo", json!({}));
    // Its handler waits for a body that never comes.
    let post = |stream| {
        frame(http2::HEADERS, END_HEADERS, stream, &http2::request("POST", "s.example", "/promo", &[]))
    };

    let mut connection = site.open_http2();
    next_of(http2::SETTINGS, &mut connection);
    connection.write_all(&frame(http2::SETTINGS, http2::ACK, 0, &[])).unwrap();
    connection.write_all(&Vec::from_iter((0..101).flat_map(|n| post(2 * n + 1)))).unwrap();
    let refusal = next_of(http2::RESET, &mut connection);
    assert_eq!((refusal.stream, &refusal.payload[..]), (201, &REFUSED_STREAM[..]));

    let mut all_at_once = site.open_http2();
    let opened_and_reset = |n: u32| [post(2 * n + 1), frame(http2::RESET, 0, 2 * n + 1, &CANCEL)].concat();
    all_at_once.write_all(&Vec::from_iter((0..2000).flat_map(opened_and_reset))).ok();
    frames_until_closed(&mut all_at_once);

    let mut one_by_one = site.open_http2();
    for n in 0..300 {
        one_by_one.write_all(&[opened_and_reset(n), frame(http2::PING, 0, 0, &[0; 8])].concat()).ok();
        Frame::read(&mut one_by_one).ok();
    }
    frames_until_closed(&mut one_by_one);

    let mut endless_headers = site.open_http2();
    let block = http2::request("GET", "s.example", "/promo", &[("x-filler", &*"x".repeat(8000)); 100]);
    for (n, part) in block.chunks(16_000).enumerate() {
        let kind = if n == 0 { http2::HEADERS } else { http2::CONTINUATION };
        endless_headers.write_all(&frame(kind, 0, 1, part)).ok();
    }
    assert!(!frames_until_closed(&mut endless_headers).iter().any(Frame::is_first_redirect));

    site.visitor.visit("s.example", "promo").unwrap().expect_redirect(&link);
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_stop_lets_an_open_http2_request_finish() {
    let site = Site::start(&[]);
    let _resting = (site.visitor.connect("s.example").unwrap(), site.open_http2());
    let mut connection = site.open_http2();
    let token = format!("Bearer {ADMIN_TOKEN}");
    let headers = [("authorization", token.as_str()), ("content-type", "application/json")];
    let create =
        frame(http2::HEADERS, END_HEADERS, 1, &http2::request("POST", "s.example", "/v1/links", &headers));
    connection.write_all(&[create, frame(http2::PING, 0, 0, &[0; 8])].concat()).unwrap();
    next_of(http2::PING, &mut connection);

    site.server.signal(rustix::process::Signal::TERM);
    next_of(http2::GO_AWAY, &mut connection);
    eventually("the port closes", || TcpStream::connect(site.https.address()).is_err());
    let body = json!({"destination": "https://example.com/", "alias": "late"}).to_string();
    connection.write_all(&frame(http2::DATA, END_STREAM, 1, body.as_bytes())).unwrap();
    assert!(String::from_utf8_lossy(&next_of(http2::DATA, &mut connection).payload).contains("late"));
    assert!(site.server.wait().success());
}
