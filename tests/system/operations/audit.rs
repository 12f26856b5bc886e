use chrono::TimeDelta;
use linkstone_tests::{Deployment, on_both_deployments, time_of};
use serde_json::{Value, json};

on_both_deployments!(an_alias_is_replayed_with_every_read_model_gone);

fn an_alias_is_replayed_with_every_read_model_gone(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    let link = alice.link_with("Promo", json!({"expires_at": "2099-01-01T00:00:00Z"}));
    server.admin.post(&link.route("/disable"), json!({"reason": "phishing report"}));
    deployment.linkstone(&["domain", "add", "go.example"]).run();
    server.admin.link_with("promo", json!({"domain": "go.example", "status_code": 301}));
    server.admin.enforce(&link, "enable");
    server.terminate();
    if deployment.is_embedded() {
        std::fs::write(deployment.data_dir().join("projection.db"), "not a database").unwrap();
        std::fs::remove_file(deployment.data_dir().join("analytics.db")).unwrap();
    } else {
        deployment
            .postgres()
            .sql("DROP TABLE links, link_tags, link_search, links_checkpoint, click_hours CASCADE");
        deployment.redis().process.kill();
    }
    let audit = |arguments: &[&str]| deployment.linkstone(&["audit"]).args(arguments);

    let whole = audit(&["PROMO"]).json();
    let events = whole["events"].as_array().unwrap();
    let step = |event: &Value| json!([event["type"], event["actor"]["owner"], event["link"]["state"]]);
    assert_eq!(
        Value::from_iter(events.iter().map(step)),
        json!([
            ["created", "alice", "active"],
            ["disabled", "admin", "disabled"],
            ["enabled", "admin", "active"]
        ])
    );
    assert_eq!(events[1]["data"]["reason"], "phishing report");
    assert_eq!(whole["visitor"], json!({"status": 302, "location": link.destination}));

    let just_before = |event: &Value| (time_of(&event["at"]) - TimeDelta::milliseconds(1)).to_rfc3339();
    for (at, events_by_then) in
        [(just_before(&events[0]), 0), (just_before(&events[2]), 2), ("2099-06-01".into(), 3)]
    {
        let then = audit(&["promo", "--at", &at]).json();
        assert_eq!(
            (&then["visitor"]["status"], &then["later_events"]),
            (&json!(404), &json!(3 - events_by_then))
        );
    }
    assert_eq!(audit(&["promo", "--domain", "go.example"]).json()["visitor"]["status"], 301);

    let text = audit(&["promo"]).run();
    assert!(text.contains("as admin; reason: phishing report"), "{text}");
    assert!(text.ends_with("gets 302 to https://example.com/Promo"), "{text}");
    assert!(audit(&["unknown"]).fails_with(1).contains("no link has ever had the alias unknown"));
    assert!(audit(&["promo", "--domain", "other.example"]).fails_with(1).contains("was never added"));
    audit(&["promo", "--at", "some time"]).fails_with(2);

    // What the manual says to do about a read model that cannot be opened.
    if deployment.is_embedded() {
        std::fs::remove_file(deployment.data_dir().join("projection.db")).unwrap();
    } else {
        deployment.postgres().sql("DELETE FROM schema_versions WHERE name = 'links'");
    }
    deployment.linkstone(&["projection", "rebuild", "links"]).without_env("LINKSTONE_REDIS_URL").run();
    assert_eq!(deployment.sql("projection.db", "SELECT count(*) FROM links"), "2");
}
