//! Processes that share the work do not get in each other's way.

use std::{
    io::{BufReader, Write},
    net::TcpStream,
};

use linkstone_tests::{Deployment, Postgres, Response, at_once, eventually, eventually_eq, race};
use serde_json::json;

use super::redirect_node;

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn processes_that_start_together_on_an_empty_database_all_come_up() {
    const ROLES: [&str; 6] =
        ["command", "command", "projector", "redirect", "analytics", "projector,analytics"];
    let deployment = Deployment::cluster();
    let fleet = at_once(ROLES.len(), |n| deployment.serve(&["--roles", ROLES[n]]));
    let (api, node) = (&fleet[0], &fleet[3]);
    assert_eq!(deployment.postgres().sql("SELECT count(*) FROM tokens"), "1");

    let link = api.admin.link("promo");
    node.visitor.visit("promo").expect_redirect(&link);
    eventually_eq(|| fleet[1].admin.list(""), ["promo"]);
    eventually_eq(|| fleet[1].admin.clicks(&link), 1);

    // Each does its own job only.
    assert_eq!(api.visitor.visit("promo").header("location"), None);
    node.admin.get("/v1/links").expect(404);
    for process in &fleet {
        assert!(process.terminate().success());
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_command_nodes_racing_make_one_link() {
    const ROUNDS: usize = 10;
    let deployment = Deployment::on(Some(Postgres::start()), None);
    let nodes = [(); 2]
        .map(|()| deployment.serve(&["--roles", "command,projector", "--base-url", "https://s.example"]));
    for round in 0..ROUNDS {
        let body =
            |n| json!({"alias": format!("alias-{round}"), "destination": format!("https://example.com/{n}")});
        race(8, 409, |n| nodes[n % 2].admin.post("/v1/links", body(n)));

        let body = json!({"destination": "https://example.com/"});
        let under_one_key =
            race(8, 200, |n| nodes[n % 2].admin.create_under_key(&format!("key-{round}"), body.clone()));
        assert!(
            under_one_key.iter().all(|answer| answer.json() == under_one_key[0].json()),
            "{under_one_key:#?}"
        );
    }
    nodes[0].admin.link("last");
    eventually_eq(|| nodes[1].admin.list("limit=1"), ["last"]);
    assert_eq!(nodes[1].admin.list("").len(), 2 * ROUNDS + 1);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_standby_takes_over_from_a_dead_or_frozen_projector() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,redirect"]);
    let projector = || deployment.serve(&["--roles", "projector,analytics"]);
    let assert_projected = |alias| {
        let link = api.admin.link(alias);
        eventually_eq(|| api.admin.list("limit=1"), [alias]);
        eventually("Redis has the link", || deployment.redis().holds(alias));
        api.visitor.visit(alias).expect_redirect(&link);
        eventually_eq(|| api.admin.clicks(&link), 1);
        link
    };

    let first = projector();
    assert_projected("one");
    let second = projector();
    first.kill();
    assert_projected("two");
    let third = projector();
    second.pause();
    let three = assert_projected("three");

    // The deposed one wakes with an old checkpoint, and must do nothing twice.
    second.resume();
    third.kill();
    assert_projected("four");
    assert_eq!(api.admin.list(""), ["four", "three", "two", "one"]);
    assert_eq!(api.admin.clicks(&three), 1);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_thousand_requests_for_a_cold_alias_cause_one_store_read() {
    let deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    // A node shares reads only on a domain that it has heard of, and the first link adds the default one.
    api.admin.link("first");
    let node = redirect_node(&deployment, &[]);
    let link = api.admin.link("cold");
    eventually("Redis has the link", || deployment.redis().holds("cold"));
    let mut connections: Vec<_> = (0..1000).map(|_| TcpStream::connect(node.address()).unwrap()).collect();
    let reads_of = |tier| node.metric(&format!("linkstone_store_read_seconds_count{{tier=\"{tier}\"}}"));

    // Frozen, the node finds all the requests waiting when it wakes.
    node.pause();
    let request = node.visitor.visit_request("cold").to_bytes();
    for connection in &mut connections {
        connection.write_all(&request).unwrap();
    }
    node.resume();
    for connection in connections {
        Response::read(&mut BufReader::new(connection)).unwrap().expect_redirect(&link);
    }
    // On a busy machine the one read of Redis can time out, and the one lookup then goes on to the next tier.
    let reads = ["redis", "table", "stream"].map(reads_of);
    assert!(reads[0] == 1.0 && reads.iter().all(|count| *count <= 1.0), "{reads:?}");
}
