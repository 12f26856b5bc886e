//! Blocks and suspensions, and the job that takes their links down.

use linkstone_tests::{
    ADMIN_TOKEN, Client, Deployment, Linkstone, Server, eventually, eventually_eq, on_both_deployments,
    on_every_deployment, scratch_dir,
};
use serde_json::{Value, json};

on_both_deployments!(
    a_block_refuses_a_host_and_takes_its_links_down,
    a_block_finds_links_in_the_search_index_and_beyond_it,
    a_suspended_owner_can_only_read
);
on_every_deployment!(a_takedown_survives_a_crash_and_a_stopped_projector);

fn a_block_refuses_a_host_and_takes_its_links_down(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let second = (!deployment.is_embedded()).then(|| deployment.serve(&["--roles", "command"]));
    let ada = second.as_ref().unwrap_or(&server).visitor.with_token(&deployment.token("ada", "write"));
    let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://app.b_d.example/"}]);
    let bad = [
        json!({"destination": "https://b_d.example/"}),
        json!({"destination": "http://a.b.B_D.example.:8080/x"}),
        json!({"destination": "https://example.com/", "rules": rules}),
        json!({"destination": "http://[::ffff:203.0.113.7]/"}),
    ];
    let links = bad.clone().map(|body| ada.create(body));
    ada.enforce(&links[0], "disable");
    let innocent =
        ["https://notb_d.example/", "https://a.bad.example/", "https://b_d.example.org/?b_d.example"]
            .map(|url| ada.create(json!({"destination": url, "editable": true})));
    eventually_eq(|| ada.list("").len(), 7);

    ada.post("/v1/blocks", json!({"host": "b_d.example"})).expect_problem(403, "insufficient_scope");
    for host in ["https://b_d.example/", "example", ""] {
        server.admin.post("/v1/blocks", json!({"host": host})).expect_problem(422, "invalid_host");
    }
    server.admin.post("/v1/blocks", json!({"host": "0xcb.0.113.7"})).expect(201);
    server.admin.post("/v1/blocks", json!({"host": "B_D.example.", "reason": "Phishing"})).expect(201);
    for body in &bad {
        assert!(ada.post("/v1/links", body.clone()).expect(422).text().contains("blocked"), "{body}");
    }
    ada.patch(&innocent[0].route(""), bad[0].clone()).expect_problem(422, "invalid_destination");
    ada.patch(&innocent[0].route(""), json!({"rules": rules})).expect_problem(422, "invalid_rules");
    let report = import(&ada, "destination\nhttps://x.b_d.example/\nhttps://example.com/\n".into());
    assert_eq!(json!([report["created"], report["problems"][0]["code"]]), json!([1, "invalid_destination"]));

    eventually_eq(|| progress(&server), json!([["b_d.example", 3, 0], ["203.0.113.7", 1, 0]]));
    for link in &links {
        eventually_eq(|| server.visitor.visit(&link.alias).status, 404);
        ada.command(link, "enable").expect_problem(403, "disabled_by_admin");
        server.admin.command(link, "enable").expect(422);
    }
    let event = &ada.get(&links[1].route("/history")).json()["events"][1];
    assert_eq!(
        json!([event["actor"]["owner"], event["data"]]),
        json!(["admin", {"by_admin": true, "reason": "Phishing"}])
    );
    innocent.iter().for_each(|link| drop(server.visitor.visit(&link.alias).expect_redirect(link)));

    assert!(cli(&server, &["block", "list"]).run().contains("Phishing"));
    assert_eq!(cli(&server, &["block", "add", "b_d.example"]).json()["remaining"], 0);
    cli(&server, &["block", "remove", "b_d.example"]).run();
    assert!(cli(&server, &["block", "remove", "b_d.example"]).fails_with(1).contains("no block"));
    ada.create(bad[0].clone());
    server.visitor.visit(&links[1].alias).expect(404);
    assert_eq!(server.admin.enforce(&links[1], "enable")["state"], "active");
}

fn a_block_finds_links_in_the_search_index_and_beyond_it(deployment: &Deployment) {
    /// Enough for a piece of the index.
    const ROUND_LINKS: usize = 2100;
    let server = deployment.serve(&[]);
    let admin = &server.admin;
    let rules = json!([{"if": {"os": ["ios"]}, "destination": "https://app.bad.example/"}]);
    let [moved, ruled] = ["moved", "ruled"].map(|alias| admin.link_with(alias, json!({"editable": true})));
    let mended = admin.link_with("mended", json!({"editable": true, "destination": "https://bad.example/"}));
    admin.link_with("mapped", json!({"destination": "http://[::ffff:203.0.113.7]/"}));
    for round in 0..2 {
        let mut file = "alias,destination\n".to_owned();
        for n in 0..ROUND_LINKS {
            // A third of them offend, which is more than one batch of disables. Another third only look alike.
            let host = ["WWW.Bad.example.", "notbad.example", "example.com"][n % 3];
            file += &format!("r{round}n{n},https://{host}/{n}\n");
        }
        import(admin, file);
        eventually_eq(|| admin.list("limit=1"), [format!("r{round}n{}", ROUND_LINKS - 1)]);
        let unindexed = "SELECT count(*) FROM links, links_checkpoint WHERE seq > searchable_through";
        eventually_eq(|| deployment.sql("projection.db", unindexed), "0");
    }
    admin.patch(&moved.route(""), json!({"destination": "https://bad.example/"})).expect(200);
    admin.patch(&ruled.route(""), json!({"rules": rules})).expect(200);
    admin.patch(&mended.route(""), json!({"destination": "https://example.com/"})).expect(200);
    admin.link_with("newest", json!({"destination": "https://bad.example/"}));
    eventually_eq(|| admin.list("limit=1"), ["newest"]);

    for host in ["203.0.113.7", "bad.example"] {
        admin.post("/v1/blocks", json!({"host": host})).expect(201);
    }
    let offending = 2 * ROUND_LINKS / 3 + 3;
    eventually_eq(|| progress(&server), json!([["bad.example", offending, 0], ["203.0.113.7", 1, 0]]));
    for alias in ["moved", "ruled", "mapped", "newest", "r0n0", "r1n2097"] {
        eventually_eq(|| server.visitor.visit(alias).status, 404);
    }
    for alias in ["mended", "r0n1", "r1n2099"] {
        server.visitor.visit(alias).expect(302);
    }
}

fn a_takedown_survives_a_crash_and_a_stopped_projector(deployment: &Deployment) {
    const LINKS: usize = 1200;
    let rows = |name: &str| {
        let rows = (0..LINKS).map(|n| format!("{name}{n},https://{n}.bad.example/\n"));
        format!("alias,destination\n{}", String::from_iter(rows))
    };
    let server = deployment.serve(&[]);
    import(&server.admin, rows("listed"));
    let edited = server.admin.link_with("edited", json!({"editable": true}));
    eventually_eq(|| server.admin.list("limit=1"), ["edited"]);
    server.terminate();

    let mut server = deployment.serve(&["--roles", "command,redirect"]);
    import(&server.admin, rows("unlisted"));
    server.admin.patch(&edited.route(""), json!({"destination": "https://bad.example/"}));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            server.admin.request("POST", "/v1/blocks").json(json!({"host": "bad.example"})).try_send()
        });
        eventually("the block is stored", || progress(&server) != json!([]));
        server.kill();
    });
    server.restart();
    eventually_eq(|| progress(&server)[0][2].clone(), 0);
    let total = format!("{}", 2 * LINKS + 1);
    for alias in ["listed0", "listed1199", "unlisted0", "unlisted1199", "edited"] {
        eventually_eq(|| server.visitor.visit(alias).status, 404);
    }
    server.terminate();

    let server = deployment.serve(&[]);
    let disabled_once = "SELECT count(*) FROM links WHERE disabled = 2 AND version <= 3";
    eventually_eq(|| deployment.sql("projection.db", disabled_once), total);
    assert!(server.admin.list("state=active").is_empty());
}

fn a_suspended_owner_can_only_read(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let owner = server.visitor.with_token(&deployment.token("spam co", "write"));
    let (links, other) = (["a", "b", "d"].map(|alias| owner.link(alias)), server.admin.link("other"));
    owner.post("/v1/owners/ada/suspend", json!({})).expect_problem(403, "insufficient_scope");
    server.admin.post("/v1/owners/admin/suspend", json!({})).expect_problem(422, "invalid_owner");

    assert_eq!(cli(&server, &["owner", "suspend", "spam co"]).run(), "spam co is suspended");
    owner
        .post("/v1/links", json!({"destination": "https://example.com/"}))
        .expect_problem(403, "owner_suspended");
    owner.get(&links[0].route("")).expect(200);
    server.visitor.visit("a").expect_redirect(&links[0]);

    let standing = cli(&server, &["owner", "suspend", "spam co", "--take-down", "--reason", "Spam"]).json();
    assert_eq!(json!([standing["takedown"]["taken_down"], standing["takedown"]["remaining"]]), json!([3, 0]));
    eventually_eq(|| ["a", "b"].map(|alias| server.visitor.visit(alias).status), [404, 404]);

    // An admin's enable stands. The block after it is done only once the job has seen that enable.
    server.admin.enforce(&links[1], "enable");
    server.visitor.with_token(&deployment.token("spam co", "admin")).enforce(&links[2], "enable");
    cli(&server, &["block", "add", "bad.example"]).run();
    assert_eq!(cli(&server, &["owner", "resume", "spam co"]).run(), "spam co is not suspended");
    owner.command(&links[0], "enable").expect_problem(403, "disabled_by_admin");
    for link in [&links[1], &links[2], &other, &owner.link("c")] {
        server.visitor.visit(&link.alias).expect_redirect(link);
    }
}

#[test]
fn a_restored_store_has_its_blocks_and_finishes_their_jobs() {
    let (old, new, dir) = (Deployment::embedded(), Deployment::embedded(), scratch_dir());
    let server = old.serve(&[]);
    server.admin.create(json!({"alias": "late", "destination": "https://bad.example/"}));
    server.terminate();
    // As in a backup that read the events before the job ran, and the blocks after it.
    let done = "INSERT INTO blocklist VALUES ('host', 'bad.example', 7, 'Phishing', 'admin', NULL, 0, 0, 4, 1, 0, 0, 0)";
    old.sql("links.db", done);
    let archive = dir.path().join("backup").display().to_string();
    old.linkstone(&["backup", &archive]).run();
    new.restore(&archive);

    let server = new.serve(&[]);
    server.admin.post("/v1/links", json!({"destination": "https://bad.example/"})).expect(422);
    eventually_eq(|| progress(&server), json!([["bad.example", 1, 0]]));
    eventually_eq(|| server.visitor.visit("late").status, 404);
}

/// Each block's host, with the links that it has taken down and those that remain.
fn progress(server: &Server) -> Value {
    let list = server.admin.get("/v1/blocks").expect(200).json();
    let blocks = list["blocks"].as_array().unwrap().iter();
    blocks.map(|block| json!([block["host"], block["taken_down"], block["remaining"]])).collect()
}

fn import(owner: &Client, file: String) -> Value {
    owner.request("POST", "/v1/imports").body("text/csv", file).send().expect(200).json()
}

fn cli(server: &Server, arguments: &[&str]) -> Linkstone {
    Linkstone::new(arguments).args(&["--url", &server.url(), "--token", ADMIN_TOKEN])
}

#[test]
fn the_newest_block_waits_behind_no_earlier_one() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let links = Vec::from_iter(
        (0..20).map(|n| server.admin.create(json!({"destination": format!("https://bad-{n}.example/")}))),
    );
    eventually_eq(|| server.admin.list("").len(), links.len());
    assert!(server.terminate().success());
    for n in 0..links.len() {
        let block =
            format!("'host', 'bad-{n}.example', {n}, 'Phishing', 'admin', NULL, {n}, 0, 0, 0, 0, 0, 0");
        deployment.sql("links.db", &format!("INSERT INTO blocklist VALUES ({block})"));
    }

    let server = deployment.serve(&[]);

    eventually_eq(|| server.admin.list("state=disabled").len(), links.len());
    let first = "SELECT stream FROM events WHERE type = 'disabled' ORDER BY position LIMIT 1";
    assert!(deployment.sql("links.db", first).ends_with(&links[19].alias.to_lowercase()));
}
