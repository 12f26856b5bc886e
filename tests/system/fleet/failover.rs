//! A primary with a standby: what may be acknowledged, and where a process may connect.

use linkstone_tests::{
    Deployment, Fault, Link, Postgres, Proxy, at_once, eventually, eventually_eq, once_available,
};
use serde_json::json;

use super::redirect_node;

/// Lets the commits that wait for the standby become visible without it, as a restart of the primary does.
fn release_waiting_commits(primary: &Postgres) {
    primary.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replay_or_a_repeat_acknowledges_only_what_the_standby_has() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let primary = deployment.postgres();
    let api = deployment.serve(&["--roles", "command"]);
    let mut standby = primary.synchronous_standby();
    let link = api.admin.link("promo");
    let create = || api.admin.create_under_key("key", json!({"destination": "https://example.com/"}));
    let import = || {
        let file = "alias,destination\nimported,https://example.com/\n";
        crate::transfer::post(&api.admin, "", file)
    };
    let events = || primary.sql("SELECT count(*) FROM events WHERE stream <> 'domains'");

    standby.crash();
    let requests: [&(dyn Fn() -> _ + Sync); 2] = [&create, &|| api.admin.command(&link, "disable")];
    for (request, expected) in requests.iter().zip(["2", "3"]) {
        request().expect(503);
        eventually("the commit is visible", || {
            release_waiting_commits(primary);
            events() == expected
        });
    }
    assert_eq!(at_once(2, |n| requests[n]().status), [503, 503]);

    standby.restart();
    once_available(create).expect(200);
    api.admin.enforce(&link, "disable");
    assert_eq!(import().expect(200).json()["created"], 1);
    standby.crash();
    import().expect(503);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn abandoned_commits_do_not_pile_up() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let server = deployment.serve(&[]);
    server.admin.link("promo");
    let standby = deployment.postgres().synchronous_standby();
    standby.crash();
    for _ in 0..2 {
        server.admin.post("/v1/links", json!({"destination": "https://example.com/"})).expect(503);
    }
    server.kill();

    // What is left has committed, and has a lock that keeps the next of its kind from getting as far.
    let others = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'linkstone' AND wait_event IS DISTINCT FROM 'SyncRep'";
    eventually_eq(|| deployment.postgres().sql(others), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_is_never_taken_for_the_primary() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let api = deployment.serve(&["--roles", "command,projector"]);
    let link = api.admin.link("promo");
    let standby = deployment.postgres().replica();
    standby.pause_replay();
    let refusal = deployment
        .linkstone(&["serve", "--roles", "redirect", "--database-url", &standby.url()])
        .fails_with(1);
    assert!(refusal.contains("standby") && refusal.contains("--replica-url"), "{refusal}");

    // The address comes to lead to the standby while a node runs.
    let path = Proxy::to(deployment.postgres().address());
    let node = redirect_node(
        &deployment,
        &["--max-stale", "1s", "--database-url", &Postgres::url_at(path.address())],
    );
    node.visitor.visit("promo").expect_redirect(&link);
    path.retarget(standby.address());
    path.inject(Fault::Cut);
    path.heal();
    api.admin.enforce(&link, "disable");
    eventually_eq(|| node.visitor.get("/readyz").status, 503);
    node.visitor.visit("promo").expect(503);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_url_with_several_hosts_follows_a_failover() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let (primary, standby) = (deployment.postgres(), deployment.postgres().synchronous_standby());
    let (first, second) = (standby.address(), primary.address());
    let url = format!("postgres://linkstone@{first},{second}/postgres?target_session_attrs=read-write");
    let server = deployment.serve(&["--database-url", &url]);
    let before = server.admin.link("before");

    primary.crash();
    standby.promote();

    let body = json!({"alias": "after", "destination": "https://example.com/"});
    let after = Link::from_json(once_available(|| server.admin.create_under_key("key", body.clone())).json());
    once_available(|| server.visitor.visit("after")).expect_redirect(&after);
    once_available(|| server.admin.command(&before, "disable"));
    server.admin.enforce(&before, "disable");
    server.visitor.visit("before").expect(404);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn visitors_do_not_wait_for_a_dead_replica() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let api = deployment.serve(&["--roles", "command,projector"]);
    let path = Proxy::to(deployment.postgres().address());
    let node = redirect_node(&deployment, &["--replica-url", &Postgres::url_at(path.address())]);
    let visit_a_cold_link = || {
        let link = api.admin.create(json!({"destination": "https://example.com/"}));
        eventually_eq(|| api.admin.list("limit=1"), [link.alias.as_str()]);
        node.visitor.visit(&link.alias).expect_redirect(&link);
    };
    path.inject(Fault::BlackHole);
    eventually("the node gives the replica up", || {
        visit_a_cold_link();
        node.log().contains("a store is failing")
    });

    // With no visitor about, only the node itself can be trying the replica.
    let failures = || {
        ["timeouts", "errors"]
            .map(|kind| node.metric(&format!("linkstone_store_{kind}_total{{tier=\"table\"}}")))
    };
    let before = failures();
    eventually("the node tries the replica by itself", || failures() != before);
    path.heal();
    eventually("the replica is used again", || {
        visit_a_cold_link();
        node.metric("linkstone_lookups_total{tier=\"table\"}") > 0.0
    });
}
