//! Signed statements about links, their keys, and `linkstone link prove`.

use std::fs;

use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Linkstone, Server, at_once, eventually_eq, on_both_deployments, program,
    repository, scratch_dir,
};
use serde_json::{Value, json};

use crate::dashboard::{Session, assert_has};

on_both_deployments!(one_key_is_made_and_it_outlives_rotations_and_restores);

fn about(visitor: &Client, alias: &str) -> Value {
    visitor
        .request("GET", &format!("/{alias}+"))
        .header("Accept", "application/json")
        .send()
        .expect(200)
        .json()
}

fn keys(server: &Server) -> Value {
    server.visitor.get("/-/keys").expect(200).json()
}

/// The claims, if an independent library accepts the statement.
fn verified(statement: &Value, keys: &Value) -> Option<Value> {
    let mut node = program("node");
    node.arg(repository().join("dashboard/tests/verify-statement.js"));
    let output = node.arg(statement.as_str().unwrap()).arg(keys.to_string()).output().unwrap();
    output.status.success().then(|| serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
#[ignore = "needs Node.js"]
fn a_statement_says_what_the_page_does_and_another_library_verifies_it() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let Server { admin, visitor, .. } = &server;
    let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://example.com/app"}]);
    let fixed = admin.link_with("fixed", json!({"rules": rules}));
    let editable =
        admin.link_with("editable", json!({"destination": "https://example.com/before", "editable": true}));
    admin.patch(&editable.route(""), json!({"destination": "https://example.com/after"})).expect(200);
    admin.link_with(
        "locked",
        json!({"destination": "https://example.com/secret", "rules": rules, "password": "open sesame"}),
    );
    admin.link_with("once", json!({"destination": "https://example.com/secret", "max_visits": 1}));

    let mut answer = about(visitor, "fixed");
    let statement = answer.as_object_mut().unwrap().remove("statement").unwrap();
    assert_eq!(
        answer.as_object_mut().unwrap().remove("keys_url").unwrap(),
        format!("{}/-/keys", server.url())
    );
    admin.post("/v1/keys", json!({})).expect(200);
    let claims = verified(&statement, &keys(&server)).unwrap();
    assert_eq!(claims, answer);
    assert_eq!(
        json!([
            claims["short_url"],
            claims["destination"],
            claims["rules"],
            claims["fixed"],
            claims["version"]
        ]),
        json!([format!("{}/fixed", server.url()), fixed.json["destination"], rules, true, 1])
    );

    let edited = about(visitor, "editable");
    let claims = verified(&edited["statement"], &keys(&server)).unwrap();
    assert_eq!(json!([claims["fixed"], claims["changes"], claims["version"]]), json!([false, 1, 2]));
    assert!(!claims.to_string().contains("/before") && !edited.to_string().contains("/before"));
    for alias in ["locked", "once"] {
        let answer = about(visitor, alias);
        let claims = verified(&answer["statement"], &keys(&server)).unwrap();
        assert!(!format!("{claims}{answer}").contains("example.com"), "{claims}");
    }

    let parts = |statement: &Value| Vec::from_iter(statement.as_str().unwrap().split('.').map(str::to_owned));
    let mut forged = parts(&statement);
    forged[1] = parts(&edited["statement"]).remove(1);
    assert_eq!(verified(&json!(forged.join(".")), &keys(&server)), None);

    assert_has(&visitor.get("/fixed+").expect(200).text(), "<html");
    admin.enforce(&fixed, "disable");
    visitor.request("GET", "/fixed+").header("Accept", "application/json").send().expect(404);
}

fn one_key_is_made_and_it_outlives_rotations_and_restores(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    assert_eq!(keys(&server), json!({"keys": []}));
    let links = Vec::from_iter((0..8).map(|n| server.admin.link(&format!("link-{n}"))));
    at_once(links.len(), |n| about(&server.visitor, &format!("link-{n}")));
    let first = keys(&server)["keys"].clone();
    assert_eq!(first.as_array().unwrap().len(), 1);

    deployment.linkstone(&["key", "rotate"]).run();
    Linkstone::new(&["key", "rotate", "--url", &server.url(), "--token", ADMIN_TOKEN]).run();
    let page = Session::of(&server, ADMIN_TOKEN).submit("system/key", &[]);
    let all = keys(&server);
    assert_eq!(all["keys"][3], first[0]);
    assert_has(&page, all["keys"][0]["kid"].as_str().unwrap());
    assert_eq!(deployment.linkstone(&["key", "list"]).json(), all);
    assert_eq!(server.admin.get("/v1/audit-log").json()["entries"][0]["type"], "key_rotated");
    assert_eq!(deployment.sql("links.db", "SELECT count(secret) FROM signing_keys").trim(), "1");

    let dir = scratch_dir();
    let archive = dir.path().join("archive").display().to_string();
    deployment.linkstone(&["backup", &archive]).run();
    let restored = Deployment::embedded();
    restored.restore(&archive);
    let server = restored.serve(&[]);
    Linkstone::new(&[
        "link",
        "prove",
        &format!("{}/link-0", server.url()),
        "--file",
        &format!("{archive}.proof"),
    ])
    .run();
    assert_eq!(keys(&server), all);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_redirect_node_without_a_base_url_states_the_short_url_that_was_published() {
    let deployment = Deployment::cluster();
    let command = deployment.serve(&["--roles", "command,projector", "--base-url", "https://s.example"]);
    let node = deployment.serve(&["--roles", "redirect"]);
    command.admin.link("spring");

    let answer = about(&node.visitor, "spring");

    assert_eq!(answer["short_url"], "https://s.example/spring");
    assert_eq!(answer["keys_url"], "https://s.example/-/keys");
    assert_eq!(keys(&node), keys(&command));
}

#[test]
fn prove_takes_a_destination_that_looks_like_the_short_url_for_what_it_is() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--allow-private-destinations"]);
    let destination = "https://127.0.0.1:1/manual";
    server.admin.create(json!({"alias": "manual", "destination": destination}));

    let proved = Linkstone::new(&["link", "prove", &format!("{}/manual", server.url())]).json();

    assert_eq!(proved["proof"]["redirect"], destination);
}

#[test]
fn prove_saves_a_statement_and_notices_a_promise_that_is_broken() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let link = server.admin.link_with("spring", json!({"destination": "https://example.com/spring"}));
    let dir = scratch_dir();
    let file = dir.path().join("proof.jsonl");
    let url = server.url();
    let prove = |alias: &str| {
        Linkstone::new(&["link", "prove", &format!("{url}/{alias}"), "--file", file.to_str().unwrap()])
    };

    assert_has(&prove("spring").run(), "https://example.com/spring");
    server.admin.post("/v1/keys", json!({})).expect(200);
    let again = prove("spring+").json();
    assert_eq!(json!([again["compared"], again["faults"]]), json!([1, []]));
    assert_eq!(server.admin.clicks(&link), 0);
    server.admin.link("other");
    assert_has(&prove("other").fails_with(1), "is about another link");
    assert_has(&prove("unknown").fails_with(1), "makes no statement");

    // An operator with the database in hand points the fixed link elsewhere.
    eventually_eq(|| server.admin.list("").len(), 2);
    server.terminate();
    let triggers = deployment.sql("links.db", "SELECT 'DROP TRIGGER ' || name || ';' FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = 'events'");
    deployment.sql(
        "links.db",
        &format!("{triggers} UPDATE events SET data = replace(data, '.com/spring', '.com/winter')"),
    );
    server.restart();
    let complaint = prove("spring").fails_with(1);
    assert_has(
        &complaint,
        "fixed to https://example.com/spring, and now it leads to https://example.com/winter",
    );
    let saved = fs::read_to_string(&file).unwrap();
    assert_eq!(saved.lines().count(), 3);

    server.admin.enforce(&link, "disable");
    assert_has(&prove("spring").fails_with(1), "fixed to https://example.com/spring");

    fs::write(&file, saved.replacen(".eyJ", ".eyK", 1)).unwrap();
    assert_has(&prove("spring").fails_with(1), "line 1 of");
}
