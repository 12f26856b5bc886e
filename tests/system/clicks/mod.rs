//! From a visit to the analytics route, through real processes.

use std::{fs, path::Path};

use chrono::Utc;
use linkstone_tests::{
    Client, Deployment, Link, eventually_eq, eventually_some, on_both_deployments, scratch_dir, time_of,
};
use serde_json::{Value, json};

mod dead_letters;
mod missing;
pub mod mmdb;
mod spool;
mod visitors;
mod wrong_clocks;

on_both_deployments!(people_and_bots_are_counted_apart, analytics_catches_up_exactly_after_a_stop);

const PHONE: &str = "Mozilla/5.0 (Android 15; Mobile; rv:143.0) Gecko/143.0 Firefox/143.0";

fn visit(visitor: &Client, link: &Link, times: usize) {
    for _ in 0..times {
        visitor.visit(&link.alias).expect_redirect(link);
    }
}

/// The first report that claims to include every click so far. Tests that assert on it also test that claim.
fn fresh_report(admin: &Client, link: &Link) -> Value {
    let now = Utc::now();
    eventually_some("the report is fresh", || {
        let report = admin.get(&link.route("/analytics")).expect(200).json();
        (!report["fresh_as_of"].is_null() && time_of(&report["fresh_as_of"]) > now).then_some(report)
    })
}

fn people_and_bots_are_counted_apart(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (read, shared) = (server.admin.link("read"), server.admin.link("shared"));
    let send = |method, link: &Link, user_agent| {
        server.visitor.request(method, &format!("/{}", link.alias)).header("User-Agent", user_agent)
    };
    visit(&server.visitor, &read, 2);
    send("GET", &read, PHONE)
        .header("Referer", "https://News.example/item?id=1")
        .send()
        .expect_redirect(&read);
    send("GET", &read, PHONE).header("Sec-Purpose", "prefetch").send().expect_redirect(&read);
    send("GET", &shared, "WhatsApp/2.25.26.74 A").send().expect_redirect(&shared);
    for _ in 0..3 {
        send("HEAD", &shared, PHONE).send().expect_redirect(&shared);
    }
    server.admin.enforce(&read, "disable");
    server.visitor.visit("read").expect(404);

    let figures = |link| {
        let report = fresh_report(&server.admin, link);
        json!(["total", "bots", "countries", "devices", "referrers"].map(|field| &report[field]))
    };
    let (devices, referrers) = (json!({"desktop": 2, "mobile": 1}), json!({"direct": 2, "news.example": 1}));
    assert_eq!(figures(&read), json!([3, 1, {"ZZ": 3}, devices, referrers]));
    assert_eq!(figures(&shared), json!([0, 4, {}, {}, {}]));
    assert_eq!(server.admin.get(&read.route("")).json()["clicks"], 3);
}

fn analytics_catches_up_exactly_after_a_stop(deployment: &Deployment) {
    let first = deployment.serve(&[]);
    let link = first.admin.link("promo");
    visit(&first.visitor, &link, 5);
    eventually_eq(|| first.admin.clicks(&link), 5);
    assert!(first.terminate().success());

    let without = deployment.serve(&["--roles", "command,projector,redirect"]);
    let stopped_at = Utc::now();
    visit(&without.visitor, &link, 200);
    let stale = without.admin.get(&link.route("/analytics")).json();
    assert!(stale["total"] == 5 && time_of(&stale["fresh_as_of"]) < stopped_at, "{stale}");
    assert!(without.terminate().success());

    assert_eq!(fresh_report(&deployment.serve(&[]).admin, &link)["total"], 205);
}

#[test]
fn the_country_comes_from_trusted_proxies_only_and_no_address_is_kept() {
    let dir = scratch_dir();
    let geoip = dir.path().join("countries.mmdb");
    mmdb::write(&geoip, "SE", "JP");
    // The peer is 127.0.0.1, which that file places in Sweden.
    for (trusted, countries, cities) in [
        ("127.0.0.1/32,10.0.0.0/8", json!({"BR": 1, "JP": 2, "ZZ": 1}), json!({"Kōbe, JP": 2, "unknown": 2})),
        ("10.0.0.0/8", json!({"SE": 4}), json!({"unknown": 4})),
    ] {
        let deployment = Deployment::embedded();
        let sources = ["--geoip-db", geoip.to_str().unwrap(), "--country-header", "CF-IPCountry"];
        let server = deployment.serve(&[&sources[..], &["--trusted-proxies", trusted]].concat());
        let link = server.admin.link("promo");
        let via = |hops| server.visitor.visit_request("promo?private-query").header("X-Forwarded-For", hops);
        via("203.0.113.77, 10.0.0.1").send().expect_redirect(&link);
        via("203.0.113.77").header("CF-IPCountry", "XX").send().expect_redirect(&link);
        via("203.0.113.77").header("CF-IPCountry", "BR").send().expect_redirect(&link);
        via("172.16.0.1").header("Referer", "https://a.example/private-path").send().expect_redirect(&link);

        let report = fresh_report(&server.admin, &link);
        assert_eq!((&report["countries"], &report["cities"]), (&countries, &cities));
        let in_kobe = server.admin.get(&link.route("/analytics?city=K%C5%8CBE,+jp")).json();
        assert_eq!(in_kobe["cities"]["Kōbe, JP"], cities["Kōbe, JP"]);
        assert!(server.terminate().success());
        let kept = text_of_files(&deployment.data_dir()) + &server.log();
        assert!(kept.contains("a.example"));
        for private in ["203.0.113.77", "private-query", "private-path", "Firefox"] {
            assert!(!kept.contains(private), "{private}");
        }
    }
}

fn text_of_files(dir: &Path) -> String {
    let files = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    files.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).collect()
}

#[test]
fn a_geoip_file_that_cannot_be_read_stops_the_start() {
    let dir = scratch_dir();
    let geoip = dir.path().join("countries.mmdb");
    fs::write(&geoip, "<html>Please sign in</html>").unwrap();
    let deployment = Deployment::embedded();
    let serve =
        deployment.linkstone(&["serve", "--listen", "127.0.0.1:0", "--geoip-db", geoip.to_str().unwrap()]);
    assert!(serve.fails_with(1).contains("countries.mmdb"));
}

#[test]
fn freshness_does_not_wait_for_a_killed_predecessor() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    visit(&server.visitor, &link, 2);
    assert_eq!(fresh_report(&server.admin, &link)["total"], 2);
    server.restart();
    visit(&server.visitor, &link, 1);
    assert_eq!(fresh_report(&server.admin, &link)["total"], 3);
}
