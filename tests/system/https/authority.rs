//! Authorities that are down, limit rates, give advice, want a binding, or are exchanged.

use std::{fs, path::PathBuf};

use chrono::{TimeDelta, Utc};
use linkstone_tests::{
    Deployment, Nginx, Pebble, Server, TlsClient, eventually, eventually_eq, eventually_some,
};
use linkstone_tls::CertificateState;
use serde_json::json;

use super::{HERE, ordering, status, visitor, wait_for_https};

/// nginx in front of Pebble. Files in its directory make it do what Pebble cannot.
struct Moody {
    nginx: Nginx,
    dir: PathBuf,
}

impl Moody {
    fn start(pebble: &Pebble) -> Self {
        let mut own_dir = PathBuf::new();
        let nginx = Nginx::start(|address, dir| {
            own_dir = dir.to_owned();
            let tls = Nginx::tls_directives(&pebble.certificates, dir);
            let pebble = pebble.address();
            let dir = dir.display();
            format!(
                r#"server {{
                    listen {address} ssl; {tls}
                    root {dir};
                    proxy_set_header Host $http_host;
                    if (-f {dir}/down) {{ return 502; }}
                    location / {{ proxy_pass https://{pebble}; }}
                    location = /dir {{
                        proxy_pass https://{pebble};
                        sub_filter_types *;
                        sub_filter '"newOrder"' '"renewalInfo": "https://{address}/advice", "newOrder"';
                    }}
                    location /advice/ {{ add_header Retry-After 1; try_files /advice.json =404; }}
                    location = /order-plz {{
                        if (-f {dir}/limited) {{
                            add_header Retry-After 7200 always;
                            access_log {dir}/refused.log;
                            return 429 '{{"type": "urn:ietf:params:acme:error:rateLimited", "detail": "too many new orders"}}';
                        }}
                        proxy_pass https://{pebble};
                    }}
                }}"#
            )
        });
        Self { nginx, dir: own_dir }
    }

    fn serve(&self, deployment: &Deployment, pebble: &Pebble) -> Server {
        let directory = format!("https://{}/dir", self.nginx.address());
        ordering(deployment, pebble, HERE).args(&["--acme-directory", &directory]).start()
    }

    fn put(&self, file: &str, content: &str) {
        fs::write(self.dir.join(file), content).unwrap();
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.dir.join(file)).unwrap();
    }
}

#[test]
#[ignore = "needs Pebble and nginx"]
fn an_authority_that_is_down_delays_orders_and_renewals_and_stops_nothing() {
    let pebble = Pebble::start();
    pebble.point("s.example", HERE);
    let authority = Moody::start(&pebble);
    authority.put("down", "");
    let deployment = Deployment::embedded();
    let mut server = authority.serve(&deployment, &pebble);
    let link = server.admin.link("promo");
    eventually_eq(|| status(&deployment, "s.example").state, CertificateState::Failing);
    assert!(status(&deployment, "s.example").error.unwrap().contains("502"));
    server.visitor.visit("promo").expect_redirect(&link);

    authority.remove("down");
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");
    let first = visitor.certificate("s.example");

    authority.put("down", "");
    server.terminate();
    deployment.sql("links.db", "UPDATE certificates SET renew_at = 0, due_at = 0");
    server.restart();
    eventually("the renewal fails", || status(&deployment, "s.example").error.is_some());
    assert_eq!(status(&deployment, "s.example").state, CertificateState::Valid);
    assert_eq!(visitor.certificate("s.example"), first);
    authority.remove("down");
    eventually("it is renewed", || {
        visitor.certificate("s.example").expect("a handshake") != *first.as_ref().unwrap()
    });
}

#[test]
#[ignore = "needs Pebble and nginx"]
fn retry_after_holds_through_visits_and_restarts() {
    let pebble = Pebble::start();
    pebble.point("s.example", HERE);
    pebble.point("go.example", HERE);
    let authority = Moody::start(&pebble);
    authority.put("limited", "");
    let deployment = Deployment::embedded();
    let mut server = authority.serve(&deployment, &pebble);
    for host in ["s.example", "www.s.example"] {
        let next = eventually_some("the order is refused", || status(&deployment, host).next_attempt_at);
        assert!(next > Utc::now() + TimeDelta::minutes(115), "{next}");
    }
    let limited = status(&deployment, "s.example");
    assert_eq!(limited.error.as_deref(), Some("too many new orders"));
    assert!(limited.advice.unwrap().contains("rate limit"));
    assert_eq!(fs::read_to_string(authority.dir.join("refused.log")).unwrap().lines().count(), 2);

    authority.remove("limited");
    server.restart();
    let visitor = visitor(&pebble, HERE);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    eventually("another host is served", || {
        assert_eq!(visitor.certificate("s.example"), None);
        visitor.certificate("go.example").is_some()
    });
    assert_eq!(status(&deployment, "s.example"), limited);
}

#[test]
#[ignore = "needs Pebble and nginx"]
fn a_certificate_is_renewed_early_when_the_authority_says_so() {
    let pebble = Pebble::start();
    pebble.point("s.example", HERE);
    let authority = Moody::start(&pebble);
    let advise = |days: i64| {
        let start = Utc::now() + TimeDelta::days(days);
        let window = json!({"start": start, "end": start + TimeDelta::hours(1)});
        authority.put("advice.json", &json!({"suggestedWindow": window}).to_string());
    };
    advise(10);
    let deployment = Deployment::embedded();
    let mut server = authority.serve(&deployment, &pebble);
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");
    let first = visitor.certificate("s.example");

    // A new certificate rests for an hour before the authority is asked.
    eventually_eq(
        || deployment.sql("links.db", "SELECT count(holder) FROM certificates WHERE pem IS NOT NULL"),
        "0",
    );
    server.terminate();
    deployment.sql("links.db", "UPDATE certificates SET due_at = 0");
    server.restart();
    let soon = (Utc::now() + TimeDelta::days(11)).timestamp_millis();
    let planned = format!("SELECT count(*) FROM certificates WHERE renew_at < {soon}");
    eventually_eq(|| deployment.sql("links.db", &planned), "1");
    assert_eq!(pebble.issued(), 1);

    advise(-1);
    eventually("it is renewed", || {
        visitor.certificate("s.example").expect("a handshake") != *first.as_ref().unwrap()
    });
    assert_eq!(pebble.issued(), 2);
}

#[test]
#[ignore = "needs Pebble"]
fn an_external_account_is_bound_and_a_wrong_key_is_named() {
    const KEY: &str = "zWNDZM6eQGHWpSRTPal5eIUYFTu7EajVIoguysqZ9wG44nMEtx3MUAsUDkMTQ12W";
    let pebble = Pebble::start_with(
        json!({"externalAccountBindingRequired": true, "externalAccountMACKeys": {"ours": KEY}}),
    );
    pebble.point("s.example", HERE);
    let deployment = Deployment::embedded();
    let serve = |key: &str| {
        ordering(&deployment, &pebble, HERE)
            .args(&["--acme-email", "ops@example.com", "--acme-eab-key-id", "ours"])
            .env("LINKSTONE_ACME_EAB_HMAC_KEY", key)
    };
    assert!(serve("not Base64!").fails_with(2).contains("must be Base64"));

    let server = serve(&KEY.replace('z', "y")).start();
    eventually("the account is refused", || status(&deployment, "s.example").error.is_some());
    let advice = status(&deployment, "s.example").advice.unwrap();
    assert!(advice.contains("LINKSTONE_ACME_EAB_HMAC_KEY"), "{advice}");
    server.terminate();

    let server = serve(KEY).start();
    wait_for_https(&visitor(&pebble, HERE), "s.example");
    assert!(!server.log().contains(KEY));
}

#[test]
#[ignore = "needs Pebble"]
fn another_authority_replaces_the_certificates() {
    let [staging, production] = [(); 2].map(|()| Pebble::start());
    let deployment = Deployment::embedded();
    staging.point("s.example", HERE);
    let server = ordering(&deployment, &staging, HERE).start();
    wait_for_https(&visitor(&staging, HERE), "s.example");
    server.terminate();

    // The old one is served until the new one has come.
    production.process.pause();
    production.point("s.example", HERE);
    let _server = ordering(&deployment, &production, HERE).start();
    assert!(TlsClient::new(production.https.address(), staging.root()).certificate("s.example").is_some());
    production.process.resume();
    wait_for_https(&visitor(&production, HERE), "s.example");
}

#[test]
#[ignore = "needs Pebble"]
fn an_account_that_the_authority_has_forgotten_is_made_anew() {
    let pebble = Pebble::start();
    pebble.point("s.example", HERE);
    pebble.point("go.example", HERE);
    let deployment = Deployment::embedded();
    let _server = ordering(&deployment, &pebble, HERE).start();
    let visitor = visitor(&pebble, HERE);
    wait_for_https(&visitor, "s.example");
    deployment.sql(
        "links.db",
        "UPDATE acme_accounts SET credentials = replace(credentials, '/my-account/', '/my-account/ff')",
    );
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    wait_for_https(&visitor, "go.example");
    assert!(!deployment.sql("links.db", "SELECT credentials FROM acme_accounts").contains("/my-account/ff"));
}
