//! What a click keeps of its visit, and the life of the keys behind visitors' hashes.

use std::fs;

use chrono::{TimeDelta, Utc};
use linkstone_domain::click::{Dimension, VisitorHash};
use linkstone_event_store::click_log::{ClickBatch, utc_day};
use linkstone_tests::{
    Deployment, FakeClock, Postgres, Server, eventually, eventually_eq, eventually_some, on_both_deployments,
};
use serde_json::json;

use super::PHONE;
use crate::fleet::redirect_node;

on_both_deployments!(a_click_keeps_its_system_browser_source_and_route);

const BEHIND_PROXY: [&str; 2] = ["--trusted-proxies", "127.0.0.1/32"];
const INSTAGRAM: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 \
    (KHTML, like Gecko) Mobile/15E148 Instagram 400.0.0.20.80 (iPhone17,1; iOS 18_6; en_US)";

fn blobs(deployment: &Deployment, column: &str, from: &str) -> Vec<Vec<u8>> {
    let hex =
        if deployment.is_embedded() { format!("hex({column})") } else { format!("encode({column}, 'hex')") };
    let rows = deployment.sql("clicks.db", &format!("SELECT {hex} FROM {from}"));
    let byte = |row: &str, at: usize| u8::from_str_radix(&row[at..at + 2], 16).unwrap();
    rows.lines().map(|row| (0..row.len()).step_by(2).map(|at| byte(row, at)).collect()).collect()
}

fn keys(deployment: &Deployment) -> Vec<Vec<u8>> {
    blobs(deployment, "secret", "visitor_keys ORDER BY day")
}

fn batches(deployment: &Deployment) -> Vec<ClickBatch> {
    let stored = blobs(deployment, "data", "click_batches ORDER BY position");
    stored.iter().map(|bytes| ClickBatch::decode(bytes).unwrap()).collect()
}

/// Visits `promo`, and waits for that click's hash.
fn hash_of_visit(deployment: &Deployment, node: &Server, address: &str) -> Option<VisitorHash> {
    let hashes =
        || Vec::from_iter(batches(deployment).into_iter().flat_map(|it| it.clicks).map(|it| it.visitor));
    let before = hashes().len();
    node.visitor.visit_request("promo").header("X-Forwarded-For", address).send().expect(302);
    eventually_some("the click is in the log", || hashes().get(before).copied())
}

/// So that the test's own day does not end under it.
fn clock_at_hour(hour: i64) -> (FakeClock, TimeDelta) {
    let now_ms = Utc::now().timestamp_millis();
    let offset =
        TimeDelta::days(utc_day(now_ms) + 1) + TimeDelta::hours(hour) - TimeDelta::milliseconds(now_ms);
    let clock = FakeClock::new();
    clock.set_offset(offset);
    (clock, offset)
}

fn is_in_a_file(dir: &std::path::Path, key: &[u8]) -> bool {
    fs::read_dir(dir).unwrap().any(|entry| {
        let path = entry.unwrap().path();
        if path.is_dir() {
            return is_in_a_file(&path, key);
        }
        fs::read(path).is_ok_and(|bytes| bytes.windows(key.len()).any(|window| window == key))
    })
}

fn a_click_keeps_its_system_browser_source_and_route(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://example.com/app"}]);
    let link = server.admin.link_with("promo", json!({"editable": true, "rules": rules}));
    server.admin.link_with("locked", json!({"password": "open sesame", "forward_query": true}));
    server.admin.link_with("once", json!({"max_visits": 1}));
    let visit =
        |target, user_agent| server.visitor.request("GET", target).header("User-Agent", user_agent).send();

    visit("/promo?private=1&utm_source=News%4cetter", INSTAGRAM).expect(302);
    visit("/promo?utm_source=unknown", PHONE).expect(302);
    server.admin.patch(&link.route(""), json!({"destination": "https://example.com/later"})).expect(200);
    eventually("the change is in force", || {
        let head = server.visitor.request("HEAD", "/promo").send();
        head.header("location") == Some("https://example.com/later")
    });
    visit("/promo", PHONE).expect(302);
    server.visitor.form_request("locked?utm_source=poster", "password=open+sesame").send().expect(303);
    server.visitor.visit_and_continue("once?utm_source=sms").expect(303);

    let people = |dimensions: &[Dimension]| {
        let mut lines = Vec::new();
        for batch in batches(deployment) {
            for click in batch.clicks.iter().filter(|click| !click.is_bot) {
                let texts = batch.texts.texts(&click.values);
                lines.push(Vec::from_iter(dimensions.iter().map(|&it| texts[it])).join(" "));
            }
        }
        lines.sort();
        lines
    };
    let routes = ["newsletter 1.0", "none 2", "other 1", "poster 1", "sms 1"];
    eventually_eq(|| people(&[Dimension::Source, Dimension::Destination]), routes);
    assert_eq!(
        people(&[Dimension::Source, Dimension::Os, Dimension::Browser])[..2],
        ["newsletter ios instagram", "none android firefox"]
    );
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn two_nodes_give_a_visitor_one_hash_also_after_a_crash_of_the_database() {
    let (clock, _) = clock_at_hour(12);
    let mut deployment = Deployment::on(Some(Postgres::start_with_clock(&clock)), None);
    let first = deployment.linkstone(&["serve"]).args(&BEHIND_PROXY).with_clock(&clock).start();
    first.admin.link("promo");
    // This one's own clock shows another day. It goes by the primary's.
    let second = redirect_node(&deployment, &BEHIND_PROXY);
    let hash = hash_of_visit(&deployment, &first, "192.0.2.1");
    assert!(hash.is_some());
    assert_eq!(hash_of_visit(&deployment, &second, "192.0.2.1"), hash);
    assert_ne!(hash_of_visit(&deployment, &second, "192.0.2.2"), hash);

    // No key is in the write-ahead log, so a crash loses it.
    let held = keys(&deployment);
    assert_eq!(held.len(), 1);
    deployment.postgres().crash();
    deployment.postgres_mut().restart();
    eventually_eq(|| keys(&deployment), held);
    assert_eq!(hash_of_visit(&deployment, &second, "192.0.2.1"), hash);
}

#[test]
#[ignore = "needs a C compiler"]
fn a_key_outlasts_a_restart_and_is_destroyed_at_midnight_without_a_visit() {
    let (clock, noon) = clock_at_hour(12);
    let deployment = Deployment::embedded();
    let mut server = deployment.linkstone(&["serve"]).args(&BEHIND_PROXY).with_clock(&clock).start();
    server.admin.link("promo");
    let hash = hash_of_visit(&deployment, &server, "192.0.2.1");
    server.restart();
    assert_eq!(hash_of_visit(&deployment, &server, "192.0.2.1"), hash);

    clock.set_offset(noon + TimeDelta::minutes(11 * 60 + 30));
    eventually("tomorrow's key is fetched ahead", || keys(&deployment).len() == 2);
    assert_eq!(hash_of_visit(&deployment, &server, "192.0.2.1"), hash);
    let [todays, tomorrows] = keys(&deployment).try_into().unwrap();
    assert!(is_in_a_file(&deployment.data_dir(), &todays));

    clock.set_offset(noon + TimeDelta::hours(12));
    eventually_eq(|| keys(&deployment), [tomorrows]);
    assert!(!is_in_a_file(&deployment.data_dir(), &todays));
    eventually("the next day has another hash", || hash_of_visit(&deployment, &server, "192.0.2.1") != hash);
}

#[test]
#[ignore = "needs PostgreSQL and a C compiler"]
fn postgresql_destroys_a_key_that_was_left_when_counting_was_turned_off() {
    let (clock, noon) = clock_at_hour(12);
    let deployment = Deployment::on(Some(Postgres::start_with_clock(&clock)), None);
    let serve = |flags| deployment.linkstone(&["serve"]).args(flags).with_clock(&clock).start();
    let counting = serve(&[]);
    counting.admin.link("promo");
    assert!(hash_of_visit(&deployment, &counting, "192.0.2.1").is_some());
    assert!(counting.terminate().success());
    let file = || deployment.sql("clicks.db", "SELECT pg_relation_filenode('visitor_keys')");
    let file_with_key = file();

    clock.set_offset(noon + TimeDelta::days(1));
    let server = serve(&["--count-visitors", "false"]);
    assert_eq!(hash_of_visit(&deployment, &server, "192.0.2.1"), None);
    eventually_eq(|| deployment.sql("clicks.db", "SELECT count(*) FROM visitor_keys"), "0");
    assert_ne!(file(), file_with_key);
}

#[test]
fn no_key_is_made_where_visitors_are_not_counted() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--count-visitors", "false"]);
    server.admin.link("promo");
    assert_eq!(hash_of_visit(&deployment, &server, "192.0.2.1"), None);
    assert_eq!(deployment.sql("clicks.db", "SELECT count(*) FROM visitor_keys"), "0");
}
