//! Feeds that are posted to a receiver.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use axum::http::{HeaderMap, HeaderName};
use linkstone_tests::{Deployment, PATIENCE, eventually_eq, eventually_some, on_both_deployments};
use serde_json::{Value, json};
use standardwebhooks::Webhook;

use super::{Feed, story};

on_both_deployments!(items_are_posted_signed_in_order_and_until_they_are_accepted);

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
