use std::{collections::BTreeSet, fs};

use linkstone_tests::{
    Certificates, Deployment, Fault, Postgres, Proxy, eventually, eventually_eq, on_both_deployments,
    program, repository, run, scratch_dir,
};
use serde_json::{Value, json};

use super::populate;

on_both_deployments!(metrics_count_what_happens_and_hold_no_text_of_users);

fn metrics_count_what_happens_and_hold_no_text_of_users(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    populate(deployment, &server);
    server.visitor.visit("unknown").expect(404);
    for (selector, expected) in [
        ("redirects_total{outcome=\"redirected\"}", 4.0),
        ("redirects_total{outcome=\"not_found\"}", 1.0),
        ("redirect_seconds_count", 5.0),
        ("redirect_seconds_bucket{le=\"+Inf\"}", 5.0),
        ("lookups_total", 5.0),
        ("clicks_delivered_total", 4.0),
        ("clicks_counted_total", 4.0),
        ("store_up", 2.0),
        ("nodes{state=\"renewing\"}", 1.0),
        ("max_stale_seconds", 3600.0),
    ] {
        eventually_eq(|| (selector, server.metric(&format!("linkstone_{selector}"))), (selector, expected));
    }
    let metrics = server.metrics();
    assert!(
        ["visited", "unknown", "example", "admin"].iter().all(|text| !metrics.contains(text)),
        "{metrics}"
    );
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_scrape_does_not_wait_for_a_store_that_has_gone_silent() {
    let deployment = Deployment::cluster();
    let proxy = Proxy::to(deployment.postgres().address());
    let server = deployment.serve(&["--database-url", &Postgres::url_at(proxy.address())]);
    eventually_eq(|| server.metric("linkstone_store_up"), 2.0);
    proxy.inject(Fault::BlackHole);
    eventually("the outage shows", || server.metrics().contains("linkstone_store_up{store=\"links\"} 0"));
    eventually("the lease ages", || server.metric("linkstone_log_contact_age_seconds") > 3.0);
    proxy.heal();
    eventually_eq(|| server.metric("linkstone_store_up"), 2.0);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn rules_dashboard_and_manual_use_only_metrics_that_exist() {
    let deployment = Deployment::cluster();
    let certificates = Certificates::generate();
    let server = deployment
        .linkstone(&["serve", "--replica-url", &deployment.postgres().url(), "--https-listen", "127.0.0.1:0"])
        .env("LINKSTONE_TLS_CERT", certificates.certificate())
        .env("LINKSTONE_TLS_KEY", certificates.key())
        .start();
    let used = ["compose/prometheus/alerts.yml", "compose/grafana/linkstone.json"].map(read).concat();
    let documented = metric_names(&read("docs/operations.md"));
    let missing =
        || Vec::from_iter(metric_names(&used).difference(&metric_names(&server.metrics())).cloned());
    eventually_eq(missing, Vec::<String>::new());

    let metrics = server.metrics();
    assert!(metrics.contains("linkstone_redirect_seconds_bucket{le=\"0.05\"}"));
    let family = |line: &str| match line.strip_prefix("# TYPE ")?.split_once(' ')? {
        (name, "counter") => Some(format!("{name}_total")),
        (name, _) => Some(name.to_owned()),
    };
    assert_eq!(documented, metrics.lines().filter_map(family).collect());
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_configuration_the_alerts_and_the_dashboards_queries() {
    let promtool = |arguments: &[&str]| run(program("promtool").args(arguments).current_dir(repository()));
    promtool(&["check", "config", "compose/prometheus/prometheus.yml"]);
    promtool(&["test", "rules", "compose/prometheus/alerts.test.yml"]);

    let dashboard =
        read("compose/grafana/linkstone.json").replace("$__rate_interval", "1m").replace("$__range", "6h");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let targets =
        dashboard["panels"].as_array().unwrap().iter().filter_map(|panel| panel["targets"].as_array());
    let rule = |(n, target): (usize, &Value)| json!({"record": format!("query_{n}"), "expr": target["expr"]});
    let rules = Value::from_iter(targets.flatten().enumerate().map(rule));
    let dir = scratch_dir();
    let file = dir.path().join("dashboard.yml");
    fs::write(&file, json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string()).unwrap();
    promtool(&["check", "rules", file.to_str().unwrap()]);
}

#[test]
fn every_alert_has_a_test_and_a_runbook() {
    let [rules, tests, manual] =
        ["compose/prometheus/alerts.yml", "compose/prometheus/alerts.test.yml", "docs/operations.md"]
            .map(read);
    let alerts: Vec<_> = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    assert!(!alerts.is_empty());
    for alert in alerts {
        assert!(tests.contains(&format!("alertname=\"{alert}\"")), "{alert} has no test");
        assert!(manual.contains(&format!("### {alert}\n")), "{alert} has no runbook");
    }
}

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).expect(path)
}

fn metric_names(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("linkstone_")).map(str::to_owned).collect()
}
