//! Certificates come, renew and survive, with real challenges.

use std::{collections::HashSet, fs, net::Ipv4Addr, os::unix::fs::PermissionsExt};

use chrono::TimeDelta;
use linkstone_tests::{
    Deployment, FakeClock, Pebble, Port, eventually, eventually_eq, on_both_deployments, scratch_dir,
    visit_over,
};
use linkstone_tls::CertificateState;
use serde_json::json;

use super::{HERE, ordering, status, visitor, wait_for_https};

on_both_deployments!(without_https_the_status_says_so);

fn without_https_the_status_says_so(deployment: &Deployment) {
    let _server = deployment.serve(&["--base-url", "https://s.example"]);
    let status = status(deployment, "s.example");
    assert_eq!(status.state, CertificateState::Off);
    assert!(status.advice.unwrap().contains("--https-listen"));
}

#[test]
#[ignore = "needs Pebble"]
fn thirty_added_domains_get_https_without_a_restart_and_a_stranger_gets_no_order() {
    let pebble = Pebble::start();
    let deployment = Deployment::embedded();
    let hosts = Vec::from_iter((0..30).map(|n| format!("d{n}.example")));
    for host in hosts.iter().map(String::as_str).chain(["s.example", "also.example", "stranger.example"]) {
        pebble.point(host, HERE);
    }
    let server = ordering(&deployment, &pebble, HERE).start();
    let visitor = visitor(&pebble, HERE);
    assert_eq!(visitor.certificate("stranger.example"), None);
    for host in &hosts {
        deployment.linkstone(&["domain", "add", host]).run();
    }
    deployment.linkstone(&["domain", "set", "d0.example", "--also", "also.example"]).run();

    for host in &hosts {
        let link = server.admin.link_with("menu", json!({"domain": host}));
        wait_for_https(&visitor, host);
        visitor.visit(host, "menu").unwrap().expect_redirect(&link);
    }
    wait_for_https(&visitor, "also.example");
    visitor.visit("also.example", "menu").unwrap().expect(302);
    eventually_eq(|| server.metric("linkstone_certificates{state=\"valid\"}"), 32.0);
    assert_eq!(pebble.issued(), 32);
    assert!(server.metric("linkstone_certificate_expiry_seconds") > 86_400.0);
    assert_eq!(visitor.certificate("stranger.example"), None);
    assert!(!pebble.process.stdout().contains("stranger.example"));

    let status = status(&deployment, "d7.example");
    assert_eq!((status.state, status.error), (CertificateState::Valid, None));
    assert!(status.issuer.unwrap().contains("Pebble"));
}

#[test]
#[ignore = "needs Pebble"]
fn a_name_gets_its_certificate_once_its_dns_is_ready_and_a_missing_www_is_no_fault() {
    let pebble = Pebble::start();
    let deployment = Deployment::embedded();
    let server = ordering(&deployment, &pebble, HERE).start();
    eventually_eq(|| status(&deployment, "s.example").state, CertificateState::Failing);
    let failing = status(&deployment, "s.example");
    assert!(failing.error.unwrap().contains("s.example"));
    assert!(failing.advice.unwrap().contains("AAAA"));
    assert_eq!(server.metric("linkstone_certificates{state=\"missing\"}"), 1.0);

    pebble.point("s.example", HERE);
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");
    assert_eq!(status(&deployment, "s.example").error, None);
    assert_eq!(server.metric("linkstone_certificates{state=\"missing\"}"), 0.0);

    // The `www.` has been given up on for today. A visitor shows that it exists after all.
    let tomorrow = chrono::Utc::now() + chrono::TimeDelta::hours(23);
    eventually("www. rests", || status(&deployment, "www.s.example").next_attempt_at > Some(tomorrow));
    assert!(!server.log().lines().any(|line| line.contains("WARN") && line.contains("www.s.example")));
    pebble.point("www.s.example", HERE);
    wait_for_https(&visitor, "www.s.example");
}

#[test]
#[ignore = "needs Pebble"]
fn either_port_alone_is_enough_for_a_challenge() {
    for (closed, challenge) in [("--listen", "tls-alpn-01"), ("--https-listen", "http-01")] {
        let pebble = Pebble::start();
        pebble.point("s.example", HERE);
        let deployment = Deployment::embedded();
        let elsewhere = Port::reserve();
        let listen = if closed == "--listen" { &elsewhere } else { &pebble.http };
        let https = if closed == "--https-listen" { &elsewhere } else { &pebble.https };
        let _server = deployment
            .linkstone(&["serve", "--base-url", "https://s.example", "--acme-directory", &pebble.directory()])
            .args(&[
                "--listen",
                &listen.address().to_string(),
                "--https-listen",
                &https.address().to_string(),
            ])
            .env("SSL_CERT_FILE", pebble.certificates.authority())
            .start();
        eventually_eq(
            || (challenge, status(&deployment, "s.example").state),
            (challenge, CertificateState::Valid),
        );
    }
}

#[test]
#[ignore = "needs Pebble, PostgreSQL and Redis"]
fn three_nodes_order_each_certificate_once_and_any_node_answers_its_challenge() {
    order_on_three_nodes(Deployment::cluster());
}

#[test]
#[ignore = "needs Pebble and Citus"]
fn on_citus_three_nodes_order_each_certificate_once() {
    order_on_three_nodes(Deployment::citus());
}

fn order_on_three_nodes(deployment: Deployment) {
    let pebble = Pebble::start();
    let addresses = [11, 12, 13, 14].map(|last| Ipv4Addr::new(127, 0, 0, last));
    // Every challenge goes to the first node, which orders nothing itself.
    let hosts = Vec::from_iter((0..6).map(|n| format!("d{n}.example")).chain(["s.example".to_owned()]));
    for host in &hosts {
        pebble.point(host, addresses[0]);
        pebble.point(&format!("www.{host}"), addresses[0]);
    }
    let _answering = ordering(&deployment, &pebble, addresses[0]).args(&["--acme-directory", "off"]).start();
    let roles = ["redirect", "redirect", "command"];
    let nodes = [1, 2, 3]
        .map(|n| ordering(&deployment, &pebble, addresses[n]).args(&["--roles", roles[n - 1]]).start());
    for host in &hosts[..6] {
        deployment.linkstone(&["domain", "add", host]).run();
    }

    for host in hosts.iter().flat_map(|host| [host.clone(), format!("www.{host}")]) {
        let certificates = addresses.map(|address| {
            wait_for_https(&visitor(&pebble, address), &host);
            visitor(&pebble, address).certificate(&host)
        });
        assert_eq!(HashSet::from(certificates).len(), 1, "{host}");
    }
    assert_eq!((pebble.orders(), pebble.issued()), (14, 14));
    assert_eq!(nodes.iter().map(|node| node.metric("linkstone_certificate_orders_total")).sum::<f64>(), 14.0);
}

#[test]
#[ignore = "needs Pebble"]
fn a_dead_nodes_lock_lapses() {
    let pebble = Pebble::start();
    pebble.point("s.example", HERE);
    let deployment = Deployment::embedded();
    pebble.process.pause();
    let mut server = ordering(&deployment, &pebble, HERE).start();
    let locked = "SELECT count(*) FROM certificates WHERE host = 's.example' AND holder IS NOT NULL";
    eventually_eq(|| deployment.sql("links.db", locked), "1");
    server.restart();
    pebble.process.resume();
    wait_for_https(&visitor(&pebble, HERE), "s.example");
}

#[test]
#[ignore = "needs Pebble and a C compiler"]
fn a_clock_that_was_ahead_puts_off_no_order_and_no_renewal() {
    let pebble = Pebble::start_with(json!({"certificateValidityPeriod": 15}));
    pebble.point("s.example", HERE);
    let deployment = Deployment::embedded();
    let clock = FakeClock::new();
    // By this clock the authority's own certificate has expired, so the order fails and is put off.
    clock.set_offset(TimeDelta::days(365));
    let mut server = ordering(&deployment, &pebble, HERE).with_clock(&clock).start();
    eventually_eq(|| status(&deployment, "s.example").state, CertificateState::Failing);
    clock.set_offset(TimeDelta::zero());
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");

    // What is left by a node that stores a certificate under such a clock, and dies with the lock.
    server.kill();
    let issued = pebble.issued();
    let next_year = (chrono::Utc::now() + TimeDelta::days(365)).timestamp_millis();
    let put_off =
        format!("UPDATE certificates SET holder = 'dead', due_at = {next_year}, renew_at = {next_year}");
    deployment.sql("links.db", &put_off);
    server.restart();
    eventually("the certificate is renewed", || pebble.issued() > issued);
}

#[test]
#[ignore = "needs Pebble"]
fn certificates_renew_under_traffic_and_no_visit_fails() {
    let pebble = Pebble::start_with(json!({"certificateValidityPeriod": 30}));
    pebble.point("s.example", HERE);
    let deployment = Deployment::embedded();
    let server = ordering(&deployment, &pebble, HERE).start();
    let link = server.admin.link("promo");
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");

    let mut kept = visitor.connect("s.example").unwrap();
    let mut seen = HashSet::new();
    let mut visits = 0;
    for certificates in [2, 3] {
        eventually("the certificate has been renewed", || {
            let mut connection = visitor.connect("s.example").unwrap();
            seen.insert(connection.conn.peer_certificates().unwrap()[0].to_vec());
            visit_over(&mut connection, "s.example", "promo").unwrap().expect_redirect(&link);
            visit_over(&mut kept, "s.example", "promo").unwrap().expect_redirect(&link);
            visits += 2;
            seen.len() == certificates
        });
    }
    assert_eq!(pebble.issued(), 3);
    eventually_eq(|| server.admin.clicks(&link), visits);
}

#[test]
#[ignore = "needs Pebble, PostgreSQL and Redis"]
fn a_node_that_restarts_while_the_store_is_away_serves_https_from_its_disk() {
    let pebble = Pebble::start();
    pebble.point("s.example", HERE);
    let mut deployment = Deployment::cluster();
    let mut server = ordering(&deployment, &pebble, HERE).start();
    let link = server.admin.link("promo");
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");
    let certificate = visitor.certificate("s.example");
    eventually("Redis has the link", || deployment.redis().holds("promo"));
    eventually("the saved lease trusts Redis", || {
        let saved = fs::read(server.default_data_dir().join("lease/lease")).unwrap_or_default();
        String::from_utf8_lossy(&saved).contains("\"trusts_redis\":true")
    });

    deployment.postgres().crash();
    eventually("the outage is noticed", || server.log().contains("cannot read certificates from the store"));
    server.terminate();
    server.restart_until_live();
    assert_eq!(visitor.certificate("s.example"), certificate);
    visitor.visit("s.example", "promo").unwrap().expect_redirect(&link);

    deployment.postgres_mut().restart();
    eventually_eq(|| server.admin.get("/v1/links").status, 200);
    assert_eq!(visitor.certificate("s.example"), certificate);
    assert_eq!(pebble.issued(), 1);
}

#[test]
#[ignore = "needs Pebble"]
fn keys_are_in_no_log_or_backup_and_a_restored_store_orders_only_after_its_promotion() {
    let pebble = Pebble::start();
    pebble.point("s.example", HERE);
    pebble.point("go.example", HERE);
    let deployment = Deployment::embedded();
    let vault = scratch_dir();
    let url = format!("file://{}", vault.path().display());
    let server =
        ordering(&deployment, &pebble, HERE).args(&["--log-level", "debug", "--backup-url", &url]).start();
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");
    wait_for_https(&visitor, "go.example");
    let certificate = visitor.certificate("s.example");
    server.admin.link("promo");
    eventually("the backup is whole", || server.metric("linkstone_backup{state=\"whole\"}") == 1.0);
    let dir = scratch_dir();
    let archive = dir.path().join("backup");
    deployment.linkstone(&["backup", archive.to_str().unwrap()]).run();
    server.terminate();

    let copy = deployment.data_dir().join("certificates/s.example");
    assert_eq!(fs::metadata(&copy).unwrap().permissions().mode() & 0o077, 0);
    let pem = fs::read_to_string(&copy).unwrap();
    let key = pem.lines().skip_while(|line| !line.contains("PRIVATE KEY")).nth(2).unwrap();
    let account: serde_json::Value =
        serde_json::from_str(&deployment.sql("links.db", "SELECT credentials FROM acme_accounts")).unwrap();
    let archived = zstd::decode_all(&fs::read(&archive).unwrap()[..]).unwrap();
    let public = [server.log(), server.stdout(), String::from_utf8_lossy(&archived).into_owned()].concat();
    assert!(public.contains("promo") && public.contains("got a certificate"));
    assert!(!public.contains(key) && !public.contains(account["key_pkcs8"].as_str().unwrap()));

    let restored = Deployment::embedded();
    restored.linkstone(&["restore", &url]).run();
    assert_eq!(
        restored
            .sql("links.db", "SELECT count(*) FROM certificates UNION SELECT count(*) FROM acme_accounts"),
        "0"
    );
    fs::create_dir(restored.data_dir().join("certificates")).unwrap();
    fs::copy(&copy, restored.data_dir().join("certificates/s.example")).unwrap();
    let orders = pebble.orders();
    let _server = ordering(&restored, &pebble, HERE).args(&["--backup-url", &url]).start();
    assert_eq!(visitor.certificate("s.example"), certificate);
    // Each of these handshakes waits for the node to look at the store.
    assert!((0..20).all(|_| visitor.certificate("go.example").is_none()));
    assert_eq!(pebble.orders(), orders);

    restored.linkstone(&["promote"]).run();
    wait_for_https(&visitor, "go.example");
    eventually_eq(|| status(&restored, "s.example").state, CertificateState::Valid);
    assert_eq!(visitor.certificate("s.example"), certificate, "the copy on disk saves an order");
}

#[test]
#[ignore = "needs Pebble"]
fn a_removed_domain_loses_https_and_needs_no_order_when_it_returns() {
    let pebble = Pebble::start();
    pebble.point("go.example", HERE);
    let deployment = Deployment::embedded();
    let _server = ordering(&deployment, &pebble, HERE).start();
    let visitor = visitor(&pebble, HERE);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    wait_for_https(&visitor, "go.example");
    deployment.linkstone(&["domain", "remove", "go.example"]).run();
    eventually_eq(|| visitor.certificate("go.example"), None);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    wait_for_https(&visitor, "go.example");
    assert_eq!(pebble.issued(), 1);
}
