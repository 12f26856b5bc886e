use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use linkstone_tests::{
    Deployment, Link, Load, Postgres, Server, eventually_eq, on_both_deployments, scratch_dir,
};
use serde_json::{Value, json};

use super::{open, populate, rebuild, verify, wait_for_projections};

const BASE_URL: [&str; 2] = ["--base-url", "https://s.example"];

on_both_deployments!(
    a_backup_under_load_is_consistent,
    a_store_of_many_pages_is_verified_and_restored_whole,
    a_store_that_is_not_empty_is_refused,
    visits_that_were_given_out_stay_used_after_a_restore,
    an_interrupted_restore_blocks_the_store_until_it_is_run_again,
    a_restore_is_unfinished_until_its_links_are_listed,
);

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn from_sqlite_to_postgres_and_back_nothing_changes() {
    nothing_changes_through([Deployment::cluster(), Deployment::embedded()]);
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_and_then_on_postgres_nothing_changes() {
    let servers = [Postgres::start_citus(None).distributed(), Postgres::start()];
    nothing_changes_through(servers.map(|postgres| Deployment::on(Some(postgres), None)));
}

/// Moves a store from SQLite to each of these in turn.
fn nothing_changes_through(targets: [Deployment; 2]) {
    let (first, dir) = (Deployment::embedded(), scratch_dir());
    let server = first.serve(&BASE_URL);
    let links = populate(&first, &server);
    let (reader, revoked) = (first.token("admin", "read"), first.token("mallory", "write"));
    first.revoke_token_of("mallory");
    let request = json!({"destination": "https://example.com/once"});
    let once = server.admin.create_under_key("key", request.clone()).expect(201).json();
    wait_for_projections(&first);
    let range = format!("bucket=month&from=2020-01-01&to={}", once["created_at"].as_str().unwrap());
    let expected = everything(&first, &server, &links, &range);

    let mut source = first;
    drop(server);
    for target in targets {
        let archive = dir.path().join("archive");
        let contents = backup(&source, &archive);
        assert_eq!((&contents["links"], &contents["tokens"]), (&json!(6), &json!(3)));
        // The smallest pool: the locks of the restore and of its rebuild leave it one connection.
        assert_eq!(target.linkstone(&["restore", text(&archive), "--pool-size", "3"]).json(), contents);
        target.linkstone(&["promote", "--nothing-lost"]).run();

        // With no projector, lists show what the restore itself has built.
        let server = target.serve(&["--roles", "command,redirect", BASE_URL[0], BASE_URL[1]]);
        assert_eq!(everything(&target, &server, &links, &range), expected);
        rebuild(&target, "clicks");
        assert_eq!(everything(&target, &server, &links, &range), expected);
        assert_eq!(server.admin.create_under_key("key", request.clone()).expect(200).json(), once);
        server.visitor.with_token(&reader).get("/v1/links").expect(200);
        server.visitor.with_token(&revoked).get("/v1/links").expect(401);
        server.visitor.visit("disabled").expect(404);
        assert_eq!(verify(&target)["links"], 6);
        source = target;
    }
    source.serve(&[]).visitor.visit("tagged").expect_redirect(&links[1]);
}

/// All that owners and operators can read.
fn everything(deployment: &Deployment, server: &Server, links: &[Link], range: &str) -> Vec<Value> {
    let get = |route: &str| server.admin.get(route).expect(200).json();
    let mut all = vec![get("/v1/links"), get("/v1/links?tag=c")];
    all.extend(["token", "domain"].map(|what| deployment.linkstone(&[what, "list"]).json()));
    // The test itself uses the tokens.
    all[2].as_array_mut().unwrap().iter_mut().for_each(|token| _ = token["last_used_at"].take());
    all.push(deployment.linkstone(&["audit", "disabled"]).json()["events"].take());
    for link in links {
        let mut analytics = get(&link.route(&format!("/analytics?{range}")));
        analytics["fresh_as_of"].take();
        all.extend([get(&link.route("/history")), analytics]);
    }
    all
}

fn a_backup_under_load_is_consistent(deployment: &Deployment) {
    let (server, dir) = (deployment.serve(&[]), scratch_dir());
    let busy = server.admin.link("busy");
    let request = |n: usize| json!({"destination": format!("https://example.com/{n}")});
    let (admin, visitor) = (server.admin.clone(), server.visitor.clone());
    let load = Load::start(2, move |n| {
        visitor.visit("busy").expect(302);
        Some((n, Link::from_json(admin.create_under_key(&n.to_string(), request(n)).expect(201).json())))
    });
    load.wait_for(10);
    let archive = dir.path().join("archive");
    let contents = backup(deployment, &archive);
    load.wait_for(10);
    let created = load.stop();

    let target = Deployment::embedded();
    target.restore(text(&archive));
    let restored = target.serve(&[]);
    eventually_eq(|| restored.admin.clicks(&busy), contents["raw_clicks"].as_u64().unwrap());
    let mut kept = 1;
    for (n, link) in created {
        let is_kept = restored.admin.get(&link.route("")).status == 200;
        let retry = restored.admin.create_under_key(&n.to_string(), request(n));
        assert_eq!(retry.expect(if is_kept { 200 } else { 201 }).json()["id"] == link.id, is_kept);
        kept += u64::from(is_kept);
    }
    assert!(kept > 10);
    assert_eq!(contents["links"], kept);
    verify(&target);
}

fn visits_that_were_given_out_stay_used_after_a_restore(deployment: &Deployment) {
    let (server, dir) = (deployment.serve(&[]), scratch_dir());
    server.admin.link("limited");
    // The second stands for a link that was created after the archive's last event.
    deployment.sql(
        "links.db",
        "INSERT INTO visit_counts VALUES ('link-/limited', 3, 3, 1), ('link-/later', 1, 5, 0)",
    );
    let (archive, target) = (dir.path().join("archive"), Deployment::embedded());
    backup(deployment, &archive);
    target.restore(text(&archive));
    assert_eq!(target.sql("links.db", "SELECT * FROM visit_counts"), "link-/limited|3|3|0");
}

fn a_store_of_many_pages_is_verified_and_restored_whole(deployment: &Deployment) {
    const LINKS: usize = 2100;
    let (server, dir) = (deployment.serve(&["--roles", "command,projector,redirect"]), scratch_dir());
    let rows = (0..LINKS).map(|n| format!("link-{n},https://example.com/{n},\"a,b,c,d,e,f,g,h,i\"\n"));
    let file = format!("alias,destination,tags\n{}", String::from_iter(rows));
    let imported = server.admin.request("POST", "/v1/imports").body("text/csv", file).send();
    assert_eq!(imported.expect(200).json()["created"], LINKS);
    (0..LINKS).for_each(|n| _ = server.visitor.visit(&format!("link-{n}")).expect(302));
    server.terminate();
    // A flush this large waits in a run for some seconds, and the server stops before then if it can.
    let server = deployment.serve(&[]);
    wait_for_projections(deployment);
    server.terminate();

    let (target, archive) = (Deployment::embedded(), dir.path().join("archive"));
    backup(deployment, &archive);
    target.restore(text(&archive));
    for store in [deployment, &target] {
        let report = verify(store);
        assert_eq!((&report["links"], &report["raw_clicks"]), (&json!(LINKS), &json!(LINKS)));
    }
    assert_eq!(target.sql("projection.db", "SELECT count(*) FROM link_tags"), (9 * LINKS).to_string());
}

#[test]
fn counted_clicks_outlive_their_raw_clicks_in_a_backup() {
    let (source, target, dir) = (Deployment::embedded(), Deployment::embedded(), scratch_dir());
    let server = source.serve(&[]);
    let [visited, ..] = populate(&source, &server);
    server.terminate();
    // As if the clicks were old, and pruned since.
    source.sql("clicks.db", "DELETE FROM click_batches");
    source.sql(
        "analytics.db",
        "UPDATE click_checkpoint SET horizon = (SELECT max(starts_at) + 3600000 FROM click_hours)",
    );
    let archive = dir.path().join("archive");
    assert_eq!(backup(&source, &archive)["raw_clicks"], 0);
    target.restore(text(&archive));
    rebuild(&target, "clicks");
    verify(&target);
    assert_eq!(target.serve(&[]).admin.clicks(&visited), 3);
}

#[test]
fn a_cut_or_altered_archive_is_refused_before_a_store_is_made() {
    let (source, target, dir) = (Deployment::embedded(), Deployment::embedded(), scratch_dir());
    source.serve(&[]).admin.link("promo");
    let archive = dir.path().join("archive");
    let contents = backup(&source, &archive);
    assert_eq!(target.linkstone(&["restore", "--dry-run", text(&archive)]).json(), contents);

    let whole = fs::read(&archive).unwrap();
    let mut altered = whole.clone();
    altered[whole.len() / 2] ^= 1;
    for (bytes, cause) in [
        (&whole[..whole.len() / 2], "cut short"),
        (&whole[..whole.len() - 1], "cut short"),
        (&altered, "damaged"),
        (&whole.repeat(2), "more bytes follow"),
        (&[], "not a Linkstone backup"),
    ] {
        fs::write(&archive, bytes).unwrap();
        let refusal = target.linkstone(&["restore", text(&archive)]).fails_with(1);
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(!target.data_dir().exists());
}

#[test]
fn a_backup_is_private_and_replaces_only_a_backup() {
    let (deployment, dir) = (Deployment::embedded(), scratch_dir());
    let archive = dir.path().join("archive");
    assert!(deployment.linkstone(&["backup", text(&archive)]).fails_with(1).contains("there is no store"));
    let server = deployment.serve(&[]);
    assert_eq!(backup(&deployment, &archive)["links"], 0);
    server.admin.link("promo");
    assert_eq!(backup(&deployment, &archive)["links"], 1);
    assert_eq!(fs::metadata(&archive).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);

    let log = deployment.data_dir().join("links.db");
    assert!(
        deployment.linkstone(&["backup", text(&log)]).fails_with(1).contains("is not a Linkstone backup")
    );
}

#[test]
fn a_backup_can_be_piped_into_a_restore() {
    let (source, target) = (Deployment::embedded(), Deployment::embedded());
    let link = source.serve(&[]).admin.link("promo");
    let pipeline =
        source.linkstone(&[]).under("sh", &["-c", r#""$0" backup - | "$0" restore - --data-dir "$TARGET""#]);
    assert!(pipeline.env("TARGET", target.data_dir()).run().starts_with("Restored 1 link, "));
    target.serve(&[]).visitor.visit("promo").expect_redirect(&link);
}

fn a_store_that_is_not_empty_is_refused(deployment: &Deployment) {
    let (source, dir) = (Deployment::embedded(), scratch_dir());
    source.serve(&[]).admin.link("foreign");
    let archive = dir.path().join("archive");
    backup(&source, &archive);
    let mut server = deployment.serve(&[]);
    server.admin.link("own");
    server.terminate();

    assert!(deployment.linkstone(&["restore", text(&archive)]).fails_with(1).contains("not empty"));
    server.restart();
    server.visitor.visit("own").expect(302);
    server.visitor.visit("foreign").expect(404);
}

fn an_interrupted_restore_blocks_the_store_until_it_is_run_again(target: &Deployment) {
    let (source, dir) = (Deployment::embedded(), scratch_dir());
    let server = source.serve(&[]);
    let [archive, another] = ["archive", "another"].map(|name| dir.path().join(name));
    backup(&source, &another);
    let [visited, ..] = populate(&source, &server);
    backup(&source, &archive);

    // An empty store that fails when the restore gets to the tokens, after the clicks and the events.
    make_empty_store(target);
    target.sql("links.db", "ALTER TABLE tokens RENAME COLUMN scope TO broken");
    target.linkstone(&["restore", text(&archive)]).fails_with(1);
    target.sql("links.db", "ALTER TABLE tokens RENAME COLUMN broken TO scope");
    assert_ne!(target.sql("links.db", "SELECT count(*) FROM events"), "0");

    let commands: [&[&str]; 4] = [
        &["serve", "--listen", "127.0.0.1:0"],
        &["audit", "visited"],
        &["backup", "x"],
        &["restore", text(&another)],
    ];
    for command in commands {
        let refusal = target.linkstone(command).fails_with(1);
        assert!(refusal.contains("a restore into this store has not finished"), "{refusal}");
    }
    target.restore(text(&archive));
    assert_eq!(verify(target)["links"], 5);
    assert_eq!(target.serve(&[]).admin.clicks(&visited), 3);
}

fn a_restore_is_unfinished_until_its_links_are_listed(target: &Deployment) {
    let (source, dir) = (Deployment::embedded(), scratch_dir());
    populate(&source, &source.serve(&[]));
    let archive = dir.path().join("archive");
    backup(&source, &archive);
    make_empty_store(target);

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        // The rebuild at the end cannot get past this write.
        let mut obstacle = open(target, "projection.db").await.with_long_timeout().begin().await.unwrap();
        obstacle.script("UPDATE links_checkpoint SET last_error = NULL").await.unwrap();
        target.linkstone(&["restore", text(&archive)]).kill_when(|| match target.is_embedded() {
            true => target.data_dir().join("rebuild-links.lock").exists(),
            false => target.postgres().sql("SELECT to_regclass('links_next')") == "links_next",
        });
    });

    let refusal = target.linkstone(&["serve"]).fails_with(1);
    assert!(refusal.contains("a restore into this store has not finished"), "{refusal}");
    target.restore(text(&archive));
    assert_eq!(target.sql("projection.db", "SELECT count(*) FROM links"), "5");
    assert_eq!(verify(target)["links"], 5);
}

/// Has a server make the tables, and removes its first admin.
fn make_empty_store(target: &Deployment) {
    target.serve(&["--roles", "projector"]).terminate();
    let unguard = if target.is_embedded() {
        "DROP TRIGGER audit_log_refuse_delete"
    } else {
        "SET session_replication_role = replica"
    };
    target.sql(
        "links.db",
        &format!("{unguard}; DELETE FROM audit_log; DELETE FROM invitations; DELETE FROM tokens"),
    );
}

fn backup(deployment: &Deployment, archive: &Path) -> Value {
    deployment.linkstone(&["backup", text(archive)]).json()
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}
