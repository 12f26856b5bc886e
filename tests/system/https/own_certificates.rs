//! `--tls-cert` and `--tls-key`.

use std::fs;

use linkstone_tests::{Certificates, Deployment, Pebble, TlsClient, eventually, eventually_eq};
use linkstone_tls::CertificateState;

use super::{HERE, Site, ordering, status, visitor, wait_for_https};

#[test]
#[ignore = "needs OpenSSL"]
fn changed_files_are_read_again_and_a_broken_pair_changes_nothing() {
    let site = Site::start(&[]);
    let first = site.visitor.certificate("s.example").unwrap();
    assert!(site.visitor.certificate("a.s.example").is_some());
    assert!(site.visitor.certificate("127.0.0.1").is_some());
    for unknown in ["a.b.s.example", "other.example"] {
        let refusal = site.visitor.connect(unknown).unwrap_err().to_string();
        assert!(refusal.contains("alert"), "{refusal}");
    }

    fs::copy(Certificates::generate().key(), site.certificates.key()).unwrap();
    eventually("it is noticed", || {
        site.server.log().contains("the key is not that of the first certificate")
    });
    assert_eq!(site.visitor.certificate("s.example").unwrap(), first);

    site.certificates.issue("DNS:s.example", 100);
    eventually("the new one is served", || site.visitor.certificate("s.example").unwrap() != first);
    assert!(site.server.metric("linkstone_certificate_expiry_seconds") > 99.0 * 86_400.0);
    let in_99_days = chrono::Utc::now() + chrono::TimeDelta::days(99);
    eventually("the store knows", || status(&site.deployment, "s.example").expires_at > Some(in_99_days));
    assert!(status(&site.deployment, "s.example").is_own);
    assert_eq!(status(&site.deployment, "other.example").state, CertificateState::Off);
}

#[test]
#[ignore = "needs Pebble"]
fn only_hosts_that_no_file_covers_are_ordered() {
    let pebble = Pebble::start();
    let deployment = Deployment::embedded();
    let [first, second] = [(); 2].map(|()| Certificates::generate());
    first.issue("DNS:s.example", 2);
    second.issue("DNS:*.corp.example", 2);
    let mut serve = ordering(&deployment, &pebble, HERE);
    for own in [&first, &second] {
        serve = serve.args(&[
            "--tls-cert",
            own.certificate().to_str().unwrap(),
            "--tls-key",
            own.key().to_str().unwrap(),
        ]);
    }
    let server = serve.start();
    for host in ["go.corp.example", "go.example"] {
        pebble.point(host, HERE);
        deployment.linkstone(&["domain", "add", host]).run();
    }
    wait_for_https(&visitor(&pebble, HERE), "go.example");
    assert!(TlsClient::new(pebble.https.address(), first.authority()).certificate("s.example").is_some());
    assert!(
        TlsClient::new(pebble.https.address(), second.authority()).certificate("go.corp.example").is_some()
    );
    assert_eq!(
        deployment.sql("links.db", "SELECT host FROM certificates ORDER BY host"),
        "go.example\nwww.go.example"
    );
    eventually_eq(|| server.metric("linkstone_certificates{state=\"valid\"}"), 3.0);
}

#[test]
#[ignore = "needs OpenSSL"]
fn files_that_cannot_be_used_stop_the_start_before_a_store_is_made() {
    let deployment = Deployment::embedded();
    let [own, other] = [(); 2].map(|()| Certificates::generate());
    let serve = |certificate: &_, key: &_| {
        let serve = deployment.linkstone(&["serve", "--https-listen", "127.0.0.1:0"]);
        serve.env("LINKSTONE_TLS_CERT", certificate).env("LINKSTONE_TLS_KEY", key).fails_with(1)
    };
    assert!(serve(&own.certificate(), &other.key()).contains("the key is not that of the first certificate"));
    assert!(serve(&own.certificate(), &own.key().with_extension("no")).contains("the key cannot be read"));
    let swapped = serve(&own.key(), &own.certificate());
    assert!(swapped.contains("no certificate in PEM") && !swapped.contains("PRIVATE"), "{swapped}");
    let lone =
        deployment.linkstone(&["serve", "--https-listen", "127.0.0.1:0", "--tls-cert", "a"]).fails_with(2);
    assert!(lone.contains("one --tls-key for each"));
    assert!(!deployment.data_dir().exists());
}
