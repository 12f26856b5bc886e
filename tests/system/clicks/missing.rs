//! The aliases that people ask for in vain.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Linkstone, Server, eventually_eq, on_both_deployments};
use serde_json::{Value, json};

use super::PHONE;
use crate::fleet::redirect_node;

on_both_deployments!(peoples_requests_for_free_aliases_are_listed, a_flood_of_aliases_stays_bounded);

const DEFAULT: &str = "/v1/domains/default/missing";

fn lines(aliases: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["alias"].as_str().unwrap(), it["requests"]);
    aliases.as_array().unwrap().iter().map(line).collect()
}

fn listed(server: &Server, route: &str) -> Vec<String> {
    lines(&server.admin.get(route).expect(200).json()["aliases"])
}

fn peoples_requests_for_free_aliases_are_listed(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let second = (!deployment.is_embedded()).then(|| redirect_node(deployment, &[]));
    let second = second.as_ref().unwrap_or(&server);
    // The default domain has no link yet.
    server.visitor.visit("later").expect(404);
    server.admin.put("/v1/domains/go.example", json!({"alias_case": "sensitive"})).expect(201);
    server.admin.enforce(&server.admin.link("stopped"), "disable");
    server.admin.enforce(&server.admin.link("erased"), "erase");

    for path in ["stopped", "erased", "a%20b", "apple-touch-icon.png"] {
        server.visitor.visit(path).expect(404);
    }
    server.visitor.request("GET", "/by-a-bot").header("User-Agent", "curl/8.5.0").send().expect(404);
    server.visitor.request("HEAD", "/by-a-bot").header("User-Agent", PHONE).send().expect(404);
    server.visitor.visit_request("by-a-bot").header("Sec-Purpose", "prefetch").send().expect(404);
    server.visitor.visit_request("Sale").header("Host", "go.example").send().expect(404);
    for (node, path) in [(&server, "sprign?private=1"), (second, "Sprign)."), (second, "sprign/")] {
        node.visitor.visit(path).expect(404);
    }
    for _ in 0..2 {
        second.visitor.visit("2019/gr%C3%B6%C3%9Fe.pdf").expect(404);
    }
    eventually_eq(|| listed(&server, DEFAULT), ["sprign 3", "2019/größe.pdf 2", "later 1"]);
    eventually_eq(|| listed(&server, "/v1/domains/go.example/missing"), ["Sale 1"]);

    server.admin.link("SPRIGN");
    assert_eq!(listed(&server, &format!("{DEFAULT}?limit=1")), ["2019/größe.pdf 2"]);
    server.admin.get(&format!("{DEFAULT}?limit=0")).expect_problem(422, "invalid_parameter");
    server.admin.get("/v1/domains/other.example/missing").expect_problem(404, "not_found");

    assert_eq!(lines(&deployment.linkstone(&["domain", "missing"]).json()), ["2019/größe.pdf 2", "later 1"]);
    let remote = ["domain", "missing", "go.example", "--url", &server.url(), "--token", ADMIN_TOKEN];
    assert!(Linkstone::new(&remote).run().ends_with("Sale"));
}

fn a_flood_of_aliases_stays_bounded(deployment: &Deployment) {
    let mut server = deployment.serve(&[]);
    server.admin.link("promo");
    let rows =
        |condition| deployment.sql("clicks.db", &format!("SELECT count(*) FROM missing_aliases {condition}"));
    server.visitor.visit("wanted").expect(404);
    server.visitor.visit("wanted").expect(404);
    for round in 0..5 {
        for n in 0..250 {
            server.visitor.visit(&format!("junk-{round}-{n}")).expect(404);
        }
        eventually_eq(|| rows(format!("WHERE alias LIKE 'junk-{round}-%'")), "250");
    }
    assert_eq!(rows(String::new()), "501");
    assert_eq!(listed(&server, DEFAULT)[0], "wanted 2");

    // A node sends its last counts when it stops, and forgets old ones when it has started.
    deployment.sql("clicks.db", "UPDATE missing_aliases SET last_requested_at = 0");
    server.visitor.visit("last").expect(404);
    assert!(server.terminate().success());
    server.restart();
    assert_eq!(listed(&server, DEFAULT), ["last 1"]);
    eventually_eq(|| rows(String::new()), "1");
}
