//! The continuous backup, recovery and promotion.

mod faults;
mod recovery;
mod upkeep;

use std::fs;

use linkstone_tests::{
    Deployment, Server, Vault, eventually_eq, on_every_deployment, program, run, scratch_dir,
};
use serde_json::{Value, json};

on_every_deployment!(a_killed_store_restores_with_every_acknowledged_write);

fn a_killed_store_restores_with_every_acknowledged_write(old: &Deployment) {
    lose_and_restore(&Vault::directory(), old, &Deployment::embedded());
}

#[test]
#[ignore = "needs PostgreSQL, Redis and minio"]
fn from_sqlite_through_a_bucket_into_postgres() {
    lose_and_restore(&Vault::bucket(), &Deployment::embedded(), &Deployment::cluster());
}

#[cfg(feature = "eventstore")]
#[test]
fn from_sqlite_into_eventstoredb() {
    lose_and_restore(
        &Vault::directory(),
        &Deployment::embedded(),
        &Deployment::embedded().with_eventstoredb(),
    );
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_a_killed_store_restores_with_every_acknowledged_write() {
    let [old, new] = [(); 2].map(|()| Deployment::citus());
    lose_and_restore(&Vault::directory(), &old, &new);
}

fn lose_and_restore(vault: &Vault, old: &Deployment, new: &Deployment) {
    let server = vault.serve(old, &[]);
    let admin = &server.admin;
    let printed = admin.link("printed");
    assert_eq!(status(vault, old)["state"], "whole");
    let phishing = admin.link("phishing");
    admin.enforce(&phishing, "disable");
    let erased = admin.link_with("erased", json!({"title": "Mrs Example's invoice"}));
    admin.enforce(&erased, "erase");
    let ticket = admin.link_with("ticket", json!({"max_visits": 2}));
    server.visitor.visit_and_continue("ticket").expect_see_other(&ticket);
    let request = json!({"destination": "https://example.com/once"});
    let once = admin.create_under_key("key", request.clone()).expect(201).json();
    let kept = old.token("team", "write");
    let revoked = old.token("mallory", "write");
    old.revoke_token_of("mallory");
    old.linkstone(&["domain", "add", "go.example"]).run();
    admin.post("/v1/blocks", json!({"host": "bad.example", "reason": "phishing"}));
    let [feed, deleted] =
        [(); 2].map(|()| admin.post("/v1/feeds", json!({"types": ["*"]})).expect(201).json());
    let route = |feed: &Value| format!("/v1/feeds/{}", feed["id"].as_str().unwrap());
    admin.request("DELETE", &route(&deleted)).send().expect(204);
    server.kill();

    let restored = vault.restore(new).json();
    assert_eq!((&restored["links"], &restored["has_every_write"]), (&json!(5), &json!(true)));
    vault.linkstone(new, &["promote"]).run();
    let server = vault.serve(new, &[]);
    let admin = &server.admin;
    server.visitor.visit("printed").expect_redirect(&printed);
    server.visitor.visit("phishing").expect(404);
    assert_eq!(admin.get(&erased.route("")).json()["title"], Value::Null);
    server.visitor.visit_and_continue("ticket").expect_see_other(&ticket);
    server.visitor.visit("ticket").expect(404);
    assert_eq!(admin.create_under_key("key", request).json()["id"], once["id"]);
    admin.with_token(&kept).get("/v1/links").expect(200);
    admin.with_token(&revoked).get("/v1/links").expect(401);
    admin.link_with("there", json!({"domain": "go.example"}));
    admin.post("/v1/links", json!({"destination": "https://bad.example/"})).expect(422);
    admin.get(&route(&feed)).expect(200);
    admin.get(&route(&deleted)).expect(404);
    let audit_log = new.linkstone(&["audit-log"]).run();
    assert!(audit_log.contains("store_restored") && audit_log.contains("store_promoted"), "{audit_log}");

    // The backup goes on under its new store.
    vault.linkstone(new, &["verify-backup"]).run();
    assert_eq!(vault.restore(&Deployment::embedded()).json()["links"], 6);
}

#[test]
fn a_store_in_use_gets_a_whole_copy_with_its_clicks_counted_once() {
    let (vault, old, new) = (Vault::directory(), Deployment::embedded(), Deployment::embedded());
    let server = old.serve(&[]);
    assert_eq!(status(&vault, &old)["state"], "none");
    let link = server.admin.link("before");
    server.visitor.visit("before").expect_redirect(&link);
    server.terminate();
    let server = vault.serve(&old, &[]);
    await_whole(&server);
    server.visitor.visit("before").expect_redirect(&link);
    server.terminate();

    vault.restore(&new).run();
    vault.linkstone(&new, &["promote"]).run();
    let server = vault.serve(&new, &[]);
    eventually_eq(|| server.admin.clicks(&link), 2);
    new.linkstone(&["projection", "verify"]).run();
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn in_a_fleet_every_node_waits_for_the_one_that_ships_and_another_takes_over() {
    let (vault, old, new) = (Vault::directory(), Deployment::cluster(), Deployment::embedded());
    let standby = vault.serve(&old, &["--roles", "command", "--backup-wait", "30s"]);
    let shipper = vault.serve(&old, &["--backup-wait", "30s"]);
    let without_url = old.serve(&["--roles", "command,redirect"]);
    let ticket = without_url.admin.link_with("ticket", json!({"max_visits": 1}));
    standby.admin.link("first");
    shipper.kill();
    without_url.admin.link("second");
    without_url.visitor.visit_and_continue("ticket").expect_see_other(&ticket);
    standby.kill();

    assert_eq!(vault.restore(&new).json()["links"], 3);
    vault.linkstone(&new, &["promote"]).run();
    vault.serve(&new, &[]).visitor.visit("ticket").expect(404);
}

#[test]
#[ignore = "needs age and zstd"]
fn the_age_program_opens_every_object_and_every_file() {
    let (vault, deployment, dir) = (Vault::directory(), Deployment::embedded(), scratch_dir());
    let server = vault.serve(&deployment, &[]);
    server.admin.link_with("secret", json!({"title": "Merger plans"}));
    server.terminate();
    let file = dir.path().join("archive");
    for _ in 0..2 {
        vault.linkstone(&deployment, &["backup", file.to_str().unwrap()]).run();
    }

    assert!(plain_text(&vault).contains("Merger plans"));
    assert!(opened(&vault, &file).contains("Merger plans"));
    let restore = || Deployment::embedded().linkstone(&["restore", "--dry-run", file.to_str().unwrap()]);
    assert!(restore().fails_with(1).contains("is encrypted; put its key in LINKSTONE_BACKUP_KEY"));
    assert!(
        restore()
            .env("LINKSTONE_BACKUP_KEY", Vault::directory().key)
            .fails_with(1)
            .contains("is not the key")
    );
    assert_eq!(restore().env("LINKSTONE_BACKUP_KEY", &vault.key).json()["links"], 1);
}

fn status(vault: &Vault, deployment: &Deployment) -> Value {
    vault.linkstone(deployment, &["backup-status"]).json()
}

fn await_whole(server: &Server) {
    eventually_eq(|| server.metric("linkstone_backup{state=\"whole\"}"), 1.0);
}

/// All that the backup's objects say. One that is pruned meanwhile says nothing.
fn plain_text(vault: &Vault) -> String {
    let dir = scratch_dir();
    let copy = dir.path().join("object");
    let files = ["", "base", "log", "packs"].into_iter().flat_map(|folder| vault.files(folder));
    files.filter(|file| fs::copy(file, &copy).is_ok()).map(|_| opened(vault, &copy)).collect()
}

fn opened(vault: &Vault, file: &std::path::Path) -> String {
    let script = r#"set -o pipefail; age -d -i <(echo "$KEY") "$0" | zstdcat"#;
    run(program("bash").args(["-c", script]).arg(file).env("KEY", &vault.key))
}
