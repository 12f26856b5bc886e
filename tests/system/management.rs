//! Domains, owners, members, people, tokens and the audit log through the API.

mod command_line;
mod domains;
mod erasure;
mod teams;

use std::fs;

use linkstone_tests::{ADMIN_TOKEN, Client, Deployment, Process, Server, program, repository, scratch_dir};
use serde_json::{Value, json};

#[test]
#[ignore = "needs curl and jq"]
fn the_guides_script_can_be_run_twice() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let dir = scratch_dir();
    let guide = fs::read_to_string(repository().join("docs/automation.md")).unwrap();
    let script = String::from_iter(guide.split("```").filter_map(|block| block.strip_prefix("sh\n")));
    let run = || {
        let mut shell = program("bash");
        shell.args(["-c", &script]).current_dir(&dir).env("no_proxy", "*");
        shell.env("LINKSTONE_URL", server.url()).env("LINKSTONE_TOKEN", ADMIN_TOKEN);
        shell.env("WEBHOOK_URL", format!("{}/healthz", server.url()));
        let shell = Process::spawn(shell);
        assert!(shell.wait().success(), "{}", shell.log());
        shell.stdout()
    };

    let first = run();
    let entries = audit_log(&server);
    assert_eq!(run(), "");
    assert_eq!(audit_log(&server), entries);

    let invitations = Vec::from_iter(first.lines().filter_map(|line| line.split_once(&server.url())));
    assert_eq!(invitations.len(), 3, "{first}");
    for (_, path) in invitations {
        server.visitor.get(path).expect(200);
    }
    assert!(fs::read_to_string(dir.path().join("shop-webhook.secret")).unwrap().starts_with("whsec_"));
    let shop =
        server.visitor.with_token(fs::read_to_string(dir.path().join("shop-orders.token")).unwrap().trim());
    assert_eq!(every(&shop, "domains", "domains", "host"), json!([null, "sms.example"]));
    assert_eq!(shop.get("/v1/feeds").json()["feeds"].as_array().unwrap().len(), 1);
    shop.link_with("order", json!({"domain": "sms.example"}));
}

#[test]
fn a_restored_store_has_the_teams_of_domains_and_the_settings_of_owners() {
    let source = Deployment::embedded();
    let server = source.serve(&[]);
    let owner = server
        .admin
        .put("/v1/owners/shop", json!({"may_erase": true, "erase_expired_after": "90d"}))
        .expect(201)
        .json();
    server.admin.put("/v1/domains/default", json!({"owners": ["press", "shop"]})).expect(200);
    server.admin.put("/v1/domains/go.example", json!({"owners": ["shop"]})).expect(201);
    let dir = scratch_dir();
    let archive = dir.path().join("backup").display().to_string();
    source.linkstone(&["backup", &archive]).run();

    let copy = Deployment::embedded();
    copy.restore(&archive);
    let server = copy.serve(&[]);
    assert_eq!(server.admin.get("/v1/owners/shop").json(), owner);
    assert_eq!(every(&server.admin, "domains", "domains", "owners"), json!([["press", "shop"], ["shop"]]));
}

/// A client with a new token of this owner.
fn writer(server: &Server, owner: &str) -> Client {
    let made = server.admin.post("/v1/tokens", json!({"owner": owner})).expect(201).json();
    server.visitor.with_token(made["token"].as_str().unwrap())
}

/// One field of each item of a list, which is read in pages of two.
#[track_caller]
fn every(client: &Client, route: &str, list: &str, field: &str) -> Value {
    let mut found = Vec::new();
    let mut cursor = String::new();
    loop {
        let page = client.get(&format!("/v1/{route}?limit=2&cursor={cursor}")).expect(200).json();
        let items = page[list].as_array().unwrap();
        assert!(items.len() <= 2, "{page}");
        found.extend(items.iter().map(|item| item[field].clone()));
        match page["next_cursor"].as_str() {
            Some(next) => cursor = next.to_owned(),
            None => return found.into(),
        }
    }
}

/// The type of each entry, newest first.
fn audit_log(server: &Server) -> Vec<String> {
    serde_json::from_value(every(&server.admin, "audit-log", "entries", "type")).unwrap()
}
