//! `linkstone distribute`, and a store on Citus as its users and operators meet it.

use linkstone_tests::{
    Deployment, Link, Load, Postgres, Redis, at_once, eventually, eventually_eq, once_available,
};
use serde_json::json;

use super::{populate, rebuild, verify, wait_for_projections};

const DISTRIBUTED_TABLES: &str =
    "SELECT string_agg(logicalrelid::text, ' ' ORDER BY logicalrelid::text COLLATE \"C\") FROM pg_dist_partition
     WHERE logicalrelid::text NOT LIKE '%fence'";
const ALL_DISTRIBUTED: &str = "click_days click_hours click_hours_rebuilt click_totals link_search link_tags links \
    sharded_click_batches sharded_events sharded_idempotency_records sharded_link_ids";

#[test]
#[ignore = "needs PostgreSQL"]
fn distribute_refuses_other_stores_and_leaves_them_alone() {
    let embedded = Deployment::embedded();
    assert!(embedded.linkstone(&["distribute"]).fails_with(1).contains("must name a Citus coordinator"));
    assert!(!embedded.data_dir().exists());
    embedded.linkstone(&["distribute", "--shards", "1"]).fails_with(2);

    let plain = Deployment::on(Some(Postgres::start()), None);
    assert!(plain.linkstone(&["distribute"]).fails_with(1).contains("is no Citus coordinator"));
    assert_eq!(plain.postgres().sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0");
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_a_store_in_use_is_distributed_while_it_serves() {
    let deployment = Deployment::on(Some(Postgres::start_citus(None)), Some(Redis::start()));
    let (postgres, server) = (deployment.postgres(), deployment.serve(&[]));
    let [visited, tagged, ..] = populate(&deployment, &server);
    let request = |n: usize| json!({"destination": format!("https://example.com/{n}")});
    let (admin, visitor, busy) = (server.admin.clone(), server.visitor.clone(), server.admin.link("busy"));
    server.visitor.visit("busy").expect_redirect(&busy);
    let load = Load::start(1, move |n| {
        visitor.visit("busy").expect(302);
        Some((
            n,
            Link::from_json(once_available(|| admin.create_under_key(&n.to_string(), request(n))).json()),
        ))
    });
    load.wait_for(20);

    let distribute = || deployment.linkstone(&["distribute", "--shards", "4"]);
    // A reader of the aggregates keeps the first run from getting further than the logs.
    postgres.sql("BEGIN; LOCK TABLE click_hours IN ACCESS SHARE MODE; PREPARE TRANSACTION 'reader'");
    distribute().kill_when(|| !postgres.sql(DISTRIBUTED_TABLES).is_empty());
    postgres.sql("ROLLBACK PREPARED 'reader'");
    assert_eq!(distribute().json(), json!({"shards": 4, "workers": 2, "clicks": true}));
    let created = load.stop();
    assert_eq!(postgres.sql(DISTRIBUTED_TABLES), ALL_DISTRIBUTED);
    assert!(deployment.linkstone(&["distribute", "--shards", "8"]).fails_with(1).contains("has 4 shards"));
    let last = server.admin.link("last");
    wait_until_moved(postgres);

    // The server has not been restarted, and everything that these need has left the coordinator.
    for (n, link) in created.iter().step_by(created.len() / 10) {
        assert_eq!(
            server.admin.create_under_key(&n.to_string(), request(*n)).expect(200).json()["id"],
            link.id
        );
        server.admin.get(&link.route("")).expect(200);
    }
    server
        .admin
        .post("/v1/links", json!({"alias": "tagged", "destination": "https://example.net/"}))
        .expect(409);
    eventually_eq(|| server.admin.clicks(&busy), created.len() as u64 + 1);
    assert_eq!(server.admin.clicks(&visited), 3);
    assert_eq!(server.admin.list("tag=c"), ["Tagged"]);
    assert_eq!(server.admin.get("/v1/analytics").expect(200).json()["total"], created.len() + 4);
    assert_eq!(postgres.sql("SELECT title FROM link_catalog WHERE alias = 'Tagged'"), "Sommer");
    assert_eq!(
        postgres.sql(&format!("SELECT sum(clicks) FROM click_hourly WHERE link_id = '{}'", visited.id)),
        "3"
    );
    server.admin.enforce(&last, "disable");
    server.visitor.visit("last").expect(404);

    rebuild(&deployment, "links");
    rebuild(&deployment, "clicks");
    assert_eq!(postgres.sql(DISTRIBUTED_TABLES), ALL_DISTRIBUTED);
    wait_for_projections(&deployment);
    assert_eq!(verify(&deployment)["links"], created.len() + 7);

    for table in ["recent_events", "sharded_events"] {
        for change in ["DELETE FROM {}", "UPDATE {} SET data = ''", "UPDATE {} SET at = 0", "TRUNCATE {}"] {
            let refused = postgres.psql().args(["--command", &change.replace("{}", table)]).output().unwrap();
            assert!(
                String::from_utf8_lossy(&refused.stderr).contains("append-only"),
                "{change} {table}: {refused:?}"
            );
        }
    }
    let traces =
        "SELECT count(*) FROM sharded_events WHERE data LIKE '%Sommer%' OR data LIKE '%example.com/Tagged%'";
    assert_eq!(postgres.sql(traces), "2");
    server.admin.enforce(&tagged, "erase");
    eventually_eq(|| postgres.sql(traces), "0");
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_a_dead_worker_takes_only_its_own_shards() {
    let mut deployment = Deployment::citus();
    let aliases_on = |worker| {
        let is_there = |alias: &String| {
            deployment.postgres().worker_of("sharded_events", &format!("link-/{alias}")) == worker
        };
        Vec::from_iter((0..).map(|n| format!("a{n}")).filter(is_there).take(8))
    };
    let (lost, kept) = (aliases_on(0), aliases_on(1));
    let writer = deployment.serve(&["--roles", "command,projector"]);
    let node = deployment.serve(&["--roles", "redirect"]);
    let [cached, cold, alive] = [&lost[0], &lost[1], &kept[0]].map(|alias| writer.admin.link(alias));
    writer.admin.link("last");
    wait_until_moved(deployment.postgres());
    once_available(|| node.visitor.visit(&cached.alias)).expect_redirect(&cached);
    let create = |alias: &str| {
        writer.admin.post("/v1/links", json!({"alias": alias, "destination": "https://example.com/"}))
    };

    for (round, is_silent) in [(0, true), (1, false)] {
        let worker = &deployment.postgres().workers()[0];
        if is_silent {
            worker.pause()
        } else {
            worker.crash()
        }
        // It may have been warmed into memory before it moved.
        assert!(matches!(node.visitor.visit(&cold.alias).status, 302 | 503));
        node.visitor.visit(&lost[3 + round]).expect(503);
        node.visitor.visit(&cached.alias).expect_redirect(&cached);
        once_available(|| node.visitor.visit(&alive.alias)).expect_redirect(&alive);
        once_available(|| node.visitor.visit(&kept[7])).expect(404);

        // Sent together, so that they share commits.
        let together = [&kept[1 + 2 * round], &cold.alias, &kept[2 + 2 * round], &lost[6]];
        let statuses = at_once(
            4,
            |n| if n % 2 == 0 { once_available(|| create(together[n])) } else { create(together[n]) }.status,
        );
        // An attempt that was answered with 503 may have committed.
        assert!(matches!(statuses[..], [201 | 409, 503, 201 | 409, 503]), "{statuses:?}");
        if is_silent {
            worker.resume()
        } else {
            deployment.postgres_mut().worker_mut(0).restart()
        }
        once_available(|| node.visitor.visit(&lost[3 + round])).expect(404);
        once_available(|| create(&cold.alias)).expect(409);
    }
    eventually("the projection has recovered", || {
        let list = writer.admin.get("/v1/links");
        list.status == 200 && list.json()["links"].as_array().unwrap().len() == 8
    });
}

#[test]
#[ignore = "needs Citus"]
fn on_citus_no_acknowledged_write_is_lost_when_standbys_take_over() {
    let mut deployment = Deployment::citus();
    let of_worker = deployment.postgres().workers()[0].citus_standby();
    let of_coordinator = deployment.postgres().citus_standby();
    let server = deployment.serve(&[]);
    let admin = server.admin.clone();
    let load = Load::start(2, move |n| {
        let request = json!({"destination": format!("https://example.com/{n}")});
        let created = once_available(|| admin.create_under_key(&n.to_string(), request.clone()));
        Some(Link::from_json(created.json()))
    });
    load.wait_for(20);
    let _of_worker = deployment.postgres_mut().worker_mut(0).fail_over_to(of_worker);
    load.wait_for(20);
    let _of_coordinator = deployment.postgres_mut().fail_over_to(of_coordinator);
    load.wait_for(20);
    let created = load.stop();

    wait_until_moved(deployment.postgres());
    let node = deployment.serve(&["--roles", "redirect"]);
    for link in &created {
        once_available(|| node.visitor.visit(&link.alias)).expect_redirect(link);
    }
    wait_for_projections(&deployment);
    assert_eq!(verify(&deployment)["links"], created.len());
}

/// Only the head and the changes stay.
fn wait_until_moved(postgres: &Postgres) {
    let waiting = "SELECT (SELECT count(*) FROM recent_link_ids) + (SELECT count(*) FROM recent_idempotency_records) + count(*)
                   FROM recent_events WHERE affects_redirects = 0 AND position < (SELECT max(position) FROM recent_events)";
    eventually_eq(|| postgres.sql(waiting), "0");
}
