use linkstone_tests::{Deployment, RedisCluster, eventually, on_both_deployments};
use serde_json::{Value, json};

use super::{populate, rebuild, status, verify};

on_both_deployments!(damaged_rows_are_named_and_a_rebuild_mends_them, lag_is_no_difference);

/// Sorted, as `MODEL LINK: PROBLEM`.
fn differences(deployment: &Deployment) -> Vec<String> {
    let output = deployment.linkstone(&["projection", "verify", "--json"]).output();
    assert_eq!(output.code, Some(1), "{output:#?}");
    let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    let line = |it: &Value| format!("{} {}: {}", it["model"], it["link"], it["problem"]).replace('"', "");
    let mut lines: Vec<_> = report["differences"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

fn damaged_rows_are_named_and_a_rebuild_mends_them(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let [visited, ..] = populate(deployment, &server);
    let report = verify(deployment);
    assert_eq!((&report["links"], &report["raw_clicks"]), (&json!(5), &json!(4)));

    deployment.sql(
        "projection.db",
        "UPDATE links SET destination = 'https://example.net/', status_code = 999 WHERE key = '/visited';
         UPDATE links SET disabled = 0 WHERE key = '/disabled';
         UPDATE link_tags SET tag = 'z' WHERE tag = 'c';
         CREATE TABLE stray AS SELECT * FROM links WHERE key = '/expired';
         UPDATE stray SET seq = 900, key = '/stray';
         DELETE FROM links WHERE key = '/expired';
         INSERT INTO links SELECT * FROM stray;
         INSERT INTO link_tags VALUES (-7, 'orphan', 0)",
    );
    deployment
        .sql("analytics.db", "UPDATE click_hours SET bots = bots + 1; UPDATE click_totals SET clicks = 9");
    let found = differences(deployment);
    assert!(
        found[0].starts_with(&format!("clicks {}: differs from the raw clicks", visited.id)),
        "{found:#?}"
    );
    assert_eq!(
        found[1..],
        [
            &format!("clicks {}: its total is 9, but its hours and days add up to 3", visited.id),
            "table (seq -7): extra tag rows under seq -7",
            "table /disabled: differs in disabled",
            "table /expired: its row is missing",
            "table /stray: an extra row under seq 900",
            "table /tagged: differs in link_tags",
            "table /visited: differs in destination, status_code",
        ]
    );
    let text = deployment.linkstone(&["projection", "verify", "links"]).output();
    assert!(text.stdout.contains("/disabled in the links table: differs in disabled\n"), "{text:#?}");
    assert!(text.stderr.contains("6; mend them with `linkstone projection rebuild links`\n"), "{text:#?}");

    rebuild(deployment, "links");
    rebuild(deployment, "clicks");
    assert_eq!(verify(deployment)["differences"], json!([]));
    assert_eq!(server.admin.get(&visited.route("")).json()["clicks"], 3);
}

fn lag_is_no_difference(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let [visited, ..] = populate(deployment, &server);
    server.terminate();
    let server = deployment.serve(&["--roles", "command,redirect"]);
    server.visitor.visit("visited").expect_redirect(&visited);
    server.admin.enforce(&visited, "disable");
    server.admin.link("new");
    server.terminate();

    let status = status(deployment);
    assert_eq!((&status["links"]["lag_events"], &status["clicks"]["lag_events"]), (&json!(2), &json!(1)));
    assert!(status["links"]["lag_seconds"].as_f64().unwrap() > 0.0);
    let report = verify(deployment);
    assert_eq!((&report["links"], &report["links_pending"]), (&json!(5), &json!(1)));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn damaged_redis_values_are_named_and_a_rebuild_mends_them() {
    let deployment = Deployment::cluster();
    let server = deployment.serve(&[]);
    populate(&deployment, &server);
    server.terminate();
    rebuild(&deployment, "links");
    let redis = deployment.redis();
    let prefix = redis.command(&["KEYS", "linkstone:*:link:/visited"]).replace("visited", "");
    let get = |alias: &str| redis.command(&["GET", &format!("{prefix}{alias}")]);
    let set = |alias: &str, value: &str| redis.command(&["SET", &format!("{prefix}{alias}"), value]);

    set("phantom", &get("visited"));
    set("visited", &get("visited").replace("example.com", "example.net"));
    set("disabled", &get("disabled").replace(" 302 0 1 ", " 302 0 0 "));
    set("tagged", "rubbish");
    redis.command(&["DEL", &format!("{prefix}expired")]);
    let found = differences(&deployment);
    assert_eq!(found[0], "redis /disabled: differs in state");
    assert!(found[1].starts_with("redis /phantom: the log has no such link"), "{found:#?}");
    assert_eq!(
        found[2..],
        ["redis /tagged: its value cannot be read", "redis /visited: differs in destination"]
    );

    rebuild(&deployment, "links");
    assert_eq!(verify(&deployment)["redis_values"], 5);
}

#[test]
#[ignore = "needs Redis"]
fn every_node_of_a_redis_cluster_is_compared() {
    let (deployment, cluster) = (Deployment::embedded(), RedisCluster::start());
    let server = deployment.serve(&[]);
    (0..30).for_each(|n| _ = server.admin.link(&format!("link-{n}")));
    let projection = |arguments: &[&str]| {
        deployment.linkstone(&["projection"]).args(arguments).env("LINKSTONE_REDIS_URL", cluster.url())
    };
    eventually("the cluster is up", || projection(&["rebuild", "links"]).output().code == Some(0));
    assert_eq!(projection(&["verify"]).json()["redis_values"], 30);
}
