//! An erased link leaves no text in any store, and everything goes on working without it.

use std::fs;

use linkstone_tests::{
    Deployment, Link, Server, eventually, eventually_eq, on_both_deployments, program, repository, run,
    scratch_dir,
};
use serde_json::json;

use super::assert_as_unknown;

on_both_deployments!(no_store_keeps_what_the_owner_wrote, many_links_are_scrubbed_together_and_no_others);

/// Every text of the link has it.
const SECRET: &str = "qzjxkv";
const KEY: &str = "for-qzjxkv";

fn link_with_a_past(server: &Server) -> (Link, serde_json::Value) {
    let (api, text) = (&server.admin, |what: &str| format!("{what}-{SECRET}"));
    let url = |what| format!("https://{}.example/{}", text(what), "long/".repeat(1000));
    let body = json!({
        "alias": "private", "destination": url("first"), "editable": true, "title": text("title"), "tags": [text("tag")],
        "rules": [{"if": {"os": ["ios"]}, "destination": url("rule")}], "external_id": text("id"),
    });
    let link = Link::from_json(api.create_under_key(KEY, body.clone()).expect(201).json());
    server.visitor.visit("private").expect_redirect(&link);
    api.patch(&link.route(""), json!({"destination": url("second"), "title": text("new"), "password": "x"}))
        .expect(200);
    for command in ["/disable", "/enable"] {
        api.post(&link.route(command), json!({"reason": text("reason")})).expect(200);
    }
    server.visitor.visit("private").expect(200);
    eventually_eq(|| api.list(&format!("q=new-{SECRET}")), ["private"]);
    (link, body)
}

fn erase(deployment: &Deployment, server: &Server, link: &Link) {
    assert_eq!(server.admin.enforce(link, "erase")["state"], "erased");
    assert_as_unknown(&server.visitor, &link.alias);
    eventually_eq(|| deployment.sql("links.db", "SELECT progress FROM erasures"), "2");
}

/// All that the databases hold: SQLite's files byte for byte, or PostgreSQL's rows and Redis's values.
fn stored_text(deployment: &Deployment) -> String {
    if deployment.is_embedded() {
        let files = fs::read_dir(deployment.data_dir())
            .unwrap()
            .filter_map(|entry| fs::read(entry.unwrap().path()).ok());
        return String::from_utf8_lossy(&files.collect::<Vec<_>>().concat()).into_owned();
    }
    let keys = deployment.redis().command(&["KEYS", "*link:/private"]);
    run(program("pg_dump").arg(deployment.postgres().url())) + &deployment.redis().command(&["GET", &keys])
}

#[track_caller]
fn assert_all_works(deployment: &Deployment, flags: &[&str], server: &Server, link: &Link) {
    let operator = |arguments: &[&str]| deployment.linkstone(arguments).args(flags);
    for _ in 0..2 {
        operator(&["projection", "verify"]).run();
        operator(&["projection", "rebuild", "links"]).run();
    }
    let audit = operator(&["audit", "private"]).json();
    assert_eq!((audit["events"].as_array().unwrap().len(), &audit["link"]["state"]), (7, &json!("erased")));
    assert!(!audit.to_string().contains(SECRET));
    assert_eq!(server.admin.list("state=erased"), ["private"]);
    assert!(!server.admin.list("").contains(&link.alias));

    let (target, dir) = (Deployment::embedded(), scratch_dir());
    let archive = dir.path().join("archive.zst");
    operator(&["backup", archive.to_str().unwrap()]).run();
    target.restore(archive.to_str().unwrap());
    assert!(!stored_text(&target).contains(SECRET));
    let restored = target.serve(&[]);
    for api in [&server.admin, &restored.admin] {
        let history = api.get(&link.route("/history")).expect(200).json();
        assert_eq!(history["events"][3]["actor"]["owner"], "admin");
        let again = json!({"alias": "private", "destination": "https://example.com/"});
        api.post("/v1/links", again).expect_problem(409, "alias_taken");
    }
}

fn no_store_keeps_what_the_owner_wrote(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let (link, body) = link_with_a_past(&server);
    // So many that the search index takes the link in.
    let others: String = (0..2100).map(|n| format!("other{n},https://example.com/{n}\n")).collect();
    crate::transfer::import(&server.admin, "", format!("alias,destination\n{others}"));
    eventually("the link is indexed", || {
        deployment.sql("projection.db", "SELECT searchable_through FROM links_checkpoint") != "0"
    });
    assert!(stored_text(deployment).contains(SECRET));

    erase(deployment, &server, &link);

    let stored = stored_text(deployment);
    assert!(!stored.contains(SECRET) && !stored.contains("argon2"));
    // The search index has no bucket that only those texts filled.
    let index = || deployment.sql("projection.db", "SELECT bucket FROM link_search ORDER BY 1");
    let left = index();
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    eventually("the links are indexed anew", || !index().is_empty());
    let built = index();
    assert!(
        left.lines().count() > 500 && left.lines().all(|bucket| built.lines().any(|other| other == bucket))
    );
    assert_eq!(server.admin.create_under_key(KEY, body).expect(200).json()["state"], "erased");
    assert_all_works(deployment, &[], &server, &link);
}

fn many_links_are_scrubbed_together_and_no_others(deployment: &Deployment) {
    /// More than one transaction takes.
    const IMPORTED: usize = 520;
    let server = deployment.serve(&[]);
    let token = deployment.token("ada", "write");
    let ada = server.visitor.with_token(&token);
    let rows: String = (0..IMPORTED).map(|n| format!("n{n},https://example.com/{SECRET}\n")).collect();
    crate::transfer::import(&server.admin, "", format!("alias,destination\n{rows}"));
    let body = json!({"destination": format!("https://example.com/{SECRET}")});
    for api in [&server.admin, &ada] {
        api.create_under_key("erased", body.clone()).expect(201);
    }
    eventually_eq(|| server.admin.list("limit=1000").len(), IMPORTED + 2);
    let page = server.admin.get("/v1/links?limit=1000").json();
    let ids = Vec::from_iter(page["links"].as_array().unwrap().iter().map(|link| &link["id"]));
    let kept = json!({"destination": "https://example.com/kept"});
    ada.create_under_key("kept", kept.clone()).expect(201);
    server.terminate();
    // Without a projector the erasures pile up.
    let server = deployment.serve(&["--roles", "command"]);
    server.admin.post("/v1/links/bulk", json!({"action": "erase", "ids": ids})).expect(200);
    server.terminate();

    let server = deployment.serve(&[]);
    let finished = "SELECT count(*) FROM erasures WHERE progress = 2";
    eventually_eq(|| deployment.sql("links.db", finished), ids.len().to_string());
    assert!(!stored_text(deployment).contains(SECRET));
    let ada = server.visitor.with_token(&token);
    for api in [&server.admin, &ada] {
        assert_eq!(api.create_under_key("erased", body.clone()).expect(200).json()["state"], "erased");
    }
    assert_eq!(ada.create_under_key("kept", kept).expect(200).json()["state"], "active");
    ada.create_under_key("kept", body).expect_problem(422, "idempotency_key_reused");
}

#[test]
fn a_damaged_link_keeps_no_other_from_being_scrubbed() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--roles", "command"]);
    for alias in ["before", "damaged", "after"] {
        server.admin.enforce(&server.admin.link(alias), "erase");
    }
    server.terminate();
    deployment.sql(
        "links.db",
        "INSERT INTO events SELECT (SELECT max(position) + 1 FROM events), randomblob(16), stream, 3, 'unheard_of', 1,
                                   at, actor, NULL, '{}', 1 FROM events WHERE stream = 'link-/damaged' AND version = 1",
    );

    let _server = deployment.serve(&[]);
    let unscrubbed = "SELECT stream FROM erasures WHERE progress = 0";
    eventually_eq(|| deployment.sql("links.db", unscrubbed), "link-/damaged");
}

#[cfg(feature = "eventstore")]
#[test]
fn eventstoredb_keeps_nothing_after_a_scavenge() {
    let (deployment, streams) = (Deployment::embedded(), linkstone_tests::EventStoreServer::start());
    let flags = ["--event-store-url", &streams.url()];
    let server = deployment.serve(&flags);
    let (link, _) = link_with_a_past(&server);

    erase(&deployment, &server, &link);

    assert!(!stored_text(&deployment).contains(SECRET));
    assert_all_works(&deployment, &flags, &server, &link);
    streams.scavenge();
    assert!(!streams.holds_text(SECRET) && !streams.holds_text("argon2"));
    assert_all_works(&deployment, &flags, &server, &link);
}

#[test]
#[ignore = "needs tar"]
fn a_link_that_the_first_release_stored_is_erased() {
    let deployment = Deployment::embedded();
    fs::create_dir(deployment.data_dir()).unwrap();
    let archive = repository().join("tests/stored-data/v1/sqlite.tar.gz");
    run(program("tar").arg("-xzf").arg(archive).arg("-C").arg(deployment.data_dir()));
    let mut server = deployment.serve(&[]);
    server.admin = server.visitor.with_token("admin-token-of-the-stored-data");
    let link = Link::from_json(server.admin.get("/v1/links?alias=rich").json()["links"][0].take());
    assert!(stored_text(&deployment).contains(&link.destination));

    erase(&deployment, &server, &link);

    assert!(!stored_text(&deployment).contains(&link.destination));
    deployment.linkstone(&["projection", "verify"]).run();
}
