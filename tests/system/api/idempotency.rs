//! Creates under an `Idempotency-Key`.

use linkstone_tests::{
    Deployment, Link, eventually_eq, from_now, on_every_deployment, race, sleep_until, time_of,
};
use serde_json::json;

on_every_deployment!(
    a_retry_gets_the_first_answer,
    a_key_belongs_to_one_request_of_one_owner,
    of_200_retries_under_one_key_one_creates,
);

fn a_retry_gets_the_first_answer(deployment: &Deployment) {
    let mut server = deployment.serve(&[]);
    let expiry = from_now(4);
    let body = json!({"destination": "https://example.com/", "expires_at": expiry});
    let first = server.admin.create_under_key("key", body.clone()).expect(201).json();

    let respelled = format!(
        r#"{{ "tags": [], "status_code": 302, "forward_query": false, "alias": null,
              "expires_at": "{expiry}", "destination": "https://example.com/" }}"#
    );
    let retry = server.admin.request("POST", "/v1/links").header("Idempotency-Key", "\"key\"");
    assert_eq!(retry.body("application/json", respelled).send().expect(200).json(), first);

    // The link has changed, the server is another and the request is no longer valid: the answer stays.
    server.admin.enforce(&Link::from_json(first.clone()), "disable");
    server.restart();
    sleep_until(time_of(&first["expires_at"]));
    assert_eq!(server.admin.create_under_key("key", body).expect(200).json(), first);
}

fn a_key_belongs_to_one_request_of_one_owner(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let body = |alias| json!({"alias": alias, "destination": "https://example.com/"});
    server.admin.link("taken");

    server.admin.create_under_key("key", body("not valid")).expect_problem(422, "invalid_alias");
    server.admin.create_under_key("key", body("taken")).expect_problem(409, "alias_taken");
    server.admin.create_under_key("key", body("first")).expect(201);
    server.admin.create_under_key("key", body("second")).expect_problem(422, "idempotency_key_reused");

    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    alice.create_under_key("key", body("first")).expect_problem(409, "alias_taken");
    alice.create_under_key("key", body("second")).expect(201);

    alice.create_under_key(&"k".repeat(128), body("longest")).expect(201);
    let too_long = alice.create_under_key(&"k".repeat(129), body("too-long"));
    assert!(
        matches!(too_long.status, 400 | 422) && too_long.text().contains("Idempotency-Key"),
        "{too_long:?}"
    );
}

fn of_200_retries_under_one_key_one_creates(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let generated = json!({"destination": "https://example.com/"});
    let named = json!({"destination": "https://example.com/", "alias": "promo"});
    let [generated, named] = [("generated", generated), ("named", named)].map(|(key, body)| {
        let answers = race(200, 200, |_| server.admin.create_under_key(key, body.clone()));
        assert!(answers.iter().all(|answer| answer.json() == answers[0].json()), "{answers:#?}");
        Link::from_json(answers[0].json())
    });
    eventually_eq(|| server.admin.list(""), [named.alias, generated.alias]);
}
