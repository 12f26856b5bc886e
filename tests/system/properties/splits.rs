//! Split tests.

use std::{collections::BTreeMap, net::Ipv4Addr};

use linkstone_tests::{BROWSER, Client, Deployment, Link, at_once, eventually_eq, on_every_deployment};
use serde_json::{Value, json};

use super::{IPHONE, location};

on_every_deployment!(a_split_is_compared_since_it_began_and_ends_with_a_winner);

const BEHIND_A_PROXY: [&str; 2] = ["--trusted-proxies=127.0.0.1", "--edge-max-age=1h"];
const A: &str = "https://example.com/a";
const B: &str = "https://example.com/b";
const C: &str = "https://example.com/c";

fn split(more: Value) -> Value {
    let rules = json!([{"if": {"percent": 30}, "destination": B}, {"if": {"percent": 20}, "destination": C}]);
    let mut link = json!({"destination": A, "rules": rules});
    link.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    link
}

/// Where the visitor with this number is sent. Their addresses are neighbours, and they have only two browsers.
fn sent_to(node: &Client, alias: &str, visitor: u32) -> String {
    let answer = node
        .request("GET", &format!("/{alias}"))
        .header("User-Agent", [BROWSER, IPHONE][visitor as usize % 2])
        .header("X-Forwarded-For", &Ipv4Addr::from_bits(0xc612_0000 + visitor / 2).to_string())
        .send();
    assert_eq!(
        (answer.header("cache-control"), answer.header("set-cookie")),
        (Some("private, no-store"), None)
    );
    location(answer)
}

fn figures(api: &Client, link: &Link) -> Value {
    let split = api.get(&link.route("/split")).expect(200).json();
    let row =
        |share: &Value| json!([share["destination"], share["percent"], share["clicks"], share["visitors"]]);
    split["shares"].as_array().unwrap().iter().map(row).collect()
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn over_10_000_visitors_the_shares_hold_and_two_nodes_agree_on_each() {
    const THREADS: usize = 4;
    let deployment = Deployment::cluster();
    let first = deployment.serve(&BEHIND_A_PROXY);
    let mut second = deployment.serve(&[BEHIND_A_PROXY.as_slice(), &["--roles=redirect"]].concat());
    first.admin.create(split(json!({"alias": "test"})));
    let parts = at_once(THREADS, |thread| {
        let visitors = (thread as u32..10_000).step_by(THREADS);
        Vec::from_iter(visitors.map(|visitor| {
            let destination = sent_to(&first.visitor, "test", visitor);
            assert_eq!(sent_to(&second.visitor, "test", visitor), destination);
            (visitor, destination)
        }))
    });
    let sent = BTreeMap::from_iter(parts.into_iter().flatten());
    // Two points are four standard deviations, so about one link's id in 10,000 fails this by chance.
    for (destination, expected) in [(A, 5000), (B, 3000), (C, 2000)] {
        let count = sent.values().filter(|url| *url == destination).count();
        assert!(count.abs_diff(expected) <= 200, "{count} went to {destination}");
    }

    second.terminate();
    second.restart();
    assert!((0..200).all(|visitor| sent_to(&second.visitor, "test", visitor) == sent[&visitor]));
    first.admin.create(split(json!({"alias": "another"})));
    assert!((0..200).any(|visitor| sent_to(&first.visitor, "another", visitor) != sent[&visitor]));
}

fn a_split_is_compared_since_it_began_and_ends_with_a_winner(deployment: &Deployment) {
    let server = deployment.serve(&BEHIND_A_PROXY);
    let (api, visitor) = (&server.admin, &server.visitor);
    let link = api.create(json!({"alias": "test", "destination": A, "editable": true}));
    visitor.visit("test").expect_redirect(&link);
    assert_eq!(figures(api, &link), json!([]));

    api.patch(&link.route(""), json!({"rules": split(json!({}))["rules"]})).expect(200);
    let sent = Vec::from_iter((0..60).map(|n| sent_to(visitor, "test", n)));
    // Other changes neither move a visitor nor start the count again.
    api.patch(&link.route(""), json!({"title": "Test", "expires_at": "2130-01-01T00:00:00Z"})).expect(200);
    assert_eq!(Vec::from_iter((0..60).map(|n| sent_to(visitor, "test", n))), sent);
    let row = |destination: &str, percent: u32| {
        let people = sent.iter().filter(|url| *url == destination).count();
        json!([destination, percent, 2 * people, people])
    };
    eventually_eq(|| figures(api, &link), json!([row(B, 30), row(C, 20), row(A, 50)]));
    assert!(visitor.visit("test+").text().contains("30%"));

    let choose = |destination: &str| api.post(&link.route("/winner"), json!({"destination": destination}));
    choose("https://example.com/other").expect_problem(409, "not_in_split");
    let stale = api.request("POST", &link.route("/winner")).header("If-Match", "W/\"1\"");
    stale.json(json!({"destination": B})).send().expect(412);
    let won = choose(B).expect(200).json();
    assert_eq!(
        (&won["destination"], &won["rules"], &won["enforcement"]["state"]),
        (&json!(B), &json!([]), &json!("enforced"))
    );
    assert_eq!(location(visitor.visit("test")), B);
    assert_eq!(choose(B).expect(200).json()["version"], won["version"]);
    choose(C).expect_problem(409, "not_in_split");
    deployment.linkstone(&["projection", "verify", "links"]).run();
}

#[test]
fn a_fixed_split_goes_on_for_good_and_shares_are_checked() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--deny-hosts=bad.example"]);
    let api = &server.admin;
    let link = api.create(split(json!({})));
    let detail =
        api.post(&link.route("/winner"), json!({"destination": B})).expect_problem(409, "link_fixed");
    assert!(detail.contains("new link"), "{detail}");

    let rule = |percent: Value| json!({"if": {"percent": percent}, "destination": B});
    for rules in [
        json!([rule(json!(0))]),
        json!([rule(json!(101))]),
        json!([rule(json!(-1))]),
        json!([rule(json!(33.3))]),
        json!([rule(json!("30"))]),
        json!([rule(json!(60)), rule(json!(41))]),
        json!([{"if": {"percent": 5}, "destination": "https://bad.example/"}]),
    ] {
        api.post("/v1/links", split(json!({"rules": rules}))).expect(422);
    }
    let whole = api.create(split(json!({"rules": [rule(json!(100))]})));
    assert_eq!(figures(api, &whole), json!([[B, 100, 0, 0]]));
}

#[test]
fn no_split_is_written_while_a_node_of_the_previous_release_serves() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let api = &server.admin;
    let link = api.link_with("menu", json!({"editable": true}));
    deployment.sql(
        "links.db",
        "INSERT INTO leases (id, name, epoch, applied, applied_id, renewed_at, ends_at, understands)
         VALUES (zeroblob(16), 'old', 0, 0, zeroblob(16), unixepoch() * 1000, 4102444830000, 3)",
    );
    api.post("/v1/links", split(json!({}))).expect_problem(409, "old_node");
    api.patch(&link.route(""), json!({"rules": split(json!({}))["rules"]})).expect_problem(409, "old_node");
    api.create(split(json!({"rules": [{"if": {"os": ["ios"]}, "destination": B}]})));
    deployment.sql("links.db", "DELETE FROM leases WHERE name = 'old'");
    api.create(split(json!({})));
}

#[test]
fn a_split_comes_through_an_export_and_an_import() {
    let deployments = [Deployment::embedded(), Deployment::embedded()];
    let [old, new] = deployments.each_ref().map(|deployment| deployment.serve(&[]));
    let link = split(json!({"alias": "test"}));
    old.admin.create(link.clone());
    let file = old.admin.get("/v1/exports?format=csv").expect(200).text();
    new.admin.request("POST", "/v1/imports").body("text/csv", file).send().expect(200);
    eventually_eq(|| new.admin.get("/v1/links").json()["links"][0]["rules"].take(), link["rules"].clone());
}
