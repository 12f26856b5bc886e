//! Erasure by owners, and by age.

use linkstone_tests::{Client, Deployment, Link, eventually_eq, on_both_deployments};
use serde_json::{Value, json};

use super::writer;

on_both_deployments!(
    an_owner_erases_its_own_links,
    one_call_erases_a_customer,
    expired_links_are_erased_by_age
);

const BULK: &str = "/v1/links/bulk";

fn an_owner_erases_its_own_links(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let shop = writer(&server, "shop");
    let reader = server.visitor.with_token(&deployment.token("shop", "read"));
    let [one, two, evidence, later] = ["one", "two", "evidence", "later"].map(|alias| shop.link(alias));
    let foreign = writer(&server, "press").link("foreign");
    server.admin.enforce(&evidence, "disable");
    let erase = json!({"action": "erase", "ids": [two.id, evidence.id, foreign.id]});
    shop.command(&one, "erase").expect_problem(403, "insufficient_scope");
    shop.post(BULK, erase.clone()).expect_problem(403, "insufficient_scope");

    server.admin.put("/v1/owners/shop", json!({"may_erase": true})).expect(200);
    reader.command(&one, "erase").expect_problem(403, "insufficient_scope");
    assert_eq!(shop.enforce(&one, "erase")["state"], "erased");
    shop.command(&evidence, "erase").expect_problem(403, "disabled_by_admin");
    shop.command(&foreign, "erase").expect_problem(404, "not_found");
    let ended = shop.link("ended");
    shop.enforce(&ended, "expire");
    let held = server.admin.enforce(&ended, "disable");
    assert_eq!(json!([held["state"], held["version"]]), json!(["expired", 3]));
    shop.command(&ended, "erase").expect_problem(403, "disabled_by_admin");
    let results = shop.post(BULK, erase).expect(200).json()["results"].clone();
    assert_eq!(
        json!([results[0]["link"]["state"], results[1]["problem"]["code"], results[2]["problem"]["code"]]),
        json!(["erased", "disabled_by_admin", "not_found"])
    );

    server.admin.put("/v1/owners/shop", json!({"may_erase": false})).expect(200);
    shop.command(&later, "erase").expect_problem(403, "insufficient_scope");
    assert_eq!(server.admin.enforce(&evidence, "erase")["state"], "erased");
}

fn one_call_erases_a_customer(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    server.admin.put("/v1/owners/shop", json!({"may_erase": true})).expect(201);
    let shop = writer(&server, "shop");
    let press = writer(&server, "press");
    let of = |customer: &str| json!({"external_id": customer});
    let foreign = press.link_with("foreign", of("c-1"));
    let other = shop.link_with("other", of("c-10"));
    let evidence = shop.link_with("evidence", of("c-1"));
    server.admin.enforce(&evidence, "disable");
    let expired = shop.link_with("expired", of("c-1"));
    shop.enforce(&expired, "expire");
    let newest = shop.link_with("newest", of("c-1"));

    let erase = json!({"action": "erase", "external_id": "c-1"});
    let answer = shop.post(BULK, erase.clone()).expect(200).json();
    let ids = |answer: &Value| {
        Value::from_iter(answer["results"].as_array().unwrap().iter().map(|result| result["id"].clone()))
    };
    assert_eq!(ids(&answer), json!([newest.id, expired.id, evidence.id]));
    assert_eq!(json!([answer["results"][2]["status"], answer["has_more"]]), json!([403, false]));
    assert_eq!(
        [&newest, &expired, &other, &foreign].map(|link| state(&server.admin, link)),
        ["erased", "erased", "active", "active"]
    );
    assert_eq!(ids(&shop.post(BULK, erase.clone()).json()), json!([evidence.id]));

    for (body, status, code) in [
        (json!({"action": "erase", "external_id": " "}), 422, "invalid_external_id"),
        (json!({"action": "expire", "external_id": "c-10"}), 422, "invalid_external_id"),
        (json!({"action": "erase", "external_id": "c-10", "ids": []}), 422, "invalid_ids"),
        (json!({"action": "erase", "external_id": "c-10", "reason": "Asked"}), 422, "invalid_reason"),
        (json!({"action": "erase"}), 422, "invalid_ids"),
        (json!({"action": "erase", "external_id": "c-1", "owner": "press"}), 403, "insufficient_scope"),
    ] {
        shop.post(BULK, body).expect_problem(status, code);
    }
    // An admin too reaches only the owner that is named.
    assert_eq!(ids(&server.admin.post(BULK, erase).json()), json!([]));
    let named = json!({"action": "erase", "external_id": "c-1", "owner": "press"});
    assert_eq!(ids(&server.admin.post(BULK, named).json()), json!([foreign.id]));
}

#[test]
fn a_customer_with_more_links_than_a_batch_takes_two_calls() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let draft = json!({"destination": "https://example.com/", "external_id": "c-1"});
    server.admin.create(draft.clone());
    server.admin.post("/v1/links/batch", json!({"links": vec![draft; 1000]})).expect(200);
    for expected in [json!([1000, true]), json!([1, false]), json!([0, false])] {
        let answer =
            server.admin.post(BULK, json!({"action": "erase", "external_id": "c-1"})).expect(200).json();
        assert_eq!(json!([answer["results"].as_array().unwrap().len(), answer["has_more"]]), expected);
    }
}

fn expired_links_are_erased_by_age(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let shop = writer(&server, "shop");
    let press = writer(&server, "press");
    let spam = writer(&server, "spam");
    let active = shop.link("active");
    let evidence = shop.link("evidence");
    server.admin.enforce(&evidence, "disable");
    let recent = press.link("recent");
    let of_suspended = spam.link("suspended");
    let old = shop.link("old");
    for link in [&evidence, &recent, &of_suspended, &old] {
        server.admin.enforce(link, "expire");
    }
    server.admin.post("/v1/owners/spam/suspend", json!({})).expect(200);
    // More than one step erases, and all of them expired long ago.
    let rows = String::from_iter(
        (0..250).map(|n| format!("past{n},https://example.com/{n},2020-01-01T00:00:00Z\n")),
    );
    let file = format!("alias,destination,expires_at\n{rows}");
    assert_eq!(press.request("POST", "/v1/imports").body("text/csv", file).send().json()["created"], 250);

    for (owner, time) in [("spam", "1s"), ("press", "90d"), ("shop", "1s")] {
        server.admin.put(&format!("/v1/owners/{owner}"), json!({"erase_expired_after": time})).expect(200);
    }
    eventually_eq(|| state(&shop, &old), "erased");
    eventually_eq(|| press.list("limit=1000"), ["recent"]);
    assert_eq!(
        [&active, &evidence, &recent, &of_suspended].map(|link| state(&server.admin, link)),
        ["active", "expired", "expired", "expired"]
    );
    let history = shop.get(&old.route("/history")).json();
    assert!(history["events"][2]["actor"]["owner"].as_str().unwrap().contains("retention"), "{history}");

    shop.enforce(&active, "expire");
    eventually_eq(|| state(&shop, &active), "erased");
}

fn state(client: &Client, link: &Link) -> String {
    client.get(&link.route("")).expect(200).json()["state"].as_str().unwrap().to_owned()
}
