//! Tokens, scopes and ownership, on every route.

use linkstone_tests::{Client, Deployment, Link, Response, eventually_eq, on_both_deployments};
use serde_json::json;

on_both_deployments!(every_route_checks_the_token, a_token_is_stored_only_as_a_hash);

const NO_SUCH_ID: &str = "00000000-0000-7000-8000-000000000000";

/// A method and a path, taken from the OpenAPI document so that a new route is tried without anyone remembering to.
#[derive(Debug)]
struct Route(String, String);

fn every_route_checks_the_token(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let client = |owner, scope| server.visitor.with_token(&deployment.token(owner, scope));
    let (alice, reader, bob) = (client("alice", "write"), client("alice", "read"), client("bob", "write"));
    let link = alice.link("promo");
    let revoked = client("mallory", "admin");
    revoked.get(&link.route("")).expect(200);
    deployment.revoke_token_of("mallory");
    eventually_eq(|| revoked.get(&link.route("")).status, 401);

    let routes = routes(&server.visitor);
    assert!(routes.len() >= 13, "{routes:?}");
    for route @ Route(method, path) in &routes {
        for stranger in [&server.visitor, &server.visitor.with_token("not-a-token"), &revoked] {
            let refusal = route.call(stranger, &link.id);
            assert_eq!(
                (refusal.status, refusal.header("www-authenticate").is_some()),
                (401, true),
                "{route:?}"
            );
        }
        assert_eq!(
            route.call(&reader, &link.id).status,
            if method == "GET" { 200 } else { 403 },
            "{route:?}"
        );
        if path.contains("{id}") {
            // The scope is judged first, so a route for admins refuses both alike.
            let status = if path.ends_with("/erase") || path.ends_with("/transfer") { 403 } else { 404 };
            let [theirs, missing] =
                [&link.id, NO_SUCH_ID].map(|id| route.call(&bob, id).expect(status).text().replace(id, ""));
            assert_eq!(theirs, missing, "{route:?}");
            route.call(&bob, "not-an-id").expect(404);
        } else {
            assert!(!route.call(&bob, "").text().contains("promo"), "{route:?}");
        }
    }
    assert_eq!(Link::from_json(server.admin.get(&link.route("")).expect(200).json()).json, link.json);
}

fn routes(visitor: &Client) -> Vec<Route> {
    let document = visitor.get("/v1/openapi.json").expect(200).json();
    let paths = document["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/v1/openapi.json");
    paths
        .flat_map(|(path, item)| {
            item.as_object().unwrap().keys().map(|method| Route(method.to_uppercase(), path.clone()))
        })
        .collect()
}

impl Route {
    fn call(&self, client: &Client, id: &str) -> Response {
        let request = client.request(&self.0, &self.1.replace("{id}", id));
        if self.0 == "GET" {
            request
        } else {
            request.json(if self.1.ends_with("/transfer") { json!({"owner": "bob"}) } else { json!({}) })
        }
        .send()
    }
}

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
