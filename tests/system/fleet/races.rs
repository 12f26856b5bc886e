//! Narrow races, each set up by hand because a chaos run would seldom hit it.

use std::thread;

use linkstone_tests::{Deployment, Process, eventually_eq, from_now, sleep_until, time_of};
use serde_json::json;

/// Otherwise a later expiry that is still in flight could commit after the disable's 200, and revive the link.
#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_disable_that_finds_its_link_expired_records_the_expiry() {
    let deployment = Deployment::cluster();
    // Without a projector the sweeper finds nothing to record.
    let api = deployment.serve(&["--roles", "command"]);
    let owner = api.visitor.with_token(&deployment.token("shop", "write"));
    let link = owner.link_with("sale", json!({"expires_at": from_now(5)}));
    sleep_until(time_of(&link.json["expires_at"]));
    eventually_eq(|| api.admin.get(&link.route("")).json()["state"].clone(), "expired");

    assert_eq!(owner.enforce(&link, "disable")["state"], "expired");

    let last = &api.admin.get(&link.route("/history")).json()["events"][1];
    assert_eq!((&last["type"], &last["data"]["scheduled"]), (&json!("expired"), &json!(true)));
}

/// By then the next generation's tables may be another rebuild's, and half filled.
#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_rebuild_that_has_lost_its_lock_does_not_switch() {
    let deployment = Deployment::cluster();
    deployment.serve(&[]).admin.link("sale");
    let postgres = deployment.postgres();
    let count = |locks| postgres.sql(&format!("SELECT count(*) FROM pg_locks WHERE {locks}"));
    let end =
        |locks| postgres.sql(&format!("SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE {locks}"));
    let barrier = "relation = 'links_checkpoint'::regclass AND mode = 'ExclusiveLock' AND granted";
    let mut psql = postgres.psql();
    psql.args(["--command", "BEGIN; LOCK links_checkpoint IN EXCLUSIVE MODE; SELECT pg_sleep(600)"]);
    let _keeps_the_switch_waiting = Process::spawn(psql);
    eventually_eq(|| count(barrier), "1");

    let rebuild = deployment.linkstone(&["projection", "rebuild", "links"]);
    thread::scope(|scope| {
        scope.spawn(|| rebuild.fails_with(1));
        eventually_eq(|| count("relation = 'links_checkpoint'::regclass AND NOT granted"), "1");
        assert_eq!(end("locktype = 'advisory'"), "t");
        end(barrier);
    });

    assert_eq!(postgres.sql("SELECT generation FROM links_checkpoint"), "1");
}
