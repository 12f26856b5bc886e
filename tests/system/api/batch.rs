//! Many creates in one request.

use linkstone_tests::{Client, Deployment, Link, at_once, on_every_deployment, once_available};
use serde_json::{Value, json};

on_every_deployment!(each_link_stands_or_falls_alone, a_batch_that_is_sent_twice_makes_each_link_once);

fn send(client: &Client, links: &[Value]) -> Vec<Value> {
    let answer = once_available(|| client.post("/v1/links/batch", json!({"links": links}))).expect(200);
    answer.json()["results"].as_array().unwrap().clone()
}

fn numbered(count: usize) -> Vec<Value> {
    let link =
        |n| json!({"destination": format!("https://example.com/{n}"), "idempotency_key": format!("k{n}")});
    (0..count).map(link).collect()
}

fn each_link_stands_or_falls_alone(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let url = "https://example.com/";
    server.admin.link("taken");
    let earlier = server.admin.create_under_key("earlier", json!({"destination": url})).expect(201).json();

    let cases = [
        (json!({"destination": url, "alias": "first", "external_id": "7"}), 201, None),
        (json!({"destination": url, "alias": "FIRST"}), 409, Some("alias_taken")),
        (
            json!({"destination": url, "alias": "taken", "idempotency_key": "unused"}),
            409,
            Some("alias_taken"),
        ),
        (json!({"destination": url, "idempotency_key": "earlier"}), 200, None),
        (json!({"destination": url, "idempotency_key": "twice"}), 201, None),
        (json!({"destination": url, "idempotency_key": "twice"}), 200, None),
        (
            json!({"destination": url, "title": "x", "idempotency_key": "twice"}),
            422,
            Some("idempotency_key_reused"),
        ),
        (json!({"destination": url, "idempotency_key": ""}), 422, Some("invalid_idempotency_key")),
        (json!({"destination": url, "idempotency_key": 7}), 422, Some("invalid_idempotency_key")),
        (json!({"destination": "http://127.0.0.1/"}), 422, Some("invalid_destination")),
        (json!({"destination": url, "tags": "one"}), 422, Some("invalid_tags")),
        (json!({"destination": url, "owner": "eve"}), 422, Some("unknown_field")),
        (json!({}), 422, Some("invalid_destination")),
        (json!(url), 422, Some("invalid_body")),
        (json!({"destination": url, "password": "open sesame"}), 201, None),
    ];
    let results = send(&server.admin, &cases.clone().map(|case| case.0));
    let outcomes = results.iter().map(|it| (it["status"].as_u64().unwrap(), it["problem"]["code"].as_str()));
    assert_eq!(Vec::from_iter(outcomes), cases.map(|case| (case.1, case.2)), "{results:#?}");
    assert_eq!(results[3]["link"], earlier);
    assert_eq!(results[4]["link"], results[5]["link"]);
    server.visitor.visit("first").expect_redirect(&Link::from_json(results[0]["link"].clone()));
    server.admin.create_under_key("unused", json!({"destination": url})).expect(201);
}

fn a_batch_that_is_sent_twice_makes_each_link_once(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let links = numbered(100);
    let answers = at_once(2, |_| send(&server.admin, &links));
    for (n, (first, second)) in answers[0].iter().zip(&answers[1]).enumerate() {
        assert_eq!(first["link"]["destination"], links[n]["destination"], "{first}");
        assert_eq!(first["link"], second["link"]);
        assert!(first["status"] == 200 || second["status"] == 200, "{first} {second}");
    }
}

#[test]
fn a_batch_is_bounded_and_counts_as_a_request_for_every_100_links() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--rate-limit", "1"]);
    let batch = |client: &Client, body| client.post("/v1/links/batch", body);
    assert!(send(&server.admin, &[]).is_empty());
    assert!(
        batch(&server.admin, json!({"links": numbered(1001)}))
            .expect_problem(422, "invalid_links")
            .contains("1000")
    );
    batch(&server.admin, json!({"link": []})).expect_problem(422, "unknown_field");
    let reader = server.visitor.with_token(&deployment.token("reader", "read"));
    batch(&reader, json!({"links": []})).expect_problem(403, "insufficient_scope");

    // The burst of ten requests is one full batch. Its items are refused quickly, so little is refilled meanwhile.
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    assert_eq!(send(&alice, &vec![json!({}); 1000]).len(), 1000);
    let refused = batch(&alice, json!({"links": numbered(1000)}));
    assert!(refused.header("retry-after").is_some());
    refused.expect_problem(429, "rate_limited");
    assert!(server.admin.list("").is_empty());
}
