//! Checks of destinations, against sites on loopback.

use std::time::Duration;

use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Link, Linkstone, Server, Site, eventually, eventually_eq,
    on_both_deployments, scratch_dir,
};
use serde_json::{Value, json};

use super::Feed;
use crate::dashboard::{Session, assert_has};

const CHECKING: [&str; 4] =
    ["--allow-private-destinations", "--allow-private-webhooks", "--check-destinations-every", "2s"];

on_both_deployments!(a_dead_destination_is_found_listed_and_announced_once_and_the_link_is_not_changed);

/// No test may ask a site that is not its own.
fn assert_all_links_lead_to_loopback(server: &Server) {
    let exported = server.admin.get("/v1/exports?format=jsonl").expect(200).text();
    for link in exported.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        assert!(link["destination"].as_str().unwrap().starts_with("http://127."), "{link}");
    }
}

fn check_links_of(server: &Server, owner: &str, is_on: bool) {
    assert_all_links_lead_to_loopback(server);
    let answer = server.admin.put(&format!("/v1/owners/{owner}"), json!({"check_destinations": is_on}));
    assert_eq!(answer.json()["check_destinations"], is_on);
}

fn health(api: &Client, link: &Link) -> Value {
    api.get(&link.route("")).expect(200).json()["health"].clone()
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_a_dead_destination_is_found() {
    a_dead_destination_is_found_listed_and_announced_once_and_the_link_is_not_changed(&Deployment::citus());
}

fn a_dead_destination_is_found_listed_and_announced_once_and_the_link_is_not_changed(
    deployment: &Deployment,
) {
    let [dead, alive] = [1, 2].map(Site::start);
    dead.answers("/poster", "404 Not Found");
    let server = deployment.serve(&CHECKING);
    let token = deployment.token("ada", "write");
    let ada = server.visitor.with_token(&token);
    let bob = server.visitor.with_token(&deployment.token("bob", "write"));
    let feed = Feed::create(&ada, json!({"types": ["link.broken"]}));
    let other_feed = Feed::create(&bob, json!({"types": ["link.broken"]}));
    let poster = ada.link_with("poster", json!({"destination": dead.url("/poster"), "editable": true}));
    let rules = json!([{"if": {"os": ["ios"]}, "destination": dead.url("/poster#app")}]);
    let app = ada.link_with("app", json!({"destination": alive.url("/"), "rules": rules}));
    let fine = ada.link_with("fine", json!({"destination": alive.url("/")}));
    ada.link_with("locked", json!({"destination": alive.url("/never"), "password": "open sesame"}));
    ada.link_with("once", json!({"destination": alive.url("/never"), "max_visits": 1}));
    ada.command(&ada.link_with("off", json!({"destination": alive.url("/never")})), "disable");
    bob.link_with("unasked", json!({"destination": alive.url("/never")}));
    check_links_of(&server, "ada", true);

    eventually_eq(|| ada.list("health=broken"), ["app", "poster"]);
    assert_eq!(server.admin.list("health=broken&alias=poster"), ["poster"]);
    assert!(bob.list("health=broken").is_empty());
    ada.get("/v1/links?health=fine").expect_problem(422, "invalid_parameter");
    let found = health(&ada, &app);
    assert_eq!(
        json!([found["state"], found["reason"], found["rule"]]),
        json!(["broken", "it answers 404 Not Found", 1])
    );
    assert_eq!(health(&ada, &fine)["state"], "ok");
    assert_eq!(ada.get(&poster.route("")).json()["version"], 1);
    server.visitor.visit("poster").expect_redirect(&poster);

    let exported = ada.get("/v1/exports?format=jsonl&health=broken").expect(200).text();
    assert_eq!(exported.lines().count(), 2);
    let listed =
        Linkstone::new(&["link", "list", "--health", "broken", "--url", &server.url(), "--token", &token])
            .run();
    assert!(listed.contains("broken: it answers 404") && !listed.contains("/fine"), "{listed}");
    let session = Session::of(&server, &token);
    assert_has(&session.page("?health=broken"), "It answers 404 Not Found (the destination of rule 1)");
    assert_has(&session.page(&format!("links/{}", poster.id)), "Its destination has died.");

    // A mended link is no longer broken, even before its next check.
    ada.patch(&poster.route(""), json!({"destination": alive.url("/")}));
    assert_ne!(health(&ada, &poster)["state"], "broken");
    eventually_eq(|| ada.list("health=broken"), ["app"]);
    let checked_at = health(&ada, &app)["checked_at"].clone();
    eventually("it is checked again", || health(&ada, &app)["checked_at"] != checked_at);
    let mut announced = feed.story("");
    announced.sort();
    assert_eq!(announced, ["broken app", "broken poster"]);
    assert_eq!(feed.read("").0[0]["data"]["reason"], "it answers 404 Not Found");
    assert!(other_feed.story("").is_empty());

    dead.answers("/poster", "200 OK");
    eventually_eq(|| health(&ada, &app)["state"].clone(), "ok");
    assert!(alive.requests().iter().all(|request| request.line == "HEAD /"), "{:?}", alive.requests());
    check_links_of(&server, "ada", false);
    assert_eq!(health(&ada, &app), Value::Null);
}

#[test]
fn each_answer_is_judged_as_a_visitor_would_find_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&CHECKING[..2]);
    let cases = [
        (vec![("HEAD /", "404 Not Found")], "ok", "HEAD /, GET /"),
        (vec![("/", "301 Moved\r\nLocation: new?a=1")], "ok", "HEAD /, HEAD /new?a=1"),
        (vec![("/", "302 Found\r\nLocation: shop://item/1")], "ok", "HEAD /"),
        (
            vec![("/", "302 Found\r\nLocation: /gone"), ("/gone", "410 Gone")],
            "failing",
            "HEAD /, HEAD /gone, GET /gone",
        ),
        (vec![("/", "503 Unavailable")], "failing", "HEAD /, GET /"),
        (vec![("/", "401 Unauthorized")], "unknown", "HEAD /, GET /"),
        (vec![("/", "403 Forbidden")], "unknown", "HEAD /, GET /"),
        (vec![("/", "429 Too Many Requests")], "unknown", "HEAD /"),
        (vec![("/", "nonsense")], "unknown", "HEAD /, GET /"),
        (
            vec![("/", "302 Found\r\nLocation: /")],
            "unknown",
            "HEAD /, HEAD /, HEAD /, HEAD /, HEAD /, HEAD /",
        ),
    ];
    let mut sites = Vec::new();
    for (number, (answers, ..)) in (1..).zip(&cases) {
        let site = Site::start(number);
        answers.iter().for_each(|(request, status)| site.answers(request, status));
        sites.push((server.admin.create(json!({"destination": site.url("/")})), site));
    }
    let closed = linkstone_tests::Port::reserve();
    let refused = server.admin.create(json!({"destination": format!("http://{}/", closed.address())}));
    check_links_of(&server, "admin", true);

    eventually_eq(|| health(&server.admin, &refused)["reason"].clone(), "its host refuses connections");
    for ((link, site), (answers, state, requests)) in sites.iter().zip(&cases) {
        assert_eq!(health(&server.admin, link)["state"], *state, "{answers:?}");
        assert_eq!(
            Vec::from_iter(site.requests().into_iter().map(|request| request.line)).join(", "),
            *requests
        );
    }
    let user_agent = &sites[0].1.requests()[0].user_agent;
    assert!(user_agent.starts_with("LinkstoneBot/") && user_agent.contains(&server.url()), "{user_agent}");
}

#[test]
fn a_private_address_is_never_asked_even_if_links_may_lead_there() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&CHECKING[..1]);
    let site = Site::start(1);
    let link = server.admin.create(json!({"destination": site.url("/")}));
    assert_all_links_lead_to_loopback(&server);
    Session::of(&server, ADMIN_TOKEN).submit("team/checks?owner=admin", &[("check_destinations", "on")]);

    eventually_eq(
        || health(&server.admin, &link)["reason"].clone(),
        "it has a private address, which is never asked",
    );
    assert!(site.requests().is_empty());

    let dir = scratch_dir();
    let archive = dir.path().join("archive").display().to_string();
    deployment.linkstone(&["backup", &archive]).run();
    let restored = Deployment::embedded();
    restored.restore(&archive);
    let server = restored.serve(&[]);
    assert_eq!(health(&server.admin, &link)["state"], "unknown");
    assert_eq!(server.admin.get("/v1/owners/admin").json()["check_destinations"], true);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_fleet_asks_a_host_once_a_second_at_most_and_goes_on_when_its_checker_dies() {
    let deployment = Deployment::cluster();
    let site = Site::start(1);
    let first = deployment.serve(&CHECKING);
    for owner in ["ada", "bob"] {
        let api = first.visitor.with_token(&deployment.token(owner, "write"));
        for page in 0..3 {
            api.create(json!({"destination": site.url(&format!("/{owner}/{page}"))}));
        }
        check_links_of(&first, owner, true);
    }
    eventually("the first node checks", || !site.requests().is_empty());
    let _second = deployment.serve(&CHECKING);
    eventually("both owners' links are asked for", || site.requests().len() >= 7);
    drop(first);
    let asked = site.requests().len();
    eventually("the second node takes over", || site.requests().len() >= asked + 2);

    for pair in site.requests().windows(2) {
        assert!(pair[1].at - pair[0].at >= Duration::from_secs(1), "{pair:?}");
    }
}
