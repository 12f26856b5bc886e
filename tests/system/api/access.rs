//! Tokens, and what caches may keep. `permissions.rs` tries who may use each route.

use linkstone_tests::{Deployment, on_both_deployments};

on_both_deployments!(a_token_is_stored_only_as_a_hash);

const NO_SUCH_ID: &str = "00000000-0000-7000-8000-000000000000";

fn a_token_is_stored_only_as_a_hash(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let token = deployment.linkstone(&["token", "create", "--owner", "alice"]).run();
    let link = server.visitor.with_token(&token).link("promo");
    assert_eq!(link.json["owner"], "alice");

    let secret = &token[token.len() - 16..];
    assert!(!deployment.sql("links.db", "SELECT * FROM tokens").contains(secret));
    assert!(!deployment.linkstone(&["token", "list"]).run().contains(secret));
    deployment.linkstone(&["token", "revoke", NO_SUCH_ID]).fails_with(1);
}

#[test]
fn no_answer_may_be_stored_by_a_cache() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    let of_link = ["", "/history", "/analytics", "/qr.svg", "/qr.png"].map(|rest| link.route(rest));
    let others = ["/v1/links", "/v1/links?limit=0", "/v1/links/1", "/v1/exports", "/v1/unknown", "/v1"];
    for route in of_link.iter().map(String::as_str).chain(others) {
        for (client, method) in [(&server.admin, "GET"), (&server.admin, "DELETE"), (&server.visitor, "GET")]
        {
            let answer = client.request(method, route).send();
            assert_eq!(answer.header("cache-control"), Some("private, no-store"), "{method} {route}");
        }
    }
}
