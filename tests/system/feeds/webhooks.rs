//! Feeds that are posted to a receiver.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use axum::http::{HeaderMap, HeaderName};
use linkstone_tests::{
    ADMIN_TOKEN, Deployment, Linkstone, PATIENCE, eventually_eq, eventually_some, on_both_deployments,
    scratch_dir,
};
use serde_json::{Value, json};
use standardwebhooks::Webhook;

use super::{Feed, story};
use crate::dashboard::{Session, between};

on_both_deployments!(
    items_are_posted_signed_in_order_and_until_they_are_accepted,
    a_backlog_goes_in_messages_that_the_receiver_takes,
    a_receiver_can_ask_for_time_and_for_an_end,
    a_webhook_waits_for_a_manager_once_its_maker_has_left,
    a_feed_is_changed_in_place,
);

/// A receiver on loopback. The test answers each request itself, when it chooses to.
pub struct Receiver {
    pub url: String,
    requests: mpsc::Receiver<Posted>,
}

struct Posted {
    headers: HeaderMap,
    body: Vec<u8>,
    connection: TcpStream,
}

impl Receiver {
    pub fn start() -> Self {
        let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        thread::spawn(move || {
            listener
                .incoming()
                .filter_map(|it| Posted::read(it.ok()?))
                .try_for_each(|it| sender.send(it).ok())
        });
        Self { url, requests }
    }

    #[track_caller]
    fn next(&self) -> Posted {
        self.requests.recv_timeout(PATIENCE).expect("a message")
    }
}

impl Posted {
    fn read(connection: TcpStream) -> Option<Self> {
        let (mut reader, mut headers) = (BufReader::new(&connection), HeaderMap::new());
        for line in reader.by_ref().lines().skip(1).map_while(Result::ok).take_while(|line| !line.is_empty())
        {
            let (name, value) = line.split_once(": ")?;
            headers.insert(name.parse::<HeaderName>().ok()?, value.parse().ok()?);
        }
        let mut body = vec![0; headers.get("content-length")?.to_str().ok()?.parse().ok()?];
        reader.read_exact(&mut body).ok()?;
        Some(Self { headers, body, connection })
    }

    /// Its items, if the Standard Webhooks project's own library accepts the signature.
    #[track_caller]
    fn verified(&self, feed: &Feed) -> Vec<Value> {
        Webhook::new(feed.json["secret"].as_str().unwrap())
            .unwrap()
            .verify(&self.body, &self.headers)
            .unwrap();
        serde_json::from_slice::<Value>(&self.body).unwrap()["items"].as_array().unwrap().clone()
    }

    /// `status` may have more header lines after it.
    fn answer(&self, status: &str) {
        write!(&self.connection, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
            .unwrap();
    }
}

fn delivery(feed: &Feed) -> Value {
    feed.api.get(&feed.route).expect(200).json()["delivery"].take()
}

fn items_are_posted_signed_in_order_and_until_they_are_accepted(deployment: &Deployment) {
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let _rival = (!deployment.is_embedded())
        .then(|| deployment.serve(&["--allow-private-webhooks", "--base-url", &server.url()]));
    let [silent, receiver, elsewhere] = [(); 3].map(|()| Receiver::start());
    let [stuck, feed] =
        [&silent, &receiver].map(|to| Feed::create(&server.admin, json!({"types": ["*"], "url": to.url})));
    assert!(server.admin.get(&feed.route).json()["secret"].is_null());

    server.admin.link("a");
    let _never_answered = silent.next();
    let first = receiver.next();
    assert_eq!(first.verified(&feed), feed.read("").0);
    assert!(
        Webhook::new(stuck.json["secret"].as_str().unwrap())
            .unwrap()
            .verify(&first.body, &first.headers)
            .is_err()
    );
    server.admin.link("b");
    first.answer(&format!("307 Temporary Redirect\r\nLocation: {}", elsewhere.url));

    let retry = receiver.next();
    assert_eq!(
        (&retry.headers["webhook-id"], retry.verified(&feed)),
        (&first.headers["webhook-id"], first.verified(&feed))
    );
    assert!(delivery(&feed)["last_error"].as_str().unwrap().contains("no redirect is followed"));
    eventually_eq(|| delivery(&feed)["pending_items"].clone(), 2);
    eventually_eq(|| server.metric("linkstone_webhooks_failing") >= 1.0, true);
    retry.answer("204 No Content");

    let second = receiver.next();
    assert_eq!(story(&second.verified(&feed)), ["created b"]);
    assert_ne!(second.headers["webhook-id"], first.headers["webhook-id"]);
    second.answer("200 OK");
    eventually_eq(
        || json!([delivery(&feed)["pending_items"], delivery(&feed)["last_error"]]),
        json!([0, null]),
    );
    assert!(elsewhere.requests.try_recv().is_err());

    let outcome = thread::scope(|scope| {
        let test =
            scope.spawn(|| server.admin.post(&format!("{}/test", feed.route), json!({})).expect(200).json());
        let posted = receiver.next();
        assert_eq!(posted.verified(&feed)[0]["type"], "feed.test");
        posted.answer("500 Internal Server Error");
        test.join().unwrap()
    });
    assert_eq!(
        outcome,
        json!({"delivered": false, "error": "the receiver answered 500 Internal Server Error"})
    );
}

#[test]
fn a_message_outlives_its_process_and_a_private_address_is_judged_at_each_connection() {
    let (deployment, receiver) = (Deployment::embedded(), Receiver::start());
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let feed = Feed::create(&server.admin, json!({"types": ["*"], "url": receiver.url}));
    server.admin.link("a");
    let unanswered = receiver.next();
    server.kill();
    let end_lease = || deployment.sql("clicks.db", "UPDATE feeds SET due_at = 0");

    end_lease();
    let server = deployment.serve(&[]);
    let feed = feed.through(&server.admin);
    let refusal = eventually_some("an attempt has failed", || {
        delivery(&feed)["last_error"].as_str().map(str::to_owned)
    });
    assert!(
        refusal.contains("--allow-private-webhooks") && receiver.requests.try_recv().is_err(),
        "{refusal}"
    );
    server.kill();

    end_lease();
    let _server = deployment.serve(&["--allow-private-webhooks"]);
    let again = receiver.next();
    assert_eq!(
        (&again.headers["webhook-id"], story(&again.verified(&feed))),
        (&unanswered.headers["webhook-id"], vec!["created a".into()])
    );
}

fn change(feed: &Feed, fields: Value) -> Value {
    feed.api.patch(&feed.route, fields).expect(200).json()
}

fn pause(feed: &Feed) -> Value {
    let feed = feed.api.get(&feed.route).expect(200).json();
    json!([feed["paused"], feed["delivery"]["paused_because"]])
}

fn a_backlog_goes_in_messages_that_the_receiver_takes(deployment: &Deployment) {
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let receiver = Receiver::start();
    let feed = Feed::create(&server.admin, json!({"types": ["link.created"], "url": receiver.url}));
    change(&feed, json!({"paused": true}));
    let links = Vec::from_iter(
        (0..120).map(|n| json!({"alias": format!("a{n}"), "destination": "https://example.com/"})),
    );
    server.admin.post("/v1/links/batch", json!({"links": links})).expect(200);
    server
        .admin
        .create(json!({"alias": "long", "destination": format!("https://example.com/{}", "x".repeat(9000))}));
    server.admin.link("last");
    eventually_eq(|| delivery(&feed)["pending_items"].clone(), 122);
    assert!(receiver.requests.try_recv().is_err());
    change(&feed, json!({"paused": false}));

    // Like Express's body parser, only with a lower limit.
    let mut items = Vec::new();
    let mut sizes = Vec::new();
    while items.len() < 122 {
        let posted = receiver.next();
        sizes.push(posted.body.len());
        if posted.body.len() > 6000 {
            posted.answer("413 Payload Too Large");
        } else {
            items.extend(posted.verified(&feed));
            posted.answer("200 OK");
        }
    }
    assert!((18_000..=20_000).contains(&sizes[0]) && (8000..=10_000).contains(&sizes[1]), "{sizes:?}");
    assert_eq!(story(&items), feed.story(""));
    let omitted = Vec::from_iter(items.into_iter().filter(|item| item["data_omitted"] == true));
    assert_eq!(story(&omitted), ["created long"]);
    eventually_eq(|| json!([delivery(&feed)["pending_items"], delivery(&feed)["failures"]]), json!([0, 0]));
}

fn a_receiver_can_ask_for_time_and_for_an_end(deployment: &Deployment) {
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let receiver = Receiver::start();
    let feed = Feed::create(&server.admin, json!({"types": ["*"], "url": receiver.url}));
    let admin = Session::of(&server, ADMIN_TOKEN);
    server.admin.link("a");
    let time = |json: &Value| json.as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    for (retry_after, minutes) in [("1800", 30..40), ("Fri, 01 Jan 2100 00:00:00 GMT", 60..70)] {
        receiver.next().answer(&format!("429 Too Many Requests\r\nRetry-After: {retry_after}"));
        eventually_eq(|| delivery(&feed)["failures"].clone(), 1);
        let wait = time(&delivery(&feed)["retry_at"]) - time(&feed.json["created_at"]);
        assert!(minutes.contains(&wait.num_minutes()), "{wait}");
        let verdict = between(&admin.page("system"), "id=\"verdict\"", "</section>");
        assert!(verdict.contains("1 webhook is failing") && verdict.contains("429"), "{verdict}");

        // A good test item ends the wait, and with it the word "failing".
        thread::scope(|scope| {
            let test = scope.spawn(|| admin.post(&format!("{}/test", &feed.route["/v1/".len()..]), &[]));
            receiver.next().answer("200 OK");
            let page = test.join().unwrap().expect(200).text();
            assert!(page.contains("accepted the test item") && !page.contains("Failing"), "{page}");
        });
    }

    receiver.next().answer("410 Gone");
    eventually_eq(|| pause(&feed), json!([true, "receiver_gone"]));
    assert!(admin.page("system").contains("1 webhook is paused"));
    server.admin.link("b");
    eventually_eq(|| delivery(&feed)["pending_items"].clone(), 2);
    assert!(receiver.requests.try_recv().is_err());

    let moved = Receiver::start();
    change(&feed, json!({"url": moved.url, "paused": false}));
    assert_eq!(story(&moved.next().verified(&feed))[0], "created a");
}

#[test]
fn a_receiver_that_stays_silent_is_given_up_on_and_tried_again() {
    let deployment = Deployment::embedded();
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let receiver = Receiver::start();
    let feed = Feed::create(&server.admin, json!({"types": ["*"], "url": receiver.url}));
    server.admin.link("a");
    let _unanswered = receiver.next();
    let again = receiver.next();
    let state = delivery(&feed).to_string();
    assert!(state.contains("no answer within 15 s"), "{state}");
    assert_eq!(story(&again.verified(&feed))[0], "created a");
}

fn a_webhook_waits_for_a_manager_once_its_maker_has_left(deployment: &Deployment) {
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let manager =
        |email| Session::invited(deployment, &server, &[email, "--owner", "sales", "--role", "manager"]);
    let [mia, max] = ["mia@example.com", "max@example.com"].map(manager);
    let team = server.visitor.with_token(&deployment.token("sales", "write"));
    let [by_hand, by_token, by_others] = [(); 3].map(|()| Receiver::start());
    mia.post("feeds", &[("types", "link.created"), ("url", &by_hand.url)]).expect(200);
    let json = team.get("/v1/feeds").json()["feeds"][0].take();
    let id = json["id"].as_str().unwrap().to_owned();
    assert_eq!(json["made_by"]["user"], "mia@example.com");
    let hers = Feed { api: team.clone(), route: format!("/v1/feeds/{id}"), json };
    let token = mia.post("tokens", &[("owner", "sales"), ("scope", "write")]).expect(200).text();
    let token = server.visitor.with_token(&between(&token, "id=\"secret\">", "<"));
    let her_tokens = Feed::create(&token, json!({"types": ["*"], "url": by_token.url})).through(&team);
    let others = Feed::create(&team, json!({"types": ["*"], "url": by_others.url}));

    // A return does not lift the pause, and neither does a restore.
    deployment.linkstone(&["user", "disable", "mia@example.com"]).run();
    deployment.linkstone(&["user", "enable", "mia@example.com"]).run();
    let left = json!([true, "maker_left"]);
    assert_eq!([&hers, &her_tokens, &others].map(pause), [left.clone(), left.clone(), json!([false, null])]);
    team.link("secret");
    by_others.next().answer("200 OK");
    eventually_eq(|| deployment.sql("clicks.db", "SELECT count(*) FROM feed_pauses"), "2");
    assert!(by_hand.requests.try_recv().is_err() && by_token.requests.try_recv().is_err());
    let dir = scratch_dir();
    let archive = dir.path().join("archive").display().to_string();
    let restored = Deployment::embedded();
    deployment.linkstone(&["backup", &archive]).run();
    restored.restore(&archive);
    let copy = restored.serve(&[]).admin.get(&hers.route).json();
    assert_eq!(json!([copy["paused"], copy["made_by"]]), json!([true, hers.json["made_by"]]));

    let page = max.page("feeds");
    assert!(page.contains("Made by mia@example.com") && page.contains("no longer has"), "{page}");
    max.post(&format!("feeds/{id}/pause"), &[("to", "resume")]).expect(303);
    let posted = by_hand.next();
    assert!(String::from_utf8_lossy(&posted.body).contains("secret"));
    posted.answer("200 OK");
    assert_eq!(pause(&her_tokens), left);

    // Whoever resumed it now answers for it.
    let admin = Session::of(&server, ADMIN_TOKEN);
    let max_id = between(&admin.page("people?q=max"), "/-/people/user-", "\"");
    admin.post(&format!("team/user-{max_id}/remove?owner=sales"), &[]).expect(303);
    assert_eq!(pause(&hers), left);
    team.request("DELETE", &hers.route).send().expect(204);
    let log = deployment.linkstone(&["audit-log"]).json();
    let of_feed = log.as_array().unwrap().iter().rev().filter(|entry| entry["subject"] == id);
    let kinds = Vec::from_iter(of_feed.map(|entry| entry["type"].as_str().unwrap()));
    assert_eq!(kinds, ["feed_created", "feed_paused", "feed_resumed", "feed_paused", "feed_deleted"]);
    assert!(!log.to_string().contains("/hook"), "{log}");
}

fn a_feed_is_changed_in_place(deployment: &Deployment) {
    let server = deployment.serve(&["--allow-private-webhooks"]);
    let token = deployment.token("ada", "write");
    let ada = server.visitor.with_token(&token);
    let feed = Feed::create(&ada, json!({"types": ["link.disabled"], "tag": "sms"}));
    let of_all = Feed::create(&server.admin, json!({"types": ["link.created"], "owner": "*"}));
    ada.post("/v1/feeds", json!({"types": ["*"], "owner": "*"})).expect_problem(403, "insufficient_scope");
    ada.get(&of_all.route).expect(404);
    for (fields, status, code) in [
        (json!({"owner": "*"}), 403, "insufficient_scope"),
        (json!({"paused": true}), 409, "no_webhook"),
        (json!({"types": []}), 422, "invalid_types"),
        (json!({"url": "ftp://example.com/"}), 422, "invalid_url"),
        (json!({"secret": "mine"}), 422, "unknown_field"),
    ] {
        ada.patch(&feed.route, fields).expect_problem(status, code);
    }
    server.admin.patch(&of_all.route, json!({"owner": "ada"})).expect_problem(422, "invalid_owner");

    let changed = change(&feed, json!({"types": ["link.created"], "tag": null}));
    assert_eq!(json!([changed["types"], changed["tag"]]), json!([["link.created"], null]));
    ada.link("a");
    eventually_eq(
        || [feed.story(""), of_all.story("")],
        [vec!["created a".to_owned()], vec!["created a".to_owned()]],
    );

    let receiver = Receiver::start();
    let feed = Feed { json: change(&feed, json!({"url": receiver.url})), ..feed };
    let cli = |verb: &str| {
        let id = feed.json["id"].as_str().unwrap();
        Linkstone::new(&["feed", verb, id, "--url", &server.url(), "--token", &token])
    };
    assert!(cli("pause").run().contains("paused"));
    ada.link("b");
    let resumed = cli("resume").json();
    assert_eq!(json!([resumed["paused"], resumed["secret"]]), json!([false, null]));
    assert_eq!(story(&receiver.next().verified(&feed)), ["created b"]);
    assert_eq!(cli("edit").args(&["--no-webhook", "--tag", "new"]).json()["url"], Value::Null);
}
