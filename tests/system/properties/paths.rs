//! Paths that are more than an alias: forwarded, pasted with punctuation, wide, or meant for no link at all.

use linkstone_tests::{Deployment, eventually_eq, on_both_deployments};
use serde_json::json;

use super::location;

on_both_deployments!(
    a_path_is_forwarded_unless_a_link_has_it,
    each_domain_has_its_own_root_and_not_found_url
);

fn a_path_is_forwarded_unless_a_link_has_it(deployment: &Deployment) {
    let server = deployment.serve(&["--base-url", "https://s.example/go"]);
    let (api, visitor) = (&server.admin, &server.visitor);
    let exact = api.create(json!({"alias": "docs/faq", "destination": "https://example.org/faq"}));
    let docs = api.create(
        json!({"alias": "docs", "destination": "https://example.com/manual/?v=2", "forward_path": true}),
    );
    api.link("plain");

    assert_eq!(location(visitor.visit("go/DOCS/a/B%20c/")), "https://example.com/manual/a/B%20c/?v=2");
    assert_eq!(location(visitor.visit("docs/faq/more")), "https://example.com/manual/faq/more?v=2");
    visitor.visit("docs/").expect_redirect(&docs);
    visitor.visit("docs/faq").expect_redirect(&exact);
    api.enforce(&exact, "disable");
    for path in
        ["docs/faq", "plain/a", "docs/../admin", "docs/%2e%2e/admin", "docs//evil.example", "docs/%5cevil"]
    {
        visitor.visit(path).expect(404);
    }
}

#[test]
fn a_long_path_costs_a_bounded_number_of_lookups() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    server.visitor.visit(&server.admin.link("plain").alias).expect(302);
    let lookups = || server.metric("linkstone_lookups_total");
    let before = lookups();
    server.visitor.visit(&format!("{}end.", "a/".repeat(100))).expect(404);
    assert!(lookups() - before <= 5.0);
}

#[test]
fn pasted_punctuation_is_dropped_unless_a_link_has_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let (api, visitor) = (&server.admin, &server.visitor);
    let [plus, menu, excited, pizza] =
        [("menu+", 3), ("menu", 1), ("menu!", 2), ("🍕", 4)].map(|(alias, n)| {
            api.create(json!({"alias": alias, "destination": format!("https://example.com/{n}")}))
        });
    for path in ["menu.", "menu)", "menu).", "menu%20", "menu%E2%80%8B", "menu%E3%80%82", "menu/,"] {
        visitor.visit(path).expect_redirect(&menu);
    }
    visitor.visit("menu!").expect_redirect(&excited);
    visitor.visit("menu+").expect_redirect(&plus);
    visitor.visit("%F0%9F%8D%95?fbclid=x").expect_redirect(&pizza);
    visitor.visit("menu.x").expect(404);
}

#[test]
fn an_allowed_scheme_is_redirected_to() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--allow-schemes", "mailto,tel,market"]);
    for (typed, sent) in [
        ("mailto:ada@example.com?subject=Hi", "mailto:ada@example.com?subject=Hi"),
        ("tel:+1 555 0100", "tel:+1%20555%200100"),
        ("market://details?id=org.example", "market://details?id=org.example"),
    ] {
        let link = server.admin.create(json!({"destination": typed}));
        assert_eq!(location(server.visitor.visit(&link.alias)), sent);
    }
}

fn each_domain_has_its_own_root_and_not_found_url(deployment: &Deployment) {
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let domain = |arguments: &[&str]| deployment.linkstone(&["domain"]).args(arguments);
    let visit = |host, alias: &str| server.visitor.visit_request(alias).header("Host", host).send();
    domain(&["add", "go.example"]).run();
    let link = server.admin.link_with("promo", json!({"domain": "go.example"}));
    server.admin.enforce(&link, "disable");

    domain(&[
        "set",
        "go.example",
        "--root-url",
        "https://example.com/",
        "--not-found-url",
        "https://example.com/gone",
    ])
    .run();
    for flag in ["--not-found-url", "--root-url"] {
        assert!(
            domain(&["set", "default", flag, "https://s.example/404"]).fails_with(1).contains("short URL")
        );
    }
    domain(&["set", "default", "--not-found-url", "https://help.example/404"]).run();
    assert!(domain(&["add", "help.example"]).fails_with(1).contains("short URL"));
    assert_eq!(location(visit("www.go.example", "")), "https://example.com/");
    assert_eq!(location(visit("s.example", "")), "/-/");
    for path in ["promo", "promo+", "unknown", "a//b"] {
        let answer = visit("go.example", path).expect(302);
        assert_eq!(answer.header("cache-control"), Some("private, no-store"));
        assert_eq!(location(answer), "https://example.com/gone");
    }
    assert_eq!(location(visit("s.example", "unknown")), "https://help.example/404");
    assert!(
        domain(&["set", "go.example", "--root-url", "https://go.example/"]).fails_with(1).contains("circle")
    );
    assert!(
        domain(&["set", "other.example", "--root-url", ""]).fails_with(1).contains("not an added domain")
    );

    domain(&["set", "go.example", "--not-found-url", ""]).run();
    eventually_eq(|| visit("go.example", "unknown").status, 404);
    let listed = domain(&["list"]).json();
    assert_eq!(
        (&listed[1]["root_url"], &listed[1]["not_found_url"]),
        (&json!("https://example.com/"), &json!(null))
    );
}
