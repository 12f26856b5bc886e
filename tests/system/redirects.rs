//! What a visitor is answered.

use chrono::{TimeDelta, Utc};
use linkstone_tests::{
    Deployment, Linkstone, Response, eventually_eq, from_now, on_every_deployment, time_of,
};
use serde_json::json;

on_every_deployment!(an_alias_is_found_however_it_is_spelled, every_dead_end_looks_the_same);

fn an_alias_is_found_however_it_is_spelled(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let link = server.admin.link("SpringSale");
    assert_eq!(link.json["short_url"], format!("{}/SpringSale", server.url()));
    for spelling in
        ["SpringSale", "springsale", "SPRINGSALE/", "SpringSale?fbclid=x", "springsale/?a=b", "%53pringSale"]
    {
        let answer = server.visitor.visit(spelling).expect_redirect(&link);
        assert_eq!(answer.header("cache-control"), Some("private, no-store"));
    }
    server.visitor.request("HEAD", "/springsale").send().expect_redirect(&link);
    server.visitor.visit_request("springsale").header("Host", "localhost").send().expect_redirect(&link);
    assert_eq!(server.visitor.request("POST", "/springsale").send().header("location"), None);

    let twin = json!({"alias": "SPRINGSALE", "destination": "https://example.org/"});
    server.admin.post("/v1/links", twin).expect_problem(409, "alias_taken");
}

fn every_dead_end_looks_the_same(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    server.admin.link("alive");
    server.admin.enforce(&server.admin.link("disabled"), "disable");
    server.admin.enforce(&server.admin.link("expired"), "expire");

    let answer = |alias: &str| {
        let mut answer = server.visitor.visit(alias);
        answer.headers.retain(|(name, _)| name != "date");
        answer
    };
    let unknown = answer("unknown").expect(404);
    assert_eq!(unknown.header("cache-control"), Some("private, no-store"));
    let too_long = "x".repeat(300);
    for alias in
        ["disabled", "expired", "alive//", "alive/more", "/alive", "a%00b", "%FF", "%", "a%20b", &too_long]
    {
        assert_eq!(answer(alias), unknown, "{alias}");
    }
}

#[test]
fn the_case_rule_is_fixed_by_the_first_link() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--alias-case", "sensitive"]);
    let links = ["promo", "Promo"].map(|alias| server.admin.link(alias));
    server.terminate();

    let refusal = deployment
        .linkstone(&["serve", "--listen", "127.0.0.1:0", "--alias-case", "insensitive"])
        .fails_with(1);
    assert!(refusal.contains("sensitive"), "{refusal}");
    let server = deployment.serve(&[]);
    for link in &links {
        server.visitor.visit(&link.alias).expect_redirect(link);
    }
    server.visitor.visit("PROMO").expect(404);
}

#[test]
fn the_visitors_query_is_forwarded_without_overriding_the_owners() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    for (stored, asked, sent) in [
        ("?ref=owner", "?ref=blog&x=1", "?ref=owner&x=1"),
        ("?ref=owner", "?%72ef=blog", "?ref=owner"),
        ("?ref=owner", "", "?ref=owner"),
        ("", "?", ""),
        ("#top", "?a=%2520+b&flag&a=2", "?a=%2520+b&flag&a=2#top"),
        ("?#code?x=1", "?x=2", "?x=2#code?x=1"),
    ] {
        let link = server
            .admin
            .create(json!({"destination": format!("https://example.com/{stored}"), "forward_query": true}));
        let answer = server.visitor.visit(&format!("{}{asked}", link.alias)).expect(302);
        assert_eq!(answer.header("location").unwrap(), format!("https://example.com/{sent}"));
    }
}

#[test]
fn a_browser_keeps_a_permanent_redirect_briefly_and_never_past_its_expiry() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let lasting = server.admin.link_with("lasting", json!({"status_code": 301}));
    server.admin.link_with("expiring", json!({"status_code": 301, "expires_at": from_now(80)}));

    let answer = server.visitor.visit("lasting").expect(301);
    assert_eq!(answer.header("location"), Some(lasting.destination.as_str()));
    assert_eq!(answer.header("cache-control"), Some("private, max-age=90"));
    assert!((1..80).contains(&seconds(&server.visitor.visit("expiring"), "max-age")));

    let before = Utc::now();
    let cached_until = time_of(&server.admin.enforce(&lasting, "disable")["enforcement"]["cached_until"]);
    assert!(cached_until >= before + TimeDelta::seconds(89), "{cached_until}");
}

#[test]
fn an_edge_may_keep_answers_for_as_long_as_the_operator_says() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--edge-max-age", "10m"]);
    let temporary = server.admin.link("temporary");
    server.admin.link_with("permanent", json!({"status_code": 301}));
    server.admin.link_with("expiring", json!({"expires_at": from_now(80)}));

    for (alias, for_the_edge, for_browsers) in [
        ("temporary", 600..=600, 0),
        ("permanent", 600..=600, 90),
        ("expiring", 1..=79, 0),
        ("unknown", 1..=5, 0),
    ] {
        let answer = server.visitor.visit(alias);
        assert!(for_the_edge.contains(&seconds(&answer, "s-maxage")), "{alias}: {answer:?}");
        assert_eq!(seconds(&answer, "max-age"), for_browsers, "{alias}");
    }
    let before = Utc::now();
    let cached_until = time_of(&server.admin.enforce(&temporary, "disable")["enforcement"]["cached_until"]);
    assert!(cached_until >= before + TimeDelta::seconds(599), "{cached_until}");
}

/// The value of one directive of `Cache-Control`.
#[track_caller]
fn seconds(answer: &Response, directive: &str) -> u32 {
    let mut directives =
        answer.header("cache-control").unwrap().split(", ").filter_map(|text| text.split_once('='));
    let Some((_, value)) = directives.find(|(name, _)| *name == directive) else {
        panic!("no {directive}: {answer:?}")
    };
    value.parse().unwrap()
}

#[test]
fn the_service_can_live_under_a_path() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://example.org/s"]);
    let link = server.admin.link("promo");
    assert_eq!(link.json["short_url"], "https://example.org/s/promo");
    // A proxy may pass the prefix on or strip it.
    for path in ["s/promo", "promo"] {
        server.visitor.visit_request(path).header("Host", "example.org").send().expect_redirect(&link);
    }
    server.admin.get(&format!("/s{}", link.route(""))).expect(200);
    server.admin.post("/v1/links", json!({"destination": "https://example.org/s/promo"})).expect(422);
    server.admin.create(json!({"destination": "https://example.org/shop"}));
}

#[test]
fn the_root_leads_to_the_dashboard_or_where_the_operator_says() {
    let default = Linkstone::new(&["serve"]).start();
    assert!(default.visitor.get("/").expect(302).header("location").unwrap().ends_with("/-/"));
    let chosen = Linkstone::new(&["serve", "--root-redirect", "https://example.com/home"]).start();
    assert_eq!(chosen.visitor.get("/").expect(302).header("location"), Some("https://example.com/home"));
}

#[test]
fn a_cache_too_small_for_the_links_changes_no_answer() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--cache-size", "64KB"]);
    let padding = "x".repeat(4000);
    let links: Vec<_> = (0..40)
        .map(|n| server.admin.create(json!({"destination": format!("https://example.com/{n}?{padding}")})))
        .collect();
    eventually_eq(|| server.admin.list("").len(), links.len());
    for link in links.iter().chain(&links) {
        server.visitor.visit(&link.alias).expect_redirect(link);
    }
    assert!(server.metric("linkstone_lookups_total{tier=\"memory\"}") < links.len() as f64);
}
