//! The list and a link's history.

use chrono::TimeDelta;
use linkstone_tests::{
    Deployment, Link, eventually_eq, on_both_deployments, on_every_deployment, once_available, sleep_until,
    time_of,
};
use serde_json::{Value, json};

on_every_deployment!(
    pages_neither_skip_nor_repeat_while_links_are_added,
    the_list_is_filtered_and_searched,
    history_says_who_did_what_and_replays_it,
);
on_both_deployments!(a_search_finds_what_people_type);

fn pages_neither_skip_nor_repeat_while_links_are_added(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let mut newest_first: Vec<_> = (0..55).map(|n| server.admin.link(&format!("link-{n}")).alias).collect();
    newest_first.reverse();
    eventually_eq(|| server.admin.list("limit=1000"), newest_first.clone());
    assert_eq!(server.admin.list(""), newest_first[..50]);

    let (mut seen, mut query) = (Vec::new(), "limit=11".to_owned());
    loop {
        let page = server.admin.get(&format!("/v1/links?{query}")).expect(200).json();
        seen.extend(page["links"].as_array().unwrap().iter().map(|link| Link::from_json(link.clone()).alias));
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        query = format!("limit=11&cursor={cursor}");
        server.admin.link(&format!("late-{}", seen.len()));
    }
    assert_eq!(seen, newest_first);

    for (field, value) in [("limit", "0"), ("limit", "1001"), ("cursor", "nonsense!"), ("state", "lost")] {
        let problem = server.admin.get(&format!("/v1/links?{field}={value}"));
        assert!(matches!(problem.status, 400 | 422) && problem.text().contains(field), "{problem:?}");
    }
}

fn the_list_is_filtered_and_searched(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    alice.create(
        json!({"alias": "Spring", "destination": "https://shop.example/tulips", "tags": ["sale", "garden"]}),
    );
    alice.create(
        json!({"alias": "autumn", "destination": "https://shop.example/rakes", "title": "Leaves Fall"}),
    );
    let jobs = server.admin.link_with("jobs", json!({"tags": ["sale"]}));
    let old = server.admin.link("old");
    server.admin.enforce(&jobs, "disable");
    server.admin.enforce(&old, "expire");
    eventually_eq(|| server.admin.list("state=expired"), ["old"]);

    for (query, expected) in [
        ("", "old jobs autumn Spring"),
        ("state=active", "autumn Spring"),
        ("state=disabled", "jobs"),
        ("tag=sale", "jobs Spring"),
        ("tag=sal", ""),
        ("tag=sale&state=active", "Spring"),
        ("owner=alice", "autumn Spring"),
        ("destination_host=shop.example", "autumn Spring"),
        ("alias=Spring", "Spring"),
        ("alias=Spr", ""),
        ("q=spring", "Spring"),
        ("q=leaves", "autumn"),
        ("q=tulips", "Spring"),
        ("q=shop&tag=garden", "Spring"),
        ("q=winter", ""),
        ("q=%22%27%29+OR+%281%3D1+--", ""),
    ] {
        assert_eq!(server.admin.list(query).join(" "), expected, "{query}");
    }
    for odd in ["q=%00", "tag=%00", "owner=%00", "alias=%00", "q=%25", "q=*", "q=%5C", "q=%FF"] {
        let answer = server.admin.get(&format!("/v1/links?{odd}"));
        assert!(answer.status < 500, "{odd}: {answer:?}");
    }
    assert_eq!(alice.list(""), ["autumn", "Spring"]);
    assert_eq!(alice.list("tag=sale"), ["Spring"]);
    assert!(!alice.get("/v1/links?owner=admin").text().contains("jobs"));
}

fn a_search_finds_what_people_type(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let alice = server.visitor.with_token(&deployment.token("alice", "write"));
    let budget = json!({"title": "Quarterly Budget Review 2026", "tags": ["finance"]});
    let budget = alice.link_with("q3", budget);
    alice.link_with("notes", json!({"title": "Ada’s “big” plan, 2025–26"}));
    alice.create(json!({"alias": "size", "destination": "https://example.org/wiki/Größe"}));
    alice.create(json!({"alias": "books", "destination": "https://bücher.example/"}));
    let check = || {
        for (typed, expected) in [
            ("budget 2026", "q3"),
            ("2026  BUDGET", "q3"),
            ("budget review", "q3"),
            ("Finance q3 example.com", "q3"),
            ("budget 2025", ""),
            ("ada's \"big\" 2025-26", "notes"),
            ("Ada’s", "notes"),
            ("Größe", "size"),
            ("GRÖSSE wiki", "size"),
            ("gr%C3%B6", "size"),
            ("bücher", "books"),
            ("xn--bcher", "books"),
        ] {
            let query = url::form_urlencoded::Serializer::new(String::new()).append_pair("q", typed).finish();
            for client in [&alice, &server.admin] {
                assert_eq!(client.list(&query).join(" "), expected, "{typed}");
            }
        }
    };
    eventually_eq(|| alice.list("").len(), 4);
    check();

    // With enough newer links, these are found through the index.
    let fillers = Vec::from_iter((0..700).map(|_| json!({"destination": "https://example.net/"})));
    (0..3).for_each(|_| {
        drop(once_available(|| alice.post("/v1/links/batch", json!({"links": fillers}))).expect(200))
    });
    eventually_eq(
        || deployment.sql("projection.db", "SELECT searchable_through FROM links_checkpoint") != "0",
        true,
    );
    check();
    alice.patch(&budget.route(""), json!({"tags": ["board"]})).expect(200);
    eventually_eq(|| ["q=board+budget", "q=finance"].map(|query| alice.list(query).len()), [1, 0]);

    alice.patch(&budget.route(""), json!({"tags": ["finance"]})).expect(200);
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    check();
}

fn history_says_who_did_what_and_replays_it(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let token = deployment.token("alice", "write");
    let alice = server.visitor.with_token(&token);
    let link = alice.link("promo");
    // Each event gets a time of its own.
    let pass_last_event = || {
        let history = alice.get(&link.route("/history")).json();
        let last = history["events"].as_array().unwrap().last().unwrap();
        sleep_until(time_of(&last["at"]) + TimeDelta::milliseconds(2));
    };
    pass_last_event();
    alice.post(&link.route("/disable"), json!({"reason": "Sent too early"}));
    pass_last_event();
    server.admin.enforce(&link, "enable");

    let answer = alice.get(&link.route("/history")).expect(200);
    assert!(!answer.text().contains(&token));
    let history = answer.json();
    let events = history["events"].as_array().unwrap();
    let column = |read: fn(&Value) -> &Value| Value::from_iter(events.iter().map(read).cloned());
    assert_eq!(column(|event| &event["version"]), json!([1, 2, 3]));
    assert_eq!(column(|event| &event["actor"]["owner"]), json!(["alice", "alice", "admin"]));
    assert_eq!(events[0]["data"]["destination"], link.destination);
    assert_eq!(events[1]["data"]["reason"], "Sent too early");
    assert_eq!(history["link"]["version"], 3);

    let then = alice
        .get(&link.route(&format!("/history?at={}", events[1]["at"].as_str().unwrap())))
        .expect(200)
        .json();
    assert_eq!(then["events"], json!(events[..2]));
    assert_eq!((&then["link"]["state"], &then["link"]["version"]), (&json!("disabled"), &json!(2)));
}
