//! The primary goes back in time, by a restore or a lossy failover, while Redis and the nodes remember the future.

use linkstone_tests::{Deployment, Link, eventually, eventually_eq, once_available};
use serde_json::json;

use super::redirect_node;

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn what_the_primary_has_lost_is_dropped_everywhere() {
    let mut deployment = Deployment::cluster();
    let api = deployment.serve(&["--roles", "command,projector"]);
    let [awake, asleep] = [(); 2].map(|()| redirect_node(&deployment, &[]));
    let [kept, revived] = ["kept", "revived"].map(|alias| api.admin.link(alias));
    let snapshot = deployment.postgres_mut().snapshot();

    once_available(|| api.admin.command(&revived, "disable"));
    api.admin.enforce(&revived, "disable");
    // While the pools fill up again after a restart, a busy machine may answer any request with 503.
    let create = |alias: &str, destination: &str| {
        let body = json!({"alias": alias, "destination": format!("https://example.com/{destination}")});
        Link::from_json(once_available(|| api.admin.create_under_key(destination, body.clone())).json())
    };
    let lost = ["lost", "reused", "only-in-redis"].map(|alias| create(alias, alias));
    eventually("Redis has the links", || deployment.redis().holds("only-in-redis"));
    for node in [&awake, &asleep] {
        for link in [&kept, &lost[0], &lost[1]] {
            once_available(|| node.visitor.visit(&link.alias)).expect_redirect(link);
        }
        once_available(|| node.visitor.visit("revived")).expect(404);
    }

    // By the time this node wakes, the log is longer than it was, and only the events' ids tell that it is another.
    asleep.pause();
    deployment.postgres_mut().roll_back_to(&snapshot);
    let reused = create("reused", "another");
    once_available(|| api.admin.command(&kept, "disable")).expect(202);
    for alias in (0..10).map(|n| format!("filler-{n}")) {
        create(&alias, &alias);
    }
    asleep.resume();

    api.admin.enforce(&kept, "disable");
    let newcomer = redirect_node(&deployment, &[]);
    for node in [&awake, &asleep, &newcomer] {
        let visit = |alias| once_available(|| node.visitor.visit(alias));
        for alias in ["kept", "lost", "only-in-redis"] {
            visit(alias).expect(404);
        }
        visit("reused").expect_redirect(&reused);
        visit("revived").expect_redirect(&revived);
    }
    eventually_eq(|| api.admin.list("limit=1"), ["filler-9"]);
    assert_eq!(api.admin.list("")[10..], ["reused", "revived", "kept"]);
    super::assert_redis_serves(&api, &asleep, |alias| deployment.redis().holds(alias));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_fleet_started_on_a_restored_database_does_not_believe_the_old_redis() {
    let mut deployment = Deployment::cluster();
    let mut server = deployment.serve(&[]);
    let kept = server.admin.link("kept");
    server.terminate();
    let snapshot = deployment.postgres_mut().snapshot();

    server.restart();
    server.admin.link("lost");
    eventually("Redis has the link", || deployment.redis().holds("lost"));
    server.terminate();
    deployment.postgres_mut().roll_back_to(&snapshot);

    // No process saw the log shrink.
    server.restart();
    for n in 0..3 {
        server.admin.link(&format!("filler-{n}"));
    }
    server.visitor.visit("lost").expect(404);
    server.visitor.visit("kept").expect_redirect(&kept);
}
