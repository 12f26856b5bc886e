//! Edits, rules, start times, and the page about a link.

use linkstone_tests::{BROWSER, Deployment, eventually_eq, from_now, on_every_deployment};
use serde_json::json;

use super::{IPHONE, assert_as_unknown, location};
use crate::clicks::mmdb;

on_every_deployment!(
    an_edit_is_in_force_at_its_answer_and_visitors_can_see_it,
    the_first_rule_that_matches_wins_and_no_shared_cache_keeps_it,
    nothing_tells_of_a_link_before_it_starts,
);

fn an_edit_is_in_force_at_its_answer_and_visitors_can_see_it(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (api, visitor) = (&server.admin, &server.visitor);
    let link = api.link_with("menu", json!({"editable": true, "title": "Owner's words"}));
    visitor.visit("menu").expect_redirect(&link);
    let about = || visitor.visit("menu+").expect(200).text();
    assert!(about().contains("Editable") && about().contains("when it was created"));

    let new = "https://example.org/new?a=1&b=2";
    api.patch(&link.route(""), json!({"destination": new})).expect(200);
    assert_eq!(location(visitor.visit("menu")), new);
    api.enforce(&link, "freeze");
    let page = about();
    assert!(page.contains("Fixed") && page.contains("example.org/new?a=1&#38;b=2"), "{page}");
    assert!(!["when it was created", "admin", "words"].iter().any(|text| page.contains(text)), "{page}");
    eventually_eq(|| api.clicks(&link), 2);

    api.enforce(&link, "disable");
    assert_as_unknown(visitor, "menu");
}

fn the_first_rule_that_matches_wins_and_no_shared_cache_keeps_it(deployment: &Deployment) {
    let dir = linkstone_tests::scratch_dir();
    let countries = dir.path().join("countries.mmdb");
    mmdb::write(&countries, "SE", "DE");
    let flags =
        ["--edge-max-age=1h", "--trusted-proxies=127.0.0.1", "--country-header=CF-IPCountry", "--geoip-db"];
    let mut server = deployment.serve(&[flags.as_slice(), &[countries.to_str().unwrap()]].concat());
    let rules = json!([
        {"if": {"os": ["ios"], "country": ["DE"]}, "destination": "https://apps.example/de"},
        {"if": {"device": ["mobile"]}, "destination": "https://m.example/"},
        {"if": {"language": ["de"]}, "destination": "https://example.com/deutsch"},
    ]);
    let link = server.admin.link_with("app", json!({"rules": rules}));
    eventually_eq(|| server.admin.list("destination_host=apps.example"), ["app"]);
    assert_eq!(server.admin.list("q=deutsch"), ["app"]);

    // The second round is answered from the read models.
    for _ in 0..2 {
        for (agent, (name, value), expected) in [
            (IPHONE, ("CF-IPCountry", "de"), "https://apps.example/de"),
            (IPHONE, ("X-Forwarded-For", "192.0.2.1"), "https://apps.example/de"),
            (IPHONE, ("Accept-Language", "de"), "https://m.example/"),
            (BROWSER, ("Accept-Language", "de-AT,en;q=0.8"), "https://example.com/deutsch"),
            (BROWSER, ("Accept-Language", "en,de;q=0.8"), &link.destination),
        ] {
            let answer =
                server.visitor.request("GET", "/app").header("User-Agent", agent).header(name, value).send();
            assert_eq!(answer.header("cache-control"), Some("private, no-store"));
            assert_eq!(location(answer), expected, "{name}: {value}");
        }
        server.terminate();
        server.restart();
    }
    assert!(server.visitor.visit("app+").text().contains("system ios, country DE"));
    deployment.linkstone(&["projection", "verify", "links"]).run();
}

fn nothing_tells_of_a_link_before_it_starts(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (api, visitor) = (&server.admin, &server.visitor);
    let launch = api.link_with("launch", json!({"starts_at": from_now(3600), "forward_path": true}));
    api.link_with("secret", json!({"starts_at": from_now(3600), "password": "x"}));
    assert_as_unknown(visitor, "launch");
    assert_as_unknown(visitor, "secret");
    // A link that forwards paths does not get the visitors of one beneath it that has yet to start.
    api.link_with(
        "docs/next",
        json!({"starts_at": from_now(3600), "destination": "https://example.com/hidden"}),
    );
    api.link_with("docs", json!({"forward_path": true}));
    for _ in ["from the store", "from memory"] {
        visitor.visit("docs/next").expect(404);
        assert_eq!(location(visitor.visit("docs/other")), "https://example.com/docs/other");
    }

    api.patch(&launch.route(""), json!({"starts_at": from_now(2)})).expect(200);
    eventually_eq(|| visitor.visit("launch").status, 302);
    eventually_eq(
        || (api.list("state=active"), api.list("state=scheduled")),
        (vec!["docs".into(), "launch".into()], vec!["docs/next".into(), "secret".into()]),
    );
}

#[test]
fn a_rule_matches_whom_its_writer_means_and_one_that_never_could_is_refused() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let rule = |name: &str, value: &str| json!({"if": {name: [value]}, "destination": format!("https://example.com/{value}")});
    let rules = [rule("os", "macos"), rule("os", "ios"), rule("language", "zh-CN"), rule("language", "no")];
    server.admin.link_with("app", json!({"rules": rules}));
    let ipad = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 CriOS/130 Version/11.1.1 Safari/605.1.15";
    for (name, value, expected) in [
        ("User-Agent", ipad, "ios"),
        ("Accept-Language", "zh-Hans-CN", "zh-CN"),
        ("Accept-Language", "nb-NO", "no"),
    ] {
        let answer = server.visitor.visit_request("app").header(name, value).send();
        assert_eq!(location(answer), format!("https://example.com/{expected}"));
    }
    for (mistake, meant) in [("jp", "use ja"), ("en-UK", "use en-GB")] {
        let link = json!({"destination": "https://example.com/", "rules": [rule("language", mistake)]});
        let detail = server.admin.post("/v1/links", link).expect_problem(422, "invalid_rules");
        assert!(detail.contains(meant), "{detail}");
    }

    // Earlier releases took such rules, and their links go on working.
    let old = server.admin.link_with("old", json!({"rules": [rule("language", "ja")]}));
    let triggers = deployment
        .sql("links.db", "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'events'");
    let unguard = String::from_iter(triggers.lines().map(|name| format!("DROP TRIGGER {name};")));
    deployment.sql("links.db", &(unguard + r#"UPDATE events SET data = replace(data, '"ja"', '"jp"')"#));
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    server.restart();
    server.visitor.visit("old").expect_redirect(&old);
    assert_eq!(server.admin.get(&old.route("")).json()["rules"][0]["if"]["language"][0], "jp");
}
