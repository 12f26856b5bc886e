//! A restored store, before and after its promotion.

use chrono::Utc;
use linkstone_tests::{Deployment, Vault, eventually, eventually_eq, on_both_deployments, scratch_dir};
use serde_json::{Value, json};

on_both_deployments!(
    a_drill_changes_nothing_and_a_promotion_takes_later_writes_and_shuts_the_old_store_out,
    after_a_loss_all_that_may_have_been_lost_fails_closed,
);

fn a_drill_changes_nothing_and_a_promotion_takes_later_writes_and_shuts_the_old_store_out(new: &Deployment) {
    let (vault, old) = (Vault::directory(), Deployment::embedded());
    let production = vault.serve(&old, &["--backup-wait", "2s"]);
    let link = production.admin.link("before");
    let ticket = production.admin.link_with("ticket", json!({"max_visits": 1}));

    let said = vault.restore(new).output().stderr;
    assert!(said.contains("in recovery") && said.contains("linkstone promote"), "{said}");
    let drill = vault.serve(new, &[]);
    eventually("the greeting says what comes next", || drill.stdout().contains("`linkstone promote`"));
    assert!(!drill.stdout().contains("Make a link"));
    drill.visitor.visit("before").expect_redirect(&link);
    drill.visitor.visit_and_continue("ticket").expect(503);
    drill.admin.get("/v1/links").expect_problem(503, "in_recovery");
    drill
        .admin
        .post("/v1/links", json!({"destination": "https://example.com/"}))
        .expect_problem(503, "in_recovery");
    assert!(drill.visitor.get("/-/").expect(503).text().contains("in recovery"));
    let token = new.token("made-in-recovery", "read");
    assert_eq!(drill.metric("linkstone_backup{state=\"recovery\"}"), 1.0);

    let later = production.admin.link("later");
    production.admin.enforce(&link, "disable");
    vault.linkstone(new, &["promote"]).run();
    eventually_eq(|| drill.admin.with_token(&token).get("/v1/links").status, 200);
    eventually_eq(|| drill.visitor.visit("before").status, 404);
    drill.visitor.visit("later").expect_redirect(&later);
    drill.visitor.visit_and_continue("ticket").expect_see_other(&ticket);
    assert!(vault.linkstone(new, &["promote"]).fails_with(1).contains("not in recovery"));

    production.admin.command(&link, "disable").expect(503);
    production.admin.post("/v1/links", json!({"destination": "https://example.com/"})).expect(503);
    production.visitor.visit_and_continue("ticket").expect(503);
    assert!(production.log().contains("has taken the backup over"));
    production.kill();
    assert!(vault.linkstone(&old, &["serve"]).fails_with(1).contains("has taken the backup over"));
    assert!(old.linkstone(&["serve"]).fails_with(1).contains("has taken the backup over"));
    vault.linkstone(new, &["verify-backup"]).run();
}

fn after_a_loss_all_that_may_have_been_lost_fails_closed(new: &Deployment) {
    let (old, dir) = (Deployment::embedded(), scratch_dir());
    let server = old.serve(&[]);
    server.admin.link_with("ticket", json!({"max_visits": 5}));
    let team = old.token("team", "write");
    let file = dir.path().join("archive").to_str().unwrap().to_owned();
    old.linkstone(&["backup", &file]).run();

    new.linkstone(&["restore", &file]).run();
    let refusal = new.linkstone(&["promote"]).fails_with(1);
    assert!(refusal.contains("--nothing-lost") && refusal.contains("--after-loss"), "{refusal}");
    let token = new.linkstone(&["promote", "--after-loss"]).run();
    let server = new.serve(&[]);
    server.admin.get("/v1/links").expect(401);
    server.admin.with_token(&team).get("/v1/links").expect(401);
    server.visitor.visit("ticket").expect(404);
    server.admin.with_token(&token).link("by-the-admin");

    let team = server.admin.with_token(&new.token("team", "write"));
    let chosen = json!({"destination": "https://example.com/", "alias": "printed"});
    team.post("/v1/links", chosen.clone()).expect_problem(403, "aliases_locked");
    let import = team
        .request("POST", "/v1/imports")
        .body("text/csv", "alias,destination\nprinted,https://example.com/\n");
    assert!(import.send().text().contains("aliases_locked"));
    team.create(json!({"destination": "https://example.com/"}));
    new.linkstone(&["domain", "set", "default", "--unlock-aliases"]).run();
    team.post("/v1/links", chosen).expect(201);
}

#[test]
fn a_restore_to_a_time_undoes_changes_but_keeps_aliases_erasures_visits_and_revocations() {
    let (vault, old, new) = (Vault::directory(), Deployment::embedded(), Deployment::embedded());
    let server = vault.serve(&old, &[]);
    let admin = &server.admin;
    let disabled = admin.link("disabled");
    let erased = admin.link_with("erased", json!({"title": "Mrs Example"}));
    let ticket = admin.link_with("ticket", json!({"max_visits": 1}));
    let revoked = old.token("mallory", "write");
    let share = admin.post("/v1/shares", json!({"link_id": ticket.id})).expect(201).json();
    admin.post("/v1/keys", json!({})).expect(200);
    let time = Utc::now();
    linkstone_tests::sleep_until(time + chrono::TimeDelta::milliseconds(20));
    admin.enforce(&disabled, "disable");
    admin.enforce(&erased, "disable");
    admin.enforce(&erased, "erase");
    server.visitor.visit_and_continue("ticket").expect_see_other(&ticket);
    old.revoke_token_of("mallory");
    admin.delete(&format!("/v1/shares/{}", share["id"].as_str().unwrap())).expect(204);
    let keys = admin.post("/v1/keys", json!({})).expect(200).json();
    old.linkstone(&["domain", "add", "go.example"]).run();
    admin.link_with("later", json!({"domain": "go.example"}));

    assert!(vault.restore(&new).args(&["--at", "1d"]).fails_with(1).contains("does not reach back"));
    vault.restore(&new).args(&["--at", &time.to_rfc3339()]).run();
    admin.link("still-later");
    assert!(vault.linkstone(&new, &["promote"]).fails_with(1).contains("an earlier time"));
    vault.linkstone(&new, &["promote", "--nothing-lost"]).run();

    // The backup now has the new history, so a second restore needs no word from the operator.
    let again = Deployment::embedded();
    vault.linkstone(&new, &["verify-backup"]).run();
    vault.restore(&again).run();
    vault.linkstone(&again, &["promote"]).run();
    let server = vault.serve(&again, &[]);
    server.visitor.visit("disabled").expect_redirect(&disabled);
    let shown = server.admin.get(&erased.route("")).json();
    assert_eq!((&shown["state"], &shown["title"]), (&json!("erased"), &Value::Null));
    for alias in ["erased", "ticket", "still-later"] {
        server.visitor.visit(alias).expect(404);
    }
    server.admin.with_token(&revoked).get("/v1/links").expect(401);
    assert_eq!(server.admin.get("/v1/shares").json()["shares"], json!([]));
    assert_eq!(server.visitor.get("/-/keys").json(), keys);
    assert_eq!(again.sql("links.db", "SELECT number FROM signing_keys WHERE secret IS NOT NULL"), "2");
    for (alias, domain) in [("later", json!("go.example")), ("still-later", Value::Null)] {
        let request = json!({"destination": "https://example.com/", "alias": alias, "domain": domain});
        server.admin.post("/v1/links", request).expect_problem(409, "alias_taken");
    }
}

#[test]
fn a_backup_that_was_not_waited_for_or_was_turned_off_vouches_for_nothing() {
    let (vault, old) = (Vault::directory(), Deployment::embedded());
    let doubt = || {
        let new = Deployment::embedded();
        assert_eq!(vault.restore(&new).json()["has_every_write"], false);
        vault.linkstone(&new, &["promote"]).fails_with(1)
    };
    let server = vault.serve(&old, &["--backup-wait", "0s"]);
    super::await_whole(&server);
    server.admin.link("trails");
    eventually_eq(|| vault.restore(&Deployment::embedded()).json()["links"].clone(), 1);
    assert!(doubt().contains("did not wait"));
    server.terminate();

    vault.serve(&old, &[]).terminate();
    let before_the_gap = Utc::now().to_rfc3339();
    let server = old.serve(&[]);
    server.admin.link("while-off");
    assert_eq!(super::status(&vault, &old)["state"], "off");
    assert!(doubt().contains("turned off"));
    server.terminate();

    super::await_whole(&vault.serve(&old, &[]));
    let restored = vault.restore(&Deployment::embedded()).json();
    assert_eq!((&restored["links"], &restored["has_every_write"]), (&json!(2), &json!(true)));

    let earlier = Deployment::embedded();
    assert_eq!(vault.restore(&earlier).args(&["--at", &before_the_gap]).json()["links"], 2);
    earlier.linkstone(&["promote", "--nothing-lost", "--backup-url", "none"]).run();
    let again = json!({"destination": "https://example.com/", "alias": "while-off"});
    earlier.serve(&[]).admin.post("/v1/links", again).expect_problem(409, "alias_taken");
}
