//! Exports of the links that a filter finds.

use linkstone_tests::{Deployment, eventually_eq, on_both_deployments};
use serde_json::{Value, json};

use super::client;

on_both_deployments!(an_export_has_what_the_list_has_under_the_same_filter);

fn an_export_has_what_the_list_has_under_the_same_filter(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://apps.example/"}]);
    alice.link_with("ruled", json!({"rules": rules, "tags": ["Spring"]}));
    alice.create(json!({"alias": "app", "destination": "https://apps.example/", "external_id": "7"}));
    alice.enforce(&alice.link_with("app", json!({"domain": "go.example", "title": "Budget"})), "disable");
    server.admin.link_with("admins", json!({"tags": ["spring"]}));
    eventually_eq(|| server.admin.list("").len(), 4);

    for (query, found) in [
        ("tag=SPRING", [1, 2]),
        ("state=disabled", [1, 1]),
        ("domain=go.example", [1, 1]),
        ("owner=admin", [0, 1]),
        ("destination_host=apps.example", [2, 2]),
        ("alias=APP", [2, 2]),
        ("q=udge", [1, 1]),
        ("external_id=7", [1, 1]),
        ("alias=app&state=active&q=apps", [1, 1]),
    ] {
        for (caller, count) in [&alice, &server.admin].into_iter().zip(found) {
            let export = caller.get(&format!("/v1/exports?format=jsonl&{query}")).expect(200);
            assert_eq!(export.header("linkstone-ignored-parameters"), None);
            let alias =
                |line| serde_json::from_str::<Value>(line).unwrap()["alias"].as_str().unwrap().to_owned();
            let aliases: Vec<_> = export.text().lines().rev().map(alias).collect();
            assert_eq!((aliases.len(), aliases), (count, caller.list(query)), "{query}");
        }
    }
    let misspelt = alice.get("/v1/exports?tags=spring&limit=1").expect(200);
    assert_eq!(misspelt.header("linkstone-ignored-parameters"), Some("tags, limit"));
    alice.get("/v1/exports?state=erased").expect_problem(422, "invalid_parameter");
    assert_eq!(
        client(&server, &["export", "--tag", "spring", "--search", "admins"]).run().lines().count(),
        2
    );
}
