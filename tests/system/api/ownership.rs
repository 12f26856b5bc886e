//! A link that is given to another owner.

use linkstone_tests::{ADMIN_TOKEN, Deployment, Link, Linkstone, eventually_eq, on_both_deployments};
use serde_json::json;

on_both_deployments!(a_transferred_link_moves_with_its_clicks_and_history);

fn a_transferred_link_moves_with_its_clicks_and_history(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let [ada, bob] = ["ada", "bob"].map(|owner| server.visitor.with_token(&deployment.token(owner, "write")));
    let body = json!({"alias": "promo", "destination": "https://example.com/spring", "tags": ["mail"]});
    let link = Link::from_json(ada.create_under_key("k", body.clone()).expect(201).json());
    server.visitor.visit("promo").expect_redirect(&link);

    let route = link.route("/transfer");
    ada.post(&route, json!({"owner": "bob"})).expect_problem(403, "insufficient_scope");
    server.admin.post(&route, json!({"owner": "(admin)"})).expect_problem(422, "invalid_owner");
    server.admin.post(&route, json!({})).expect_problem(422, "invalid_owner");
    let transfer =
        ["link", "transfer", "promo", "--owner", "bob", "--url", &server.url(), "--token", ADMIN_TOKEN];
    assert!(Linkstone::new(&transfer).run().ends_with("/promo is owned by bob"));
    assert_eq!(server.admin.post(&route, json!({"owner": "bob"})).expect(200).json()["version"], 2);

    for rest in ["", "/history", "/analytics"] {
        ada.get(&link.route(rest)).expect_problem(404, "not_found");
    }
    ada.command(&link, "disable").expect_problem(404, "not_found");
    assert_eq!(ada.create_under_key("k", body).expect(200).json(), link.json, "a retry makes no second link");
    let event = &bob.get(&link.route("/history")).expect(200).json()["events"][1];
    assert_eq!(
        json!([event["type"], event["data"], event["actor"]["owner"]]),
        json!(["transferred", {"previous_owner": "ada", "owner": "bob"}, "admin"])
    );
    assert!(deployment.linkstone(&["audit", "promo"]).run().contains("from ada to bob"));
    eventually_eq(|| bob.clicks(&link), 1);

    let only_bob_finds_it = || {
        for query in ["", "tag=mail", "q=spring", "destination_host=example.com"] {
            eventually_eq(|| bob.list(query), ["promo"]);
            assert!(ada.list(query).is_empty(), "{query}");
        }
        let exports = [&ada, &bob].map(|owner| owner.get("/v1/exports").expect(200).text().contains("promo"));
        assert_eq!(exports, [false, true]);
    };
    only_bob_finds_it();
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    only_bob_finds_it();

    // The idempotency record is the first owner's, and its hash of the request must go too.
    let fingerprint = || deployment.sql("links.db", "SELECT fingerprint FROM idempotency_records");
    let before = fingerprint();
    server.admin.enforce(&link, "erase");
    eventually_eq(|| fingerprint() == before, false);
    server.admin.post(&route, json!({"owner": "ada"})).expect_problem(409, "link_erased");
}
