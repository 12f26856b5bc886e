//! One owner's large links, bodies and unread answers take only that owner's share of memory.

use std::{io::Write, net::TcpStream};

use linkstone_tests::{Client, Deployment, Link, eventually, eventually_eq, on_every_deployment};
use serde_json::{Value, json};

on_every_deployment!(
    pages_of_large_links_are_cut_and_lose_none,
    a_stream_stops_growing_and_its_history_comes_in_pages
);

const LARGE_LINKS: usize = 50;

/// About 120 KB.
fn large_rules(seed: usize) -> Value {
    let languages = "de fr en es it pt nl pl cs da sv fi el hu ro bg hr sk sl et".split(' ');
    let destination = format!("https://example.com/{seed}/{}", "x".repeat(6000));
    Value::from_iter(
        languages.map(|language| json!({"if": {"language": [language]}, "destination": destination})),
    )
}

/// The items of each page.
fn pages(api: &Client, route: &str, items: &str) -> Vec<Vec<Value>> {
    let mut pages = Vec::new();
    let mut cursor = String::new();
    loop {
        let answer = api.get(&format!("{route}{cursor}")).expect(200);
        assert!(answer.text().len() < 3 << 20);
        let page = answer.json();
        pages.push(page[items].as_array().unwrap().clone());
        let Some(next) = page["next_cursor"].as_str() else { return pages };
        cursor = format!("&cursor={next}");
    }
}

fn pages_of_large_links_are_cut_and_lose_none(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let api = &server.admin;
    let large = |n| api.link_with(&format!("large-{n}"), json!({"rules": large_rules(n), "tags": ["big"]}));
    let links: Vec<Link> = (0..LARGE_LINKS).map(large).collect();
    let newest_first = Vec::from_iter(links.iter().rev().map(|link| link.alias.clone()));
    eventually_eq(|| deployment.sql("projection.db", "SELECT count(*) FROM links"), LARGE_LINKS.to_string());

    for filter in ["", "&tag=big", "&q=large"] {
        let pages = pages(api, &format!("/v1/links?limit=1000{filter}"), "links");
        assert!(pages.len() > 2, "{filter}");
        assert_eq!(
            Vec::from_iter(pages.concat().iter().map(|link| link["alias"].as_str().unwrap())),
            newest_first
        );
    }
    assert_eq!(api.get("/v1/exports?format=jsonl").expect(200).text().lines().count(), LARGE_LINKS);

    let ids = Vec::from_iter(links.iter().map(|link| &link.id));
    let bulk = api.post("/v1/links/bulk", json!({"action": "disable", "ids": ids})).expect(200).text();
    assert!(bulk.len() < 3 << 20 && bulk.contains("rules_left_out"));
    assert_eq!(api.get(&links[LARGE_LINKS - 1].route("")).json()["rules"], large_rules(LARGE_LINKS - 1));
    deployment.linkstone(&["projection", "rebuild", "links"]).run();
    assert_eq!(deployment.linkstone(&["projection", "verify"]).json()["links"], LARGE_LINKS);
}

fn a_stream_stops_growing_and_its_history_comes_in_pages(deployment: &Deployment) {
    let server = deployment.serve(&[]);
    let api = &server.admin;
    let link = api.link_with("busy", json!({"editable": true}));
    let edit = |n| api.patch(&link.route(""), json!({"rules": large_rules(n)}));
    let edits = (0..100).take_while(|n| edit(*n).status < 300).count();
    assert!((15..20).contains(&edits), "{edits}");
    assert!(edit(0).expect(409).text().contains("2 MiB"));
    server.visitor.visit("busy+").expect(200);

    api.enforce(&link, "disable");
    server.visitor.visit("busy+").expect(404);
    let versions =
        |pages: Vec<Vec<Value>>| Vec::from_iter(pages.concat().iter().map(|event| event["version"].clone()));
    let all = Vec::from_iter((1..=edits + 2).map(Value::from));
    let by_bytes = pages(api, &link.route("/history?limit=1000"), "events");
    assert!(by_bytes.len() > 1);
    assert_eq!(versions(by_bytes), all);
    assert_eq!(versions(pages(api, &link.route("/history?limit=3"), "events")), all);
    api.get(&link.route("/history?cursor=x")).expect_problem(422, "invalid_cursor");
    assert_eq!(api.enforce(&link, "erase")["state"], "erased");
}

#[test]
fn unfinished_bodies_use_up_their_owners_share_and_no_other() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&[]);
    let token = deployment.token("mallory", "write");
    let mallory = server.visitor.with_token(&token);
    let batch = json!({"links": [{"destination": "https://example.com/", "title": " ".repeat(5 << 20)}]});
    let large = json!({"destination": "https://example.com/", "rules": large_rules(0)});

    let head = format!(
        "POST /v1/links/batch HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{{",
        8 << 20
    );
    let unfinished = [(); 2].map(|()| {
        let mut connection = TcpStream::connect(server.address()).unwrap();
        connection.write_all(head.as_bytes()).unwrap();
        connection.set_nonblocking(true).unwrap();
        connection
    });
    let is_refused = |connection: &TcpStream| {
        let mut answer = [0; 1024];
        let length = connection.peek(&mut answer).unwrap_or(0);
        answer.starts_with(b"HTTP/1.1 429")
            && String::from_utf8_lossy(&answer[..length]).contains("over_budget")
    };
    eventually_eq(|| unfinished.iter().filter(|connection| is_refused(connection)).count(), 1);

    server.admin.post("/v1/links/batch", batch.clone()).expect(200);
    server.admin.create(large);
    mallory.link("small");
    drop(unfinished);
    eventually("the share is given back", || {
        let request = mallory.request("POST", "/v1/links/batch").body("application/json", batch.to_string());
        request.try_send().is_ok_and(|answer| answer.status == 200)
    });
}
