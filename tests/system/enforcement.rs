//! A disable answered with 200 is in force on every node; one answered with 202 is by the time it names.

use std::time::Instant;

use chrono::{TimeDelta, Utc};
use linkstone_tests::{
    Client, Deployment, Fault, Link, Load, Postgres, Proxy, Server, eventually, eventually_eq, sleep_until,
    time_of,
};
use serde_json::json;

use crate::fleet::{node_ids, redirect_node};

#[test]
fn no_visitor_is_redirected_after_a_disable() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    assert_disables_hold(&server.admin, &server.admin.link("promo"), &[&server]);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn no_node_redirects_after_a_disable() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    let nodes = [(); 2].map(|()| redirect_node(&deployment, &[]));
    assert_disables_hold(&api.admin, &api.admin.link("promo"), &nodes.each_ref());
}

#[cfg(feature = "eventstore")]
#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn no_node_redirects_after_a_disable_in_eventstoredb() {
    let deployment = Deployment::cluster().with_eventstoredb();
    let api = deployment.serve(&["--roles", "command,projector"]);
    let nodes = [(); 2].map(|()| redirect_node(&deployment, &[]));
    assert_disables_hold(&api.admin, &api.admin.link("promo"), &nodes.each_ref());
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_disable_holds_while_the_projector_is_stopped_and_redis_has_the_old_value() {
    let mut deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command"]);
    let projector = deployment.serve(&["--roles", "projector"]);
    let nodes = [redirect_node(&deployment, &[]), redirect_node(&deployment, &["--change-memory", "2"])];
    let [hot, cold, forgotten] = ["hot", "cold", "forgotten"].map(|alias| api.admin.link(alias));
    eventually("Redis has the links", || {
        ["hot", "cold", "forgotten"].iter().all(|alias| deployment.redis().holds(alias))
    });
    projector.kill();
    deployment.redis().snapshot();

    // The changes after it push this one out of the second node's memory.
    api.admin.enforce(&forgotten, "disable");
    assert_disables_hold(&api.admin, &hot, &nodes.each_ref());
    api.admin.enforce(&cold, "disable");

    // Nodes mend the values that they find stale, so each one gets the old values anew.
    let newcomer = redirect_node(&deployment, &[]);
    for node in nodes.iter().chain([&newcomer]) {
        deployment.redis_mut().restart();
        for alias in ["cold", "forgotten", "hot"] {
            node.visitor.visit(alias).expect(404);
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_disable_holds_while_the_replica_is_behind() {
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let api = deployment.serve(&["--roles", "command,projector"]);
    let replica = deployment.postgres().replica();
    let nodes = [(); 2].map(|()| redirect_node(&deployment, &["--replica-url", &replica.url()]));
    let [hot, cold, untouched] = ["hot", "cold", "untouched"].map(|alias| api.admin.link(alias));
    eventually_eq(|| api.admin.list("").len(), 3);
    replica.catch_up_with(deployment.postgres());
    replica.pause_replay();

    assert_disables_hold(&api.admin, &hot, &nodes.each_ref());
    api.admin.enforce(&cold, "disable");
    let unreplicated = api.admin.link("unreplicated");
    for node in &nodes {
        node.visitor.visit("cold").expect(404);
        node.visitor.visit("unreplicated").expect_redirect(&unreplicated);
        node.visitor.visit("untouched").expect_redirect(&untouched);
    }
    let reads =
        "SELECT count(*) > 0 FROM pg_stat_activity WHERE usename = 'linkstone' AND query ILIKE '%links%'";
    assert_eq!(replica.sql(reads), "t", "the nodes read the replica");

    replica.crash();
    let later = api.admin.link("later");
    nodes[0].visitor.visit("later").expect_redirect(&later);
}

/// Switches a link off and on while visitors hammer every node, and leaves it disabled.
fn assert_disables_hold(admin: &Client, link: &Link, nodes: &[&Server]) {
    const ROUNDS: usize = 4;
    const THREADS: usize = 6;
    let (visitors, alias): (Vec<_>, _) =
        (nodes.iter().map(|node| node.visitor.clone()).collect(), link.alias.clone());
    let load = Load::start(THREADS, move |n| {
        let start = Instant::now();
        let status = visitors[n % visitors.len()].visit(&alias).status;
        Some((start..Instant::now(), status))
    });
    let mut spans = Vec::new();
    for (command, status) in [("enable", 302), ("disable", 404)].repeat(ROUNDS) {
        admin.enforce(link, command);
        let in_force = Instant::now();
        load.wait_for(5 * THREADS);
        spans.push((in_force..Instant::now(), status));
    }
    let visits = load.stop();
    for (span, expected) in spans {
        let within =
            visits.iter().filter(|(visit, _)| span.contains(&visit.start) && span.contains(&visit.end));
        let statuses: Vec<_> = within.map(|(_, status)| *status).collect();
        assert!(
            !statuses.is_empty() && statuses.iter().all(|status| *status == expected),
            "{expected}: {statuses:?}"
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn nodes_that_are_paused_or_cut_off_stop_by_the_time_that_the_202_names() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    let link = api.admin.link("promo");
    let path = Proxy::to(deployment.postgres().address());
    let healthy = redirect_node(&deployment, &[]);
    let paused = redirect_node(&deployment, &["--max-stale", "8s"]);
    let cut_off = redirect_node(
        &deployment,
        &["--max-stale", "8s", "--database-url", &Postgres::url_at(path.address())],
    );
    for node in [&healthy, &paused, &cut_off] {
        node.visitor.visit("promo").expect_redirect(&link);
    }
    eventually("Redis has the link", || deployment.redis().holds("promo"));

    paused.pause();
    path.inject(Fault::BlackHole);
    let answer = api.admin.command(&link, "disable").expect(202).json();
    assert_eq!((&answer["state"], &answer["enforcement"]["state"]), (&json!("disabled"), &json!("pending")));
    let enforced_by = time_of(&answer["enforcement"]["enforced_by"]);
    assert!(enforced_by < Utc::now() + TimeDelta::seconds(60), "the healthy node's lease does not count");
    eventually_eq(|| healthy.visitor.visit("promo").status, 404);

    sleep_until(enforced_by);
    paused.resume();
    assert!(matches!(paused.visitor.visit("promo").status, 404 | 503));
    assert!(cut_off.visitor.visit("promo").expect(503).header("retry-after").is_some());
    cut_off.visitor.get("/readyz").expect(503);
    assert_eq!(api.admin.enforce(&link, "disable")["version"], 2);

    path.heal();
    eventually_eq(|| cut_off.visitor.visit("promo").status, 404);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_dead_node_keeps_disables_pending_until_it_is_evicted() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command"]);
    let link = api.admin.link("promo");
    let node = redirect_node(&deployment, &[]);
    let [id] = node_ids(&deployment).try_into().unwrap();
    assert!(deployment.linkstone(&["node", "list"]).run().contains(&id));
    let evict = || deployment.linkstone(&["node", "evict", &id]);
    assert!(evict().fails_with(1).contains("renew"));

    node.kill();
    let pending = api.admin.command(&link, "disable").expect(202).json();
    let lease_end = time_of(&deployment.linkstone(&["node", "list"]).json()[0]["lease_ends_at"]);
    assert!((time_of(&pending["enforcement"]["enforced_by"]) - lease_end).abs() <= TimeDelta::seconds(1));
    assert!(lease_end > Utc::now() + TimeDelta::minutes(55));
    let disable =
        ["link", "disable", "--id", &link.id, "--url", &api.url(), "--token", linkstone_tests::ADMIN_TOKEN];
    let said = linkstone_tests::Linkstone::new(&disable).output().stderr;
    assert!(
        said.contains(&node.address().to_string()) && said.contains(&format!("`linkstone node evict {id}`")),
        "{said}"
    );

    // A repeat still tells the truth once the node has long been silent.
    eventually("the node is silent", || deployment.linkstone(&["node", "list"]).run().contains("silent"));
    assert_eq!(api.admin.command(&link, "disable").expect(202).json(), pending);

    eventually("the eviction is accepted", || evict().output().code == Some(0));
    assert_eq!(node_ids(&deployment), [""; 0]);
    api.admin.command(&link, "disable").expect(200);
    evict().fails_with(1);
}

#[test]
fn a_restart_after_a_crash_does_not_wait_for_its_own_old_lease() {
    let deployment = Deployment::embedded();
    let mut server = deployment.serve(&[]);
    let link = server.admin.link("promo");
    server.restart();
    assert_eq!(node_ids(&deployment).len(), 1);
    server.admin.enforce(&link, "disable");
}
