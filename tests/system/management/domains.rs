//! Adding and changing domains, and keeping them for some teams.

use linkstone_tests::{Deployment, on_both_deployments};
use serde_json::json;

use super::{audit_log, every, writer};

on_both_deployments!(a_domain_is_added_changed_and_removed, only_its_teams_make_links_on_a_domain);

const GO: &str = "/v1/domains/go.example";

fn a_domain_is_added_changed_and_removed(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let on = |host: &str, path: &str| server.visitor.request("GET", path).header("Host", host).send();
    let body = json!({
        "alias_case": "sensitive", "also": ["Old.Example"], "root_url": "https://example.com/",
        "not_found_url": "https://example.com/404", "owners": ["sales", "press", "sales"],
    });
    admin.get(GO).expect_problem(404, "not_found");
    let added = admin.put(GO, body.clone()).expect(201).json();
    assert_eq!(
        json!([
            added["host"],
            added["alias_case"],
            added["also"],
            added["owners"],
            added["certificate"]["state"]
        ]),
        json!(["go.example", "sensitive", ["old.example"], ["press", "sales"], "off"])
    );
    assert_eq!(on("old.example", "/").header("location"), Some("https://example.com/"));
    assert_eq!(on("go.example", "/nothing").header("location"), Some("https://example.com/404"));

    // Neither a repeat, nor an empty body, nor the answer itself changes anything.
    let entries = audit_log(&server);
    let shown = admin.get(GO).expect(200).json();
    for body in [body, json!({}), shown.clone()] {
        admin.put(GO, body).expect(200);
    }
    assert_eq!(admin.get(GO).json(), shown);
    assert_eq!(audit_log(&server), entries);
    let newest = admin.get("/v1/audit-log?limit=1").json()["entries"][0].clone();
    assert_eq!(json!([newest["subject"], newest["actor"]["owner"]]), json!(["go.example", "admin"]));

    let changed = admin.put(GO, json!({"root_url": null, "owners": null})).expect(200).json();
    assert_eq!(
        json!([changed["root_url"], changed["not_found_url"], changed["owners"]]),
        json!([null, "https://example.com/404", []])
    );
    for host in ["c.example", "a.example", "b.example"] {
        admin.put(&format!("/v1/domains/{host}"), json!({"owners": ["sales"]})).expect(201);
    }
    let hosts = json!([null, "a.example", "b.example", "c.example", "go.example"]);
    assert_eq!(every(admin, "domains", "domains", "host"), hosts);
    let second = format!(
        "/v1/domains?limit=1&cursor={}",
        admin.get("/v1/domains?limit=1").json()["next_cursor"].as_str().unwrap()
    );
    assert_eq!(admin.get(&second).json()["domains"][0]["host"], "a.example");

    admin.link_with("kept", json!({"domain": "go.example"}));
    admin.delete(GO).expect_problem(409, "domain_has_links");
    admin.delete("/v1/domains/default").expect_problem(409, "conflict");
    admin.delete("/v1/domains/never.example").expect_problem(404, "not_found");
    admin.delete("/v1/domains/a.example").expect(204);
    admin.get("/v1/domains/a.example").expect(404);
    assert_eq!(admin.put("/v1/domains/a.example", json!({})).expect(201).json()["owners"], json!([]));
}

#[test]
fn a_refused_change_leaves_nothing_behind() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--base-url", "https://s.example"]);
    let admin = &server.admin;
    admin.put(GO, json!({"also": ["old.example"]})).expect(201);
    admin.link_with("kept", json!({"domain": "go.example"}));
    let entries = audit_log(&server);

    for (host, mut body, status, code) in [
        ("new.example", json!({"also": ["old.example"]}), 409, "conflict"),
        ("new.example", json!({"root_url": "https://go.example/taken"}), 409, "conflict"),
        ("new.example", json!({"root_url": "https://new.example/"}), 422, "invalid_root_url"),
        ("new.example", json!({"not_found_url": "javascript:1"}), 422, "invalid_not_found_url"),
        ("new.example", json!({"also": ["*"]}), 422, "invalid_also"),
        ("new.example", json!({"also": ["https://a.example/"]}), 422, "invalid_also"),
        ("new.example", json!({"alias_case": "upper"}), 422, "invalid_alias_case"),
        ("new.example", json!({"colour": "red"}), 422, "unknown_field"),
        ("go.example", json!({"alias_case": "sensitive"}), 409, "conflict"),
        ("www.go.example", json!({}), 409, "conflict"),
        ("s.example", json!({}), 409, "conflict"),
        ("a%00b", json!({}), 422, "invalid_host"),
    ] {
        body["owners"] = json!(["sales"]);
        admin.put(&format!("/v1/domains/{host}"), body).expect_problem(status, code);
    }
    admin.put(GO, json!({"owners": ["a/b"]})).expect_problem(422, "invalid_owners");
    admin.get("/v1/domains?cursor=%21").expect_problem(422, "invalid_cursor");
    assert_eq!(audit_log(&server), entries);

    admin.link("first");
    admin.put("/v1/domains/default", json!({"also": ["*"]})).expect(200);
    admin.put("/v1/domains/new.example", json!({})).expect_problem(409, "host_may_be_in_use");
    admin.put("/v1/domains/new.example", json!({"unused": true})).expect(201);
}

fn only_its_teams_make_links_on_a_domain(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let sales = writer(&server, "sales");
    let press = writer(&server, "press");
    let draft = json!({"destination": "https://example.com/", "domain": "go.example"});
    server.admin.put(GO, json!({"also": ["old.example"]})).expect(201);
    let earlier = press.link_with("earlier", json!({"domain": "go.example"}));
    press.create_under_key("before", draft.clone()).expect(201);

    server.admin.put(GO, json!({"owners": ["sales", "shop"]})).expect(200);
    for domain in ["go.example", "www.go.example", "old.example"] {
        let draft = json!({"destination": "https://example.com/", "domain": domain});
        press.post("/v1/links", draft).expect_problem(403, "domain_not_allowed");
    }
    sales.create(draft.clone());
    server.admin.create(draft.clone());
    press.create_under_key("before", draft.clone()).expect(200);
    press.patch(&earlier.route(""), json!({"title": "Still theirs"})).expect(200);

    let batch =
        press.post("/v1/links/batch", json!({"links": [draft, {"destination": "https://example.com/"}]}));
    let results = batch.expect(200).json()["results"].clone();
    assert_eq!(
        json!([results[0]["status"], results[0]["problem"]["code"], results[1]["status"]]),
        json!([403, "domain_not_allowed", 201])
    );

    let file = "domain,alias,destination\ngo.example,one,https://example.com/1\n,two,https://example.com/2\n";
    let import =
        |query: &str| press.request("POST", &format!("/v1/imports?{query}")).body("text/csv", file).send();
    import("domain=go.example").expect_problem(403, "domain_not_allowed");
    let report = import("").expect(200);
    assert!(report.json()["created"] == 1 && report.text().contains("domain_not_allowed"), "{report:?}");

    assert_eq!(every(&press, "domains", "domains", "host"), json!([null]));
    assert_eq!(every(&sales, "domains", "domains", "owners"), json!([[], ["sales"]]));
    assert_eq!(every(&sales, "domains", "domains", "certificate"), json!([null, null]));
    server.admin.put("/v1/domains/default", json!({"owners": ["sales"]})).expect(200);
    press
        .post("/v1/links", json!({"destination": "https://example.com/"}))
        .expect_problem(403, "domain_not_allowed");
    assert_eq!(every(&press, "domains", "domains", "host"), json!([]));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_change_of_teams_holds_on_every_node_when_it_returns() {
    let deployment = Deployment::cluster();
    let one = deployment.serve(&[]);
    let other = deployment.serve(&[]);
    let press = writer(&other, "press");
    press.link("before");
    one.admin.put("/v1/domains/default", json!({"owners": ["sales"]})).expect(200);
    press
        .post("/v1/links", json!({"destination": "https://example.com/"}))
        .expect_problem(403, "domain_not_allowed");
    one.admin.put("/v1/domains/default", json!({"owners": []})).expect(200);
    press.link("after");
}

#[test]
fn locked_aliases_are_unlocked_for_one_domain() {
    let deployment = Deployment::embedded();
    deployment.serve(&[]).terminate();
    deployment.sql("links.db", "INSERT INTO settings VALUES ('aliases_locked', '')");
    let server = deployment.serve(&[]);
    let sales = writer(&server, "sales");
    assert_eq!(server.admin.put(GO, json!({})).expect(201).json()["aliases_locked"], true);

    for _ in 0..2 {
        assert_eq!(
            server.admin.put(GO, json!({"unlock_aliases": true})).expect(200).json()["aliases_locked"],
            false
        );
    }
    sales.link_with("sale", json!({"domain": "go.example"}));
    sales
        .post("/v1/links", json!({"destination": "https://example.com/", "alias": "sale"}))
        .expect_problem(403, "aliases_locked");
    assert_eq!(audit_log(&server).iter().filter(|kind| *kind == "aliases_unlocked").count(), 1);
}
