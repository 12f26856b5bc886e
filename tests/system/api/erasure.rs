//! From the moment of an erasure, no answer shows what was erased.

use linkstone_tests::{Deployment, Link, eventually_eq, on_every_deployment};
use serde_json::json;

on_every_deployment!(no_answer_shows_an_erased_text_even_while_the_list_lags);

fn no_answer_shows_an_erased_text_even_while_the_list_lags(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let token = deployment.token("ines", "write");
    let ines = server.visitor.with_token(&token);
    let body = json!({
        "alias": "leak", "destination": "https://example.com/private-1", "title": "private 2", "tags": ["private-3"],
        "rules": [{"if": {"os": ["ios"]}, "destination": "https://private-4.example/"}], "external_id": "private-5",
        "editable": true, "password": "private 6",
    });
    let link = Link::from_json(ines.create_under_key("k", body.clone()).expect(201).json());
    ines.patch(
        &link.route(""),
        json!({"destination": "https://example.com/private-7", "title": "private 8"}),
    );
    ines.post(&link.route("/disable"), json!({"reason": "private 9"}));
    ines.link("newer");
    eventually_eq(|| ines.list(""), ["newer", "leak"]);
    let cursor = ines.get("/v1/links?limit=1").json()["next_cursor"].as_str().unwrap().to_owned();
    server.terminate();

    let server = deployment.serve(&["--roles", "command,redirect"]);
    let ines = server.visitor.with_token(&token);

    ines.command(&link, "erase").expect_problem(403, "insufficient_scope");
    let erased = server.admin.enforce(&link, "erase");
    assert_eq!(
        json!([erased["state"], erased["destination"], erased["has_password"]]),
        json!(["erased", "", false])
    );
    let created_at = link.json["created_at"].as_str().unwrap();
    let routes = [
        link.route(""),
        link.route("/history"),
        link.route(&format!("/history?at={created_at}")),
        "/v1/links".to_owned(),
        "/v1/links?q=private".to_owned(),
        format!("/v1/links?cursor={cursor}"),
    ];
    let mut seen = routes.map(|route| ines.get(&route).expect(200).text()).to_vec();
    seen.extend([erased.to_string(), ines.create_under_key("k", body).expect(200).text()]);
    for flags in [&[][..], &["--json"], &["--at", created_at], &["--at", created_at, "--json"]] {
        seen.push(deployment.linkstone(&["audit", "leak"]).args(flags).run());
    }
    for text in seen {
        assert!(!text.contains("private"), "{text}");
    }

    let history = ines.get(&link.route("/history")).json();
    let who_did_what = history["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|event| json!([event["type"], event["actor"]["owner"]]));
    assert_eq!(
        json!(Vec::from_iter(who_did_what)),
        json!([
            ["created", "ines"],
            ["title_changed", "ines"],
            ["destination_changed", "ines"],
            ["disabled", "ines"],
            ["erased", "admin"]
        ])
    );
    assert_eq!(server.admin.enforce(&link, "erase")["version"], erased["version"]);
    ines.patch(&link.route(""), json!({"title": "Again"})).expect_problem(409, "link_erased");
    server.admin.command(&link, "enable").expect_problem(409, "link_erased");
    ines.post("/v1/links", json!({"alias": "leak", "destination": "https://example.com/"}))
        .expect_problem(409, "alias_taken");

    server.terminate();
    let server = deployment.serve(&[]);
    let ines = server.visitor.with_token(&token);
    eventually_eq(|| ines.list("state=erased"), ["leak"]);
    assert_eq!(ines.list(""), ["newer"]);
    assert!(!ines.get("/v1/exports").expect(200).text().contains("leak"));
}
